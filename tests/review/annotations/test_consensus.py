import pytest
from helpers.workstation import box, point, verdict

from calcspot.review.annotations.items import CONSENSUS, BoxMark, Declaration, PointMark, Ruling
from calcspot.review.annotations.reads import consensus_state
from calcspot.review.annotations.store import StoredRead

COMPLETE, FREE = {"verdict": Declaration(marking="complete")}, {"verdict": Declaration(marking="normal")}
SPECK = {"a": PointMark(x=1, y=1)}
IMAGE = "B/L-CC.dcm"


def together(**reads):
    return consensus_state({name: StoredRead(items) for name, items in reads.items()}, (0.1, 0.1))


def test_points_pair_one_to_one_nearest_first_within_half_a_millimetre():
    one = {"a": PointMark(x=10, y=10), "b": PointMark(x=14, y=10), "c": PointMark(x=50, y=10)}
    found = together(one=one, two={"a": PointMark(x=13, y=10), "c": PointMark(x=50, y=16)}).findings
    assert [(finding.mark.x, finding.state) for finding in found if len(finding.readers) > 1] == [(13.5, "agreed")]
    assert len(found) == 4


@pytest.mark.parametrize(("other", "count"), [((10, 10, 110, 120), 1), ((80, 0, 180, 100), 2), ((0, 0, 9, 9), 2)])
def test_boxes_are_one_cluster_when_each_holds_the_others_centre(other, count):
    assert len(together(one={"a": BoxMark(box=(0, 0, 100, 100))}, two={"a": BoxMark(box=other)}).findings) == count


@pytest.mark.parametrize(
    ("reads", "marking"),
    [
        ({"one": FREE, "two": FREE}, "normal"),
        ({"one": FREE, "two": {"verdict": Declaration(birads="1")}}, "partial"),
        ({"one": FREE, "two": COMPLETE | SPECK}, "partial"),
        ({"one": FREE, "two": COMPLETE | SPECK, CONSENSUS: FREE}, "partial"),
        ({"one": FREE, "two": FREE, CONSENSUS: SPECK}, "partial"),
        ({"one": FREE, "two": COMPLETE | SPECK, CONSENSUS: SPECK}, "complete"),
        ({"one": FREE, "two": COMPLETE | SPECK, CONSENSUS: SPECK | {"verdict": Ruling(birads="3")}}, "complete"),
    ],
)
def test_the_consensus_claims_no_more_than_every_reader_did(reads, marking):
    assert together(**reads).declaration.marking == marking


def test_a_decision_settles_its_dispute_wherever_it_is_moved():
    reads = {"one": COMPLETE, "two": COMPLETE | SPECK}
    [dispute] = together(**reads).findings
    moved = together(**reads, consensus={dispute.id: PointMark(x=90, y=90)})
    assert (moved.true_marks, moved.disputes, moved.declaration.marking) == (
        [PointMark(x=90, y=90)],
        [],
        "complete",
    )


def test_rejecting_a_dispute_leaves_the_agreed_point_beside_it():
    reads = {"one": {"b": PointMark(x=4, y=1)}, "two": SPECK | {"b": PointMark(x=4, y=1)}}
    [dispute] = [finding for finding in together(**reads).findings if finding.state == "disputed"]
    settled = together(**reads, consensus={dispute.id: PointMark(x=1, y=1, rejected=True)})
    assert (settled.true_marks, settled.disputes) == ([PointMark(x=4, y=1)], [])


def test_a_ruling_can_set_or_clear_a_label():
    reads = {name: {"verdict": Declaration(birads=birads, pathology="benign")} for name, birads in ("a2", "b3")}
    assert (together(**reads).disputes, together(**reads).declaration.pathology) == (["BI-RADS"], "benign")
    ruled = together(**reads, consensus={"verdict": Ruling(birads="3", pathology=None)})
    assert (ruled.disputes, ruled.declaration) == ([], Declaration(birads="3"))


def test_a_cluster_that_readers_call_malignant_and_benign_stays_true_and_is_disputed_until_that_is_settled():
    reads = {said: COMPLETE | {"a": BoxMark(box=(0, 0, 99, 99), pathology=said)} for said in ("benign", "malignant")}
    state = together(**reads)
    [finding] = state.findings
    assert (state.disputes, state.declaration.marking) == (["cluster's pathology"], "complete")
    assert (state.true_marks, finding.readers) == ([BoxMark(box=(0, 0, 99, 99))], {said: said for said in reads})
    for decided, disputes in {None: state.disputes, "malignant": [], "unknown": []}.items():
        decision = {finding.id: BoxMark(box=(0, 0, 99, 99), pathology=decided)}
        assert together(**reads, consensus=decision).disputes == disputes


def test_withdrawing_a_read_reopens_the_decisions_that_rested_on_it_alone(serve, study):
    api = serve(study.images, results=study.results)
    api.post("readers", {"name": "judge", "adjudicator": True})
    api.edit(IMAGE, "leaver", "b", box(10, 10, 50, 50))
    api.edit(IMAGE, "stayer", "p", point(40, 120))
    for reader, birads in {"leaver": "4A", "stayer": "2"}.items():
        api.edit(IMAGE, reader, "verdict", verdict("complete", birads=birads))
    cluster, speck = api.read(IMAGE, "judge", CONSENSUS)["findings"]
    for item, value in ((cluster["id"], cluster["mark"]), (speck["id"], speck["mark"])):
        api.edit(IMAGE, "judge", item, value, mode=CONSENSUS)
    api.edit(IMAGE, "judge", "verdict", {"kind": "ruling", "birads": "4A"}, mode=CONSENSUS)

    def exported():
        image = api.export(CONSENSUS)[1][IMAGE]
        return len(image.clusters), len(image.calcifications), image.columns["birads"], image.columns["open_disputes"]

    api.withdraw("B", "leaver")
    api.post("readers", {"name": "leaver", "adjudicator": True})  # which must not hide her read's withdrawal
    assert exported() == (0, 1, "2", "2")
    assert "withdrawn read" in api.export(CONSENSUS)[1][IMAGE].columns["unfinished"]
    assert api.rows(reader="judge")["B"]["disputes"] == "1 mark, BI-RADS"
    api.edit(IMAGE, "judge", cluster["id"], None, before=cluster["mark"], mode=CONSENSUS)
    api.edit(IMAGE, "judge", cluster["id"], cluster["mark"], mode=CONSENSUS)
    assert exported() == (1, 1, "2", "1")


def test_a_locked_empty_read_is_no_longer_read_once_it_is_withdrawn(serve, study):
    api = serve(study.images, results=study.results, blind=True)
    api.lock("B", "one")
    api.withdraw("B", "one")
    assert (api.rows(reader="one")["B"]["read"], api.get("worklist", reader="one").json()["done"]) == ("withdrawn", 0)


def test_a_save_that_is_tried_again_prevails_but_keeps_what_it_did_not_touch(serve, study):
    api = serve(study.images, results=study.results)
    api.edit(IMAGE, "one", "verdict", verdict("normal", birads="1"))
    for item, after in {"p": point(40, 120), "verdict": verdict("complete")}.items():
        assert api.edit(IMAGE, "one", item, after).status_code == 409
        assert api.edit(IMAGE, "one", item, after, overwrite=True).status_code == 200
    assert api.items(IMAGE, "one")["verdict"] == verdict("complete", birads="1", pathology=None)


def test_the_consensus_of_a_marked_image_cannot_be_declared_free(serve, study):
    api = serve(study.images, results=study.results)
    api.edit(IMAGE, "one", "p", point(40, 120))
    assert api.edit(IMAGE, "one", "verdict", {"kind": "ruling", "marking": "normal"}, mode=CONSENSUS).status_code == 409


def test_a_reader_who_locks_without_marks_disputes_the_others_until_she_withdraws(serve, study):
    api = serve(study.images, results=study.results, blind=True)
    api.edit(IMAGE, "one", "p", point(40, 120))
    api.lock("B", "two")
    states = []
    for withdrawn in (True, False):
        api.withdraw("B", "two", withdrawn)
        states += [finding["state"] for finding in api.read(IMAGE, "two", CONSENSUS)["findings"]]
    assert states == ["agreed", "disputed"]


def test_a_withdrawn_read_is_kept_but_takes_no_edits_and_is_not_exported(serve, study):
    api = serve(study.images, results=study.results)
    for name in (IMAGE, "C/L-CC.dcm"):
        api.edit(name, "one", "p", point(40, 120))
    api.withdraw("B", "one")
    assert api.edit(IMAGE, "one", "q", point(9, 9)).status_code == 409
    answer, images = api.export("one")
    assert list(images) == ["C/L-CC.dcm"]
    assert "1 image: its read is withdrawn, so left out (B/L-CC.dcm)." in answer["notes"]
    assert (list(api.items(IMAGE, "one")), api.rows(reader="one")["B"]["read"]) == (["p"], "withdrawn")


def test_an_adjudicator_sees_a_blind_study_without_locks_and_never_becomes_a_reader(serve, study):
    api = serve(study.images, results=study.results, blind=True)
    api.edit(IMAGE, "one", "p", point(40, 120))
    api.edit(IMAGE, "two", "verdict", verdict("normal"))
    assert api.post("readers", {"name": "one", "adjudicator": True}).status_code == 422
    api.post("readers", {"name": "judge", "adjudicator": True})
    assert [list(api.rows(reader=name, show="disputed")) for name in ("judge", "one")] == [["B"], []]
    assert api.edit(IMAGE, "judge", "verdict", verdict("complete")).status_code == 403
    assert api.lock("B", "judge").status_code == 403
    settled = api.edit(IMAGE, "judge", "yes", point(40, 120), mode=CONSENSUS).json()
    assert (list(settled["opinions"]), api.rows(reader="judge", show="disputed")) == (["one", "two"], {})
