"""Words that several reports share."""

from calcspot.mammogram import Header
from calcspot.storage.model_file import Model


def view_label(header: Header) -> str:
    """Such as "L MLO". It is empty if neither side nor view is known."""
    return " ".join(filter(None, (header.laterality, header.view, "(raw)" if header.raw else None)))


def counted(count: int, noun: str) -> str:
    """Such as "1 cluster" or "1,200 clusters"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def malignancy_note(model: Model | None) -> str:
    """What a malignancy score means, to stand wherever one is shown."""
    return "A malignancy score ranks a lesion from benign (0) to malignant (1). It is no probability, and no diagnosis."
