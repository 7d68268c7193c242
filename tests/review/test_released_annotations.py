"""A store that release 0.1.0 wrote: a blind study of phantoms by Zoë and Ben, which Judge partly settled."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from helpers.workstation import point

from calcspot.datasets import load_dataset

RELEASED = Path(__file__).parents[1] / "released/annotations"


@pytest.fixture
def api(serve, tmp_path):
    (tmp_path / "store").mkdir()
    shutil.copy(RELEASED / "annotations.sqlite", tmp_path / "store")
    return serve(RELEASED / "images", method="wavelet")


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


@pytest.mark.parametrize(
    ("folder", "read", "before_lock"),
    [
        ("consensus", "consensus", False),
        ("zoe", "Zoë", False),
        ("zoe-before-lock", "Zoë", True),
        ("ben-before-lock", "Ben", True),
    ],
)
def test_every_read_is_exported_as_the_release_exported_it(api, folder, read, before_lock):
    _, images = api.export(read, "Judge", blind_only=before_lock)
    assert truth(images.values()) == truth(load_dataset(RELEASED / "exports" / folder))


def test_the_log_the_locks_and_blindness_are_kept_and_reading_goes_on(api):
    def log(path):
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as database:
            return database.execute("SELECT * FROM edits").fetchall()

    assert log(api.workstation.store.path) == log(RELEASED / "annotations.sqlite")
    assert [row["read"] for row in api.rows(reader="ben").values()] == ["locked", "done"]
    assert api.image("B/R-CC.dcm", "/reads/consensus", reader="Ben").status_code == 403
    assert [api.post("readers", {"name": name}).json()["adjudicator"] for name in ("Judge", "Zoë")] == [True, False]
    assert api.edit("A/L-CC.dcm", "Zoë", "drawn:1", None, before=point(40, 120)).status_code == 200
    assert "drawn:1" in api.items("A/L-CC.dcm", "Zoë", "blind")
