import pytest
from helpers.dicom_files import write_dicom
from helpers.made_results import cluster_at
from helpers.workstation import point, verdict, write_made_result

from calcspot.datasets import load_dataset
from calcspot.review.web import annotating_routes, reading_routes

IMAGE = "B/L-CC.dcm"


def everything_seen(api, reader):
    """The answer of every route that reads, with every choice of its parameters."""
    catalogue = api.workstation.catalogue
    places = [
        {
            "case_id": entry.case_id,
            "image_id": entry.id,
            "source_id": source,
            "mode": mode,
            "sha256": entry.key().sha256,
        }
        for entry in catalogue.images.values()
        for source in api.workstation.sources
        for mode in ("own", "blind", "consensus")
    ]
    routes = [route for module in (reading_routes, annotating_routes) for route in module.router.routes]
    paths = {(route.path.format(**place)[1:], place["sha256"]) for route in routes for place in places}
    query = {"reader": reader, "sort": "score", "x": 100, "y": 200, "side_mm": 10}
    answers = {path: api.get(path, sha256=sha256, **query).content for path, sha256 in sorted(paths)}
    return {path: content.replace(api.workstation.store.id.encode(), b"") for path, content in answers.items()}


@pytest.mark.parametrize("reader", ["second", ""])
def test_nothing_a_blind_reader_gets_depends_on_the_marks_or_on_others_work(serve, study, tmp_path, reader):
    def start(store):
        api = serve(study.images, results=study.results, store=tmp_path / store, blind=True)
        api.edit(IMAGE, "second", "mine", point(9, 9))
        return api

    before = everything_seen(start("one"), reader)
    write_made_result(study.images, study.results, "C/L-CC.dcm", cluster_at(50, 50, 0.99))
    write_made_result(study.images, study.results, IMAGE)
    api = start("two")
    api.edit(IMAGE, "first", "theirs", point(40, 120))
    for title in "ABC":
        api.lock(title, "first")
    assert api.edit(IMAGE, "first", "settled", point(40, 120), mode="consensus").status_code == 200
    assert everything_seen(api, reader) == before

    assert api.post("exports", {"read": "first"}, reader=reader).status_code == 403
    assert api.post("exports", {"read": "consensus"}, reader=reader).status_code == 403
    assert api.edit(IMAGE, "second", "x", point(1, 1), mode="consensus").status_code == 403


def test_a_lock_opens_that_case_to_that_reader_alone(serve, study):
    api = serve(study.images, results=study.results, blind=True)
    api.lock("B", "one")
    api.post("readers", {"name": "two"})
    assert api.image(IMAGE, "/marks/results", reader="one").json()["clusters"][0]["score"] == 0.9
    assert api.image(IMAGE, "/marks/results", reader="two").status_code == 403
    assert api.image("A/L-CC.dcm", "/marks/results", reader="one").status_code == 403
    rows = api.rows(reader="one", sort="score")
    assert [(title, row["score"]) for title, row in rows.items()] == [("B", 0.9), ("A", None), ("C", None)]


def test_the_reads_before_and_after_the_lock_are_both_kept_and_exported(serve, study):
    api = serve(study.images, results=study.results, blind=True)
    api.edit(IMAGE, "one", "p", point(40, 120))
    api.edit(IMAGE, "one", "verdict", verdict("complete"))
    api.lock("B", "one")
    api.edit(IMAGE, "one", "p", point(50, 130), before=point(40, 120))
    for blind_only, x in ((True, 40), (False, 50)):
        folder = api.post("exports", {"read": "one", "blind_only": blind_only}, reader="one").json()["folder"]
        [image] = load_dataset(folder)
        assert (image.marking, [speck.x for speck in image.calcifications]) == ("complete", [x])


def test_a_study_stays_blind_until_that_is_turned_off(serve, study):
    statuses = [
        serve(study.images, results=study.results, blind=blind).image(IMAGE, "/marks/results").status_code
        for blind in (None, True, None, False)
    ]
    assert statuses == [200, 403, 403, 200]


@pytest.mark.parametrize("name", ["B/late.dcm", IMAGE])
def test_a_locked_case_that_gains_or_changes_an_image_is_withheld_again(serve, study, name):
    api = serve(study.images, results=study.results, blind=True)
    api.lock("B", "one")
    (study.images / IMAGE).touch()
    assert api.image(IMAGE, "/marks/results", reader="one").status_code == 200
    write_dicom(study.images / name, PatientID="B", StudyInstanceUID="1.2.66")
    api = serve(study.images, results=study.results)
    assert api.image(name, "/marks/results", reader="one").status_code == 403


def test_a_locked_image_stays_locked_when_its_case_gains_another(serve, study):
    api = serve(study.images, results=study.results, blind=True)
    api.edit(IMAGE, "one", "p", point(40, 120))
    api.lock("B", "one")
    write_dicom(study.images / "B/late.dcm", PatientID="B", StudyInstanceUID="1.2.66")
    api = serve(study.images, results=study.results)
    assert api.edit(IMAGE, "one", "q", point(9, 9)).json()["saved_after_lock"]
    api.edit("B/late.dcm", "one", "r", point(9, 9))
    api.lock("B", "one")
    assert [list(api.items(name, "one", "blind")) for name in (IMAGE, "B/late.dcm")] == [["p"], ["r"]]


def test_work_from_before_the_study_was_blind_is_in_the_locked_read(serve, study):
    serve(study.images, results=study.results).edit(IMAGE, "one", "p", point(40, 120))
    api = serve(study.images, results=study.results, blind=True)
    api.lock("B", "one")
    assert list(api.items(IMAGE, "one", "blind")) == ["p"]
    assert len(api.export("one", "one", blind_only=True)[1][IMAGE].calcifications) == 1
