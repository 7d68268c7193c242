"""PNG files. ISA-L compresses them several times as fast as the zlib in OpenCV or Pillow."""

import struct

import numpy as np
from isal import isal_zlib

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
    compressed = isal_zlib.compress(filtered.data, 1)
    return b"".join((_SIGNATURE, _chunk(b"IHDR", header), _chunk(b"IDAT", compressed), _chunk(b"IEND", b"")))


def _chunk(kind: bytes, content: bytes) -> bytes:
    checksum = isal_zlib.crc32(content, isal_zlib.crc32(kind))
    return struct.pack(">I4s", len(content), kind) + content + struct.pack(">I", checksum)
