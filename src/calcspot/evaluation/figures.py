"""A detector's figures and curves on labelled images."""

from collections.abc import Iterable

import numpy as np

from calcspot.evaluation.crop_figures import measure_crops
from calcspot.evaluation.intervals import MISSED
from calcspot.evaluation.match_table import ImageMatches, MatchTable, Pair
from calcspot.evaluation.measurer import Evaluation, Measurer

CALCIFICATION_RATES = (1, 10, 50)
CLUSTER_RATES = (0.2, 0.65, 1.85)

# Results list findings down to 50 false calcifications and 3 false clusters per image.
_CALCIFICATION_AXIS = np.geomspace(0.1, 50, 100)
_CLUSTER_AXIS = np.geomspace(0.02, 3, 100)


def evaluate(pairs: Iterable[Pair], *, resamples: int = 0, seed: int = 0) -> Evaluation:
    """Score findings against the truth.

    Args:
        pairs: Each image or crop with its findings in stored pixels, or None where it was not analysed.
        resamples: Resamples of the patients, for intervals and curves. 1000 is usual; none is quick.
        seed: Of the resamples.
    """
    table = MatchTable.of(pairs)
    return measure(table, Measurer((image.labelled.patient for image in table), resamples, seed))


def measure(table: MatchTable, measurer: Measurer) -> Evaluation:
    """Every detection figure that the table's images allow."""
    whole, crops = table.where(lambda image: not image.labelled.crop), table.where(lambda image: image.labelled.crop)
    _measure_clusters(whole, measurer)
    _measure_calcifications(whole, measurer)
    measure_crops(crops, measurer)
    evaluation = measurer.evaluation
    evaluation.counts |= {
        "images": len(table),
        "patients": len({image.labelled.patient for image in table}),
        "not_analysed": sum(not image.analysed for image in table),
        "normal_images": len(whole.normal_images()),
        "calcs": len(whole.true_scores("calcification")),
        "clusters": len(whole.true_scores("location")),
    }
    if crops:
        evaluation.counts["crops"] = len(crops)
    if whole and not whole.normal_images():
        evaluation.notes.append(
            "No image is 'normal', so false positives are the marks away from the true ones on 'complete' and "
            "'clusters' images. Benign groups count against the detector there."
            if whole.false_positives("location")[1]
            else "No analysed image is 'normal', 'complete' or 'clusters', so false positives cannot be counted."
        )
    return evaluation


def _per_image(rate: float) -> str:
    return f"{rate} false positive{'' if rate == 1 else 's'} per image"


def _measure_clusters(table: MatchTable, measurer: Measurer) -> None:
    false_positives = table.false_positives("location")
    names = {rate: f"Cluster sensitivity at {_per_image(rate)}" for rate in CLUSTER_RATES}
    measurer.froc("cluster", names, table.true_scores("location"), false_positives, "clusters", _CLUSTER_AXIS)
    names = {rate: f"{name}, Kallergi's rule" for rate, name in names.items()}
    measurer.froc(
        "kallergi", names, table.true_scores("kallergi"), table.false_positives("kallergi"), "clusters", _CLUSTER_AXIS
    )
    measurer.share("default_sensitivity", "Cluster sensitivity as marked", table.true_marked("location"), "clusters")
    measurer.mean("default_false", "False positive clusters per image as marked", false_positives[1], "images")

    benign = table.where(_has_benign_calcifications).each(lambda image: image.marks)
    measurer.mean("benign_marks", "Marks per image with benign calcifications", benign, "images")
    with_cluster = table.where(lambda image: image.labelled.has_cluster)
    stray = with_cluster.where(lambda image: image.analysed).each(lambda image: image.rules["location"].others_marked)
    measurer.mean("stray_marks", "Other marks per image with a true cluster", stray, "images")
    positives, negatives = (own.each(lambda image: image.best_score) for own in (with_cluster, table.where(_is_clear)))
    nouns = ("images with a cluster", "negative images")
    measurer.roc("triage_auc", "Image-level AUC", positives, negatives, nouns)


def _has_benign_calcifications(image: ImageMatches) -> bool:
    return image.analysed and image.labelled.birads == 2 and image.labelled.marking != "normal"


def _is_clear(image: ImageMatches) -> bool:
    labelled = image.labelled
    return image.analysed and (labelled.read_as_benign or (labelled.birads is None and labelled.marking == "normal"))


def _measure_calcifications(table: MatchTable, measurer: Measurer) -> None:
    true_scores, (false_scores, false_marks) = (
        table.true_scores("calcification"),
        table.false_positives("calcification"),
    )
    names: dict[float, str] = {rate: f"Calcification sensitivity at {_per_image(rate)}" for rate in CALCIFICATION_RATES}
    noun = "calcifications"
    measurer.froc("calc", names, true_scores, (false_scores, false_marks), noun, _CALCIFICATION_AXIS)
    nouns = (noun, "false candidates")
    candidates = true_scores.where(np.asarray(true_scores.values) > MISSED)
    measurer.roc("calc_auc_candidates", "Calcification AUC, over candidates", candidates, false_scores, nouns)
    measurer.roc("calc_auc_all", "Calcification AUC, over all true ones", true_scores, false_scores, nouns)
    marked = table.true_marked("calcification")
    measurer.share("default_calc_sensitivity", "Calcification sensitivity as marked", marked, noun)
    measurer.mean("default_calc_false", "False positive calcifications per image as marked", false_marks, "images")
