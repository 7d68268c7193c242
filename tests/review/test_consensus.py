import pytest
from helpers.workstation import point, verdict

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
    assert [(finding.mark.x, finding.state) for finding in found if finding.readers[1:]] == [(13.5, "agreed")]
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
    assert (moved.true_marks, moved.disputed_marks, moved.declaration.marking) == (
        [PointMark(x=90, y=90)],
        0,
        "complete",
    )


def test_rejecting_a_dispute_leaves_the_agreed_point_beside_it():
    reads = {"one": {"b": PointMark(x=4, y=1)}, "two": SPECK | {"b": PointMark(x=4, y=1)}}
    [dispute] = [finding for finding in together(**reads).findings if finding.state == "disputed"]
    settled = together(**reads, consensus={dispute.id: PointMark(x=1, y=1, rejected=True)})
    assert (settled.true_marks, settled.disputed_marks) == ([PointMark(x=4, y=1)], 0)


def test_a_ruling_can_set_or_clear_a_label():
    reads = {name: {"verdict": Declaration(birads=birads, pathology="benign")} for name, birads in ("a2", "b3")}
    assert (together(**reads).differing, together(**reads).declaration.pathology) == (["birads"], "benign")
    ruled = together(**reads, consensus={"verdict": Ruling(birads="3", pathology=None)})
    assert (ruled.differing, ruled.declaration) == ([], Declaration(birads="3"))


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
    assert (list(images), answer["notes"]) == (["C/L-CC.dcm"], ["The read of 1 image is withdrawn, and is left out."])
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
