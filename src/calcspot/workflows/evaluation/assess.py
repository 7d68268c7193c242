"""From each detector's matches and diagnoses to its figures, all on the same resamples of the patients."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from calcspot.datasets import LabelledImage
from calcspot.evaluation.assessment import Assessment, Comparison
from calcspot.evaluation.card import operating_points
from calcspot.evaluation.diagnosis_figures import DiagnosedFinding, measure_diagnosis
from calcspot.evaluation.figures import measure
from calcspot.evaluation.groups import split_by, with_header
from calcspot.evaluation.intervals import MISSED, RESAMPLES
from calcspot.evaluation.measurer import Evaluation, Measurer
from calcspot.evaluation.thresholds import list_thresholds
from calcspot.evaluation.true_findings import true_findings
from calcspot.methods.diagnosis.figures import score_figures
from calcspot.methods.diagnosis.labelled import ScoredRegion
from calcspot.workflows.evaluation.match_results import MatchedResult, table_of

_UNKNOWN_TRAINING = (
    "It is not known whether the detector was trained on these patients. The check needs the images, and a model "
    "(--model FILE) whose card has hashes."
)


@dataclass
class DetectorScores:
    """All that one detector made of a dataset.

    Attributes:
        subject: The detector, in words.
        results: One for each image; none if only a diagnosis is evaluated.
        regions: Its scores for regions of known truth, if it diagnoses in two steps.
        diagnoses: Its answers for findings of known pathology.
        seen: The patients that it was trained on; None if that is not known.
        notes: What a reader of its figures should know.
    """

    subject: str
    results: list[MatchedResult] = field(default_factory=list)
    regions: list[ScoredRegion] = field(default_factory=list)
    diagnoses: list[DiagnosedFinding] = field(default_factory=list)
    seen: set[str] | None = None
    notes: list[str] = field(default_factory=list)


def assess(
    images: Sequence[LabelledImage],
    detectors: Mapping[str, DetectorScores],
    *,
    by: Sequence[str] = (),
    seed: int = 0,
    resamples: int = RESAMPLES,
    dataset_problems: Mapping[str, Mapping[str, str]] | None = None,
) -> Comparison:
    """Each detector's figures on all the images, on each group of the `by` columns, and on unseen patients."""
    seen = {patient for scores in detectors.values() for patient in scores.seen or ()}
    unseen = [image for image in images if image.patient not in seen]
    groups = _groups(images, detectors.values(), by)
    assessments: dict[str, Assessment] = {}
    for name, scores in detectors.items():
        if same := next((earlier for earlier in assessments if detectors[earlier] is scores), None):
            assessments[name] = assessments[same]
            continue

        def figures_on(some: Sequence[LabelledImage], scores: DetectorScores = scores) -> Evaluation:
            return _measure(some, scores, Measurer((image.patient for image in some), resamples, seed, curves=False))

        measurer = Measurer((image.patient for image in images), resamples, seed)
        evaluation, table = _measure(images, scores, measurer), table_of(scores.results)
        evaluation.notes += scores.notes + [_UNKNOWN_TRAINING] * (scores.seen is None)
        thresholds = {result.threshold for result in scores.results if result.matches.analysed}
        in_use = thresholds.pop() if len(thresholds) == 1 else None
        assessments[name] = Assessment(
            scores.subject,
            evaluation,
            seen_patients=None if scores.seen is None else len(scores.seen),
            unseen=figures_on(unseen) if seen and unseen else None,
            problems={**_problems(scores), **(dataset_problems or {})},
            thresholds=list_thresholds(table, measurer.bootstrap, in_use),
            groups={group: figures_on(members) for group, members in groups.items()},
            true_findings=true_findings(table),
            operating_points=[] if in_use is None else operating_points(table, in_use),
        )
    return Comparison(assessments)


def _measure(images: Sequence[LabelledImage], scores: DetectorScores, measurer: Measurer) -> Evaluation:
    names = {image.name for image in images}
    evaluation = measurer.evaluation
    evaluation.counts = {"images": len(images), "patients": len({image.patient for image in images})}
    if scores.results:
        measure(table_of(scores.results).where(lambda image: image.labelled.name in names), measurer)
    elif crops := sum(image.crop for image in images):
        evaluation.counts["crops"] = crops
    measure_diagnosis([finding for finding in scores.diagnoses if finding.labelled.name in names], measurer)
    regions = [region for region in scores.regions if region.image.name in names]
    evaluation.figures |= {figure.key: figure for figure in score_figures(regions)}
    return evaluation


def _groups(
    images: Sequence[LabelledImage], detectors: Collection[DetectorScores], by: Sequence[str]
) -> dict[str, list[LabelledImage]]:
    """An image is in the same group for every detector, even one whose result has no header."""
    if not by:
        return {}
    rows = {image.name: image.as_row() for image in images}
    for scores in detectors:
        for result in scores.results:
            name = result.matches.labelled.name
            rows[name] |= with_header(rows[name], result.header, by)
    return {group: [image for image in images if image.name in names] for group, names in split_by(by, rows).items()}


def _problems(scores: DetectorScores) -> dict[str, dict[str, str]]:
    named = [(result.matches.labelled.name, result) for result in scores.results]
    unscored = (finding.labelled.name for finding in scores.diagnoses if finding.score == MISSED)
    return {
        "not_analysed": {name: result.problem for name, result in named if result.problem},
        "not_scored": dict.fromkeys(unscored, "it has no pathology score"),
        "analysed_with_a_warning": {name: "; ".join(result.warnings) for name, result in named if result.warnings},
    }
