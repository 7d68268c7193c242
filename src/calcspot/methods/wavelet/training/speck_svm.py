"""Training the refined variant's speck SVM, from marked calcifications and from cluster boxes alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from calcspot.errors import InputError
from calcspot.evaluation.labels import POSITIVE, label_points, true_boxes
from calcspot.evaluation.matching import within
from calcspot.learning.svm import Svm, standardisation
from calcspot.methods.wavelet.classification import has_both, polynomial_svm
from calcspot.methods.wavelet.refined import speck_decisions
from calcspot.methods.wavelet.specks import LISTED_SPECKS
from calcspot.methods.wavelet.training.samples import INNER_FOLDS, ImageSample, sample_folds

COST = 0.2
ROUNDS = 2
NEGATIVES = 750  # drawn in each round from each kind of image
MAX_POSITIVES = 2000
MAX_DIAMETER_MM = 1.5  # larger calcifications are coarse, and no positives
MIN_BOXED_HEIGHT = 3.5  # a fainter speck in a cluster's box is as likely to be noise
POSITIVE_ODDS = 0.4  # the weight of all positives over that of all negatives

_BOXED_SPECKS = (3, 8)  # a box is taken to hold one calcification for each 2 mm of its side, within these limits


@dataclass(frozen=True)
class _LabelledSpecks:
    """One image's specks. `boxes` holds the indices of those in each cluster's box, and how many are positives."""

    features: np.ndarray
    heights: np.ndarray
    marked: np.ndarray
    boxes: list[tuple[np.ndarray, int]]
    normal: bool
    film: bool

    @classmethod
    def of(cls, sample: ImageSample) -> "_LabelledSpecks":
        specks, labelled, spacing_mm = sample.features.specks, sample.image.labelled, sample.image.stored_spacing_mm
        points = sample.image.frame.to_stored(specks.points)
        marked = label_points(labelled, points, spacing_mm, max_diameter_mm=MAX_DIAMETER_MM) == POSITIVE
        boxes_mm = true_boxes(labelled, spacing_mm)
        counts = np.clip((boxes_mm[:, 2:] - boxes_mm[:, :2]).mean(axis=1) / 2, *_BOXED_SPECKS).astype(int)
        boxes = list(zip(map(np.flatnonzero, within(points * spacing_mm, boxes_mm).T), counts, strict=True))
        return cls(specks.features, specks.heights, marked, boxes, labelled.marking == "normal", sample.image.is_film)

    def positives(self, ranks: np.ndarray) -> np.ndarray:
        """The marked specks, and the best few in each box. Those too faint to be listed would only blur the class."""
        positive = self.marked.copy()
        for inside, count in self.boxes:
            best = inside[np.argsort(ranks[inside])[:count]]
            positive[best] |= self.heights[best] > MIN_BOXED_HEIGHT
        return positive & (ranks < LISTED_SPECKS)


def fit_speck_svm(samples: Sequence[ImageSample], seed: int) -> tuple[Svm, dict[str, Svm]]:
    """The mean of the SVMs of a few folds, and for each patient the one that did not see her."""
    images, folds = [_LabelledSpecks.of(sample) for sample in samples], sample_folds(samples, INNER_FOLDS, seed)
    mean, scale = standardisation(np.vstack([image.features[:LISTED_SPECKS] for image in images]))
    random = np.random.default_rng(seed)
    forms = []
    for fold in range(folds.max() + 1):
        form = _fit_form([image for image, own in zip(images, folds, strict=True) if own != fold], mean, scale, random)
        if form is None:  # too few patients to hold any out
            form = _fit_form(images, mean, scale, random)
        if form is None:
            raise InputError(
                "no speck stands out in the marked clusters, or none on the normal images; "
                "check the boxes and the spacing, or add images"
            )
        forms.append(form)
    svms = [_as_svm(form, mean, scale) for form in forms]
    held_out = {sample.image.labelled.patient: svms[fold] for sample, fold in zip(samples, folds, strict=True)}
    return _as_svm(np.mean(forms, axis=0), mean, scale), held_out


def _fit_form(
    images: Sequence[_LabelledSpecks], mean: np.ndarray, scale: np.ndarray, random: np.random.Generator
) -> np.ndarray | None:
    """A quadratic SVM as the matrix of its form, or None if a class is missing.

    Each round ranks every image's specks by the round before, picks the positives again and adds hard negatives.
    """
    if not images:
        return None
    features = np.vstack([image.features for image in images])
    sizes = [len(image.heights) for image in images]
    normal, film = np.repeat([(image.normal, image.film) for image in images], sizes, axis=0).T
    scores, negative = np.hstack([image.heights for image in images]), np.zeros(len(features), bool)
    for _ in range(ROUNDS):
        ranks = [np.argsort(np.argsort(-own)) for own in np.split(scores, np.cumsum(sizes)[:-1])]
        positive = np.hstack([image.positives(own) for image, own in zip(images, ranks, strict=True)])
        positive &= _draw(positive * 1.0, MAX_POSITIVES, random)
        # The higher a speck ranks in its normal image, the likelier it is drawn.
        hardness, weights = (np.hstack(ranks) + 5.0) ** -1.3, np.ones(len(features))
        # Films and digital images get the same odds, or the SVM would learn which kind has more marks.
        for kind in (film, ~film):
            negative |= _draw(hardness * (normal & kind), NEGATIVES, random)
            negatives = (negative & kind).sum() or NEGATIVES
            weights[positive & kind] = POSITIVE_ODDS * negatives / max((positive & kind).sum(), 1)
        chosen = positive | negative
        if not has_both(positive[chosen]):
            return None
        svm = polynomial_svm((features[chosen] - mean) / scale, positive[chosen], 2, COST, weights[chosen])
        vectors = np.column_stack([svm.gamma * svm.vectors, np.ones(len(svm.vectors))])
        form = vectors.T * svm.weights @ vectors
        form[-1, -1] += svm.bias
        scores = speck_decisions(_as_svm(form, mean, scale), features)
    return form


def _draw(chances: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """A mask of up to `count` places, drawn without replacement."""
    drawn = np.zeros(len(chances), bool)
    if possible := int(np.count_nonzero(chances)):
        drawn[random.choice(len(chances), min(count, possible), replace=False, p=chances / chances.sum())] = True
    return drawn


def _as_svm(form: np.ndarray, mean: np.ndarray, scale: np.ndarray) -> Svm:
    """A form's eigenvectors stand in for thousands of support vectors, with the same decision values."""
    weights, vectors = np.linalg.eigh(form)
    return Svm(vectors.T, weights, 0.0, 1.0, np.append(mean, 0), np.append(scale, 1), degree=2)
