"""What a model's card says of its training data and of how well it does."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from calcspot.datasets import LabelledImage
from calcspot.datasets.sources import by_source, source_names, source_of
from calcspot.evaluation.figures import measure
from calcspot.evaluation.intervals import RESAMPLES, Bootstrap
from calcspot.evaluation.match_table import MatchTable
from calcspot.evaluation.measurer import Evaluation, Measurer
from calcspot.evaluation.thresholds import list_thresholds
from calcspot.findings import RESEARCH_NOTICE, Findings
from calcspot.storage.model_file import Figure, OperatingPoint

Validation = Sequence[tuple[LabelledImage, Findings]]

HEADLINES = (
    *("cluster@0.2", "cluster@0.65", "cluster@1.85", "default_sensitivity", "default_false", "calc@10", "triage_auc"),
    *("marked_malignant", "marked_left_alone", "marked_mass", "detection_auc", "malignant@0.1"),
    *("malignancy_auc", "cancers_cleared", "benign_cleared", "cancers_called", "called_right"),
    *("normal_or_abnormal_auc", "normal_or_abnormal_balanced_accuracy"),
    *("benign_or_malignant_auc", "benign_or_malignant_balanced_accuracy"),
)
"""The keys of the figures that go on a card."""


def describe_data(images: Iterable[LabelledImage]) -> list[str]:
    """A line for each source of images. It holds no path and no id."""
    lines = []
    for source, own in by_source(images).items():
        kinds = Counter(_kind_of(image) for image in own)
        line = (
            f"{source.name}{f' ({source.credit})' * bool(source.credit)}: {len(own):,} images of "
            f"{len({image.patient for image in own}):,} patients "
            f"({', '.join(f'{count:,} {kind}' for kind, count in kinds.most_common())})"
        )
        if not all(image.crop for image in own):
            line += (
                f", with {sum(len(image.calcifications) for image in own):,} calcifications and "
                f"{sum(len(image.clusters) for image in own):,} clusters marked"
            )
        lines.append(line)
    return lines


def _kind_of(image: LabelledImage) -> str:
    if not image.crop:
        return image.marking
    if image.has_cluster:
        return "crops with a cluster"
    return "crops of findings left alone" if image.left_alone else "crops without calcifications"


def terms_of_use(images: Iterable[LabelledImage], inherited: str = "") -> str:
    """The terms of the training data, after those of the model that training started from."""
    terms = inherited or RESEARCH_NOTICE
    for source in by_source(images):
        if (sentence := f"{source.name}: {source.terms}.") not in terms:
            terms += f" {sentence}"
    return terms


def headline_figures(evaluation: Evaluation, source: str, keys: Collection[str] = HEADLINES) -> list[Figure]:
    """The figures that belong on a card. `source` says what they were measured on, such as "INbreast, held out"."""
    return [
        figure.model_copy(update={"name": f"{figure.name} ({source})", "source": source})
        for key, figure in evaluation.figures.items()
        if key in keys
    ]


def validation_figures(validation: Validation, threshold: float, seed: int) -> list[Figure]:
    """The headline figures of each source's validation images and crops."""
    figures = []
    for source in by_source(labelled for labelled, _ in validation):
        own = ((labelled, found) for labelled, found in validation if source_of(labelled) == source)
        table = MatchTable.of((labelled, found.at_threshold(threshold)) for labelled, found in own)
        measurer = Measurer((image.labelled.patient for image in table), RESAMPLES, seed, curves=False)
        figures += headline_figures(measure(table, measurer), f"{source.name}, validation")
    return figures


def validation_points(validation: Validation, threshold: float) -> list[OperatingPoint]:
    """The operating points of a training run."""
    table = MatchTable.of((labelled, Findings((), found.all_clusters)) for labelled, found in validation)
    return operating_points(table, threshold) or [OperatingPoint(threshold=threshold)]


def operating_points(table: MatchTable, threshold: float) -> list[OperatingPoint]:
    """`threshold` and others, strictest first, with their rates on each kind of image apart.

    Only whole images count, since a crop has no false positives per image and is easier to mark than a box.
    """
    whole, points = table.where(lambda image: not image.labelled.crop), []
    for kind in dict.fromkeys(image.labelled.image_kind for image in whole):
        own = MatchTable(image for image in whole if image.labelled.image_kind == kind)
        measured = OperatingPoint(
            threshold=threshold,
            kind=kind,
            clusters=len(own.true_scores("location")) or None,
            images=len(own.false_positives("location")[1]) or None,
            source=source_names(image.labelled for image in own),
        )
        for listed in list_thresholds(own, Bootstrap((image.labelled.patient for image in own), 0), threshold):
            rates = {key: estimate.value for key, estimate in listed.rates.items()}
            points.append(measured.model_copy(update={"threshold": listed.threshold, **rates}))
    return sorted(points, key=lambda point: -point.threshold)
