"""Hashes of an image's pixels, by which a model's training images are known again.

An exact hash would miss the same mammogram at another size or bit depth, which is how public data goes round. This
one keeps the signs of fixed random projections of the tissue pattern. Copies differ in few of its bits, other images
in about half, and no picture can be rebuilt from it.
"""

import hashlib
import re
from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np

from calcspot.mammogram import Mammogram

BITS = 512
MAX_DIFFERING_BITS = 128

_SIDE = 96
_FORMAT = re.compile(f"[0-9a-f]{{{BITS // 4}}}")


def fingerprint(image: Mammogram) -> str:
    """The image's hash, in hexadecimal. A mirror image has the same."""
    small = cv2.resize(image.pixels.astype(np.float32), (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    detail = cv2.Laplacian(small, -1)
    pattern = np.sign(detail) * (np.abs(detail) > 1e-3 * np.ptp(small))
    folded = (pattern + pattern[:, ::-1])[:, : _SIDE // 2]
    return np.packbits(np.einsum("bp,p", _projections(), folded.ravel()) > 0).tobytes().hex()


def recognised(fingerprints: Sequence[str], known: Sequence[str]) -> list[bool]:
    """Whether each fingerprint is that of a copy of one of the known images."""
    known_bits = _bits([text for text in known if _FORMAT.fullmatch(text)])
    return [
        bool((np.bitwise_count(known_bits ^ bits).sum(axis=1) <= MAX_DIFFERING_BITS).any())
        for bits in _bits(fingerprints)
    ]


def _bits(fingerprints: Sequence[str]) -> np.ndarray:
    return np.frombuffer(bytes.fromhex("".join(fingerprints)), np.uint64).reshape(-1, BITS // 64)


@cache
def _projections() -> np.ndarray:
    """Signs drawn from a hash function, which unlike a random generator is the same in every release of NumPy."""
    stream = hashlib.shake_256(b"calcspot fingerprint 1").digest(BITS * _SIDE * _SIDE // 16)
    return np.unpackbits(np.frombuffer(stream, np.uint8)).reshape(BITS, -1).astype(np.float32) * 2 - 1
