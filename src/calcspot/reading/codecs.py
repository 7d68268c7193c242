"""Compressed frames to arrays. Each stream's own size is checked before it is decoded."""

import struct
from typing import NamedTuple

import imagecodecs
import numpy as np

from calcspot.errors import InputError, RefusalCode
from calcspot.mammogram import check_size
from calcspot.reading.files import damaged

LOSSY = "lossy compression: faint calcifications may be lost"

_LOSSLESS_JPEG, _JPEG_LS, _START_OF_SCAN = 0xC3, 0xF7, 0xDA
_FRAME_MARKERS = {0xC0, 0xC1, 0xC2, _LOSSLESS_JPEG, 0xC9, 0xCA, _JPEG_LS}


class JpegFrame(NamedTuple):
    """A JPEG or JPEG-LS frame header (ITU-T T.81, B.2.2), and where the coded pixels start."""

    marker: int
    bits: int
    height: int
    width: int
    channels: int
    scan_offset: int

    @property
    def lossy(self) -> bool:
        return self.marker not in (_LOSSLESS_JPEG, _JPEG_LS)


def jpeg_frame(stream: bytes) -> JpegFrame:
    """Walk the segments that come before the first scan."""
    offset, fields = 2, None
    while stream[offset : offset + 1] == b"\xff":
        marker, length = struct.unpack_from(">BH", stream, offset + 1)
        if marker == _START_OF_SCAN and fields:
            return JpegFrame._make((*fields, offset))
        if marker in _FRAME_MARKERS and not fields:
            fields = marker, *struct.unpack_from(">BHHB", stream, offset + 4)
        offset += 1 if marker == 0xFF else 2 + length  # FF may be repeated as a filler
    raise damaged("its JPEG header is incomplete")


def decode_jpeg(stream: bytes) -> np.ndarray:
    """Lossy or lossless JPEG, or JPEG-LS, of up to 16 bits."""
    frame = jpeg_frame(stream)
    _check_frame(frame.width, frame.height, frame.channels)
    if stream.rfind(b"\xff\xd9") < frame.scan_offset:
        raise damaged("its JPEG data have no end marker")
    if frame.marker == _JPEG_LS:
        return imagecodecs.jpegls_decode(stream)
    pixels = imagecodecs.jpeg8_decode(stream)
    # When the data run out, libjpeg fills the rest with mid grey and reports no error.
    if (pixels[-1] == 1 << frame.bits - 1).all() and not (pixels[0] == pixels[-1]).all():
        raise damaged("its JPEG data end early")
    return pixels


def decode_jpeg_2000(stream: bytes) -> np.ndarray:
    """JPEG 2000, high-throughput too. It is slow, so it gets as many threads as the filters have."""
    import cv2

    size_segment = stream.index(b"\xff\x4f\xff\x51")  # ITU-T T.800, A.5.1
    right, bottom, left, top, channels = struct.unpack_from(">4I16xH", stream, size_segment + 8)
    _check_frame(right - left, bottom - top, channels)
    return imagecodecs.jpeg2k_decode(stream, numthreads=cv2.getNumThreads())


def decode_rle(stream: bytes, height: int, width: int, channels: int, bits: int) -> np.ndarray:
    """DICOM's run-length coding (PS3.5, annex G), which stores one channel after another."""
    _check_frame(width, height, channels)
    dtype = np.dtype(f"u{bits // 8}")
    decoded = imagecodecs.dicomrle_decode(stream, dtype, out=bytearray(channels * height * width * dtype.itemsize))
    planes = np.frombuffer(decoded, dtype).reshape(channels, height, width)
    return planes[0] if channels == 1 else np.moveaxis(planes, 0, -1)


def _check_frame(width: int, height: int, channels: int) -> None:
    check_size(width, height)
    if channels > 4:
        raise InputError(f"the image has {channels} channels; export it in grey", RefusalCode.COLOUR)
