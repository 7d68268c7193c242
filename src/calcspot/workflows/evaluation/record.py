"""`evaluate --record`: what was measured on held-out patients goes into the model's file."""

from collections.abc import Sequence
from pathlib import Path

from calcspot.datasets import LabelledImage
from calcspot.datasets.sources import source_names
from calcspot.errors import InputError
from calcspot.evaluation.assessment import Assessment
from calcspot.evaluation.card import headline_figures
from calcspot.methods import load_model
from calcspot.storage.model_file import Model


def record(assessment: Assessment, images: Sequence[LabelledImage], path: Path) -> None:
    """Put an assessment's headline figures and operating points on a model.

    They replace earlier figures from the same source, and earlier points for the same kinds of image.
    """
    if assessment.seen_patients != 0:
        cause = (
            f"the model was {assessment.caution}"
            if assessment.caution
            else "it is not known which patients it was trained on"
        )
        raise InputError(f"{path}: nothing was recorded, as {cause}; choose patients that it has not seen with --only")
    model = load_model(path)
    if any(one.in_use and one.threshold != model.description.threshold for one in assessment.thresholds):
        raise InputError(f"{path}: nothing was recorded, as the results have another threshold; leave out --results")
    source = f"{source_names(images)}, held out"
    figures, card = headline_figures(assessment.evaluation, source), model.description.card
    replaced = {(figure.key, source) for figure in figures}
    kept = [old for old in card.figures if (old.key, old.source) not in replaced]
    card = card.model_copy(update={"figures": (*figures, *kept)})
    points = [point.model_copy(update={"held_out": True}) for point in assessment.operating_points]
    kinds = {point.kind for point in points}
    points += [old for old in model.description.operating_points if old.kind not in kinds]
    measured = {"card": card, "operating_points": tuple(sorted(points, key=lambda point: -point.threshold))}
    Model(model.description.model_copy(update=measured), model.arrays).save(path)
