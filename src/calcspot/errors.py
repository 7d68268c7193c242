"""The errors that users are meant to see."""


class InputError(ValueError):
    """Input that cannot be used. The message names the file, the cause and the remedy."""


class NotAnImageError(InputError):
    """A file that is no image at all, such as a report or a DICOMDIR. A folder search skips it."""


def without_place(error: object, place: object) -> str:
    """An error's message without the file or row that it starts with, for where that is said already or is private."""
    return str(error).removeprefix(f"{place}: ")
