import json
import os
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from calcspot import InputError, load_model
from calcspot.datasets import LabelledImage
from calcspot.methods.claims import claims_for
from calcspot.methods.diagnosis.calibration import calibrate
from calcspot.methods.diagnosis.labelled import ScoredRegion
from calcspot.methods.interface import RegionScores
from calcspot.storage.model_file import Description, OperatingPoint


def lesions(kind, separation, women=450):
    random = np.random.default_rng(0)
    return [
        ScoredRegion(
            LabelledImage("a", Path("a"), f"{kind}{woman}", crop=True, image_kind=kind),
            "benign" if woman % 3 else "malignant",
            RegionScores(2.0, random.normal(separation * (woman % 3 == 0))),
        )
        for woman in range(women)
    ]


def described(**measured):
    return Description(method="wavelet", name="mine", threshold=0.5, **measured)


def test_each_kind_has_the_verdicts_and_the_malignancy_that_its_own_lesions_show():
    description = described(
        diagnosis=calibrate(lesions("digital", 3) + lesions("film", 0) + lesions(None, 3)).diagnosis
    )
    digital, film = claims_for(description, "digital"), claims_for(description, "film")
    assert digital.diagnosis.one_view.benign_below is not None and "On digital images" in digital.malignancy_meaning
    assert (film.diagnosis.one_view.benign_below, film.malignancy_meaning) == (None, None)
    for kind in ("synthetic", None):
        assert (claims_for(description, kind).diagnosis, claims_for(description, kind).malignancy_meaning) == (
            None,
        ) * 2


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("digital", [(0.7, 0.1, 26), (0.5, None, None)]),
        ("film", [(0.8, None, None), (0.5, None, None)]),
        ("synthetic", [(0.7, None, None), (0.5, None, None)]),
        (None, [(0.7, None, None), (0.5, None, None)]),
    ],
)
def test_rates_are_shown_only_where_they_were_held_out_on_that_kind(kind, expected):
    points = [
        OperatingPoint(threshold=0.8, false_per_image=0.3, kind="film", images=30),
        OperatingPoint(threshold=0.7, false_per_image=0.1, kind="digital", images=26, held_out=True),
    ]
    shown = claims_for(described(operating_points=points), kind).points
    assert [(point.threshold, point.false_per_image, point.images) for point in shown] == expected


def format_2(path, **fields):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(
            "content.json", json.dumps({"format": 2, "method": "wavelet", "name": "old", "threshold": 0.2, **fields})
        )
    return path


@pytest.mark.parametrize(
    ("measured_on", "kind"),
    [
        ("25 regions of 19 women (mini-MIAS) and 1,222 crops of 480 women (CBIS-DDSM)", "film"),
        ("300 crops of 200 women (Own data)", None),
        ("300 crops of 200 women (Own data) and 1,222 crops of 480 women (CBIS-DDSM)", None),
    ],
)
def test_a_diagnosis_of_format_2_holds_for_the_kind_of_its_data_sets(tmp_path, measured_on, kind):
    auc = {"key": "benign_or_malignant_auc", "name": "AUC", "value": 0.8, "low": 0.7, "high": 0.9, "sample": ""}
    path = format_2(
        tmp_path / "old",
        diagnosis={"one_view": {"benign_below": -1}, "measured_on": measured_on, "cancer_share": 0.35},
        operating_points=[{"threshold": 0.2, "sensitivity": 1, "false_per_image": 0.5, "kind": "pooled"}],
        card={"figures": [auc]},
    )
    description = load_model(path).description
    assert [(one.kind, one.one_view.benign_below) for one in description.diagnosis] == [(kind, -1)]
    assert description.operating_points == (OperatingPoint(threshold=0.2, sensitivity=1, false_per_image=0.5),)
    assert ("80%" in (claims_for(description, "film").malignancy_meaning or "")) == (kind == "film")
    assert claims_for(description, "digital").diagnosis is None


def test_a_damaged_description_of_format_2_is_refused(tmp_path):
    with pytest.raises(InputError, match="damaged"):
        load_model(format_2(tmp_path / "old", diagnosis=[1]))


@pytest.mark.parametrize("method", ["network", "wavelet"])
def test_the_bundled_models_give_verdicts_on_film_alone(method):
    description = load_model(method).description
    film = claims_for(description, "film")
    assert film.malignancy_meaning and film.diagnosis.one_view.benign_below is not None
    for kind in ("digital", "synthetic", None):
        assert (claims_for(description, kind).diagnosis, claims_for(description, kind).malignancy_meaning) == (
            None,
        ) * 2


def test_a_model_s_namesake_of_the_same_date_in_another_folder_is_not_taken_for_it(tmp_path, monkeypatch):
    for name in ("a", "b"):
        model = load_model("wavelet")
        replace(model, description=model.description.model_copy(update={"name": name})).save(tmp_path / name / "m")
        os.utime(tmp_path / name / "m", ns=(0, 0))
        monkeypatch.chdir(tmp_path / name)
        assert load_model("m").description.name == name
