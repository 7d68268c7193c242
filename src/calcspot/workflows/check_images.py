"""One look at each image of a dataset, for training and for evaluation."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress

from calcspot.datasets import LabelledImage, TrueCluster, read_image
from calcspot.errors import InputError, without_place
from calcspot.evaluation.fingerprints import fingerprint, recognised
from calcspot.imaging.breast import prepare, stored_breast_mask
from calcspot.mammogram import Mammogram
from calcspot.parallel.pool import Pool
from calcspot.progress import Progress
from calcspot.storage.model_file import Model
from calcspot.storage.stamps import file_sha256

_TIMEOUT_S = 300
_ROUGH_SPACING_MM = 0.5


@dataclass(frozen=True)
class CheckedImage:
    """An image that could be read.

    Attributes:
        image: Its truth, with its kind filled in, and its spacing where one number gives it.
        fingerprint: What its picture is known by in any form.
        sha256: Of its file; empty unless it was checked for training.
        pixels: Its width times its height.
        misplaced_truth: A sentence that names its true boxes that lie outside the breast.
    """

    image: LabelledImage
    fingerprint: str
    sha256: str = ""
    pixels: int = 0
    misplaced_truth: str | None = None


@dataclass
class CheckedImages:
    """By name and in their dataset's order: the images that could be read, and the reason for each unusable one."""

    read: dict[str, CheckedImage] = field(default_factory=dict)
    unusable: dict[str, str] = field(default_factory=dict)

    @property
    def usable(self) -> list[CheckedImage]:
        return [one for name, one in self.read.items() if name not in self.unusable]


def check_images(
    images: Sequence[LabelledImage], pool: Pool, progress: Progress, *, for_training: bool
) -> CheckedImages:
    """Read every image. One that cannot be used, or that crashes its decoder, does not stop the rest."""
    outcomes = {}
    for image, outcome in pool.attempts(partial(_check, for_training), images, timeout_s=_TIMEOUT_S):
        outcomes[image.name] = outcome if isinstance(outcome, tuple) else (None, str(outcome))
        progress("Checking the images", len(outcomes), len(images))
    checked = CheckedImages()
    for image in images:
        read, problem = outcomes[image.name]
        if read:
            checked.read[image.name] = read
        if problem:
            checked.unusable[image.name] = without_place(problem, image.path)
    return checked


def seen_patients(images: Iterable[CheckedImage], model: Model | None) -> set[str] | None:
    """The patients with an image that the model was trained on; None if that cannot be told."""
    images = list(images)
    if not (model and model.description.card.image_hashes and images):
        return None
    known = recognised([one.fingerprint for one in images], model.description.card.image_hashes)
    return {one.image.patient for one in compress(images, known)}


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


def _boxes_off_the_breast(labelled: LabelledImage, image: Mammogram) -> str | None:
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


def _check(for_training: bool, labelled: LabelledImage) -> tuple[CheckedImage | None, str | None]:
    try:
        image = read_image(labelled)
    except InputError as error:
        return None, str(error)
    misplaced = None
    try:
        labelled = fitted_to_size(labelled, image.width, image.height)
        if for_training and not labelled.crop:
            prepare(image, _ROUGH_SPACING_MM)  # refuses an image without a breast
        problem = misplaced = _boxes_off_the_breast(labelled, image)
    except InputError as error:
        problem = str(error)
    x_mm, y_mm = image.spacing_mm
    stated = replace(labelled, spacing_mm=x_mm if x_mm == y_mm else None, image_kind=image.header.image_kind)
    digest = file_sha256(labelled.path) if for_training else ""
    return CheckedImage(stated, fingerprint(image), digest, image.width * image.height, misplaced), problem
