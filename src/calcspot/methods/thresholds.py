"""The score from which clusters are marked, for the command, the node and Python alike."""

from calcspot.errors import InputError
from calcspot.findings import finite_number
from calcspot.imaging.film import image_kind
from calcspot.storage.model_file import Description, Model

_SCORED_FROM_0_TO_1 = ("network", "texture")
# Just over 1 is a deliberate way to mark nothing. Far more is a percentage, and would clear every study by mistake.
_HIGHEST_THRESHOLD = 2


def marking_threshold(
    model: Model,
    *,
    threshold: float | None = None,
    false_marks: float | None = None,
    spacing_mm: tuple[float, float] | None = None,
) -> float:
    """`threshold` if it is given, else the one that `false_marks` picks, else the model's own.

    Args:
        model: The model that marks.
        threshold: A score.
        false_marks: The most false marks per image. It picks the lowest measured threshold that stays within them.
        spacing_mm: The image's stored pixel size, which tells whether the rates on film or on digital images apply.
            Leave it out to check the options before any image is read: those on digital images then apply.

    Raises:
        InputError: Both options are given, one is out of range, or no measured threshold has so few false marks.
    """
    if threshold is not None and false_marks is not None:
        raise InputError("both a threshold and a rate of false marks are given; give only one of them")
    if threshold is not None:
        score = finite_number(threshold, "threshold")
        if model.description.method in _SCORED_FROM_0_TO_1 and score > _HIGHEST_THRESHOLD:
            raise InputError(
                f"a threshold of {score:g} would mark nothing, as model '{model.description.name}' scores from 0 to 1; "
                f"give one such as {model.description.threshold:.2f}"
            )
        return score
    if false_marks is None:
        return model.description.threshold
    limit, kind = finite_number(false_marks, "rate of false marks"), image_kind(max(spacing_mm or (0,)))
    rates, name = _false_mark_rates(model.description, kind), model.description.name
    if not rates:
        raise InputError(f"model '{name}' has no measured rates of false marks; give a threshold")
    if limit < min(rates.values()):
        raise InputError(
            f"model '{name}' has no measured threshold with at most {limit:g} false marks per {kind} image, and its "
            f"strictest gives {min(rates.values()):.3g}; ask for more than that, or give a threshold"
        )
    return min(score for score, rate in rates.items() if rate <= limit)


def _false_mark_rates(description: Description, kind: str) -> dict[float, float]:
    """By threshold: those measured on this kind of image, else on both kinds together, else on the other."""
    for wanted in (kind, "pooled", "digital", "film"):
        rates = {
            point.threshold: point.false_per_image
            for point in description.operating_points
            if point.kind == wanted and point.false_per_image is not None
        }
        if rates:
            return rates
    return {}
