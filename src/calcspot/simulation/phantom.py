"""A four-view mammogram of nobody, with known calcifications."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import ArrayLike

from calcspot.datasets.truth import Pathology, TrueCalcification, TrueCluster
from calcspot.findings import Box, Point
from calcspot.mammogram import Header, Mammogram
from calcspot.simulation.anatomy import GRID_MM, Anatomy, draw_anatomy, vessel_path
from calcspot.simulation.calcifications import Exposure, Morphology, Speck, draw_cluster, draw_speck
from calcspot.simulation.distractors import add_artery

SPACING_MM = 0.1
ORIENTATIONS = {("R", "CC"): ("P", "L"), ("L", "CC"): ("A", "R"), ("R", "MLO"): ("P", "FL"), ("L", "MLO"): ("A", "FR")}

SMALL_SIZE = 0.4
_WHITE = 4095
_NOISE = 0.012
_BRIGHTNESS_PER_MM = 70 * _NOISE  # of calcium, as measured against the noise of real digital images
_BOX_MARGIN_MM = 0.5


@dataclass(frozen=True)
class PhantomView:
    """One view and its truth, in stored pixels. `calcifications` holds the clusters' members and the lone specks."""

    image: Mammogram
    calcifications: tuple[TrueCalcification, ...]
    clusters: tuple[TrueCluster, ...]
    artery: np.ndarray | None  # the (x, y) points of a calcified artery's course
    nipple: Point

    @property
    def name(self) -> str:
        """Such as "L-MLO"."""
        return f"{self.image.header.laterality}-{self.image.header.view}"


@dataclass(frozen=True)
class _Plan:
    """What a breast holds. A place is (behind the nipple, above it) in mm, and is the same in both views."""

    cluster_mm: tuple[float, float]
    morphology: Morphology
    count: int
    extent_mm: float
    pathology: Pathology
    lone_mm: tuple[tuple[float, float], ...]
    artery_mm: tuple[tuple[float, float], ...] = ()


_PLANS = {
    "L": _Plan((60, 22), "pleomorphic", 22, 11, "malignant", lone_mm=((16, -4), (72, -38))),
    "R": _Plan((58, -24), "punctate", 13, 9, "benign", lone_mm=((14, 4),), artery_mm=((145, 52), (42, 28))),
}


def phantom_case(seed: int = 0, *, small: bool = False, normal: bool = False) -> list[PhantomView]:
    """Right and left CC, then right and left MLO, as 12-bit images with pixels of 0.1 mm.

    The left breast has a pleomorphic cluster, labelled malignant. The right has a punctate one, labelled benign, and a
    calcified artery. Each has a lone calcification or two.

    Args:
        seed: Equal seeds give equal cases.
        small: Breasts of two fifths the size, which are several times as quick to make and to analyse.
        normal: Leave out every calcification, and the artery.
    """
    rng = np.random.default_rng(seed)
    size, density = SMALL_SIZE if small else 1, rng.uniform(0.7, 1)
    plans = {
        side: replace(plan, cluster_mm=tuple(rng.uniform(-7, 7, 2) + plan.cluster_mm)) for side, plan in _PLANS.items()
    }
    return [
        _view(rng, draw_anatomy(rng, view, size, density), None if normal else plans[side], side, view)
        for side, view in ORIENTATIONS
    ]


def blank_exposure(anatomy: Anatomy) -> Exposure:
    """An exposure with no calcium yet, on the detector's grid."""
    return Exposure(tuple(round(side * GRID_MM / SPACING_MM) for side in anatomy.brightness.shape), SPACING_MM)


def acquire(
    rng: np.random.Generator,
    anatomy: Anatomy,
    exposure: Exposure,
    side: str,
    view: str,
    clusters: Sequence[tuple[Sequence[Speck], Pathology | None]] = (),
    lone: Sequence[Speck] = (),
    artery_mm: np.ndarray | None = None,
) -> PhantomView:
    """The image of this tissue and calcium, hung as its side demands, with the truth of what `exposure` holds."""
    zoom = GRID_MM / SPACING_MM
    tissue = cv2.resize(anatomy.brightness, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
    pixels = _detected(rng, tissue + _BRIGHTNESS_PER_MM * exposure.thickness_mm)

    def stored(points_mm: ArrayLike) -> np.ndarray:
        x, y = np.reshape(points_mm, (-1, 2)).T / SPACING_MM
        return np.c_[pixels.shape[1] - 1 - x if side == "R" else x, y].round(2)

    def centres(specks: Sequence[Speck]) -> np.ndarray:
        return stored([(speck.x_mm, speck.y_mm) for speck in specks])

    specks = [*(speck for members, _ in clusters for speck in members), *lone]
    header = Header(laterality=side, view=view, orientation=ORIENTATIONS[side, view])
    return PhantomView(
        Mammogram(pixels[:, ::-1].copy() if side == "R" else pixels, SPACING_MM, header=header, tissue_bright=True),
        tuple(
            TrueCalcification(x, y, round(speck.diameter_mm, 2))
            for speck, (x, y) in zip(specks, centres(specks).tolist(), strict=True)
        ),
        tuple(TrueCluster(_box_round(centres(members)), pathology) for members, pathology in clusters),
        None if artery_mm is None else stored(artery_mm),
        tuple(stored(anatomy.nipple_mm)[0].tolist()),
    )


def _view(rng: np.random.Generator, anatomy: Anatomy, plan: _Plan | None, side: str, view: str) -> PhantomView:
    exposure = blank_exposure(anatomy)
    if plan is None:
        return acquire(rng, anatomy, exposure, side, view)
    members, lone, artery_mm = _calcify(rng, exposure, anatomy, plan)
    return acquire(rng, anatomy, exposure, side, view, [(members, plan.pathology)], lone, artery_mm)


def _calcify(
    rng: np.random.Generator, exposure: Exposure, anatomy: Anatomy, plan: _Plan
) -> tuple[list[Speck], list[Speck], np.ndarray | None]:
    """Expose the plan's calcium, and give the cluster's members, the lone specks and the artery's course."""
    artery_mm = None
    if plan.artery_mm:
        start_mm, end_mm = map(anatomy.place, plan.artery_mm)
        artery_mm = vessel_path(rng, start_mm, end_mm, step_mm=0.05)
        artery_mm = artery_mm[artery_mm[:, 0] >= 0]
        add_artery(exposure, rng, artery_mm, radius_mm=0.55, cover=0.5)
        to_end_mm = end_mm[0] - np.arange(exposure.thickness_mm.shape[1]) * SPACING_MM
        exposure.thickness_mm *= (to_end_mm / 12).clip(0, 0.8)  # it fades towards the nipple
    centre_mm = anatomy.place(plan.cluster_mm)
    members = draw_cluster(rng, centre_mm, plan.morphology, count=plan.count, extent_mm=plan.extent_mm, size=1.1)
    lone = [draw_speck(rng, anatomy.place(rng.normal(spot_mm, 2)), size=1.6) for spot_mm in plan.lone_mm]
    exposure.add_specks(members + lone)
    return members, lone, artery_mm


def _detected(rng: np.random.Generator, brightness: np.ndarray) -> np.ndarray:
    """Add quantum noise, which is greater where fewer photons get through, and digitise. Air is blanked."""
    noise = cv2.GaussianBlur(rng.standard_normal(brightness.shape, np.float32), (3, 3), 0.5)
    noisy = brightness + noise * (1.55 * _NOISE) * (0.75 + 0.6 * brightness)
    return np.where(brightness > 0.01, np.rint(noisy * _WHITE).clip(1, _WHITE), 0).astype(np.uint16)


def _box_round(points: np.ndarray) -> Box:
    margin = _BOX_MARGIN_MM / SPACING_MM
    (x0, y0), (x1, y1) = (
        (points.min(axis=0) - margin).round(2).tolist(),
        (points.max(axis=0) + margin).round(2).tolist(),
    )
    return x0, y0, x1, y1
