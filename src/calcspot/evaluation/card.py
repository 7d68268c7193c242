"""What a model's card says of its training data and of how well it does."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence

from calcspot.datasets import LabelledImage, spacing_of
from calcspot.datasets.sources import by_source, source_of
from calcspot.evaluation.figures import measure
from calcspot.evaluation.intervals import RESAMPLES, Bootstrap
from calcspot.evaluation.match_table import ImageMatches, MatchTable, match_image
from calcspot.evaluation.measurer import Evaluation, Measurer
from calcspot.evaluation.thresholds import list_thresholds
from calcspot.findings import RESEARCH_NOTICE, Findings
from calcspot.imaging.film import image_kind
from calcspot.storage.model_file import Figure, ImageKind, OperatingPoint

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


def operating_points(validation: Validation, threshold: float) -> list[OperatingPoint]:
    """The model's own threshold and others, strictest first, with their rates on film and on digital images apart.

    Only whole images count, since a crop has no false positives per image and is easier to mark than a box.
    """
    tables: dict[ImageKind, list[ImageMatches]] = defaultdict(list)
    for labelled, found in validation:
        if not labelled.crop:
            tables[image_kind(spacing_of(labelled))].append(match_image(labelled, Findings((), found.all_clusters)))
    points = []
    for kind, images in sorted(tables.items()):
        bootstrap = Bootstrap((image.labelled.patient for image in images), resamples=0)
        for listed in list_thresholds(MatchTable(images), bootstrap, threshold):
            rates = {key: estimate.value for key, estimate in listed.rates.items()}
            points.append(
                OperatingPoint(
                    threshold=listed.threshold,
                    sensitivity=rates.get("sensitivity"),
                    false_per_image=rates.get("false_per_image"),
                    kind=kind,
                )
            )
    unmeasured = OperatingPoint(threshold=threshold, sensitivity=None, false_per_image=None)
    return sorted(points, key=lambda point: -point.threshold) or [unmeasured]
