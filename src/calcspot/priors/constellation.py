"""The third step of registration: a cluster's specks, sought among the earlier image's as one seeks a constellation.

Every pair of specks votes for a shift, and the best shifts are refined to affine maps. The evidence for a map is a
Bayes factor against specks that lie as densely, but at random. So a crowd of specks, in which anything can be found,
is no evidence; and a map pays for its freedom, by the Occam factor (MacKay, Information Theory, Inference, and
Learning Algorithms, 2003, equation 28.10). Points here are complex numbers, x + yj, in millimetres.
"""

from dataclasses import dataclass

import cv2
import numpy as np

REACH_MM = 15

_MOST_SPECKS, _MOST_PRIOR_SPECKS = 30, 600
_VOTE_MM, _VOTE_BLUR = 0.3, 1.3
_TRIED_SHIFTS = 4
_JITTERS_MM = 0.6, 0.35, 0.2, 0.1  # in turn. Specks lie at different depths, and slide apart as the breast rolls.
_STRAIN = 0.1
_SLIDE_MM = 6  # half of all clusters are taken to have slid by so much over the tissue that the map follows
# The share of its specks that are found again, if a cluster is as it was and if it has grown; and the odds of each.
_FOUND_AGAIN, _BELIEFS = np.array([0.6, 0.25]), np.array([0.75, 0.25])
_CROWD_MM, _SPARSEST = 1.5, 0.02  # specks in a square millimetre


@dataclass(frozen=True)
class Constellation:
    """A map of the later specks onto the earlier ones.

    Attributes:
        evidence: The natural logarithm of the Bayes factor.
        matrix: The 2 x 3 affine correction to the tissue's map.
        jitter_mm: How far specks lie from their partners.
    """

    evidence: float
    matrix: np.ndarray
    jitter_mm: float


def find_constellation(specks: np.ndarray, prior_specks: np.ndarray, error_mm: float) -> Constellation:
    """The best map. Both arrays are best first, and `specks` lie where the tissue's map puts them, to `error_mm`."""
    best = Constellation(-np.inf, np.eye(2, 3), _JITTERS_MM[0])
    # Of a large cluster the best specks are sought, among as large a share of the best then.
    specks, share = specks[:_MOST_SPECKS], min(1, 2 * _MOST_SPECKS / max(len(specks), 1))
    if len(specks) < 3:
        return best
    prior_specks = prior_specks[gaps(prior_specks, specks).min(axis=1) < REACH_MM]
    prior_specks = prior_specks[: min(round(share * len(prior_specks)), _MOST_PRIOR_SPECKS)]
    if len(prior_specks) < 3:
        return best
    crowding = _gaussian(gaps(prior_specks, prior_specks), _CROWD_MM).sum(axis=1)
    crowding += _SPARSEST - _gaussian(np.zeros(1), _CROWD_MM)  # a speck is no neighbour of its own
    centre = specks.mean()
    design = np.column_stack([(specks - centre).real, (specks - centre).imag, np.ones(len(specks))])
    for shift in _voted_shifts(specks, prior_specks, crowding):
        correction = np.array([0, 0, shift])
        for jitter_mm in _JITTERS_MM:
            correction, evidence = _refined(design, specks, prior_specks, crowding, correction, jitter_mm)
            evidence += _log_belief(correction, error_mm)
            if evidence > best.evidence:
                linear = np.array([correction[:2].real, correction[:2].imag])
                offset = np.array([correction[2].real, correction[2].imag]) - linear @ (centre.real, centre.imag)
                best = Constellation(evidence, np.column_stack([np.eye(2) + linear, offset]), jitter_mm)
    return best


def gaps(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The distance from each of `points`, a row, to each of `others`."""
    return np.abs(points[:, None] - others)


def partners(distances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of `gaps` that are each other's nearest."""
    columns = distances.argmin(axis=1)
    rows = np.flatnonzero(distances.argmin(axis=0)[columns] == np.arange(len(columns)))
    return rows, columns[rows]


def _voted_shifts(specks: np.ndarray, prior_specks: np.ndarray, crowding: np.ndarray) -> np.ndarray:
    steps = prior_specks - specks[:, None]
    within, half = np.abs(steps) < REACH_MM, round(REACH_MM / _VOTE_MM)
    x, y = np.rint(np.array([steps[within].real, steps[within].imag]) / _VOTE_MM).astype(int) + half
    votes = np.zeros((2 * half + 1,) * 2, np.float32)
    np.add.at(votes, (y, x), np.broadcast_to(np.log1p(1 / crowding), steps.shape)[within])
    votes = cv2.GaussianBlur(votes, (0, 0), _VOTE_BLUR).astype(np.float32)
    y, x = np.nonzero((votes == cv2.dilate(votes, np.ones((5, 5), np.uint8))) & (votes > 0))
    best = np.argsort(-votes[y, x], kind="stable")[:_TRIED_SHIFTS]
    return np.array([0, *(_VOTE_MM * (x[best] - half + 1j * (y[best] - half)))])


def _refined(
    design: np.ndarray,
    specks: np.ndarray,
    prior_specks: np.ndarray,
    crowding: np.ndarray,
    correction: np.ndarray,
    jitter_mm: float,
) -> tuple[np.ndarray, float]:
    """One step of expectation-maximisation, and the evidence after it but for `_log_belief`."""

    def odds_of_partners() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        distances = gaps(specks + design @ correction, prior_specks)
        rows, columns = partners(distances)
        ratios = _gaussian(distances[rows, columns], jitter_mm) / crowding[columns]
        return rows, columns, np.outer(_FOUND_AGAIN / (1 - _FOUND_AGAIN), ratios)

    rows, columns, (odds, _) = odds_of_partners()
    weighted = design[rows].T * (odds / (1 + odds) / jitter_mm**2)
    precision = weighted @ design[rows] + np.diag(1 / np.square([_STRAIN, _STRAIN, _SLIDE_MM]))
    correction = np.linalg.solve(precision, weighted @ (prior_specks[columns] - specks[rows]))
    fits = np.log1p(odds_of_partners()[2]).sum(axis=1) + len(specks) * np.log(1 - _FOUND_AGAIN)
    fit = np.logaddexp.reduce(fits + np.log(_BELIEFS))
    return correction, float(fit - np.linalg.slogdet(precision / (2 * np.pi))[1])


def _log_belief(correction: np.ndarray, error_mm: float) -> float:
    """The logarithm of a correction's prior density."""
    shift = _gaussian(abs(correction[2]), np.array([error_mm, _SLIDE_MM])).mean()
    return float(np.log(shift * _gaussian(np.abs(correction[:2]), _STRAIN).prod() + 1e-300))


def _gaussian(distances: np.ndarray, sigma: float | np.ndarray) -> np.ndarray:
    """The density of a round Gaussian in the plane."""
    return np.exp(-np.square(distances / sigma) / 2) / (2 * np.pi * sigma**2)
