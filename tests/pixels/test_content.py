import struct
from io import BytesIO

import cv2
import imagecodecs
import numpy as np
import pytest
from helpers.dicom_files import make_dataset, plain_breast
from helpers.picture_files import by_pillow

from calcspot import InputError, Mammogram, read
from calcspot.pixels.content import TEST_PATTERN


def code_of(call):
    with pytest.raises(InputError) as refusal:
        call()
    return refusal.value.code


@pytest.mark.parametrize(("side", "radius"), [(200, 70), (2000, 60)])
@pytest.mark.parametrize(
    "load",
    [
        lambda mask: Mammogram(mask / 255, 0.05),
        lambda mask: Mammogram(255 - mask, 0.05),
        lambda mask: read(make_dataset(mask * np.uint16(16), 0.05)),
        lambda mask: read(BytesIO(by_pillow(mask * np.uint16(257), "PNG")), 0.05),
        lambda mask: read(BytesIO(by_pillow(mask, "JPEG", quality=75)), 0.05),
    ],
    ids=["array", "on-white", "dicom", "16-bit-png", "jpeg"],
)
def test_a_lesion_mask_is_refused_in_any_form(load, side, radius):
    mask = cv2.circle(np.zeros((side, side), np.uint8), (side // 2, side // 2), radius, 255, cv2.FILLED)
    assert code_of(lambda: load(mask)) == "mask"


def test_a_faint_breast_beside_a_glaring_label_is_no_mask():
    pixels = plain_breast()
    pixels[:20, -20:] = 65535
    assert not Mammogram(pixels, 0.1).inverted


def test_a_page_of_lettering_is_warned_of():
    page = np.zeros((256, 256), np.uint8)
    page[20:230:9, 20:200] = page[20:230, 21:200:15] = 255
    assert TEST_PATTERN in Mammogram(page, 0.3).warnings


def test_width_and_height_swapped_in_a_header_are_refused():
    pixels = plain_breast(400, 260)
    stream = bytes(imagecodecs.jpeg8_encode(pixels, lossless=True, predictor=1, bitspersample=16))
    swapped = stream.replace(struct.pack(">HH", 400, 260), struct.pack(">HH", 260, 400), 1)
    assert code_of(lambda: read(BytesIO(swapped), 0.1)) == "damaged"
    assert code_of(lambda: read(make_dataset(pixels, Rows=260, Columns=400))) == "damaged"
    assert code_of(lambda: Mammogram(pixels.reshape(260, 400), 0.1)) == "damaged"


def test_a_film_with_the_streaks_of_its_scanner_is_read(shared):
    assert read(shared / "data/cbis/images/P_00829_LEFT_CC_mass1.jpg", 0.05)


def test_padding_of_another_shape_is_refused():
    assert code_of(lambda: Mammogram(plain_breast(), 0.1, padding=np.zeros((3, 3), bool))) == "invalid_pixels"
