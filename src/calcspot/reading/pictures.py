"""PNG, TIFF, PGM and JPEG files to grey values, in stored order and at their full depth."""

import logging
import struct
from io import BytesIO

import imagecodecs
import numpy as np

from calcspot.errors import InputError
from calcspot.mammogram import check_size
from calcspot.reading.codecs import LOSSY, decode_jpeg, jpeg_frame
from calcspot.reading.colour import to_grey
from calcspot.reading.files import damaged

Picture = tuple[np.ndarray, tuple[str, ...]]
"""Pixels, and warnings about them."""

TURNED = "the file asks viewers to turn or mirror it; coordinates refer to the pixels as stored"
_ORIENTATION_TAG = 274

# Without a handler, their remarks on harmless quirks would be printed among the progress bars.
for _library in ("imagecodecs", "tifffile"):
    logging.getLogger(_library).addHandler(logging.NullHandler())


def read_picture(content: bytes, kind: str) -> Picture:
    """Decode a file of this kind."""
    pixels, file_warnings = {"PNG": _png, "TIFF": _tiff, "PGM": _pgm, "JPEG": _jpeg}[kind](content)
    grey, colour_warnings = to_grey(pixels)
    return grey, file_warnings + colour_warnings


def _png(content: bytes) -> Picture:
    chunk, width, height = struct.unpack_from(">4sII", content, 12)
    if chunk != b"IHDR":
        raise damaged("its PNG header is missing")
    check_size(width, height)
    return imagecodecs.png_decode(content), ()


def _jpeg(content: bytes) -> Picture:
    from PIL.Image import Exif

    frame, exif = jpeg_frame(content), Exif()
    if (start := content.find(b"Exif\0\0", 0, frame.scan_offset)) >= 0:
        exif.load(content[start : frame.scan_offset])
    return decode_jpeg(content), (LOSSY,) * frame.lossy + (TURNED,) * (exif.get(_ORIENTATION_TAG, 1) > 1)


def _pgm(content: bytes) -> Picture:
    from PIL.PpmImagePlugin import PpmImageFile

    picture = PpmImageFile(BytesIO(content))
    check_size(*picture.size)
    if not content.startswith(b"P5"):
        return np.asarray(picture), ()
    # Pillow would stretch 12-bit values to 16 bits, a pixel at a time.
    dtype = np.dtype("u1" if picture.mode == "L" else ">u2")
    samples = np.frombuffer(content, dtype, picture.width * picture.height, picture.tile[0].offset)
    return samples.reshape(picture.height, picture.width).astype(dtype.newbyteorder("=")), ()


def _tiff(content: bytes) -> Picture:
    from tifffile import COMPRESSION, PHOTOMETRIC, TiffFile

    with TiffFile(BytesIO(content)) as tiff:
        pages = [page.aspage() for page in tiff.pages[:32]]
        if not pages:
            raise damaged("it holds no image")
        page = max(pages, key=lambda page: page.size)  # any smaller ones are previews
        if sum(other.size == page.size for other in pages) > 1 or page.imagedepth > 1 or page.samplesperpixel > 4:
            raise InputError("the file holds a stack of images; save each mammogram in a file of its own")
        if not all(
            0 < count <= len(content) - start
            for start, count in zip(page.dataoffsets, page.databytecounts, strict=True)
        ):
            raise damaged("part of its pixel data is missing")  # tifffile would fill it with zeros
        check_size(page.imagewidth, page.imagelength)
        if page.is_tiled:
            check_size(max(page.tilewidth, 32), max(page.tilelength, 32))
        pixels = page.asarray(maxworkers=1)
        if page.axes.startswith("S"):
            pixels = np.moveaxis(pixels, 0, -1)
        if page.photometric == PHOTOMETRIC.MINISWHITE:
            pixels = (2**page.bitspersample - 1 if pixels.dtype.kind == "u" else 0) - pixels
        elif page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
            pixels = page.colormap.T[pixels]
        lossy = page.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG)
        return pixels, (LOSSY,) * lossy + (TURNED,) * (page.tags.valueof(_ORIENTATION_TAG, 1) > 1)
