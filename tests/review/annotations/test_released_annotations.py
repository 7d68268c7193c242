"""The stores that releases wrote: each a blind study of phantoms by Zoë and Ben, which Judge partly settled."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from calcspot.datasets import load_dataset
from calcspot.review.web.marks import Maker
from calcspot.storage.results import ModelIdentity
from calcspot.studies.study import short_id

RELEASED = Path(__file__).parents[2] / "released"
IMAGES = {"0.1.0": RELEASED / "0.1.0/annotations/images", "0.2.0": RELEASED / "0.2.0/images"}
each_release = pytest.mark.parametrize("release", IMAGES)


@pytest.fixture
def api(serve, tmp_path, release):
    (tmp_path / "store").mkdir()
    shutil.copy(RELEASED / release / "annotations/annotations.sqlite", tmp_path / "store")
    return serve(IMAGES[release], results=shutil.copytree(RELEASED / "0.2.0/results", tmp_path / "results"))


def truth(images):
    return {
        image.path.parts[-2:]: (
            (image.patient, image.spacing_mm, image.marking, image.pathology),
            [image.columns[column] for column in ("birads", "readers", "laterality", "view")],
            set(image.calcifications),
            set(image.clusters),
        )
        for image in images
    }


@each_release
@pytest.mark.parametrize(
    ("folder", "read", "before_lock"),
    [
        ("consensus", "consensus", False),
        ("zoe", "Zoë", False),
        ("zoe-before-lock", "Zoë", True),
        ("ben-before-lock", "Ben", True),
    ],
)
def test_every_read_is_exported_as_the_release_exported_it(api, release, folder, read, before_lock):
    _, images = api.export(read, "Judge", blind_only=before_lock)
    assert truth(images.values()) == truth(load_dataset(RELEASED / release / "annotations/exports" / folder))


@each_release
def test_the_log_the_locks_and_blindness_are_kept_and_reading_goes_on(api, release):
    def log(path):
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as database:
            return database.execute("SELECT * FROM edits").fetchall()

    assert log(api.workstation.store.path) == log(RELEASED / release / "annotations/annotations.sqlite")
    assert api.rows(reader="ben")["A"]["read"] == "locked"
    assert api.image("B/R-CC.dcm", "/reads/consensus", reader="Ben").status_code == 403
    assert [api.post("readers", {"name": name}).json()["adjudicator"] for name in ("Judge", "Zoë")] == [True, False]
    item, mark = next(iter(api.items("A/L-CC.dcm", "Zoë", "blind").items()))
    assert api.edit("A/L-CC.dcm", "Zoë", item, None, before=mark).status_code == 200
    assert item in api.items("A/L-CC.dcm", "Zoë", "blind")


@pytest.mark.parametrize("release", ["0.2.0"])
def test_withdrawals_and_decisions_keep_their_makers(api):
    assert api.rows(reader="Ida")["B"]["read"] == "withdrawn"
    consensus = api.read("A/L-CC.dcm", "Judge", "consensus")
    assert {one["settled_by"] for one in consensus["findings"] + consensus["labels"]} == {"Judge", None}


def test_a_mark_keeps_the_id_under_which_releases_saved_decisions_on_it():
    assert (
        Maker(ModelIdentity(name="mine")).id_of("box", (0.25, -0.0, 210.27, 1.05))
        == f"{short_id('mine')}:box:0.3:0.0:210.3:1.1"
    )
