"""What an evaluation needs from the images themselves, in one reading of each."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress

from calcspot.datasets import LabelledImage, read_image
from calcspot.errors import InputError
from calcspot.evaluation.fingerprints import fingerprint, recognised
from calcspot.parallel.pool import Pool
from calcspot.progress import Progress
from calcspot.storage.model_file import Model
from calcspot.workflows.validate_images import TIMEOUT_S, boxes_off_the_breast


@dataclass(frozen=True, slots=True)
class InspectedImage:
    """`misplaced_truth` names the true boxes that lie outside the breast."""

    patient: str
    fingerprint: str
    pixels: int
    misplaced_truth: str | None


def inspect_images(images: Iterable[LabelledImage], pool: Pool, progress: Progress) -> dict[str, InspectedImage]:
    """Those that can be read, by name."""
    present = [image for image in images if image.path.is_file()]
    inspected = {}
    for done, (image, outcome) in enumerate(pool.attempts(_inspect, present, timeout_s=TIMEOUT_S), 1):
        if isinstance(outcome, InspectedImage):
            inspected[image.name] = outcome
        progress("Checking the images", done, len(present))
    return inspected


def seen_patients(inspected: Mapping[str, InspectedImage], model: Model | None) -> set[str] | None:
    """The patients with an image that the model was trained on; None if that cannot be told."""
    if not (model and model.description.card.image_hashes and inspected):
        return None
    return known_patients([(image.patient, image.fingerprint) for image in inspected.values()], model)


def known_patients(fingerprints: Sequence[tuple[str, str]], model: Model) -> set[str]:
    """Those that the model was trained on. Each of `fingerprints` is a patient, and that of one of her images."""
    known = recognised([text for _, text in fingerprints], model.description.card.image_hashes)
    return {patient for patient, _ in compress(fingerprints, known)}


def _inspect(labelled: LabelledImage) -> InspectedImage | None:
    try:
        image = read_image(labelled)
    except InputError:
        return None
    try:
        misplaced = boxes_off_the_breast(labelled, image)
    except InputError:  # it shows no breast, which its result says
        misplaced = None
    return InspectedImage(labelled.patient, fingerprint(image), image.width * image.height, misplaced)
