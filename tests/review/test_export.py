import pytest
from helpers.dicom_files import plain_breast, write_dicom
from helpers.workstation import box, point, verdict

from calcspot.datasets import load_dataset, read_image
from calcspot.review.annotations import CONSENSUS, Point, Region, Verdict
from calcspot.review.consensus import consensus

COMPLETE, FREE = {"verdict": Verdict(marking="complete")}, {"verdict": Verdict(marking="normal")}
SPACING_MM = 0.1, 0.1


def exported(api, read):
    answer = api.post("exports", {"read": read}).json()
    return {image.path.parent.name: image for image in load_dataset(answer["folder"])}, answer["left_out"]


def test_only_what_was_drawn_or_accepted_is_truth_and_an_undeclared_image_is_partial(serve, study):
    api = serve(study.images, results=study.results)
    origin = {"model": "test", "score": 0.9}
    api.edit("B/L-CC.dcm", "one", "rejected", box(90, 190, 119, 222, rejected=True, origin=origin))
    api.edit("B/L-CC.dcm", "one", "drawn", point(40, 120))
    api.edit("A/L-CC.dcm", "one", "accepted", box(90, 190, 119, 222, pathology="malignant", origin=origin))
    api.edit("A/L-CC.dcm", "one", "verdict", verdict("complete", birads="4A", pathology="malignant"))
    api.edit("C/L-CC.dcm", "one", "verdict", verdict("normal"))
    api.edit("C/L-CC.dcm", "two", "other", point(1, 1))
    images, _ = exported(api, "one")
    counts = {name: (image.marking, len(image.calcifications), len(image.clusters)) for name, image in images.items()}
    assert counts == {"A": ("complete", 0, 1), "B": ("partial", 1, 0), "C": ("normal", 0, 0)}
    image = images["A"]
    assert (image.patient, image.pathology, image.clusters[0].pathology) == ("A", "malignant", "malignant")
    assert [image.columns[column] for column in ("laterality", "view", "birads")] == ["L", "CC", "4A"]
    assert read_image(image).spacing_mm == SPACING_MM
    assert [row["read"] for row in api.rows(reader="one").values()] == ["started", "started", "done"]


def test_a_datasets_own_truth_is_not_exported_as_the_readers_but_its_split_is_kept(serve, study):
    (study.images / "images.csv").write_text(
        "image,patient,marking,birads,pathology,role\nB/L-CC.dcm,=woman,complete,5,malignant,test\n"
    )
    api = serve(study.images, results=study.results)
    api.edit("B/L-CC.dcm", "one", "p", point(40, 120))
    image = exported(api, "one")[0]["B"]
    assert (image.marking, image.pathology, image.columns.get("birads", "")) == ("partial", None, "")
    assert (image.patient, image.columns["role"]) == ("=woman", "test")


def test_annotations_of_a_replaced_file_are_kept_but_neither_shown_nor_exported(serve, study):
    api = serve(study.images, results=study.results)
    for name in ("B/L-CC.dcm", "C/L-CC.dcm"):
        api.edit(name, "one", "p", point(40, 120))
    original = (study.images / "B/L-CC.dcm").read_bytes()
    write_dicom(study.images / "B/L-CC.dcm", plain_breast(400, 300, seed=99))
    answer = api.image("B/L-CC.dcm", "/reads/own", reader="one").json()
    assert (answer["items"], len(answer["warnings"])) == ({}, 1)
    images, left_out = exported(api, "one")
    assert (list(images), left_out) == (["C"], ["B/L-CC.dcm: the file has changed since it was annotated"])
    (study.images / "B/L-CC.dcm").write_bytes(original)
    assert len(api.items("B/L-CC.dcm", "one")) == 1


def test_an_image_cannot_be_both_free_and_marked_and_a_repeated_save_is_harmless(serve, study):
    api = serve(study.images, results=study.results)
    assert [api.edit("B/L-CC.dcm", "one", "p", point(40, 120)).status_code for _ in range(2)] == [200, 200]
    assert api.edit("B/L-CC.dcm", "one", "verdict", verdict("normal")).status_code == 409
    assert list(api.items("B/L-CC.dcm", "one")) == ["p"]


def test_the_consensus_export_holds_what_is_agreed_or_settled(serve, study):
    api = serve(study.images, results=study.results)
    for reader, specks in {"one": [(40, 120), (90, 90), (150, 200)], "two": [(42, 122)]}.items():
        api.edit("B/L-CC.dcm", reader, "verdict", verdict("complete"))
        for x, y in specks:
            api.edit("B/L-CC.dcm", reader, f"p{x}", point(x, y))

    def truth():
        image = exported(api, CONSENSUS)[0]["B"]
        return image.marking, sorted((speck.x, speck.y) for speck in image.calcifications)

    assert truth() == ("partial", [(41, 121)])
    api.edit("B/L-CC.dcm", "two", "yes", point(90, 90), mode=CONSENSUS)
    api.edit("B/L-CC.dcm", "two", "no", point(150, 200, rejected=True), mode=CONSENSUS)
    assert truth() == ("complete", [(41, 121), (90, 90)])


def test_points_pair_one_to_one_nearest_first_within_half_a_millimetre():
    one = {"a": Point(x=10, y=10), "b": Point(x=14, y=10), "c": Point(x=50, y=10)}
    two = {"a": Point(x=13, y=10), "c": Point(x=50, y=16)}
    found = consensus({"one": one, "two": two}, SPACING_MM).findings
    assert [(finding.mark.x, finding.state) for finding in found if finding.readers[1:]] == [(13.5, "agreed")]
    assert len(found) == 4


@pytest.mark.parametrize(("other", "count"), [((10, 10, 110, 120), 1), ((80, 0, 180, 100), 2), ((0, 0, 9, 9), 2)])
def test_boxes_are_one_cluster_when_each_holds_the_others_centre(other, count):
    reads = {"one": {"a": Region(box=(0, 0, 100, 100))}, "two": {"a": Region(box=other)}}
    assert len(consensus(reads, SPACING_MM).findings) == count


@pytest.mark.parametrize(
    ("reads", "marking"),
    [
        ({"one": FREE, "two": FREE}, "normal"),
        ({"one": FREE, "two": {"verdict": Verdict(birads="1")}}, "partial"),
        ({"one": FREE, "two": COMPLETE | {"a": Point(x=1, y=1)}}, "partial"),
        ({"one": FREE, "two": COMPLETE | {"a": Point(x=1, y=1)}, CONSENSUS: FREE}, "partial"),
        ({"one": FREE, "two": FREE, CONSENSUS: {"a": Point(x=1, y=1)}}, "partial"),
        ({"one": FREE, "two": COMPLETE | {"a": Point(x=1, y=1)}, CONSENSUS: {"a": Point(x=1, y=1)}}, "complete"),
    ],
)
def test_the_consensus_claims_no_more_than_every_reader_did(reads, marking):
    assert consensus(reads, SPACING_MM).verdict.marking == marking
