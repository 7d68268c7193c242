"""Comparisons, thresholds and groups, on made-up results."""

import csv
import json
from dataclasses import replace

import numpy as np
import pytest
from helpers.scored_images import found, truth
from typer.testing import CliRunner

from calcspot import InputError
from calcspot.cli import app
from calcspot.datasets import load_dataset, write_dataset
from calcspot.mammogram import Header
from calcspot.storage.results import Result, read_result, result_path, write_result
from calcspot.workflows.evaluation.evaluate import compare, evaluate

BOX, FAR = (100, 100, 200, 200), (700, 700, 760, 760)
PATIENTS = 40


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """Each woman has a cluster in one image and a false positive in another. Run `new` marks six more clusters."""
    root, images = tmp_path_factory.mktemp("comparison"), []
    for woman in range(PATIENTS):
        columns, header = {"density": "AB"[woman % 2]}, Header(vendor="GE" if woman < 10 else "Hologic")
        for side, image in (("l", truth("clusters", boxes=[BOX])), ("r", truth("normal"))):
            name = f"{woman}{side}.png"
            images.append(replace(image, path=root / "data" / name, patient=str(woman), columns=columns))
            for run, lift in (("old", 0), ("new", 0.15)):
                boxes = [(BOX, (woman + 0.5) / PATIENTS + lift)] if image.clusters else [(FAR, woman / 70)]
                findings = found(boxes=boxes).at_threshold(0.5)
                result = Result(name, "analysed", findings=findings, spacing_mm=(0.1, 0.1), header=header)
                write_result(result_path(root / run / "results", name), result)
    write_dataset(root / "data", images)
    return root


def rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_repeated_results_give_differences_curves_and_each_finding_s_scores(root, tmp_path):
    runs = ["--results", root / "old/results", "--results", root / "new/results"]
    command = ["evaluate", root / "data", *runs, "--by", "density", "--out", tmp_path]
    run = CliRunner().invoke(app, list(map(str, command)), catch_exceptions=False)
    document = json.loads((tmp_path / "evaluation.json").read_text())
    assert (run.exit_code, list(document["detectors"])) == (0, ["old/results", "new/results"])
    assert document["differences"]["new/results"]["default_sensitivity"]["value"] == pytest.approx(6 / PATIENTS)
    assert "+0.150 (+0.0" in run.stdout
    by_group = [row for row in rows(tmp_path / "differences.csv") if row["figure"] == "default_sensitivity"]
    assert [row["group"] for row in by_group] == ["all", "density=A", "density=B"]

    findings = rows(tmp_path / "true-findings.csv")
    gained = [row["image"] for row in findings if row["marked old/results"] < row["marked new/results"]]
    assert (len(findings), gained) == (PATIENTS, [f"{woman}l.png" for woman in range(14, 20)])
    assert float(findings[0]["score new/results"]) == pytest.approx(0.1625)
    assert all(name in (tmp_path / "froc-clusters.svg").read_text() for name in document["detectors"])
    assert (tmp_path / "froc-clusters.png").exists()

    evaluate(root / "data", tmp_path, results=root / "old/results", resamples=0)
    assert not {"differences.csv", "groups.csv", "froc-clusters.svg"} & {path.name for path in tmp_path.iterdir()}


def test_a_paired_interval_is_that_of_resampling_each_patient_s_own_difference(root):
    comparison = compare(root / "data", results=[root / "old/results", root / "new/results"], resamples=4000)
    old, new = (one.figures["default_sensitivity"] for one in comparison.assessments.values())
    difference = comparison.differences["new/results"]["default_sensitivity"]
    plain = np.random.default_rng(1).choice(np.arange(PATIENTS) < 6, (4000, PATIENTS)).mean(axis=1)
    assert (difference.low, difference.high) == pytest.approx(np.percentile(plain, (2.5, 97.5)), abs=0.04)
    assert difference.low > 0
    assert new.low < old.high  # so unpaired intervals would not have shown it


def test_a_run_does_not_differ_from_itself(root):
    comparison = compare(root / "data", results=[root / "old/results"] * 2)
    assert {(one.value, one.low, one.high) for one in comparison.differences["results (2)"].values()} == {(0, 0, 0)}


def test_each_listed_threshold_gives_its_rates_when_it_is_used(root):
    listed = evaluate(root / "data", results=root / "old/results").thresholds
    images = load_dataset(root / "data")
    findings = [read_result(result_path(root / "old/results", image.name)).findings for image in images]
    assert len(listed) >= 5
    assert [one.threshold for one in listed if one.in_use] == [0.5]
    for one in listed:
        typed = float(f"{one.threshold:.6g}")
        marked = evaluate(zip(images, (own.at_threshold(typed) for own in findings), strict=True), resamples=0)
        assert [rate.value for rate in one.rates.values()] == [marked["default_sensitivity"], marked["default_false"]]


def test_a_group_s_figures_are_those_of_its_rows_alone(root):
    groups = evaluate(root / "data", results=root / "old/results", by=["density", "vendor"]).groups
    assert list(groups) == ["density=A", "density=B", "vendor=GE", "vendor=Hologic"]
    assert (
        groups["density=B"].figures == evaluate(root / "data", results=root / "old/results", only="density=b").figures
    )
    assert (groups["vendor=GE"].counts["patients"], groups["vendor=GE"]["default_sensitivity"]) == (10, 0)


@pytest.mark.parametrize(("by", "message"), [("site", "choose among .*density"), ("image", "80 groups")])
def test_a_column_that_cannot_split_the_figures_is_refused(root, by, message):
    with pytest.raises(InputError, match=message):
        evaluate(root / "data", results=root / "old/results", by=by)
