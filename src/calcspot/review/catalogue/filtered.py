"""The filtered images behind a mark."""

import base64

import cv2
import numpy as np

from calcspot.imaging.breast import Breast
from calcspot.methods import detector_for, prepare_for
from calcspot.reports.hanging import Hanging, breast_outline, hanging_of
from calcspot.review.catalogue.pictures import ImageFile
from calcspot.storage.model_file import Model

SIDE_PX = 256

# A reader looks at several marks of one image in a row.
_last: dict[tuple[str, str], tuple[tuple[float, float], Hanging, Breast, dict[str, np.ndarray]]] = {}


def filtered_crops(model: Model, request: tuple[ImageFile, tuple[float, float], float]) -> list[dict[str, str]]:
    """Named PNG addresses of a square, hung as the image is. `request` is the file, the centre and the side in mm."""
    file, centre, side_mm = request
    key = file.sha256, model.sha256
    if key not in _last:
        _last.clear()
        image, detector = file.read(), detector_for(model)
        breast = prepare_for(detector, image)
        images = {"Working image": breast.pixels} | detector.filtered_images(breast)
        _last[key] = image.spacing_mm, hanging_of(image.header, breast_outline(image)), breast, images
    spacing_mm, hanging, breast, images = _last[key]

    offsets_mm = np.linspace(-side_mm / 2, side_mm / 2, SIDE_PX)
    stored = hanging.apply(np.dstack(np.meshgrid(offsets_mm, offsets_mm)) / spacing_mm + centre)
    places = breast.frame.to_working(stored).reshape(stored.shape).astype(np.float32)
    return [{"name": name, **_crop(pixels, places)} for name, pixels in images.items()]


def _crop(pixels: np.ndarray, places: np.ndarray) -> dict[str, str]:
    """Each crop is stretched from black to white, so it comes with the values that those stand for."""
    crop = cv2.remap(pixels.astype(np.float32), places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    low, high = np.percentile(crop, (0.5, 99.95))
    grey = ((crop - low) / ((high - low) or 1) * 255).clip(0, 255).astype(np.uint8)
    png = base64.b64encode(cv2.imencode(".png", grey)[1].tobytes()).decode()
    return {"png": f"data:image/png;base64,{png}", "range": f"{low:.2g} to {high:.2g}"}
