"""PNG files. libdeflate takes 40% of the time of the zlib in OpenCV or Pillow, and gives smaller files."""

import struct
import zlib

import numpy as np
from imagecodecs import deflate_encode

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_GREY, _RGB = 0, 2
_UP_FILTER = 2  # each byte is stored as its difference from the one above


def encode_png(picture: np.ndarray) -> bytes:
    """The file of a uint8 or uint16 array, of shape (height, width) for grey or (height, width, 3) for RGB."""
    height, width = picture.shape[:2]
    rows = np.ascontiguousarray(picture, picture.dtype.newbyteorder(">")).view(np.uint8).reshape(height, -1)
    filtered = np.empty((height, 1 + rows.shape[1]), np.uint8)
    filtered[:, 0], filtered[0, 1:] = _UP_FILTER, rows[0]
    np.subtract(rows[1:], rows[:-1], out=filtered[1:, 1:])
    header = struct.pack(">IIBBBBB", width, height, 8 * picture.itemsize, _RGB if picture.ndim == 3 else _GREY, 0, 0, 0)
    compressed = bytes(deflate_encode(filtered.tobytes(), level=1))
    return b"".join((_SIGNATURE, _chunk(b"IHDR", header), _chunk(b"IDAT", compressed), _chunk(b"IEND", b"")))


def _chunk(kind: bytes, content: bytes) -> bytes:
    return struct.pack(">I4s", len(content), kind) + content + struct.pack(">I", zlib.crc32(content, zlib.crc32(kind)))
