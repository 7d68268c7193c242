"""Labelled candidates, gathered from whole scenes."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from scipy.spatial import KDTree

from calcspot.datasets import LabelledImage, read_image
from calcspot.evaluation.labels import NEGATIVE, label_points
from calcspot.imaging.breast import prepare
from calcspot.methods.network.candidates import GLANCE_SIDE, LOOK_SIDE, Surroundings, find_peaks, shortlist
from calcspot.methods.network.normalise import COARSE_SPACING_MM, SPACING_MM, normalise
from calcspot.methods.network.outlines import outline_all
from calcspot.methods.network.runtime import Stage
from calcspot.methods.network.scenes import Scene, draw_scene
from calcspot.storage.archive import Arrays

SIGNAL_SCALE = 40  # patches are kept as int8, in these steps to the unit
_PLAIN_LOGIT = 1.0


class Kind(IntEnum):
    """What is known of a candidate."""

    UNKNOWN = 0
    TISSUE = 1  # on an image read as free of calcifications; it may be a real artery
    UNMARKED = 2  # on a fully marked image, where readers do overlook some specks
    UNMARKED_FILM = 3  # a plain speck on a normal film
    ARTEFACT = 4
    ARTERY = 5
    REAL = 6
    BOXED = 7  # inside a real cluster's box, and not marked by itself
    PLANTED = 8


@dataclass(frozen=True)
class Request:
    """One scene to gather from. Without `seed` it is the image as it is."""

    labelled: LabelledImage
    seed: tuple[int, ...] | None


def gather(request: Request, first_pass: np.ndarray | None, for_second_look: bool) -> Arrays:
    """Patches, settings and labels of a scene's candidates; for the second look, just those that detection sees."""
    rng = np.random.default_rng(request.seed)
    mammogram = read_image(request.labelled)
    scene = Scene(prepare(mammogram, SPACING_MM)) if request.seed is None else draw_scene(mammogram, rng)
    image = normalise(scene.breast)
    surroundings = Surroundings(image)
    points, heights = find_peaks(image)
    glances = heights if first_pass is None else surroundings.glance(Stage(first_pass, batch_size=1024), points)
    stored_mm = float(np.mean(mammogram.spacing_mm))

    if for_second_look:
        chosen = shortlist(glances)
        shapes = outline_all(image, points[chosen])
        chosen = chosen[shapes.peaks]
        kinds, members = _label(scene, request.labelled, stored_mm, points[chosen], shapes.centres)
        if stored_mm >= COARSE_SPACING_MM:
            # A normal film's plainest specks are mostly real: as negatives they teach that only planted ones count.
            kinds[(kinds == Kind.TISSUE) & (glances[chosen] > _PLAIN_LOGIT)] = Kind.UNMARKED_FILM
        extra = {"centres": shapes.centres.astype(np.float32), "sizes": shapes.sizes.astype(np.float32)}
    else:
        kinds, members = _label(scene, request.labelled, stored_mm, points, points)
        # The hardest negatives of the whole image, and a few of the rest.
        wanted = (kinds >= Kind.ARTERY) | (rng.random(len(points)) < 0.02)
        wanted[np.argsort(-glances)[:400]] = True
        chosen = np.flatnonzero(wanted & (kinds != Kind.UNKNOWN) & (kinds != Kind.BOXED))
        kinds, members, extra = kinds[chosen], members[chosen], {}
    patches = surroundings.patches(points[chosen], LOOK_SIDE if for_second_look else GLANCE_SIDE)
    return extra | {
        "patches": np.rint(patches * SIGNAL_SCALE).clip(-127, 127).astype(np.int8),
        "settings": surroundings.settings(points[chosen]),
        "points": points[chosen].astype(np.int16),
        "glances": glances[chosen],
        "kinds": kinds,
        "members": members,
        "frame": scene.breast.frame.to_array()[None],
        "stored_size": np.array([[mammogram.width, mammogram.height]]),
        "stored_spacing_mm": np.array([scene.breast.stored_spacing_mm]),
    }


def read_as_benign(labelled: LabelledImage) -> bool:
    """Whether the reader saw nothing suspicious, whatever calcifications there are."""
    return labelled.columns.get("birads") in ("1", "2") and not labelled.clusters


def _label(
    scene: Scene, labelled: LabelledImage, stored_mm: float, points: np.ndarray, centres: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Each point's `Kind`, and whether it is a cluster's member: 1, 0 or -1 for unknown. Points come best first."""
    frame = scene.breast.frame
    empty = label_points(labelled, frame.to_stored(points), stored_mm) == NEGATIVE
    kinds = np.where(empty, Kind.TISSUE if labelled.marking == "normal" else Kind.UNMARKED, Kind.UNKNOWN).astype(
        np.int8
    )
    members = np.full(len(points), 0 if labelled.marking != "partial" or read_as_benign(labelled) else -1, np.int8)
    if not len(points):
        return kinds, members
    tree = KDTree(centres)
    if scene.artefacts is not None:
        kinds[scene.artefacts[points[:, 1], points[:, 0]]] = Kind.ARTEFACT
    for near in tree.query_ball_point(scene.arteries[:, :2], scene.arteries[:, 2] + 2):
        kinds[near], members[near] = Kind.ARTERY, 0

    boxed = np.zeros(len(points), bool)
    for cluster in labelled.clusters:
        low, high = np.reshape(frame.box_to_working(cluster.box), (2, 2))
        beyond = np.maximum(low - points, points - high).max(axis=1)
        members[beyond < 6 / SPACING_MM] = -1
        boxed |= beyond <= 0
    boxed &= kinds == Kind.UNKNOWN
    kinds[boxed], members[boxed] = Kind.BOXED, 1

    for x, y, radius, _, suspicious in scene.specks:
        near = tree.query_ball_point((x, y), radius + 4)
        kinds[near], members[near] = Kind.UNKNOWN, -suspicious
    for x, y, radius, _, suspicious in scene.specks[scene.specks[:, 3] > 0]:
        if near := tree.query_ball_point((x, y), max(radius, 2)):
            kinds[min(near)], members[min(near)] = Kind.PLANTED, suspicious
    for speck in labelled.calcifications:
        radius_mm = max(0.35, (speck.diameter_mm or 0) / 2)
        if near := tree.query_ball_point(frame.to_working((speck.x, speck.y))[0], radius_mm / SPACING_MM):
            kinds[min(near)] = Kind.REAL
    if scene.breast.stored_spacing_mm >= COARSE_SPACING_MM:
        # Coarse pixels hide the shapes by which a reader passed a group as benign.
        members[(kinds == Kind.REAL) & (members == 0)] = -1
    return kinds, members
