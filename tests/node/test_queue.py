"""The queue's rules, under a clock that the test moves."""

import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest

from calcspot import InputError
from calcspot.node.queue import Queue
from calcspot.node.records import Arrival, Job, RejectionNote, StudyOutput
from calcspot.node.rejections import record_rejections
from calcspot.node.spool import Spool
from calcspot.reports.dicom import Reference, ReportFile
from calcspot.storage.stamps import file_sha256

QUIET_S = 60


def open_queue(spool):
    return Queue(spool, QUIET_S, lambda *_: False)


def one_report(uid, images=()):
    return StudyOutput([ReportFile("sr.dcm", Reference("class", "series", uid), b"report")], [], {i: i for i in images})


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=1000.0, set_by=0, time=lambda: clock.now + clock.set_by, monotonic=lambda: clock.now)
    monkeypatch.setattr("calcspot.node.queue.time", clock)
    return clock


@pytest.fixture
def spool(tmp_path):
    with (spool := Spool(tmp_path)).claimed():
        yield spool


@pytest.fixture
def queue(spool, clock):
    with closing(open_queue(spool)) as queue:
        yield queue


@pytest.fixture
def arrive(queue, spool, clock):
    def arrive(image, kind="presentation", source=None, content="", patient="P1", view="L CC"):
        """Gives the name of its file if it is kept."""
        clock.now += 1
        (received := spool.incoming / "received.dcm").write_text(image + content)
        kept = queue.admit(received, Arrival(patient, "1", image, kind == "raw", source, view))
        return None if kept.duplicate else f"{kept.study}/{kept.image}"

    return arrive


def analyse_all(queue, status="analysed"):
    """Do every image's job, and give the images."""
    done = []
    for _ in range(10):
        with queue.next_job() as job:
            if job and job.image:
                queue.record_result(job, status, file_sha256(queue._spool.image(job.study, job.image)), set_aside=False)
                done.append(job.image)
    return done


def report(queue, clock, uid):
    """Let the study go quiet, and close it with one report."""
    clock.now += QUIET_S
    analyse_all(queue)
    state = queue.quiet_study("1")
    assert queue.close_study(state, one_report(uid, state.images), trial=False)
    return state


def due(queue):
    return [report.uid for report in queue.due_reports(10)]


def test_a_raw_image_waits_for_its_presentation_image_until_the_study_is_quiet(queue, clock, arrive):
    arrive("1", "raw"), arrive("2", "raw"), arrive("3", source="1")
    assert analyse_all(queue) == ["3"]
    clock.now += QUIET_S
    assert analyse_all(queue) == ["2"]
    assert queue.quiet_study("1").images == ["2", "3"]


def test_a_raw_image_is_analysed_if_its_twin_failed_or_the_pair_is_in_doubt(queue, clock, arrive):
    arrive("1", "raw"), arrive("2", source="1")
    assert analyse_all(queue, "refused") == ["2"]
    arrive("3", "raw", view="R CC"), arrive("4", source="3")
    arrive("5", "raw"), arrive("5", "raw", content="other"), arrive("6", source="5")
    clock.now += QUIET_S
    assert sorted(analyse_all(queue)) == ["1", "3", "4", "5", "5-2", "6"]


def test_a_uid_used_again_is_kept_unless_the_patient_and_the_bytes_are_the_same(arrive):
    kept = [
        arrive("7"),
        arrive("7"),
        arrive("7", content="other"),
        arrive("7", patient="P2"),
        arrive("7", content="other"),
    ]
    assert kept == ["1/7", None, "1/7-2", "1-2/7", None]


def test_an_image_that_was_not_analysed_is_tried_again_when_it_is_sent_again(queue, arrive):
    arrive("1"), analyse_all(queue, "failed")
    assert (arrive("1"), analyse_all(queue), arrive("1")) == ("1/1", ["1"], None)


@pytest.mark.parametrize("set_by_s", [-3600, 3600])
def test_setting_the_clock_neither_stalls_a_study_nor_closes_it_early(queue, clock, arrive, set_by_s):
    arrive("1"), analyse_all(queue)
    clock.set_by += set_by_s
    assert queue.quiet_study("1") is None
    report(queue, clock, "9")
    queue.postpone_reports(["9"], "down", 5, 30)
    clock.set_by += set_by_s
    assert due(queue) == []
    clock.now += 5
    assert due(queue) == ["9"]


def test_the_node_does_not_start_on_too_old_an_sqlite(spool, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 26, 0))
    with pytest.raises(InputError, match=r"needs SQLite 3\.30"):
        open_queue(spool)


def test_two_threads_never_get_one_job(queue, arrive):
    arrive("1"), arrive("2")
    with queue.next_job() as first, queue.next_job() as second, queue.next_job() as third:
        assert ({first, second}, third) == ({Job("1", "1"), Job("1", "2")}, None)


def test_reports_made_while_an_image_arrived_are_dropped(queue, clock, arrive):
    arrive("1")
    clock.now += QUIET_S
    analyse_all(queue)
    state = queue.quiet_study("1")
    arrive("2")
    assert not queue.close_study(state, one_report("9"), trial=False)
    assert due(queue) == []


def test_a_restart_gives_an_interrupted_sender_a_whole_quiet_period(queue, spool, clock, arrive):
    arrive("1"), analyse_all(queue)
    (spool.incoming / "half.dcm").touch()
    clock.now += 10 * QUIET_S
    with closing(open_queue(spool)) as restarted:
        restarted.recover()
        assert restarted.quiet_study("1") is None
        assert report(restarted, clock, "9").images == ["1"]
    assert not list(spool.incoming.iterdir())


def test_the_wait_doubles_up_to_its_limit(queue, clock, arrive):
    arrive("1"), report(queue, clock, "9")
    for wait_s in (5, 10, 20, *[30] * 70):
        queue.postpone_reports(["9"], "down", 5, 30)
        clock.now += wait_s - 1
        assert due(queue) == []
        clock.now += 1
        assert due(queue) == ["9"]


def test_a_report_never_overtakes_the_one_that_it_replaces(queue, clock, arrive):
    arrive("1"), report(queue, clock, "8")
    (first,) = queue.due_reports(10)
    queue.postpone_reports(["8"], "down", 1000, 1000)
    arrive("2")
    assert [earlier.instance for earlier in report(queue, clock, "9").replaces] == ["8"]
    assert due(queue) == []
    queue.record_delivery(first)
    assert due(queue) == ["9"]


def test_files_are_deleted_only_a_set_time_after_delivery(queue, spool, clock, arrive):
    arrive("1")
    assert queue.delete_one_expired(0) is None
    report(queue, clock, "9")
    clock.now += 5000
    assert queue.delete_one_expired(100) is None
    queue.record_delivery(*queue.due_reports(10))
    clock.now += 99
    assert queue.delete_one_expired(100) is None
    assert spool.image("1", "1").exists()
    clock.now += 1
    assert queue.delete_one_expired(100) == "1"
    assert not list(spool.studies.iterdir())


def test_after_deletion_duplicates_are_still_known_and_a_late_image_withdraws_no_marks(queue, clock, arrive):
    arrive("1"), report(queue, clock, "8")
    queue.record_delivery(*queue.due_reports(10))
    queue.delete_one_expired(0)
    assert (arrive("1"), arrive("2")) == (None, "1/2")
    state = report(queue, clock, "9")
    assert (state.images, state.replaces) == (["2"], [])


def reject(queue, *images, patient="P1"):
    with queue.transaction() as database:
        record_rejections(database, RejectionNote(patient, [("1", image) for image in images]))


def test_a_rejected_image_and_its_raw_twin_are_left_out_whether_the_note_comes_before_or_after(queue, clock, arrive):
    reject(queue, "1")
    arrive("1"), arrive("2", "raw"), arrive("3", source="2"), arrive("4")
    analyse_all(queue)
    reject(queue, "3")
    arrive("3", content="recoded")
    assert report(queue, clock, "9").images == ["4"]


def test_a_note_spares_another_patients_image_under_the_same_uids(queue, arrive):
    arrive("1"), arrive("1", patient="P2")
    reject(queue, "1")
    with queue.next_job() as job:
        assert job == Job("1-2", "1")


def test_a_rejection_that_comes_after_the_files_are_deleted_asks_for_attention(queue, clock, arrive):
    arrive("1"), report(queue, clock, "9")
    queue.record_delivery(*queue.due_reports(10))
    queue.delete_one_expired(0)
    reject(queue, "1")
    with queue.transaction() as database:
        assert "withdraw that report" in database.execute("SELECT missing_reports FROM studies").fetchone()[0]


def test_a_newer_or_damaged_queue_is_refused(spool):
    with closing(sqlite3.connect(spool.database)) as database:
        database.execute("PRAGMA user_version = 4")
    with pytest.raises(InputError, match="format 4 is newer"):
        open_queue(spool)
    spool.database.write_bytes(b"not a database" * 100)
    with pytest.raises(InputError, match="cannot open the node's queue"):
        open_queue(spool)
