import csv
import json
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from helpers.dicom_files import write_dicom
from PIL import Image

from calcspot import InputError, Mammogram, load_model, read
from calcspot.datasets import load_dataset, read_image
from calcspot.methods.wavelet.accuracy import FINDING, PATHOLOGY, diagnosis_figures
from calcspot.simulation.phantom import phantom_case
from calcspot.storage.model_file import Figure
from calcspot.workflows.diagnose import diagnose, region_outcomes
from calcspot.workflows.region_table import diagnose_table


@pytest.fixture(scope="module")
def view():
    return next(view for view in phantom_case(0, small=True) if view.name == "L-CC")


@pytest.fixture(scope="module")
def cluster(view):
    return tuple(np.reshape(view.clusters[0].box, (2, 2)).mean(axis=0).round().astype(int).tolist())


@pytest.fixture
def files(view, cluster, tmp_path):
    """A DICOM file, a crop of its cluster without spacing, and the same view of a woman with no calcifications."""
    x, y = cluster
    write_dicom(tmp_path / "scan.dcm", view.image.pixels, 0.1)
    Image.fromarray(view.image.pixels[y - 100 : y + 100, x - 100 : x + 100]).save(tmp_path / "crop.png")
    normal = next(one for one in phantom_case(1, small=True, normal=True) if one.name == view.name)
    write_dicom(tmp_path / "normal.dcm", normal.image.pixels, 0.1)
    return tmp_path


@pytest.fixture
def command(calcspot, files):
    return partial(calcspot, "diagnose")


def measured_at(finding_low, pathology_low):
    """The bundled model, with a card whose intervals start at these values. None leaves a figure out."""
    model = load_model(method="wavelet")
    figures = [
        Figure(name=question.accuracy_name, value=0.8, low=low, high=0.9, sample="50 regions")
        for question, low in ((FINDING, finding_low), (PATHOLOGY, pathology_low))
        if low is not None
    ]
    card = model.description.card.model_copy(update={"figures": figures})
    return replace(model, description=model.description.model_copy(update={"card": card}))


@pytest.mark.parametrize("low", [0.3, 0.5, None])
def test_a_step_that_is_not_clear_of_chance_gives_its_score_but_no_verdict(view, cluster, low):
    second = diagnose(view.image, cluster, model=measured_at(0.7, low))
    assert (second.finding.answer, second.pathology.answer) == ("abnormal", "undetermined")
    assert np.isfinite(second.pathology.score)
    first = diagnose(view.image, cluster, model=measured_at(low, 0.7))
    assert (first.finding.answer, first.finding.score, first.pathology) == ("undetermined", second.finding.score, None)


def test_a_step_that_is_clear_of_chance_answers_by_the_sign_of_its_score(view, cluster):
    pathology = diagnose(view.image, cluster, model=measured_at(0.7, 0.51)).pathology
    assert pathology.answer == ("malignant" if pathology.score > 0 else "benign")


@pytest.mark.parametrize("spacing_mm", [0.07, 0.2])
@pytest.mark.parametrize("height", [30, 100, 1000])
def test_a_glaring_cluster_is_never_taken_for_dust(spacing_mm, height):
    y, x = np.mgrid[0:20:spacing_mm, 0:20:spacing_mm]
    specks = sum(
        np.exp(-((x - a) ** 2 + (y - b) ** 2) / 0.03) for a, b in ((8, 8), (11, 9), (9, 12), (12, 13), (7, 11))
    )
    noise = np.random.default_rng(0).normal(size=x.shape)
    assert diagnose(Mammogram(noise + height * specks, spacing_mm)).finding.answer == "abnormal"


def test_a_mirrored_image_gets_the_same_scores(view, cluster):
    x, y = cluster
    mirrored = Mammogram(view.image.pixels[:, ::-1], view.image.spacing_mm)
    assert diagnose(mirrored, (mirrored.width - 1 - x, y)) == diagnose(view.image, cluster)


def test_json_has_both_steps_for_a_cluster_and_one_for_normal_tissue(command, cluster):
    at = "{},{}".format(*cluster)
    abnormal, normal = (json.loads(command(name, "--at", at, "--json")[1]) for name in ("scan.dcm", "normal.dcm"))
    assert abnormal["finding"]["answer"] == "abnormal" and abnormal["finding"]["score"] > 0
    assert {"answer", "score"} <= abnormal["pathology"].keys()
    assert (normal["finding"]["answer"], normal["pathology"]) == ("normal", None)


def test_each_answer_is_printed_with_its_measured_accuracy(command, files):
    measured_at(0.7, 0.3).save(files / "model.calcspot")
    status, out, _ = command("crop.png", "--spacing", 0.1, "--model", "model.calcspot")
    lines = out.splitlines()
    assert status == 0
    assert lines[0].startswith("Normal or abnormal: abnormal (score +") and "80% (95% interval 70% to 90%)" in lines[1]
    assert lines[2].startswith("Benign or malignant: undetermined (score ") and "not clear of chance" in lines[3]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["scan.dcm", "--at", "9000,10"], "outside the image"),
        (["scan.dcm", "--at", "nan,10"], "outside the image"),
        (["scan.dcm", "--at", "555,5"], "outside the breast"),
        (["scan.dcm", "--at", "12"], "--at 647,520"),
        (["crop.png"], "--spacing"),
        (["crop.png", "--spacing", 0.5, "--out", "a.csv"], "for a table"),
        (["missing.csv"], "missing.csv"),
        (["table.csv", "--at", "1,1"], "leave out --at"),
        (["table.csv", "--out", "table.csv"], "itself"),
    ],
)
def test_a_call_that_cannot_be_answered_gets_its_cause(command, arguments, cause):
    status, out, err = command(*arguments)
    assert (status, out) == (2, "")
    assert cause in err


def test_a_flat_region_is_refused(view, cluster):
    (x, y), pixels = cluster, view.image.pixels.copy()
    pixels[y - 70 : y + 70, x - 70 : x + 70] = pixels[y, x]
    with pytest.raises(InputError, match="is flat"):
        diagnose(Mammogram(pixels, 0.1), cluster)
    with pytest.raises(InputError, match="is flat"):
        diagnose(Mammogram(np.pad([[9]], 40), 0.1))


def test_a_whole_mammogram_is_not_taken_for_a_crop(view):
    with pytest.raises(InputError, match="--at"):
        diagnose(Mammogram(view.image.pixels, 0.2))


def test_another_methods_model_is_refused(view):
    model = load_model(method="wavelet")
    other = replace(model, description=model.description.model_copy(update={"method": "texture"}))
    with pytest.raises(InputError, match="does not diagnose"):
        diagnose(view.image, model=other)


def test_a_table_from_a_spreadsheet_is_answered_row_by_row(command, files, cluster):
    x, y = cluster
    rows = ["My regions", "Image;X;Y;Spacing (mm)", f"scan.dcm;{x},0;{y}", "gone.dcm;1;1", "", "crop.png;;;0,1"]
    rows += ["scan.dcm;9000;1", "scan.dcm;left;1", f"normal.dcm;{x};{y}"]
    (files / "regions.csv").write_text("\r\n".join(rows), encoding="utf-8-sig")
    status, _, err = command("regions.csv", "--out", "answers.csv", "--jobs", 1)
    answers = list(csv.DictReader((files / "answers.csv").read_text().splitlines()))
    assert status == 1
    assert [row["finding"] for row in answers] == ["abnormal", "", "abnormal", "", "", "normal"]
    assert float(answers[0]["finding_score"]) == diagnose(read(files / "scan.dcm"), cluster).finding.score
    assert "outside the image" in answers[3]["reason"] and "not a number" in answers[4]["reason"]
    assert "regions.csv, row 4: " in err and "gone.dcm" in err


def test_a_datasets_cluster_table_is_a_table_of_regions(files):
    (files / "images.csv").write_text("image,patient,spacing_mm\ncrop.png,a,0.1\n")
    (files / "clusters.csv").write_text("image,x0,y0,x1,y1\ncrop.png,50,60,150,140\n")
    (region,) = diagnose_table(files / "clusters.csv", jobs=1)
    assert (region.at, region.diagnosis.finding.answer) == ((100, 100), "abnormal")


def test_regions_of_digital_images_that_it_never_saw_are_told_apart(shared):
    held_out = load_dataset(shared / "data/inbreast", "fold=0")
    images = [one for one in held_out if one.clusters] + [one for one in held_out if one.marking == "normal"][:6]
    assert diagnosis_figures(region_outcomes(load_model(method="wavelet"), images))[0].value > 0.8


def test_a_real_crop_gets_the_answer_of_its_place_in_the_whole_film(shared):
    film = read_image(next(one for one in load_dataset(shared / "data/mias") if one.name.endswith("mdb238.png")))
    whole, crop = diagnose(film, (522, 470)), diagnose(Mammogram(film.pixels[406:534, 458:586], 0.2))
    assert whole.finding.answer == crop.finding.answer == "abnormal"
