import pytest
from helpers.dicom_files import plain_breast

from calcspot.mammogram import Header
from calcspot.reports.hanging import Hanging, hanging_of, pairs

WALL_LEFT = plain_breast() > 0


@pytest.mark.parametrize(
    ("side", "orientation", "expected"),
    [
        ("R", ("P", "L"), Hanging(wall_right=True)),
        ("L", ("A", "R"), Hanging()),
        ("R", ("P", "FL"), Hanging(wall_right=True)),
        ("L", ("A", "FR"), Hanging()),
        ("L", ("P", "FR"), Hanging(flip_x=True)),
        ("L", ("P", "L"), Hanging(flip_x=True, flip_y=True)),
        ("R", ("P", "HR"), Hanging(flip_y=True, wall_right=True)),
        ("R", ("R", "P"), Hanging(transpose=True, flip_y=True, wall_right=True)),
        ("R", None, Hanging(flip_x=True, wall_right=True)),
        (None, None, Hanging()),
    ],
)
def test_the_header_decides_the_hanging_and_the_pixels_decide_the_rest(side, orientation, expected):
    assert hanging_of(Header(laterality=side, orientation=orientation), WALL_LEFT) == expected


def test_a_breast_of_unknown_side_is_never_mirrored():
    assert hanging_of(Header(), WALL_LEFT[:, ::-1]) == Hanging(wall_right=True)


def test_pairs_follow_side_and_view_and_not_the_order_of_files():
    views = ["L MLO", "L ML", "L CC", "R MLO", "R CC", "L CC"]
    headers = [Header(laterality=view[0], view=view[2:]) for view in views]
    assert pairs([*headers, Header(laterality="R", view="CC", raw=True)]) == [(4, 2), (3, 0), (1,), (5,), (6,)]
