"""One look at each image of a dataset, before hours are spent on it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from calcspot.datasets import LabelledImage, TrueCluster, read_image
from calcspot.errors import InputError, without_place
from calcspot.evaluation.fingerprints import fingerprint
from calcspot.imaging.breast import prepare, stored_breast_mask
from calcspot.mammogram import Mammogram
from calcspot.parallel.pool import Pool
from calcspot.progress import Progress
from calcspot.storage.stamps import file_sha256

TIMEOUT_S = 300

_ROUGH_SPACING_MM = 0.5


@dataclass(frozen=True)
class ValidImage:
    """A usable image, with its kind filled in, and its spacing where one number gives it."""

    image: LabelledImage
    fingerprint: str
    sha256: str


@dataclass
class ValidatedImages:
    """The usable images in their dataset's order, and by name the reason for each of the others."""

    usable: list[ValidImage] = field(default_factory=list)
    unusable: dict[str, str] = field(default_factory=dict)


def validate_images(images: Sequence[LabelledImage], pool: Pool, progress: Progress) -> ValidatedImages:
    """Read every image. One that cannot be used, or that crashes its decoder, does not stop the rest."""
    outcomes = {}
    for image, outcome in pool.attempts(_validate, images, timeout_s=TIMEOUT_S):
        outcomes[image.name] = outcome
        progress("Checking the images", len(outcomes), len(images))
    validated = ValidatedImages()
    for image in images:
        if isinstance(outcome := outcomes[image.name], ValidImage):
            validated.usable.append(outcome)
        else:
            validated.unusable[image.name] = without_place(outcome, image.path)
    return validated


def fitted_to_size(labelled: LabelledImage, width: int, height: int) -> LabelledImage:
    """The truth with its boxes clipped to the image. Marks that were drawn on an image of another size are refused."""
    centres = [((x0 + x1) / 2, (y0 + y1) / 2) for x0, y0, x1, y1 in (cluster.box for cluster in labelled.clusters)]
    for x, y in centres + [(speck.x, speck.y) for speck in labelled.calcifications]:
        if x > width or y > height:
            raise InputError(
                f"a true mark at ({x:g}, {y:g}) is outside the {width} x {height} image; give x as the column and y "
                "as the row, in this file's pixels"
            )
    clusters = tuple(_clipped(cluster, width, height) for cluster in labelled.clusters)
    return labelled if clusters == labelled.clusters else replace(labelled, clusters=clusters)


def boxes_off_the_breast(labelled: LabelledImage, image: Mammogram) -> str | None:
    """A sentence that names the true boxes that hold no tissue at all, if there are any."""
    if labelled.crop or not labelled.clusters:
        return None
    breast, places = stored_breast_mask(image), []
    for cluster in labelled.clusters:
        x0, y0, x1, y1 = (max(round(corner), 0) for corner in cluster.box)
        if not breast[y0 : y1 + 1, x0 : x1 + 1].any():
            places.append(f"({x0}, {y0}, {x1}, {y1})")
    if not places:
        return None
    return (
        f"the true box {' and '.join(places)} lies in air, wholly outside the breast; "
        "check that it was not drawn on a mirrored or resized copy"
    )


def _clipped(cluster: TrueCluster, width: int, height: int) -> TrueCluster:
    x0, y0, x1, y1 = cluster.box
    return cluster if x1 <= width and y1 <= height else replace(cluster, box=(x0, y0, min(x1, width), min(y1, height)))


def _validate(labelled: LabelledImage) -> ValidImage | str:
    try:
        image = read_image(labelled)
        labelled = fitted_to_size(labelled, image.width, image.height)
        if not labelled.crop:
            prepare(image, _ROUGH_SPACING_MM)  # refuses an image without a breast
        if misplaced := boxes_off_the_breast(labelled, image):
            return misplaced
    except InputError as error:
        return str(error)
    x_mm, y_mm = image.spacing_mm
    stated = replace(labelled, spacing_mm=x_mm if x_mm == y_mm else None, image_kind=image.header.image_kind)
    return ValidImage(stated, fingerprint(image), file_sha256(labelled.path))
