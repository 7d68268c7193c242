"""Training the refined method's speck SVM, from marked calcifications and from cluster boxes alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from calcspot.errors import InputError
from calcspot.evaluation.labels import POSITIVE, label_points, true_boxes
from calcspot.evaluation.matching import within
from calcspot.learning.svm import Svm, standardisation
from calcspot.methods.wavelet.cases import INNER_FOLDS, Case, case_folds
from calcspot.methods.wavelet.classification import has_both, polynomial_svm
from calcspot.methods.wavelet.finder import LISTED_SPECKS
from calcspot.methods.wavelet.refined import speck_decisions, speck_scores

COST = 0.2
ROUNDS = 2
NEGATIVES = 750  # drawn in each round from each kind of image
MAX_POSITIVES = 2000
MAX_DIAMETER_MM = 1.5
MIN_BOXED_HEIGHT = 3.5
COARSE_MM = 0.17


@dataclass(frozen=True)
class _Specks:
    """One image's specks. `boxes` holds the indices of those in each cluster's box, and how many to believe."""

    features: np.ndarray
    heights: np.ndarray
    marked: np.ndarray
    boxes: list[tuple[np.ndarray, int]]
    normal: bool
    coarse: bool

    @classmethod
    def of(cls, case: Case) -> "_Specks":
        survey, spacing_mm = case.survey, case.survey["stored_spacing_mm"].item()
        points = case.frame.to_stored(survey["points"])
        marked = label_points(case.image, points, spacing_mm, max_diameter_mm=MAX_DIAMETER_MM) == POSITIVE
        boxes_mm = true_boxes(case.image, spacing_mm)
        counts = np.clip((boxes_mm[:, 2:] - boxes_mm[:, :2]).mean(axis=1) / 2, 3, 8).astype(int)
        boxes = list(zip(map(np.flatnonzero, within(points * spacing_mm, boxes_mm).T), counts, strict=True))
        return cls(
            survey["features"], survey["heights"], marked, boxes, case.image.marking == "normal", spacing_mm > COARSE_MM
        )

    def positives(self, ranks: np.ndarray) -> np.ndarray:
        """The marked specks, and the best few in each box. Those too faint to be listed would only blur the class."""
        positive = self.marked.copy()
        for inside, count in self.boxes:
            best = inside[np.argsort(ranks[inside])[:count]]
            positive[best] |= self.heights[best] > MIN_BOXED_HEIGHT
        return positive & (ranks < LISTED_SPECKS)


def fit_speck_svm(cases: Sequence[Case], seed: int) -> tuple[Svm, list[np.ndarray]]:
    """The mean of the SVMs of a few folds, and each case's speck scores by the one that did not see its patient."""
    images, folds = [_Specks.of(case) for case in cases], case_folds(cases, INNER_FOLDS, seed)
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
    held_out = [speck_scores(svms[fold], case.survey) for case, fold in zip(cases, folds, strict=True)]
    return _as_svm(np.mean(forms, axis=0), mean, scale), held_out


def _fit_form(
    images: Sequence[_Specks], mean: np.ndarray, scale: np.ndarray, random: np.random.Generator
) -> np.ndarray | None:
    """A quadratic SVM as the matrix of its form, or None if a class is missing.

    Each round ranks every image's specks by the round before, picks the positives again and adds hard negatives.
    """
    if not images:
        return None
    features = np.vstack([image.features for image in images])
    sizes = [len(image.heights) for image in images]
    normal, coarse = np.repeat([(image.normal, image.coarse) for image in images], sizes, axis=0).T
    scores, negative = np.hstack([image.heights for image in images]), np.zeros(len(features), bool)
    for _ in range(ROUNDS):
        ranks = [np.argsort(np.argsort(-own)) for own in np.split(scores, np.cumsum(sizes)[:-1])]
        positive = np.hstack([image.positives(own) for image, own in zip(images, ranks, strict=True)])
        positive &= _draw(positive * 1.0, MAX_POSITIVES, random)
        hardness, weights = (np.hstack(ranks) + 5.0) ** -1.3, np.ones(len(features))
        # Coarse and fine images get the same odds, or the SVM would learn which kind has more marks.
        for kind in (coarse, ~coarse):
            negative |= _draw(hardness * (normal & kind), NEGATIVES, random)
            weights[positive & kind] = 0.4 * ((negative & kind).sum() or NEGATIVES) / max((positive & kind).sum(), 1)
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
