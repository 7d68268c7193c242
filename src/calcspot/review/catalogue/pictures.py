"""An image as the browser needs it: its pixels at full depth, its windows and how it hangs."""

from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

import cv2
import numpy as np

from calcspot.mammogram import Header, Mammogram
from calcspot.reading import read, read_vois
from calcspot.reading.display import Lut, Voi
from calcspot.reports.hanging import breast_outline, hanging_of
from calcspot.sources.inputs import Input

# A curve is sampled over this many widths about its centre; even a sigmoid is flat beyond them.
CURVE_WIDTHS = 4
_CURVE_SAMPLES = 4097
_LAST_CODE = 2**16 - 1


@dataclass(frozen=True)
class ImageFile:
    """A file, the hash of its bytes, its header as it is listed, and the spacings to read it with."""

    source: Input
    sha256: str
    header: Header
    spacing_mm: float | None = None
    force_spacing_mm: float | tuple[float, float] | None = None

    def read(self) -> Mammogram:
        image = read(self.source.path, self.spacing_mm, force_spacing_mm=self.force_spacing_mm)
        image.header = replace(self.header, spacing_source=image.header.spacing_source)
        image.is_crop = self.source.crop
        return image


@dataclass(frozen=True)
class BrowserPicture:
    """`codes` are little-endian 16-bit numbers, row by row. 0 is padding, and c stands for `offset + c * step`."""

    facts: dict[str, Any]
    codes: bytes


def warm_up(_: None) -> None:
    """Load the DICOM reader before the first image is asked for."""
    import_module("calcspot.reading.dicom_vois")


def load_picture(file: ImageFile) -> BrowserPicture:
    image = file.read()
    outline = breast_outline(image)
    x, y, width, height = cv2.boundingRect(outline.view(np.uint8))
    breast = np.array([[x, y], [x + width, y + height]]) / outline.shape[::-1] * (image.width, image.height) - 0.5
    codes, offset, step = _codes(image)
    facts = {
        "sha256": file.sha256,
        "width": image.width,
        "height": image.height,
        "spacing_mm": image.spacing_mm,
        "spacing_source": image.header.spacing_source,
        "warnings": image.warnings,
        "hanging": vars(hanging_of(image.header, outline)),
        "breast": breast.ravel().tolist(),
        "offset": offset,
        "step": step,
        "codes": int(codes.max()) + 1,
        "curve_widths": CURVE_WIDTHS,
        "vois": [_curve(voi) for voi in read_vois(file.source.path, image)],
    }
    return BrowserPicture(facts, codes.tobytes())


def _codes(image: Mammogram) -> tuple[np.ndarray, float, float]:
    """Whole numbers keep their exact values if they fit."""
    pixels = image.pixels
    low, high = pixels.min(), pixels.max()
    step = (float(high) - float(low)) / (_LAST_CODE - 1)
    if pixels.dtype.kind != "f" and step <= 1:
        step, codes = 1, np.subtract(pixels, low, dtype="<u2", casting="unsafe")
    else:
        codes = np.rint(np.subtract(pixels, low, dtype=np.float32) / step).astype("<u2")
    codes += 1
    if image.padding is not None:
        codes *= ~image.padding
    return codes, float(low) - step, step


def _curve(voi: Voi) -> dict[str, Any]:
    centre, width = (
        (voi.first + len(voi.table) / 2, len(voi.table)) if isinstance(voi, Lut) else (voi.centre, voi.width)
    )
    values = centre + width * np.linspace(-CURVE_WIDTHS / 2, CURVE_WIDTHS / 2, _CURVE_SAMPLES)
    curve = voi.brightness(values).astype(float).round(4).tolist()
    return {"name": voi.name, "centre": centre, "width": width, "curve": curve}
