"""The queue's rules, under a clock that the test moves."""

import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest

from calcspot import InputError
from calcspot.node.queue import Job, Queue
from calcspot.node.spool import Spool
from calcspot.reports.dicom import Reference

QUIET_S = 60


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=1000.0, time=lambda: clock.now)
    monkeypatch.setattr("calcspot.node.queue.time", clock)
    return clock


@pytest.fixture
def spool(tmp_path):
    with (spool := Spool(tmp_path)).claimed():
        yield spool


@pytest.fixture
def queue(spool, clock):
    with closing(Queue(spool)) as queue:
        yield queue


@pytest.fixture
def arrive(queue, spool, clock):
    def arrive(image, kind="presentation", source=None):
        clock.now += 1
        (received := spool.incoming / "received.dcm").write_text(image)
        return queue.admit(received, "1", image, kind, source)

    return arrive


def analyse_all(queue):
    """Do every image's job, and give the images."""
    done = []
    for _ in range(10):
        with queue.next_job(QUIET_S) as job:
            if job and job.image:
                queue.record_result(job, "analysed")
                done.append(job.image)
    return done


def report(queue, clock, uid):
    """Let the study go quiet, and close it with one report."""
    clock.now += QUIET_S
    analyse_all(queue)
    state = queue.closing("1", QUIET_S)
    assert queue.close_study(state, {"sr.dcm": (Reference("class", "series", uid), b"report")}, trial=False)
    return state


def due(queue):
    return [report.uid for report in queue.due_reports(10)]


def test_a_raw_image_waits_for_its_presentation_image_until_the_study_is_quiet(queue, clock, arrive):
    arrive("1", "raw"), arrive("2", "raw"), arrive("3", source="1")
    assert analyse_all(queue) == ["3"]
    clock.now += QUIET_S
    assert analyse_all(queue) == ["2"]
    assert queue.closing("1", QUIET_S).images == ["2", "3"]


def test_two_threads_never_get_one_job(queue, arrive):
    arrive("1"), arrive("2")
    with queue.next_job(QUIET_S) as first, queue.next_job(QUIET_S) as second, queue.next_job(QUIET_S) as third:
        assert ({first, second}, third) == ({Job("1", "1"), Job("1", "2")}, None)


def test_reports_made_while_an_image_arrived_are_dropped(queue, clock, arrive):
    arrive("1")
    clock.now += QUIET_S
    analyse_all(queue)
    state = queue.closing("1", QUIET_S)
    arrive("2")
    assert not queue.close_study(state, {"sr.dcm": (Reference("class", "series", "9"), b"")}, trial=False)
    assert due(queue) == []


def test_a_restart_gives_an_interrupted_sender_a_whole_quiet_period(queue, spool, clock, arrive):
    arrive("1"), analyse_all(queue)
    (spool.incoming / "half.dcm").touch()
    clock.now += 10 * QUIET_S
    with closing(Queue(spool)) as restarted:
        restarted.recover()
        assert restarted.closing("1", QUIET_S) is None
        assert report(restarted, clock, "9").images == ["1"]
    assert not list(spool.incoming.iterdir())


def test_the_wait_doubles_up_to_its_limit(queue, clock, arrive):
    arrive("1"), report(queue, clock, "9")
    for wait_s in (5, 10, 20, *[30] * 70):
        queue.postpone("reports", ["9"], "down", 5, 30)
        clock.now += wait_s - 1
        assert due(queue) == []
        clock.now += 1
        assert due(queue) == ["9"]


def test_a_report_never_overtakes_the_one_that_it_replaces(queue, clock, arrive):
    arrive("1"), report(queue, clock, "8")
    (first,) = queue.due_reports(10)
    queue.postpone("reports", ["8"], "down", 1000, 1000)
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
    assert (arrive("1"), arrive("2")) == (False, True)
    state = report(queue, clock, "9")
    assert (state.images, state.replaces) == (["2"], [])


def test_a_newer_or_damaged_queue_is_refused(spool):
    with closing(sqlite3.connect(spool.database)) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(InputError, match="format 2 is newer"):
        Queue(spool)
    spool.database.write_bytes(b"not a database" * 100)
    with pytest.raises(InputError, match="cannot open the node's queue"):
        Queue(spool)
