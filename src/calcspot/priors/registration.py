"""Where each place of a mammogram lay in an earlier one of the same view."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from calcspot.findings import Point
from calcspot.mammogram import Mammogram
from calcspot.priors.outline import fit_outline
from calcspot.priors.tissue import TissueMatch, at_points, match_tissue
from calcspot.priors.upright import PIXEL_MM, Upright, transformed

# Likeness less scatter in 224 pairs of two women's views: its median, and its deviation from so many cells up.
_CHANCE, _CHANCE_DEVIATION, _USUAL_CELLS = 0.151, 0.019, 20
_MATCHING, _MATCHING_AGAIN = 1.6, 4  # deviations above chance. A second try is a second chance for a stranger.
_LOCAL_SHARE = 0.45  # of the whole breast's likeness. A place with less has been altered.
_COPY_ERROR_MM = 0.5
_NEIGHBOURHOOD = np.array([(x, y) for x in (-1, 0, 1) for y in (-1, 0, 1)]) * 8 / PIXEL_MM


@dataclass(frozen=True)
class Registration:
    """A smooth map from one image to an earlier one. All points are (x, y) in stored pixels."""

    now: Upright
    then: Upright
    outline_map: np.ndarray
    tissue: TissueMatch

    @property
    def likeness(self) -> float:
        """How alike the two patterns of tissue are: about 0.25 for two women, and 1 for an image and its copy."""
        cover = self.tissue.cover
        return float(np.vdot(self.tissue.likeness, cover) / max(cover.sum(), 1))

    @property
    def significance(self) -> float:
        """By how many deviations the likeness is above that of two women."""
        tissue = self.tissue
        excess = np.vdot(tissue.likeness - tissue.scatter - _CHANCE, tissue.cover)
        return float(excess / max(tissue.cover.sum(), _USUAL_CELLS) / _CHANCE_DEVIATION)

    @property
    def matches(self) -> bool:
        """Whether the images show the same tissue. If not, the map is only an estimate from their outlines."""
        return self.significance >= _MATCHING

    @property
    def error_mm(self) -> float:
        """How far the map is expected to be out: 0.5 mm for a copy, and 3 mm for two real exams."""
        return _COPY_ERROR_MM / float(np.clip(self.likeness, 0.3, 1)) ** 2

    def matches_at(self, points: ArrayLike) -> bool:
        """Whether they also do so round these points, as they would not at a scar."""
        places, covered = self.now.working(np.asarray(points)), self.tissue.cover > 0
        weight = at_points(covered.astype(np.float32), places).sum()
        local = at_points(self.tissue.likeness, places).sum()
        return self.matches and bool(local >= _LOCAL_SHARE * self.likeness * weight)

    def to_prior(self, points: ArrayLike) -> np.ndarray:
        """Where points, shape (n, 2), lay in the earlier image. That may be outside it."""
        places = self.now.working(np.asarray(points))
        return self.then.stored(transformed(places + at_points(self.tissue.shifts, places), self.outline_map))

    def near(self, point: Point) -> np.ndarray:
        """The 2 x 3 affine matrix that stands for `to_prior` round a point."""
        around = self.now.stored(self.now.working(np.asarray(point)) + _NEIGHBOURHOOD)
        return np.linalg.lstsq(np.column_stack([around, np.ones(len(around))]), self.to_prior(around))[0].T


def register(image: Mammogram, prior: Mammogram) -> Registration:
    """Register two images of one view, by their outlines and then by their tissue.

    They may differ in pixel size, grey curve and the way that they are stored.

    Raises:
        InputError: One shows no breast.
    """
    now = Upright.of(image)
    first = _registered(now, Upright.of(prior))
    # With no header, an edge that cuts through the breast can pass for the chest wall, and the top cannot be told.
    turn, others = first.then.turn, []
    if not prior.header.orientation and turn.transpose != now.turn.transpose:
        others.append(now.turn)
    if not (first.matches or (image.header.orientation and prior.header.orientation)):
        others.append(replace(turn, flip_y=not turn.flip_y))
    tried = (_registered(now, Upright.of(prior, other)) for other in others)
    return max(
        [first, *(each for each in tried if each.significance >= _MATCHING_AGAIN)], key=lambda each: each.significance
    )


def _registered(now: Upright, then: Upright) -> Registration:
    outline_map = fit_outline(now, then)
    return Registration(now, then, outline_map, match_tissue(now, then, outline_map))
