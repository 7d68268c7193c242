"""The points and boxes of a table, in stored pixels, with the checks that all tables share."""

from collections.abc import Sequence

from calcspot.datasets.columns import BOX
from calcspot.datasets.tables import Row
from calcspot.findings import Box, Point

FRACTIONS = "seem to be fractions of the image; give pixels from its top left corner"


def read_point(row: Row) -> Point:
    point = _coordinate(row, "x"), _coordinate(row, "y")
    if are_fractions(point):
        raise row.error(f"x and y {FRACTIONS}")
    return point


def read_box(row: Row) -> Box:
    """A box that starts above the image, or to its left, is clipped."""
    x0, y0, x1, y1 = row.number("x0"), row.number("y0"), _coordinate(row, "x1"), _coordinate(row, "y1")
    if x1 < x0 or y1 < y0:
        left, top, right, bottom = (row.table.usual_names[column] for column in BOX)
        raise row.error(
            f"{right} or {bottom} is less than {left} or {top}; give the top left and bottom right corners, not a size"
        )
    if are_fractions((x0, y0, x1, y1)):
        raise row.error(f"the corners {FRACTIONS}")
    return max(x0, 0.0), max(y0, 0.0), max(x1, 0.0), max(y1, 0.0)


def are_fractions(coordinates: Sequence[float]) -> bool:
    return all(0 <= value <= 1 for value in coordinates) and any(0 < value < 1 for value in coordinates)


def _coordinate(row: Row, column: str) -> float:
    if not -1 <= (value := row.number(column)) < 100_000:
        raise row.error(f"'{column}' is {value:g}, outside any image; give pixels from the top left corner")
    return value
