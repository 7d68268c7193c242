"""A labelled image, surveyed once, with the regions whose class is known."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from calcspot.datasets import LabelledImage, patient_folds, read_image
from calcspot.findings import Findings
from calcspot.imaging.breast import Breast, prepare
from calcspot.imaging.frame import Frame
from calcspot.mammogram import Mammogram
from calcspot.methods.interface import Training
from calcspot.methods.wavelet import regions
from calcspot.methods.wavelet.accuracy import FINDING, PATHOLOGY, Outcome
from calcspot.methods.wavelet.finder import Finder
from calcspot.storage.archive import Arrays

NORMAL_REGIONS = 20
INNER_FOLDS = 4
NORMAL, UNPROVEN, BENIGN, MALIGNANT = range(4)

CLASS_OF = {None: UNPROVEN, "benign": BENIGN, "malignant": MALIGNANT}


@dataclass(frozen=True, eq=False)
class Case:
    """`survey` is the finder's, with the image's geometry and its regions' classes added."""

    image: LabelledImage
    survey: Arrays

    @property
    def classes(self) -> np.ndarray:
        return self.survey["classes"]

    @property
    def abnormal(self) -> np.ndarray:
        return self.classes != NORMAL

    @property
    def frame(self) -> Frame:
        return Frame.from_array(self.survey["frame"])

    def outcomes(self, scores: np.ndarray) -> list[Outcome]:
        """From the scores of both steps for each region."""
        outcomes = []
        for kind, (finding, pathology) in zip(self.classes.tolist(), scores.tolist(), strict=True):
            outcomes.append(Outcome(FINDING, self.image.patient, kind != NORMAL, finding))
            if kind >= BENIGN and not np.isnan(pathology):
                outcomes.append(Outcome(PATHOLOGY, self.image.patient, kind == MALIGNANT, pathology))
        return outcomes

    def to_stored(self, findings: Findings) -> Findings:
        return self.frame.findings_to_stored(findings, *self.survey["stored_size"].tolist())


def survey_cases(training: Training, finder: type[Finder]) -> Iterator[Case]:
    """Each image's case, in order. Those with a checkpoint are not surveyed again."""
    images = training.images
    saved = [training.checkpoints.load(f"survey-{index}") for index in range(len(images))]
    missing = [image for image, survey in zip(images, saved, strict=True) if survey is None]
    fresh = training.map(partial(survey_image, finder, training.seed), missing)
    for index, (image, survey) in enumerate(zip(images, saved, strict=True)):
        if survey is None:
            survey = next(fresh)
            training.checkpoints.save(f"survey-{index}", survey)
        training.progress("Segmenting and describing", index + 1, len(images))
        yield Case(image, survey)


def labelled_regions(
    labelled: LabelledImage, image: Mammogram, spacing_mm: float, seed: int
) -> tuple[Breast, np.ndarray, np.ndarray]:
    """The working image, its regions and their classes: each true cluster, or seeded draws from a normal image."""
    normal = labelled.marking == "normal"
    small = np.multiply((image.width, image.height), image.spacing_mm).max() <= regions.MAX_CROP_MM
    if labelled.crop or (small and labelled.pathology and not labelled.clusters and not normal):
        breast = regions.crop_as_breast(image, spacing_mm)
        pathology = next((one.pathology for one in labelled.clusters if one.pathology), labelled.pathology)
        return breast, regions.whole(breast), np.array([NORMAL if normal else CLASS_OF[pathology]])
    breast = prepare(image, spacing_mm)
    if normal:
        centres = regions.draw_normal_centres(breast, NORMAL_REGIONS, (seed, zlib.crc32(labelled.path.name.encode())))
        classes = [NORMAL] * NORMAL_REGIONS
    else:
        centres = breast.frame.to_working(np.reshape([one.box for one in labelled.clusters], (-1, 2, 2)).mean(axis=1))
        # An image's pathology is that of its worst cluster, so a malignant one says nothing of each of several.
        shared = None if labelled.pathology == "malignant" and len(centres) > 1 else labelled.pathology
        classes = [CLASS_OF[one.pathology or shared] for one in labelled.clusters]
    return breast, regions.regions_round(centres, spacing_mm), np.array(classes, int)


def case_folds(cases: Sequence[Case], count: int, seed: int) -> np.ndarray:
    """Each case's fold, by patient: `count` folds, or as many as there are patients."""
    images = [case.image for case in cases]
    count = min(count, len({image.patient for image in images}))
    return patient_folds(images, count, seed) if count > 1 else np.zeros(len(images), int)


def region_folds(cases: Sequence[Case], seed: int) -> np.ndarray:
    """The fold of each region of the cases, for choices that are made inside a training set."""
    return np.repeat(case_folds(cases, INNER_FOLDS, seed), [len(case.classes) for case in cases])


def survey_image(finder: type[Finder], seed: int, labelled: LabelledImage) -> Arrays:
    image = read_image(labelled)
    breast, boxes, classes = labelled_regions(labelled, image, finder.segmenter.spacing_mm, seed)
    return finder.survey(breast, boxes) | {
        "classes": classes,
        "frame": breast.frame.to_array(),
        "stored_size": np.array([image.width, image.height]),
        "stored_spacing_mm": np.mean(image.spacing_mm, keepdims=True),
    }
