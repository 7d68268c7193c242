import json
import shutil

import pytest
from helpers.dicom_files import write_dicom
from helpers.scored_images import found
from typer.testing import CliRunner

from calcspot import InputError
from calcspot.cli import app
from calcspot.mammogram import Header
from calcspot.storage.results import Result, result_path, write_result
from calcspot.workflows.evaluation.outcomes import evaluate_outcomes

# Each study's best score on the left and on the right. From 0.5 up a cluster is marked.
SCORES = {1: (0.9, 0.1), 2: (0.2, 0.4), 3: (0.6, None), 4: (None, None), 5: (0.3, 0.1)}
BY_STUDY = "accession_number,outcome\n001,1\n002,1\n003,0\n004,0\n005,0\n"


def result(study, side, score=None, **changes):
    facts = {
        "patient_id": f"P{study}",
        "accession_number": f"00{study}",
        "study_uid": f"1.2.{study}",
        "laterality": side,
    }
    findings = found(boxes=[] if score is None else [((0, 0, 9, 9), score)])
    return Result(
        **{
            "image": f"{study}/{side}.dcm",
            "status": "analysed",
            "spacing_mm": (0.1, 0.1),
            "findings": findings,
            "header": Header(**facts),
        }
        | changes
    )


def put(folder, *results):
    for one in results:
        write_result(result_path(folder, one.image), one)


@pytest.fixture
def trial(tmp_path):
    """Results with no table or index, as a silent trial leaves them."""
    put(
        tmp_path / "trial",
        *(result(study, *pair) for study, scores in SCORES.items() for pair in zip("LR", scores, strict=True)),
    )
    return tmp_path / "trial"


@pytest.fixture
def assess(trial, tmp_path):
    def assess(table):
        (tmp_path / "outcomes.csv").write_text(table)
        return evaluate_outcomes(trial, tmp_path / "outcomes.csv", tmp_path / "out").assessments["trial"]

    return assess


def headline(assessment):
    return pytest.approx([assessment.evaluation[name] for name in ("outcome_auc", "sensitivity", "specificity")])


def test_the_command_scores_studies_by_their_best_cluster(trial, tmp_path):
    (tmp_path / "outcomes.csv").write_text(BY_STUDY)
    run = CliRunner().invoke(
        app, ["evaluate", str(trial), "--outcomes", str(tmp_path / "outcomes.csv"), "--out", str(tmp_path / "out")]
    )
    figures = json.loads((tmp_path / "out/evaluation.json").read_text())["figures"]
    assert run.exit_code == 0
    assert [figure["value"] for figure in figures.values()] == pytest.approx([5 / 6, 1 / 2, 2 / 3])
    assert all(figure["low"] < figure["value"] < figure["high"] for figure in figures.values())
    assert (tmp_path / "out/roc-outcomes.png").exists()


@pytest.mark.parametrize(
    "table",
    [
        "Follow-up\n\nAccession Number;Outcome\n1;Malignant\n2;YES\n3;benign\n4;0,0\n5;no\n",
        "StudyInstanceUID,outcome\n1.2.1,1\n1.2.2,1\n1.2.3,0\n1.2.4,0\n1.2.5,0\n",
        "patient,side,outcome\np1,,1\np2,,1\np3,,0\np4,,0\np5,,0\n",
    ],
)
def test_other_keys_and_spellings_join_alike(assess, table):
    assert headline(assess(table)) == [5 / 6, 1 / 2, 2 / 3]


def test_a_mark_in_the_other_breast_is_no_hit(assess):
    assessment = assess("accession,laterality,outcome\n001,Left,0\n001,R,1\n003,L,1\n003,R,0\n")
    assert headline(assessment) == [2 / 4, 1 / 2, 1 / 2]
    assert assessment.evaluation.counts["images_without_outcome"] == 6


def test_rows_that_do_not_join_are_reported_with_their_causes(assess, trial):
    put(trial, result(6, "L", header=Header(patient_id="P5", study_uid="1.2.6")))
    causes = assess("patient,outcome\nP1,1\nP9,0\nP2,\nP1,1\nP5,0\n1.2E+15,0\n").problems["rows_not_joined"]
    expected = ["no result has the patient_id 'P9'", "empty", "repeats row 2", "several studies", "rounded"]
    assert list(causes) == ["row 3", "row 4", "row 5", "row 6", "row 7"]
    assert all(words in cause for words, cause in zip(expected, causes.values(), strict=True))


def test_a_blank_key_column_gives_way_to_a_filled_one(assess):
    with_blank_uids = "study_uid," + BY_STUDY.replace("\n", "\n,")
    assert headline(assess(with_blank_uids)) == headline(assess(BY_STUDY)).expected


def test_a_study_with_an_unanalysed_image_is_never_clean(assess, trial):
    refused = {"status": "refused", "reason": "truncated", "findings": None}
    put(trial, result(2, "R", **refused), result(3, "R", image="3/tomo.dcm", unsupported=True, **refused))
    write_dicom(trial / "4/waiting.dcm", PatientID="P4", AccessionNumber="004")
    (trial / "notes.txt").write_text("no image")
    assessment = assess(BY_STUDY)
    assert assessment.problems["not_analysed"] == {"2/R.dcm": "truncated", "4/waiting.dcm": "it has no result"}
    assert headline(assessment) == [1, 1, 1 / 2]
    assert assessment.evaluation["sensitivity_all"] == 1 / 2


def test_two_runs_in_one_folder_are_not_mixed(assess, trial):
    put(trial / "again", result(1, "L", 0.1))
    with pytest.raises(InputError, match="are results of one image"):
        assess(BY_STUDY)


def test_one_specific_answer_in_four_has_the_exact_interval(assess, trial):
    put(trial, result(4, "L", 0.7), result(5, "L", 0.8))
    figure = assess(BY_STUDY.replace("002,1", "002,0")).figures["specificity"]
    assert (figure.value, figure.low, figure.high) == pytest.approx((0.25, 0.0, 0.806), abs=0.007)


def test_two_runs_are_compared_study_by_study_and_split_by_a_column(trial, tmp_path):
    better = shutil.copytree(trial, tmp_path / "better")
    put(better, result(2, "R", 0.95))
    (tmp_path / "outcomes.csv").write_text("accession,outcome,site\n1,1,a\n2,1,b\n3,0,a\n4,0,b\n5,0,b\n")
    comparison = evaluate_outcomes(
        trial, tmp_path / "outcomes.csv", tmp_path / "out", results=[trial, better], by=["Site"]
    )
    assert {key: one.value for key, one in comparison.differences["better"].items()} == pytest.approx(
        {"outcome_auc": 1 / 6, "sensitivity": 1 / 2, "specificity": 0}
    )
    before = comparison.assessments["trial"]
    assert {name: group["sensitivity"] for name, group in before.groups.items()} == {"site=a": 1, "site=b": 0}
    assert [(one.name, one.score) for one in before.true_findings if not one.marked] == [("2", 0.4)]
    strictest = before.thresholds[0]
    assert 0.6 < strictest.threshold < 0.9
    assert [rate.value for rate in strictest.rates.values()] == [0.5, 1]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (BY_STUDY + "1,0\n", "row 7: row 2 gives '1' the other outcome"),
        ("accession,outcome\n001,recalled\n", "row 2: 'outcome' is 'recalled'; write one of"),
        ("accession,side,outcome\n001,L,1\n002,,0\n", "row 3: 'side' is empty"),
        ("name,outcome\nx,1\n", "no header row has the column 'study_uid' or"),
        ("accession,outcome\nA7,1\n", "no row joins a result"),
    ],
)
def test_a_doubtful_table_is_refused(assess, table, message):
    with pytest.raises(InputError, match=message):
        assess(table)
