import shutil
from pathlib import Path

import pytest
from helpers.dicom_files import plain_breast, write_dicom
from helpers.workstation import box, point, verdict

from calcspot.datasets import load_dataset, read_image
from calcspot.review.annotations.items import CONSENSUS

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
    assert [image.columns[column] for column in ("laterality", "view", "birads")] == ["L", "CC", "4a"]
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


@pytest.mark.parametrize(
    ("finding", "items", "has_cluster"),
    [
        ("left alone", {"b": box(90, 190, 119, 222)}, True),
        ("worked up", {"verdict": verdict("complete"), "p": point(9, 9)}, False),
        ("worked up", {"verdict": verdict("normal")}, False),
    ],
)
def test_a_crop_is_scored_by_its_readers_labels_and_not_by_its_sources(serve, study, finding, items, has_cluster):
    row = f"B/L-CC.dcm,B,yes,{finding},1,PLEOMORPHIC,CLUSTERED,3"
    (study.images / "images.csv").write_text(
        f"image,patient,crop,finding,lesion,calc_type,calc_distribution,fold\n{row}"
    )
    api = serve(study.images, results=study.results, image_kind="film")
    for item, value in items.items():
        api.edit("B/L-CC.dcm", "one", item, value)
    image = exported(api, "one")[0]["B"]
    assert (image.has_cluster, image.lesion, image.calc_type, image.calc_distribution) == (has_cluster, None, (), ())
    assert (image.crop, image.columns["fold"], image.finding != finding) == (True, "3", True)


def test_an_export_lists_unlocked_reads_lone_readers_and_what_nobody_read(serve, study):
    api = serve(study.images, results=study.results, blind=True)
    api.post("readers", {"name": "judge", "adjudicator": True})
    for name, reader in (("B", "one"), ("B", "two"), ("C", "one")):
        api.edit(f"{name}/L-CC.dcm", reader, "verdict", verdict("normal"))
        api.lock(name, "one")
    answer, images = api.export(CONSENSUS, "judge")
    assert [image.columns["unfinished"] for image in images.values()] == ["a read is not locked yet", "only one reader"]
    assert answer["notes"][-1].startswith("4 images: not annotated, so left out (A/L-CC.dcm, ")
    assert "not locked" in api.export("two", "judge")[0]["notes"][0]


def test_annotations_of_a_replaced_file_are_kept_but_neither_shown_nor_exported(serve, study):
    api = serve(study.images, results=study.results)
    for name in ("B/L-CC.dcm", "C/L-CC.dcm"):
        api.edit(name, "one", "p", point(40, 120))
    original = (study.images / "B/L-CC.dcm").read_bytes()
    write_dicom(study.images / "B/L-CC.dcm", plain_breast(400, 300, seed=99))
    answer = api.image("B/L-CC.dcm", "/reads/own", reader="one").json()
    assert (answer["items"], len(answer["warnings"])) == ({}, 1)
    assert api.rows(reader="one")["B"]["read"] == "changed"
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


def test_an_export_and_the_worklist_tell_of_open_disputes(serve, study):
    api = serve(study.images, results=study.results)
    api.edit("B/L-CC.dcm", "one", "p", point(40, 120))
    for reader, birads in {"one": "2", "two": "4A"}.items():
        api.edit("B/L-CC.dcm", reader, "verdict", verdict("complete", birads=birads))
    answer, images = api.export(CONSENSUS)
    assert answer["notes"][:2] == [
        "1 image: an open dispute over a mark, so partial and without that mark (B/L-CC.dcm).",
        "1 image: an open dispute over the BI-RADS (B/L-CC.dcm).",
    ]
    assert images["B/L-CC.dcm"].columns["open_disputes"] == "2"
    assert {title: row["disputes"] for title, row in api.rows(show="disputed").items()} == {"B": "1 mark, BI-RADS"}


def test_an_export_is_whole_after_a_move_and_opens_in_the_workstation(serve, study, tmp_path):
    api = serve(study.images, results=study.results)
    for name in ("A/L-CC.dcm", "A/L-MLO.dcm"):
        api.edit(name, "one", "b", box(90, 190, 119, 222))
    assert len(list(Path(api.export("one", copy_images=False)[0]["folder"]).iterdir())) == 3
    moved = shutil.move(api.export("one")[0]["folder"], tmp_path / "elsewhere")
    shutil.rmtree(study.images)
    assert [read_image(image).height for image in load_dataset(moved)] == [400, 400]
    again = serve(moved, results=study.results, store=tmp_path / "second")
    assert again.rows()["A"]["views"] == ["L CC", "L MLO"]
    assert again.image("A/L-CC.dcm").status_code == 200
