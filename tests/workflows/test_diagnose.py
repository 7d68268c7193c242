import csv
import json
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from helpers.dicom_files import write_dicom
from PIL import Image

from calcspot import InputError, Mammogram, detect, load_model, read
from calcspot.datasets import load_dataset, read_image
from calcspot.mammogram import MAYBE_NEGATIVE
from calcspot.methods.assembly import malignancy
from calcspot.methods.diagnosis.figures import score_figures
from calcspot.reading.codecs import LOSSY
from calcspot.simulation.phantom import phantom_case
from calcspot.storage.model_file import AnswerThresholds, DiagnosisCalibration, Figure
from calcspot.workflows.diagnose import diagnose, score_labelled
from calcspot.workflows.region_table import check_answers_file, diagnose_table, table_text


@pytest.fixture(scope="module")
def view():
    view = next(view for view in phantom_case(0) if view.name == "L-CC")
    view.image.header = replace(view.image.header, image_kind="digital")
    return view


@pytest.fixture(scope="module")
def normal(view):
    return next(one for one in phantom_case(1, normal=True) if one.name == view.name)


@pytest.fixture(scope="module")
def cluster(view):
    return tuple(np.reshape(view.clusters[0].box, (2, 2)).mean(axis=0).round().astype(int).tolist())


@pytest.fixture
def files(view, normal, cluster, tmp_path):
    """A DICOM file, a crop of its cluster without spacing, and the same view of a woman with no calcifications."""
    x, y = cluster
    write_dicom(tmp_path / "scan.dcm", view.image.pixels, 0.1)
    Image.fromarray(view.image.pixels[y - 100 : y + 100, x - 100 : x + 100]).save(tmp_path / "crop.png")
    write_dicom(tmp_path / "normal.dcm", normal.image.pixels, 0.1)
    return tmp_path


@pytest.fixture
def command(calcspot, files):
    """`diagnose`, with a model that answers by the sign of each score."""
    with_thresholds(normal_below=0, benign_below=0, malignant_from=0).save(files / "model.calcspot")
    return partial(calcspot, "diagnose", "--model", "model.calcspot")


def with_thresholds(**thresholds):
    """The bundled wavelet model with other thresholds, or with no measured rates at all."""
    model = load_model(method="wavelet")
    rates = [
        Figure(key=key, name=key, value=value, low=value - 0.02, high=value + 0.02, sample="50 regions")
        for key, value in (("cancers_cleared", 0.04), ("benign_cleared", 0.4))
    ]
    calibration = DiagnosisCalibration(
        kind="digital", one_view=AnswerThresholds(**thresholds, rates=rates), measured_on="50 crops", cancer_share=0.35
    )
    description = model.description.model_copy(update={"diagnosis": (calibration,) if thresholds else ()})
    return replace(model, description=description)


def test_a_model_without_measured_rates_gives_its_scores_but_clears_nothing(view, cluster, files):
    abnormal = diagnose(view.image, cluster, model=with_thresholds())
    assert (abnormal.finding.answer, abnormal.pathology.answer) == ("abnormal", "undetermined")
    assert np.isfinite(abnormal.pathology.score) and "no measured rates" in abnormal.rates
    normal = diagnose(read(files / "normal.dcm"), cluster, model=with_thresholds())
    assert (normal.finding.answer, normal.pathology.answer) == ("undetermined", "undetermined")


@pytest.mark.parametrize(("shift", "expected"), [(-2, "malignant"), (0, "undetermined"), (2, "benign")])
def test_the_answer_follows_the_models_two_thresholds(view, cluster, shift, expected):
    middle = diagnose(view.image, cluster, method="wavelet").pathology_score + shift
    model = with_thresholds(normal_below=-9, benign_below=middle - 1, malignant_from=middle + 1)
    assert diagnose(view.image, cluster, model=model).pathology.answer == expected


@pytest.mark.parametrize("method", [None, "wavelet"])
def test_a_cluster_has_one_pathology_score_in_detect_at_its_point_and_in_the_whole_image(view, method):
    best = detect(view.image, method=method).clusters[0]
    at_point = diagnose(view.image, best.centre, method=method)
    whole = diagnose(view.image, method=method)
    assert malignancy(at_point.pathology_score) == pytest.approx(best.malignancy, abs=0.01)
    assert malignancy(whole.pathology_score) == pytest.approx(best.malignancy, abs=0.01)


@pytest.mark.parametrize("spacing_mm", [0.07, 0.2])
@pytest.mark.parametrize("height", [30, 100, 1000])
def test_a_conspicuous_cluster_is_never_taken_for_dust(spacing_mm, height):
    y, x = np.mgrid[0:20:spacing_mm, 0:20:spacing_mm]
    specks = sum(
        np.exp(-((x - a) ** 2 + (y - b) ** 2) / 0.03) for a, b in ((8, 8), (11, 9), (9, 12), (12, 13), (7, 11))
    )
    noise = np.random.default_rng(0).normal(size=x.shape)
    assert diagnose(Mammogram(noise + height * specks, spacing_mm), method="wavelet").finding.answer == "abnormal"


def test_a_mirrored_image_gets_the_same_scores(view, cluster):
    x, y = cluster
    mirrored = Mammogram(view.image.pixels[:, ::-1], view.image.spacing_mm, image_kind="digital")
    wavelet = partial(diagnose, method="wavelet")
    assert wavelet(mirrored, (mirrored.width - 1 - x, y)) == wavelet(view.image, cluster)


def test_json_has_both_steps_for_a_cluster_and_one_for_normal_tissue(command, cluster):
    at = "{},{}".format(*cluster)
    abnormal, normal = (json.loads(command(name, "--at", at, "--json")[1]) for name in ("scan.dcm", "normal.dcm"))
    assert abnormal["finding"]["answer"] == "abnormal" and abnormal["finding"]["score"] > 0
    assert {"answer", "score"} <= abnormal["pathology"].keys()
    assert (normal["finding"]["answer"], normal["pathology"]) == ("normal", None)


def test_the_answers_are_printed_with_their_measured_rates(command):
    status, out, _ = command("crop.png", "--spacing", 0.1, "--image-kind", "digital")
    lines, text = out.splitlines(), " ".join(out.split())
    assert status == 0
    assert lines[0].startswith("Normal or abnormal: abnormal (score +") and lines[1].startswith("Benign or malignant: ")
    assert "50 crops" in text and "4% (95% interval 2 to 6) of cancers" in text and "a third are cancers" in text


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["scan.dcm", "--at", "9000,10"], "outside the image"),
        (["scan.dcm", "--at", "nan,10"], "outside the image"),
        (["scan.dcm", "--at", "{right},5"], "outside the breast"),
        (["scan.dcm", "--at", "12"], "--at 647,520"),
        (["scan.dcm", "--at", "0.4,0.6"], "fractions"),
        (["scan.dcm", "--image-kind", "xray"], "digital, synthetic or film"),
        (["crop.png"], "--spacing"),
        (["table.csv", "--out", "scan.dcm"], "would be overwritten"),
        (["crop.png", "--spacing", 0.5, "--out", "a.csv"], "for a table"),
        (["missing.csv"], "missing.csv"),
        (["table.csv", "--at", "1,1"], "leave out --at"),
        (["table.csv", "--out", "table.csv"], "itself"),
    ],
)
def test_a_call_that_cannot_be_answered_gets_its_cause(command, view, arguments, cause):
    status, out, err = command(*(str(one).format(right=view.image.width - 2) for one in arguments))
    assert (status, out) == (2, "")
    assert cause in err


def test_a_flat_region_is_refused(view, cluster):
    (x, y), pixels = cluster, view.image.pixels.copy()
    pixels[y - 70 : y + 70, x - 70 : x + 70] = pixels[y, x]
    with pytest.raises(InputError, match="is flat"):
        diagnose(Mammogram(pixels, 0.1), cluster)
    with pytest.raises(InputError, match=r"flat|mask"):
        diagnose(Mammogram(np.pad([[9]], 40), 0.1))


def test_a_method_that_does_not_diagnose_is_refused(view):
    with pytest.raises(InputError, match="does not diagnose"):
        diagnose(view.image, method="texture")


def test_a_table_from_a_spreadsheet_is_answered_row_by_row(command, files, cluster):
    x, y = cluster
    rows = ["My regions", "Image;X;Y;Spacing (mm)", f"scan.dcm;{x},0;{y}", "gone.dcm;1;1", "", "crop.png;;;0,1"]
    rows += ["scan.dcm;9000;1", "scan.dcm;left;1", f"normal.dcm;{x};{y}"]
    (files / "regions.csv").write_text("\r\n".join(rows), encoding="utf-8-sig")
    status, _, err = command("regions.csv", "--out", "answers.csv", "--jobs", 1)
    answers = list(csv.DictReader((files / "answers.csv").read_text().splitlines()))
    assert status == 1
    assert [row["finding"] for row in answers] == ["abnormal", "", "abnormal", "", "", "normal"]
    assert [bool(row["pathology_score"]) for row in answers] == [not row["reason"] for row in answers]
    assert (
        float(answers[0]["finding_score"])
        == diagnose(read(files / "scan.dcm"), cluster, method="wavelet").finding.score
    )
    assert "outside the image" in answers[3]["reason"] and "not a number" in answers[4]["reason"]
    assert "regions.csv, row 4: " in err and "gone.dcm" in err


def test_a_datasets_cluster_table_is_a_table_of_regions(files):
    (files / "images.csv").write_text("image,patient,spacing_mm\ncrop.png,a,0.1\n")
    (files / "clusters.csv").write_text("image,x0,y0,x1,y1\ncrop.png,50,60,150,140\n")
    (region,) = diagnose_table(files / "clusters.csv", jobs=1)
    assert (region.at, region.diagnosis.finding.answer) == ((100, 100), "abnormal")


def test_views_of_one_lesion_share_their_scores_and_no_other_rows_do(files, cluster):
    x, y = cluster
    rows = [f"scan.dcm,{x},{y},P1,L,1", f"normal.dcm,{x},{y},p1,L,1.0"]
    rows += [f"normal.dcm,{x},{y},{owner}" for owner in ("P1,R,1", "P2,L,1", "P1,L,2", "P1,L,", ",L,1", "P1,,1")]
    rows += [f"scan.dcm,{x},{y},{owner}" for owner in ("P1,,1", ",L,1")]
    (files / "regions.csv").write_text("\n".join(["image,x,y,patient,side,lesion", *rows]))
    first, second, *alone = (row.diagnosis for row in diagnose_table(files / "regions.csv", method="wavelet", jobs=1))
    assert (first.finding, first.pathology, first.views) == (second.finding, second.pathology, 2)
    assert {diagnosis.views for diagnosis in alone} == {1}
    assert first.pathology_score == pytest.approx((alone[0].pathology_score + alone[-1].pathology_score) / 2, abs=2e-3)
    assert first.finding.score == alone[-1].finding.score > alone[0].finding.score


def test_the_cluster_table_of_detect_is_diagnosed_until_an_image_changes(calcspot, command, view, files):
    (files / "archive").mkdir()
    Image.fromarray(view.image.pixels).save(files / "archive" / "scan.png")
    calcspot("detect", "archive", "--spacing", 0.1, "--method", "wavelet", "--format", "json", "--out", "results")
    assert command("results/clusters.csv", "--out", "answers.csv")[0] == 0
    marks, answers = (
        list(csv.DictReader((files / name).read_text().splitlines()))
        for name in ("results/clusters.csv", "answers.csv")
    )
    assert len(marks) == len(answers) > 0
    assert malignancy(float(answers[0]["pathology_score"])) == pytest.approx(float(marks[0]["malignancy"]), abs=0.01)

    Image.fromarray(view.image.pixels[::-1]).save(files / "archive" / "scan.png")
    status, _, err = command("results/clusters.csv")
    assert status == 1 and "has changed" in " ".join(err.split())


def test_two_women_under_one_id_and_study_uid_are_kept_apart(calcspot, view, files):
    for name, position in (("A^A", "CC"), ("B^B", "MLO")):
        path = files / "archive" / f"{position}.dcm"
        write_dicom(path, view.image.pixels, 0.1, view=position, PatientName=name, StudyInstanceUID="1.2.3")
    calcspot("detect", "archive", "--method", "wavelet", "--format", "json", "--out", "results", "--jobs", 1)
    regions = diagnose_table(files / "results/clusters.csv", method="wavelet", jobs=1)
    assert len({region.image for region in regions}) == 2 and {region.diagnosis.views for region in regions} == {1}


def test_only_the_kind_that_was_measured_gets_a_verdict_and_all_get_the_score(view, cluster):
    model, said = with_thresholds(normal_below=-9, benign_below=99), {}
    for kind in ("digital", "film", None):
        said[kind] = diagnose(Mammogram(view.image.pixels, 0.1, image_kind=kind), cluster, model=model)
    assert [one.pathology.answer for one in said.values()] == ["benign", "undetermined", "undetermined"]
    assert len({one.pathology_score for one in said.values()}) == 1
    assert "not on film ones" in said["film"].rates and "--image-kind" in said[None].rates


@pytest.mark.parametrize(("warning", "finding"), [(LOSSY, "normal"), (MAYBE_NEGATIVE, "undetermined")])
def test_nothing_is_cleared_under_a_warning_that_doubts_the_pixels(normal, cluster, warning, finding):
    image = Mammogram(normal.image.pixels, 0.1, warnings=(warning,), image_kind="digital")
    diagnosis = diagnose(image, cluster, model=with_thresholds(normal_below=0, benign_below=99))
    assert diagnosis.finding.answer == finding
    assert diagnosis.pathology is None or diagnosis.pathology.answer == "undetermined"


def test_rows_that_an_ordinary_slip_has_moved_off_a_cluster_clear_nothing(view, cluster, files):
    (x, y), (width, height) = cluster, (view.image.width, view.image.height)
    rows = [f",,,,{x - 40},{y - 40},{x + 40},{y + 40}", f",,,,{x},{y},80,80", "0.4,0.6", f"{x - 40},{y - 40},80,80"]
    rows += [f"{x},{height - 1 - y},{width},{height}"]
    table = files / "regions.csv"
    table.write_text("\n".join(["image,x,y,width,height,xmin,ymin,xmax,ymax", *(f"scan.dcm,{row}" for row in rows)]))
    right, sized, fractions, ambiguous, flipped = diagnose_table(table, model=with_thresholds(normal_below=0), jobs=1)
    assert (right.at, right.diagnosis.finding.answer) == ((x, y), "abnormal")
    assert "not a size" in sized.reason and "fractions" in fractions.reason and "a corner" in ambiguous.reason
    assert flipped.diagnosis.finding.answer == "undetermined"
    assert "a mark elsewhere" in flipped.diagnosis.warnings[-1] and "bottom" in flipped.diagnosis.warnings[-1]

    table.write_text("image,roi_x,roi_y\nscan.dcm,100,100\n")
    with pytest.raises(InputError, match="'roi_x' seems to give a place"):
        diagnose_table(table)


def test_answers_replace_earlier_answers_but_no_dataset_s_table(command, files):
    (files / "images.csv").write_text(listing := "image,patient\ngone.png,a\n")
    (files / "regions.csv").write_text("image\ngone.png\n")
    for name in ("images.csv", "clusters.csv"):
        assert command("regions.csv", "--out", name)[0] == 2
    assert (files / "images.csv").read_text() == listing and not (files / "clusters.csv").exists()
    (files / "answers.csv").write_text(table_text([]))
    check_answers_file(files / "answers.csv", files / "regions.csv")


def test_an_image_over_the_time_limit_gets_a_reason(files):
    (files / "regions.csv").write_text("image\nscan.dcm\n")
    (region,) = diagnose_table(files / "regions.csv", method="wavelet", jobs=1, timeout_s=0.001)
    assert region.diagnosis is None and "did not finish" in region.reason


def test_regions_of_digital_images_that_it_never_saw_are_told_apart(shared):
    held_out = load_dataset(shared / "data/inbreast", "fold=0")
    images = [one for one in held_out if one.clusters] + [one for one in held_out if one.marking == "normal"][:6]
    assert score_figures(score_labelled(load_model(method="wavelet"), images))[0].value > 0.8


def test_a_real_crop_gets_the_answer_of_its_place_in_the_whole_film(shared):
    film = read_image(next(one for one in load_dataset(shared / "data/mias") if one.name.endswith("mdb238.png")))
    wavelet = partial(diagnose, method="wavelet")
    whole, crop = wavelet(film, (522, 470)), wavelet(Mammogram(film.pixels[406:534, 458:586], 0.2))
    assert whole.finding.answer == crop.finding.answer == "abnormal"
