"""PNG, TIFF, PGM and JPEG files, made from pixels."""

from io import BytesIO

import imagecodecs
import numpy as np
import tifffile
from PIL import Image


def tiff(pixels, **options):
    buffer = BytesIO()
    tifffile.imwrite(buffer, pixels, **options)
    return buffer.getvalue()


def by_pillow(picture, file_format, **options):
    buffer = BytesIO()
    (Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture).save(buffer, file_format, **options)
    return buffer.getvalue()


def pgm(pixels):
    header = f"P5\n# a comment\n{pixels.shape[1]} {pixels.shape[0]}\n{255 if pixels.itemsize == 1 else 4095}\n"
    return header.encode() + pixels.astype(pixels.dtype.newbyteorder(">")).tobytes()


def _opaque(pixels):
    return np.full_like(pixels, np.iinfo(pixels.dtype).max)


LOSSLESS_PICTURES = {
    "png": lambda pixels: by_pillow(pixels, "PNG"),
    "png-rgb": lambda pixels: imagecodecs.png_encode(np.dstack([pixels] * 3)),
    "png-rgba": lambda pixels: imagecodecs.png_encode(np.dstack([pixels] * 3 + [_opaque(pixels)])),
    "png-grey-alpha": lambda pixels: imagecodecs.png_encode(np.dstack([pixels, _opaque(pixels)])),
    "tiff": lambda pixels: by_pillow(pixels, "TIFF"),
    "tiff-lzw": lambda pixels: by_pillow(pixels, "TIFF", compression="tiff_lzw"),
    "tiff-lzw-rgb": lambda pixels: tiff(np.dstack([pixels] * 3), compression="lzw", predictor=True, byteorder=">"),
    "tiff-lzw-white-is-zero": lambda pixels: tiff(~pixels, compression="lzw", photometric="miniswhite", tile=(64, 64)),
    "tiff-packbits": lambda pixels: tiff(pixels, compression="packbits"),
    "tiff-big-endian": lambda pixels: tiff(pixels, byteorder=">"),
    "tiff-big-tiled": lambda pixels: tiff(pixels, bigtiff=True, tile=(64, 64), compression="zlib"),
    "tiff-white-is-zero": lambda pixels: tiff(~pixels, photometric="miniswhite"),
    "tiff-planar-rgb": lambda pixels: tiff(np.stack([pixels] * 3), photometric="rgb", planarconfig="separate"),
    "tiff-float": lambda pixels: tiff(pixels.astype(np.float32)),
    "pgm": pgm,
    "jpeg-lossless": lambda pixels: imagecodecs.jpeg8_encode(pixels, lossless=True, bitspersample=8 * pixels.itemsize),
}


def write_picture(path, form, pixels):
    path.write_bytes(LOSSLESS_PICTURES[form](pixels))
    return path
