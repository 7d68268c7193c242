"""PNG, TIFF, PGM and JPEG files to grey values, in stored order and at their full depth."""

import logging
import struct
from io import BytesIO

import imagecodecs
import numpy as np

from calcspot.errors import InputError, RefusalCode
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
    if pixels.dtype.kind not in "uif":
        raise InputError("the image is only black and white, like a mask; give the grey mammogram", RefusalCode.MASK)
    grey, colour_warnings = to_grey(pixels)
    return grey, file_warnings + colour_warnings


def _png(content: bytes) -> Picture:
    chunk, width, height = struct.unpack_from(">4sII", content, 12)
    if chunk != b"IHDR":
        raise damaged("its PNG header is missing")
    check_size(width, height)
    head = content[: content.index(b"IDAT")]
    return imagecodecs.png_decode(content), _exif_warnings(head.partition(b"eXIf")[2])


def _jpeg(content: bytes) -> Picture:
    frame = jpeg_frame(content)
    exif = content[: frame.scan_offset].partition(b"Exif\0\0")[2]
    return decode_jpeg(content), (LOSSY,) * frame.lossy + _exif_warnings(exif)


def _exif_warnings(block: bytes) -> tuple[str, ...]:
    if not block.startswith((b"II*\0", b"MM\0*")):
        return ()
    from PIL.Image import Exif

    exif = Exif()
    exif.load(block)
    return (TURNED,) * (exif.get(_ORIENTATION_TAG) in range(2, 9))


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
            raise InputError(
                "the file holds a stack of images; save each mammogram in a file of its own",
                RefusalCode.UNSUPPORTED_FORMAT,
            )
        if not all(
            0 < count <= len(content) - start
            for start, count in zip(page.dataoffsets, page.databytecounts, strict=True)
        ):
            raise damaged("part of its pixel data is missing")  # tifffile would fill it with zeros
        check_size(page.imagewidth, page.imagelength)
        if page.is_tiled:
            check_size(max(page.tilewidth, 32), max(page.tilelength, 32))
        # tifffile's decoder crashes on some damaged data, and libtiff's does not.
        if page.compression == COMPRESSION.LZW:
            pixels = imagecodecs.tiff_decode(content, page.index, out=np.empty(page.shape, page.dtype))
        else:
            pixels = page.asarray(maxworkers=1)
        if page.axes.startswith("S"):
            pixels = np.moveaxis(pixels, 0, -1)
        if page.photometric == PHOTOMETRIC.MINISWHITE:
            pixels = -pixels if pixels.dtype.kind == "f" else ~pixels
        elif page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
            pixels = page.colormap.T[pixels]
        lossy = page.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG)
        return pixels, (LOSSY,) * lossy + (TURNED,) * (page.tags.valueof(_ORIENTATION_TAG, 1) > 1)
