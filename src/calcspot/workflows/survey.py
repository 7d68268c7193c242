"""One look at each image of a dataset, before hours are spent on it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from calcspot.datasets import LabelledImage, read_image
from calcspot.errors import InputError, without_place
from calcspot.evaluation.fingerprints import fingerprint
from calcspot.imaging.breast import prepare
from calcspot.progress import Progress
from calcspot.storage.stamps import file_sha256
from calcspot.workflows.workers import Pool

TIMEOUT_S = 300

_ROUGH_SPACING_MM = 0.5


@dataclass(frozen=True)
class Surveyed:
    """A usable image, with its spacing filled in where one number gives it."""

    image: LabelledImage
    fingerprint: str
    sha256: str


@dataclass
class Survey:
    """The usable images in their dataset's order, and by name the reason for each of the others."""

    usable: list[Surveyed] = field(default_factory=list)
    unusable: dict[str, str] = field(default_factory=dict)


def survey(images: Sequence[LabelledImage], pool: Pool, progress: Progress) -> Survey:
    """Read every image. One that cannot be used, or that crashes its decoder, does not stop the rest."""
    outcomes = {}
    for image, outcome in pool.attempts(_look_at, images, timeout_s=TIMEOUT_S):
        outcomes[image.name] = outcome
        progress("Checking the images", len(outcomes), len(images))
    result = Survey()
    for image in images:
        if isinstance(outcome := outcomes[image.name], Surveyed):
            result.usable.append(outcome)
        else:
            result.unusable[image.name] = without_place(outcome, image.path)
    return result


def check_marks(labelled: LabelledImage, width: int, height: int) -> None:
    """Refuse truth that was drawn on an image of another size."""
    centres = [((x0 + x1) / 2, (y0 + y1) / 2) for x0, y0, x1, y1 in (cluster.box for cluster in labelled.clusters)]
    for x, y in centres + [(speck.x, speck.y) for speck in labelled.calcifications]:
        if x > width or y > height:
            raise InputError(
                f"a true mark at ({x:g}, {y:g}) is outside the {width} x {height} image; give x as the column and y "
                "as the row, in this file's pixels"
            )


def _look_at(labelled: LabelledImage) -> Surveyed | str:
    try:
        image = read_image(labelled)
        check_marks(labelled, image.width, image.height)
        if not labelled.crop:
            prepare(image, _ROUGH_SPACING_MM)  # refuses an image without a breast
    except InputError as error:
        return str(error)
    x_mm, y_mm = image.spacing_mm
    spaced = replace(labelled, spacing_mm=x_mm) if x_mm == y_mm else labelled
    return Surveyed(spaced, fingerprint(image), file_sha256(labelled.path))
