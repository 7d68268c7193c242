"""The one place where stored and working coordinates are turned into each other."""

from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from calcspot.findings import Box, Calcification, Edge, Findings, Landmarks

_OPPOSITE: dict[Edge, Edge] = {"left": "right", "right": "left", "top": "bottom", "bottom": "top"}
_TRANSPOSED: dict[Edge, Edge] = {"left": "top", "right": "bottom", "top": "left", "bottom": "right"}


@dataclass(frozen=True)
class Frame:
    """stored = origin + step * working, for (x, y). A negative step is a mirror. If `transposed`, x and y then swap."""

    origin: tuple[float, float] = (0.0, 0.0)
    step: tuple[float, float] = (1.0, 1.0)
    transposed: bool = False

    @classmethod
    def of_resize(cls, stored_size: ArrayLike, working_size: ArrayLike) -> Self:
        """The frame of a whole image that was resampled from one (width, height) to another."""
        step = np.divide(stored_size, working_size)
        return cls.from_array(np.array([step / 2 - 0.5, step]))

    @classmethod
    def from_array(cls, array: np.ndarray) -> Self:
        origin, step = map(tuple, array.tolist())
        return cls(origin, step)

    def to_array(self) -> np.ndarray:
        """Origin and step as two rows, for a checkpoint. Training never transposes an image."""
        return np.array([self.origin, self.step])

    def to_stored(self, points: ArrayLike) -> np.ndarray:
        """Working (x, y) points, shape (n, 2), as stored ones."""
        return (np.reshape(points, (-1, 2)) * np.array(self.step) + self.origin)[:, :: -1 if self.transposed else 1]

    def to_working(self, points: ArrayLike) -> np.ndarray:
        """Stored (x, y) points, shape (n, 2), as working ones."""
        return (np.reshape(points, (-1, 2))[:, :: -1 if self.transposed else 1] - np.array(self.origin)) / self.step

    def box_to_working(self, box: Box) -> Box:
        return _box_round(self.to_working(box))

    def findings_to_stored(self, findings: Findings, width: int, height: int) -> Findings:
        """Findings made on the working image, in the pixels of a stored image of this size."""

        def place(points: ArrayLike) -> np.ndarray:
            return self.to_stored(points).clip(0, (width - 1, height - 1)).round(2)

        specks = findings.all_calcifications
        # One array for all the points, as a call to NumPy for each calcification would take several times as long.
        points = [point for speck in specks for point in ((speck.x, speck.y), *(speck.outline or ()))]
        stored = zip(*place(np.fromiter(chain.from_iterable(points), float)).T.tolist(), strict=True)

        def move(speck: Calcification) -> Calcification:
            x, y = next(stored)
            outline = speck.outline and tuple(islice(stored, len(speck.outline)))
            return replace(speck, x=x, y=y, outline=outline)

        placed = [move(speck) for speck in specks]
        moved = dict(zip(specks, placed, strict=True))
        clusters = [
            replace(
                cluster,
                box=_box_round(place(cluster.box)),
                calcifications=tuple(moved[speck] for speck in cluster.calcifications),
            )
            for cluster in findings.all_clusters
        ]
        return replace(
            findings,
            all_calcifications=tuple(sorted(placed, key=lambda speck: -speck.score)),
            all_clusters=tuple(sorted(clusters, key=lambda cluster: -cluster.score)),
            shape=(height, width),
            landmarks=findings.landmarks and self.landmarks_to_stored(findings.landmarks),
        )

    def landmarks_to_stored(self, landmarks: Landmarks) -> Landmarks:
        """Landmarks of the working image, in stored pixels."""
        nipple, *line = map(
            tuple, self.to_stored([landmarks.nipple, *(landmarks.pectoral_line or ())]).round(2).tolist()
        )
        axis = 0 if landmarks.chest_wall in ("left", "right") else 1
        wall = _OPPOSITE[landmarks.chest_wall] if self.step[axis] < 0 else landmarks.chest_wall
        return Landmarks(
            nipple,
            pectoral_line=(line[0], line[1]) if line else None,
            chest_wall=_TRANSPOSED[wall] if self.transposed else wall,
            chest_wall_at=round(float(self.origin[axis] + self.step[axis] * landmarks.chest_wall_at), 2),
        )


def _box_round(corners: np.ndarray) -> Box:
    (x0, y0), (x1, y1) = corners.min(axis=0).tolist(), corners.max(axis=0).tolist()
    return x0, y0, x1, y1
