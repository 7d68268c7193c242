"""What a model's card says of its training data and of how well it does."""

from collections import Counter
from collections.abc import Iterable, Sequence

from calcspot.datasets import LabelledImage
from calcspot.datasets.sources import by_source, source_of
from calcspot.evaluation.figures import Evaluation, evaluate, threshold_at
from calcspot.evaluation.intervals import RESAMPLES
from calcspot.evaluation.tally import Tally, marked_from
from calcspot.findings import RESEARCH_NOTICE, Findings
from calcspot.storage.model_file import Figure, OperatingPoint

Validation = Sequence[tuple[LabelledImage, Findings]]

FALSE_CLUSTER_RATES = (0.05, 0.1, 0.2, 0.35, 0.65, 1.0, 1.85, 3.0)
HEADLINES = ("cluster@0.65", "cluster@1.85", "default_sensitivity", "default_false", "calc@10", "triage_auc")
DIAGNOSIS_KEYS = ("normal_or_abnormal", "benign_or_malignant")


def describe_data(images: Iterable[LabelledImage]) -> list[str]:
    """A line for each source of images. It holds no path and no id."""
    lines = []
    for source, own in by_source(images).items():
        markings = Counter("crops" if image.crop else image.marking for image in own)
        lines.append(
            f"{source.name}{f' ({source.credit})' * bool(source.credit)}: {len(own):,} images of "
            f"{len({image.patient for image in own}):,} patients "
            f"({', '.join(f'{count:,} {marking}' for marking, count in markings.most_common())}), with "
            f"{sum(len(image.calcifications) for image in own):,} calcifications and "
            f"{sum(len(image.clusters) for image in own):,} clusters marked"
        )
    return lines


def terms_of_use(images: Iterable[LabelledImage], inherited: str = "") -> str:
    """The terms of the training data, after those of the model that training started from."""
    terms = inherited or RESEARCH_NOTICE
    for source in by_source(images):
        if (sentence := f"{source.name}: {source.terms}.") not in terms:
            terms += f" {sentence}"
    return terms


def headline_figures(evaluation: Evaluation, label: str) -> list[Figure]:
    """The figures that belong on a card, with `label` in their names."""
    figures = [
        figure for key, figure in evaluation.figures.items() if key in HEADLINES or key.startswith(DIAGNOSIS_KEYS)
    ]
    return [figure.model_copy(update={"name": f"{figure.name} ({label})"}) for figure in figures]


def validation_figures(validation: Validation, threshold: float, seed: int) -> list[Figure]:
    """The headline figures of each source's validation images."""
    figures = []
    for source in by_source(labelled for labelled, _ in validation):
        pairs = [
            (labelled, marked_from(found, threshold)) for labelled, found in validation if source_of(labelled) == source
        ]
        figures += headline_figures(evaluate(pairs, resamples=RESAMPLES, seed=seed), f"{source.name}, validation")
    return figures


def operating_points(validation: Validation, threshold: float) -> list[OperatingPoint]:
    """The model's own threshold and a ladder of others, strictest first, with their rates on validation images."""
    pairs = [(labelled, Findings((), found.all_clusters)) for labelled, found in validation]
    tally = Tally(pairs)
    thresholds = {threshold}
    if tally.false_marks("markable")[0]:
        thresholds |= {threshold_at(tally, rate) for rate in FALSE_CLUSTER_RATES}
    points = []
    for candidate in sorted(thresholds, reverse=True):
        figures = evaluate((labelled, marked_from(found, candidate)) for labelled, found in pairs).figures
        found, false = (
            figures[key].value if key in figures else None for key in ("default_sensitivity", "default_false")
        )
        points.append(OperatingPoint(threshold=candidate, sensitivity=found, false_per_image=false))
    # A rung of the ladder that does just what the model's own threshold does would be listed twice.
    own = next((point.sensitivity, point.false_per_image) for point in points if point.threshold == threshold)
    return [each for each in points if each.threshold == threshold or (each.sensitivity, each.false_per_image) != own]
