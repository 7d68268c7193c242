"""The picture network's examples. Each time that one is shown, its grey values are altered anew."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from calcspot.imaging.filters import resize
from calcspot.methods.network.group_pictures import BEYOND_IMAGE, TISSUE, picture_of
from calcspot.methods.network.settings import NetworkInputs
from calcspot.methods.network.training.augmentation import LARGE_PIXELS_MM, REDUCED_PIXELS_MM
from calcspot.methods.network.training.cluster_examples import (
    MARGIN_PX,
    ClusterExamples,
    Donor,
    GroupKind,
    GroupLabels,
    finding_labels,
)
from calcspot.methods.network.training.pasting import varied
from calcspot.methods.network.training.planting import log_uniform
from calcspot.methods.network.training.rows import concatenate
from calcspot.methods.network.training.scanners import compressed, record

_PASTES_A_DONOR = 8
_WEAK_GROUP = 0.3  # the weight of a group that holds no calcification
_FILLERS = 200
_ALTERED_CROP_EMPHASIS = 0.15  # in a degraded crop, the heaviest group is often not the lesion
_RECORD_CHANCE, _RECORD_AGAIN_CHANCE = 0.65, 0.2
_LARGE_PIXELS_CHANCE, _REDUCED_PIXELS_CHANCE, _JPEG_CHANCE = 0.17, 0.3, 0.12
_ANY_ANGLE_CHANCE, _FILL_CHANCE, _CUT_CHANCE = 0.5, 0.7, 0.2
_ZOOM, _CONTRAST = (0.85, 1.2), (0.8, 1.35)
_JITTER_PX = 10
_CUT_MARGINS_PX = 25, 90  # from the middle of a picture to each side of a cut


@dataclass(frozen=True)
class PictureExamples:
    """The gathered groups, and after them real lesions pasted onto false groups of the same fold.

    Attributes:
        labels: Of all the rows.
        window: The row of `gathered` that each row shows.
        donors: The lesion that each of the later rows adds to it.
        fillers: Pictures of plain tissue.
    """

    gathered: ClusterExamples
    labels: GroupLabels
    window: np.ndarray
    donors: Sequence[Donor]
    fillers: Sequence[np.ndarray]
    inputs: NetworkInputs

    @classmethod
    def of(
        cls,
        gathered: ClusterExamples,
        host_weights: np.ndarray,
        donors_by_fold: Mapping[int, Sequence[Donor]],
        inputs: NetworkInputs,
        rng: np.random.Generator,
    ) -> Self:
        """Hosts are drawn by `host_weights`, so that the look of a false group is no sign that nothing is there."""
        labels, windows, donors = gathered.labels, [np.arange(len(gathered.fold))], []
        middle = gathered.zones.shape[1] // 2
        in_tissue = (gathered.zones[:, middle - 16 : middle + 16, middle - 16 : middle + 16] == TISSUE).all(axis=(1, 2))
        empty = np.isin(labels.kind, (GroupKind.TISSUE, GroupKind.NORMAL_CROP)) & in_tissue
        for fold, own in donors_by_fold.items():
            if (weights := host_weights * (empty & (gathered.fold == fold))).any():
                donors += [*own] * _PASTES_A_DONOR
                windows.append(rng.choice(len(weights), _PASTES_A_DONOR * len(own), p=weights / weights.sum()))
        pasted = [finding_labels(one.kind, one.labelled.pathology, one.labelled, inputs.clusters) for one in donors]

        weak = np.flatnonzero(empty & (labels.weight < _WEAK_GROUP)).tolist()
        plain = [row for row in weak if (gathered.zones[row] == TISSUE).all()]
        # Tissue of other crops has the same film and compression, so the seam does not show.
        plain = [row for row in plain if labels.kind[row] == GroupKind.NORMAL_CROP] or plain
        fillers = [picture_of(*_middle(*_window(gathered, row)), inputs) for row in plain[:_FILLERS]]
        return cls(gathered, concatenate([labels, *pasted]), np.concatenate(windows), donors, fillers, inputs)

    @property
    def emphasis(self) -> np.ndarray:
        """Of each row. A crop is better altered here than before its groups were proposed."""
        of_crops = np.isin(self.labels.kind, (GroupKind.NORMAL_CROP, GroupKind.LEFT_ALONE, GroupKind.WORKED_UP))
        return np.where(of_crops & self.gathered.altered[self.window], _ALTERED_CROP_EMPHASIS, 1)

    def pictures(self, rows: np.ndarray, rng: np.random.Generator | None) -> tuple[np.ndarray]:
        """The network's input: altered if a generator is given."""
        if rng is None:
            return (np.stack([picture_of(*_middle(*_window(self.gathered, row)), self.inputs) for row in rows]),)
        return (np.stack([self._altered(row, rng) for row in rows]),)

    def _altered(self, row: int, rng: np.random.Generator) -> np.ndarray:
        spacing_mm, source = self.inputs.spacing_mm, int(self.window[row])
        pixels, zones = _window(self.gathered, source)
        finest = pixels - cv2.GaussianBlur(pixels, (0, 0), self.inputs.noise_band_sigma_px)
        noise = 1.25 * float(np.abs(finest).mean(where=zones == TISSUE)) if (zones == TISSUE).any() else 0.0
        if row != source:
            detail = varied(self.donors[row - len(self.gathered.fold)].cutout, spacing_mm, rng)
            pixels += noise * _centred(detail, len(pixels))
        if noise and rng.random() < (_RECORD_AGAIN_CHANCE if self.gathered.altered[source] else _RECORD_CHANCE):
            pixels = resize(_through_a_scanner(pixels, noise, spacing_mm, rng), *pixels.shape)
        pixels, zones = _turned_and_moved(pixels, zones, self.inputs.clusters.view_side, rng)
        picture = picture_of(pixels, zones, self.inputs, log_uniform(rng, *_CONTRAST))
        # A reader chose each crop's size, and it tells of the finding. So an edge is made to say nothing.
        if self.fillers and rng.random() < _FILL_CHANCE:
            picture = np.where(zones == BEYOND_IMAGE, self.fillers[int(rng.integers(len(self.fillers)))], picture)
        if rng.random() < _CUT_CHANCE:
            top, left = (len(zones) // 2 - rng.integers(*_CUT_MARGINS_PX, 2)).clip(0)
            bottom, right = len(zones) // 2 + rng.integers(*_CUT_MARGINS_PX, 2)
            picture[:, :top] = picture[:, bottom:] = picture[..., :left] = picture[..., right:] = 0
        return picture


def _window(gathered: ClusterExamples, row: int) -> tuple[np.ndarray, np.ndarray]:
    return gathered.pixels[row].astype(np.float32), gathered.zones[row]


def _middle(pixels: np.ndarray, zones: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The part of a window that detection sees."""
    seen = np.s_[MARGIN_PX:-MARGIN_PX, MARGIN_PX:-MARGIN_PX]
    return pixels[seen], zones[seen]


def _centred(detail: np.ndarray, side: int) -> np.ndarray:
    """In a square of this side, with its densest part in the middle, as a group's is."""
    x, y = cv2.minMaxLoc(cv2.blur(detail, (side // 3, side // 3), borderType=cv2.BORDER_CONSTANT))[3]
    shift = np.array([[1.0, 0, side // 2 - x], [0, 1, side // 2 - y]])
    return cv2.warpAffine(detail, shift, (side, side), flags=cv2.INTER_NEAREST)


def _through_a_scanner(pixels: np.ndarray, noise: float, spacing_mm: float, rng: np.random.Generator) -> np.ndarray:
    recorded_mm, draw = spacing_mm, rng.random()
    if draw < _LARGE_PIXELS_CHANCE + _REDUCED_PIXELS_CHANCE:
        recorded_mm = rng.uniform(*(LARGE_PIXELS_MM if draw < _LARGE_PIXELS_CHANCE else REDUCED_PIXELS_MM))
    pixels = record(pixels, noise, spacing_mm, recorded_mm, rng)
    return compressed(pixels, rng) if rng.random() < _JPEG_CHANCE else pixels


def _turned_and_moved(
    pixels: np.ndarray, zones: np.ndarray, side: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A square of this side. Often only by quarter turns, as resampling smooths the noise a little."""
    any_angle = rng.random() < _ANY_ANGLE_CHANCE
    angle, zoom = (rng.uniform(0, 360), log_uniform(rng, *_ZOOM)) if any_angle else (90 * int(rng.integers(4)), 1)
    turn = cv2.getRotationMatrix2D((0, 0), angle, zoom)[:, :2] * (rng.choice((1, -1)), 1)
    centre = len(pixels) // 2 + rng.integers(-_JITTER_PX, _JITTER_PX + 1, 2)
    matrix = np.c_[turn, side // 2 - turn @ centre]

    def warped(image: np.ndarray, interpolation: int) -> np.ndarray:
        return cv2.warpAffine(image, matrix, (side, side), flags=interpolation, borderMode=cv2.BORDER_REFLECT)

    return warped(pixels, cv2.INTER_CUBIC if any_angle else cv2.INTER_NEAREST), warped(zones, cv2.INTER_NEAREST)
