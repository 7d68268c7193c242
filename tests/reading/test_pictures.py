import subprocess
import sys

import imagecodecs
import numpy as np
import pytest
import tifffile
from helpers.dicom_files import plain_breast
from helpers.picture_files import LOSSLESS_PICTURES, by_pillow, tiff
from PIL import Image

from calcspot import InputError, read
from calcspot.mammogram import NEGATIVE
from calcspot.reading.codecs import LOSSY
from calcspot.reading.pictures import TURNED

DEEP = plain_breast()
SHALLOW = (DEEP >> 4).astype(np.uint8)


@pytest.fixture
def read_bytes(tmp_path):
    def read_them(content, spacing_mm=0.1):
        (tmp_path / "picture").write_bytes(content)
        return read(tmp_path / "picture", spacing_mm)

    return read_them


@pytest.mark.parametrize("pixels", [SHALLOW, DEEP], ids=["8-bit", "16-bit"])
@pytest.mark.parametrize("form", LOSSLESS_PICTURES)
def test_every_lossless_form_gives_the_pixels_back(read_bytes, form, pixels):
    image = read_bytes(LOSSLESS_PICTURES[form](pixels))
    np.testing.assert_array_equal(image.pixels, pixels)
    assert image.warnings == ()


@pytest.mark.parametrize(("file_format", "scale"), [("PNG", 1), ("TIFF", 256)])
def test_a_palette_is_looked_up(read_bytes, file_format, scale):
    shuffle = np.random.default_rng(0).permutation(256).astype(np.uint8)
    picture = Image.fromarray(shuffle[SHALLOW]).convert("P")
    picture.putpalette(np.repeat(np.argsort(shuffle), 3).tolist())
    np.testing.assert_array_equal(read_bytes(by_pillow(picture, file_format)).pixels // scale, SHALLOW)


def test_a_pgm_written_as_text_is_read(read_bytes):
    content = "P2\n120 160\n255\n" + " ".join(map(str, SHALLOW.ravel()))
    np.testing.assert_array_equal(read_bytes(content.encode()).pixels, SHALLOW)


@pytest.mark.parametrize(
    ("content", "pixels"),
    [
        (by_pillow(SHALLOW, "JPEG", quality=95), SHALLOW),
        (by_pillow(np.dstack([SHALLOW] * 3), "JPEG", quality=95, progressive=True), SHALLOW),
        (imagecodecs.jpeg8_encode(DEEP, 95, bitspersample=12), DEEP),
        (tiff(SHALLOW, compression="jpeg"), SHALLOW),
    ],
    ids=["grey", "progressive-rgb", "12-bit", "in-tiff"],
)
def test_lossy_jpeg_is_read_with_a_warning(read_bytes, content, pixels):
    image = read_bytes(content)
    assert np.abs(image.pixels - pixels.astype(float)).mean() < 2
    assert image.warnings == (LOSSY,)


@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "TIFF"])
def test_a_request_to_turn_the_picture_leaves_it_as_stored_and_warns(read_bytes, file_format):
    exif = Image.Exif()
    exif[274] = 6
    image = read_bytes(by_pillow(SHALLOW, file_format, exif=exif))
    assert image.pixels.shape == SHALLOW.shape
    assert TURNED in image.warnings


def test_a_negative_is_inverted_with_a_warning(read_bytes):
    image = read_bytes(by_pillow(255 - SHALLOW, "PNG"))
    np.testing.assert_array_equal(image.pixels, SHALLOW)
    assert image.warnings == (NEGATIVE,)


def test_real_films_and_their_negatives_are_told_apart(shared, read_bytes):
    for path in sorted((shared / "data/mias/images").iterdir())[::4]:
        film = read(path, 0.2)
        assert film.warnings == ()
        np.testing.assert_array_equal(read_bytes(tiff(255 - film.pixels)).pixels, film.pixels)


def test_a_colour_picture_is_refused(read_bytes):
    with pytest.raises(InputError, match="colour picture"):
        read_bytes(by_pillow(np.dstack([SHALLOW, SHALLOW // 2, SHALLOW]), "PNG"))


def test_a_coloured_line_is_warned_of_and_is_not_bright(read_bytes):
    pixels = np.dstack([SHALLOW] * 3)
    pixels[80, 20:60] = (255, 255, 0)
    image = read_bytes(by_pillow(pixels, "PNG"))
    assert "coloured marks" in image.warnings[0]
    assert image.pixels[80, 20:60].max() == 0


def test_a_stack_of_pages_is_refused(read_bytes):
    with pytest.raises(InputError, match="stack of images"):
        read_bytes(tiff(np.stack([DEEP] * 5)))


def test_a_preview_page_is_passed_over(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        writer.write(SHALLOW[::4, ::4])
        writer.write(DEEP)
    np.testing.assert_array_equal(read(tmp_path / "a.tif", 0.1).pixels, DEEP)


def test_a_picture_needs_a_spacing_as_its_dots_per_inch_are_not_believed(read_bytes):
    with pytest.raises(InputError, match="--spacing"):
        read_bytes(by_pillow(SHALLOW, "PNG", dpi=(300, 300)), spacing_mm=None)


def test_a_flat_picture_is_refused(read_bytes):
    with pytest.raises(InputError, match="flat"):
        read_bytes(by_pillow(np.full_like(SHALLOW, 255), "PNG"))


@pytest.mark.parametrize("white", [1, 255])
def test_an_eight_bit_mask_is_refused(read_bytes, white):
    with pytest.raises(InputError, match="like a mask"):
        read_bytes(by_pillow((SHALLOW > 0) * np.uint8(white), "PNG"))


def test_reading_a_png_loads_no_dicom_library(tmp_path):
    (tmp_path / "a.png").write_bytes(by_pillow(SHALLOW, "PNG"))
    script = "import sys, calcspot; calcspot.read('a.png', 0.1); print('pydicom' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True) == "False\n"
