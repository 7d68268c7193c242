import pytest

from calcspot.mammogram import Header
from calcspot.studies.view import ViewName, is_same_view, parse_view, reasons_for_no_place, with_given, with_view


@pytest.mark.parametrize(
    ("label", "side", "view", "modifiers"),
    [
        ("LCC", "L", "CC", ""),
        ("l-mlo", "L", "MLO", ""),
        ("R MAMMOGRAPHY,CC", "R", "CC", ""),
        ("R_CC_C-View", "R", "CC", ""),
        ("Left medio-lateral oblique", "L", "MLO", ""),
        ("LM", None, "LM", ""),
        ("LMO", None, "LMO", ""),
        ("LML", "L", "ML", ""),
        ("RSIO", "R", "SIO", ""),
        ("RMLOID", "R", "MLO", "implant displaced"),
        ("R MLO ID", "R", "MLO", "implant displaced"),
        ("LMML", "L", "ML", "magnification"),
        ("RSCC", "R", "CC", "spot compression"),
        ("LCCRL", "L", "CC", "rolled"),
        ("L CV", "L", None, "cleavage"),
        ("7.5CM SPTMAG", None, None, "magnification,spot compression"),
        ("Left and right, CC and MLO", None, None, ""),
        ("Screening at home: image ID", None, None, ""),
    ],
)
def test_a_label_is_read_as_vendors_and_radiographers_write_it(label, side, view, modifiers):
    assert parse_view(label) == (side, view, {*modifiers.split(",")} - {""})


def test_a_user_s_word_settles_only_the_conflict_that_it_speaks_of():
    header = with_view(Header(image_kind="film"), {"One": ViewName("R", "CC"), "Other": ViewName("L", "MLO")})
    given = with_given(header, laterality="L", image_kind="digital")
    assert (given.laterality, given.image_kind) == ("L", "film")
    assert reasons_for_no_place(given) == ("the view is in conflict: One says CC and Other says MLO",)
    assert reasons_for_no_place(with_given(header, view="l mlo")) == ()


def test_two_images_are_one_view_only_if_that_is_known():
    plain = Header(laterality="L", view="CC")
    assert is_same_view(plain, plain)
    assert not is_same_view(plain, with_given(plain, view="CC RL"))
    assert not is_same_view(Header(view="CC"), Header(view="CC"))
