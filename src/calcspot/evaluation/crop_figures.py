"""Detection on crops. A crop has no box, so any mark on it counts, and its score is that of its best cluster."""

from calcspot.datasets import LabelledImage
from calcspot.datasets.truth import MASS
from calcspot.evaluation.match_table import MatchTable
from calcspot.evaluation.measurer import Measurer, describe

FALSE_POSITIVE_SHARE = 0.1
"""The share of negative crops at which `malignant@0.1` is read."""


def is_malignant(crop: LabelledImage) -> bool:
    """Whether it holds malignant calcifications. A `normal` crop's pathology may be that of a mass."""
    return crop.pathology == "malignant" and crop.marking != "normal"


def measure_crops(crops: MatchTable, measurer: Measurer) -> None:
    """A crop that was not analysed has no mark and ranks lowest."""
    malignant = crops.where(lambda crop: is_malignant(crop.labelled))
    worked_up = crops.where(lambda crop: crop.labelled.has_cluster)
    negative = crops.where(lambda crop: not crop.labelled.has_cluster)
    normal = negative.where(lambda crop: not crop.labelled.left_alone)
    for key, noun, group in (
        ("marked_malignant", "malignant crops", malignant),
        ("marked_worked_up", "worked-up crops", worked_up),
        ("marked_left_alone", "crops left alone", negative.where(lambda crop: crop.labelled.left_alone)),
        ("marked_mass", "mass crops", normal.where(lambda crop: crop.labelled.finding == MASS)),
        ("marked_normal", "normal crops", normal.where(lambda crop: crop.labelled.finding != MASS)),
    ):
        measurer.share(key, f"Share of {noun} with a mark", group.each(lambda crop: crop.marks > 0), noun)
    typed_benign = malignant.each(lambda crop: crop.has_benign_type and not crop.marks)
    name = "Share of malignant crops with no mark and a benign type"
    measurer.share("missed_as_benign", name, typed_benign, "malignant crops")

    cancers, positives, negatives = (
        group.each(lambda crop: crop.best_score) for group in (malignant, worked_up, negative)
    )
    measurer.roc("detection_auc", "Detection AUC on crops", positives, negatives, ("worked-up crops", "negative crops"))
    if cancers and negatives:
        [found] = measurer.bootstrap.resampled_sensitivities(cancers, negatives, negatives, [FALSE_POSITIVE_SHARE])
        measurer.add(
            f"malignant@{FALSE_POSITIVE_SHARE}",
            f"Sensitivity for malignant crops at {1 - FALSE_POSITIVE_SHARE:.0%} specificity",
            found,
            f"{describe(cancers, 'malignant crops')}; {describe(negatives, 'negative crops')}",
        )
