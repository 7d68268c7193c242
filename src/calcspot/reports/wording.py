"""Words that several reports share."""

from calcspot.mammogram import Header


def view_label(header: Header) -> str:
    """Such as "L MLO". It is empty if neither side nor view is known."""
    return " ".join(filter(None, (header.laterality, header.view, "(raw)" if header.raw else None)))
