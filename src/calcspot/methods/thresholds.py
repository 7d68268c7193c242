"""The score from which clusters are marked, for the command, the node and Python alike."""

from calcspot.errors import InputError
from calcspot.findings import HIGHEST_THRESHOLD, finite_number
from calcspot.mammogram import ImageKind
from calcspot.methods import legacy
from calcspot.methods.claims import marking_points
from calcspot.storage.model_file import Model


def marking_threshold(
    model: Model,
    *,
    threshold: float | None = None,
    false_marks: float | None = None,
    kind: ImageKind | None = None,
) -> float:
    """`threshold` if it is given, else the one that `false_marks` picks, else the model's own.

    Args:
        model: The model that marks.
        threshold: A score.
        false_marks: The most false marks per image. It picks the lowest measured threshold that stays within them.
        kind: That of the image, whose rates apply. An unknown kind is marked as a digital image is.

    Raises:
        InputError: Both options are given, one is out of range, or no measured threshold has so few false marks.
    """
    if threshold is not None and false_marks is not None:
        raise InputError("both a threshold and a rate of false marks are given; give only one of them")
    if threshold is not None:
        score = finite_number(threshold, "threshold")
        if not legacy.lowest_score(model.description) <= score <= HIGHEST_THRESHOLD:
            raise InputError(
                f"a threshold of {score:g} would mark {'nothing' if score > 0 else 'everything'}, as it is outside the "
                f"scores of model '{model.description.name}'; give one such as {model.description.threshold:.2f}"
            )
        return score
    if false_marks is None:
        return model.description.threshold
    limit, name = finite_number(false_marks, "rate of false marks"), model.description.name
    points = marking_points(model.description, kind)
    rates = {point.threshold: point.false_per_image for point in points if point.false_per_image is not None}
    if not rates:
        raise InputError(f"model '{name}' has no measured rates of false marks; give a threshold")
    if limit < min(rates.values()):
        raise InputError(
            f"model '{name}' has no measured threshold with at most {limit:g} false marks per "
            f"{points[0].kind or 'whole'} image, and its strictest gives {min(rates.values()):.3g}; "
            "ask for more than that, or give a threshold"
        )
    return min(score for score, rate in rates.items() if rate <= limit)
