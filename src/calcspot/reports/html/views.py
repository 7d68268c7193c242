"""One image as the report shows it: hung, with its lesions framed and magnified."""

import base64
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

import cv2
import numpy as np

from calcspot.errors import InputError, RefusalCode
from calcspot.findings import Box, Calcification, Cluster, Findings
from calcspot.imaging.breast import stored_breast_mask
from calcspot.lesions import Comparison, Lesion
from calcspot.mammogram import Mammogram
from calcspot.priors.comparing import ImageChangedError, reopen
from calcspot.priors.upright import transformed
from calcspot.reports.hanging import Hanging, breast_outline, hanging_of
from calcspot.reports.pictures.picture import Painter
from calcspot.reports.wording import view_label
from calcspot.storage.results import Result

OVERVIEW_PX = 950
INSET_PX = 440
MAX_INSETS = 20

_SURROUNDS_MM = 12  # a cluster near the skin can slide so far over the tissue
_TAG_MM, _FRAME_GAP_MM = 12, 2  # of the breast, that a number and a frame cover where four views share a printed page


@dataclass(frozen=True)
class LesionFrame:
    """Where a lesion is on an overview: left, top, width and height, in percent. The page draws it, for print."""

    lesion: int
    place: Box
    marked: bool
    tag_side: str


@dataclass(frozen=True)
class Overview:
    source: str
    width_mm: float
    height_mm: float
    wall_right: bool
    frames: list[LesionFrame]


@dataclass(frozen=True)
class ShownImage:
    """An image on a page.

    Attributes:
        label: Such as "L CC", or else "Image 2".
        problem: Why there is no overview.
        insets: A cluster magnified, without and with rings, by its position in `all_clusters`.
        then_and_now: Likewise its place in the earlier exam and in this one, at one scale and turned alike.
    """

    result: Result
    label: str
    problem: str | None = None
    overview: Overview | None = None
    insets: dict[int, list[str]] = field(default_factory=dict)
    then_and_now: dict[int, list[str]] = field(default_factory=dict)


def shown_image(
    result: Result,
    path: Path | None,
    lesions: Sequence[Lesion],
    position: int,
    names: bool,
    open_prior: Callable[[str], Mammogram],
) -> ShownImage:
    """The pictures of an image, or none if it has no `path`. Without `names`, nothing beside the breast is shown."""
    label = view_label(result.header) or (PurePosixPath(result.image).name if names else f"Image {position}")
    if result.findings is None:
        return ShownImage(
            result, label, f"{'Set aside' if result.unsupported else 'Not analysed'}: {_cause(result, names)}"
        )
    if path is None:
        return ShownImage(result, label, "Not shown: the study has too many images")
    try:
        image = reopen(result, path)
        hanging = hanging_of(result.header, breast_outline(image))
        painter = Painter(_hung_image(image, hanging), _hung_findings(result.findings, hanging, image), blank=not names)
    except ImageChangedError:
        return ShownImage(result, label, "Not shown: the file has changed since it was analysed")
    except InputError as error:
        return ShownImage(result, label, f"Not shown: {error.code.cause}")
    seen = [
        (lesion.number, each.index) for lesion in lesions for each in lesion.sightings if each.image == result.image
    ]
    clusters = painter.findings.all_clusters
    insets = {
        index: [_address(inset) for inset in painter.insets(clusters[index], INSET_PX)]
        for _, index in seen[:MAX_INSETS]
    }
    overview = _overview(painter, [(number, clusters[index]) for number, index in seen], hanging, whole=names)
    compared = {}
    for sighting in (each for lesion in lesions for each in lesion.sightings if each.image == result.image):
        if (
            sighting.index in insets
            and (comparison := sighting.comparison)
            and comparison.prior_image
            and comparison.to_prior
        ):
            with suppress(InputError):
                prior, old_specks = _registered(open_prior(comparison.prior_image), comparison, image, whole=names)
                earlier = Painter(
                    _hung_image(prior, hanging), _hung_findings(old_specks, hanging, image), blank=not names
                )
                compared[sighting.index] = _then_and_now(earlier, painter, clusters[sighting.index])
    return ShownImage(result, label, overview=overview, insets=insets, then_and_now=compared)


def _cause(result: Result, names: bool) -> str:
    """A reason may quote a file's name, and the cause of a refusal code never does."""
    if names:
        return result.reason or result.status
    known = next((code for code in RefusalCode if code == result.code and code != RefusalCode.OTHER), None)
    return known.cause if known else f"it {'was refused' if result.status == 'refused' else 'failed'}; see summary.csv"


def _overview(painter: Painter, numbered: Sequence[tuple[int, Cluster]], hanging: Hanging, whole: bool) -> Overview:
    last = np.array([painter.image.width, painter.image.height]) - 1
    first, last = np.rint(np.reshape((0, 0, *last) if whole else painter.breast_box(), (2, 2))).clip(0, last)
    size = last - first + 1
    boxes_mm = [np.multiply(cluster.box, painter.image.spacing_mm * 2) for _, cluster in numbered]
    sides = _tag_sides(boxes_mm, np.multiply((*first, *last), painter.image.spacing_mm * 2))
    frames = []
    for (number, cluster), side in zip(numbered, sides, strict=True):
        start, end = 100 * (np.reshape(cluster.box, (2, 2)) - first + 0.5) / size
        left, top, width, height = np.round([*start, *(end - start)], 2).tolist()
        frames.append(LesionFrame(number, (left, top, width, height), cluster.marked, side))
    picture = painter.overview(OVERVIEW_PX, box=(*first, *last), frames=False)
    width_mm, height_mm = size * painter.image.spacing_mm
    return Overview(_address(picture), width_mm, height_mm, hanging.wall_right, frames)


def _registered(prior: Mammogram, comparison: Comparison, image: Mammogram, whole: bool) -> tuple[Mammogram, Findings]:
    """The earlier image and the specks that were at the place, in the later image's stored pixels."""
    to_prior, size = np.array(comparison.to_prior), (image.width, image.height)
    pixels = cv2.warpAffine(
        prior.pixels.astype(np.float32), to_prior, size, flags=cv2.WARP_INVERSE_MAP | cv2.INTER_CUBIC
    )
    shown = np.ones(prior.pixels.shape, bool) if whole else stored_breast_mask(prior)
    shown = cv2.warpAffine(shown.view(np.uint8), to_prior, size, flags=cv2.WARP_INVERSE_MAP | cv2.INTER_NEAREST)
    places = transformed(np.array(comparison.prior_specks), cv2.invertAffineTransform(to_prior))
    specks = tuple(Calcification(x, y, 0, False) for x, y in places.tolist())
    return Mammogram(pixels, image.spacing_mm, padding=shown == 0, tissue_bright=True), Findings(specks)


def _then_and_now(earlier: Painter, later: Painter, cluster: Cluster) -> list[str]:
    margin = _SURROUNDS_MM / np.array(later.image.spacing_mm)
    x0, y0, x1, y1 = np.add(cluster.box, (*-margin, *margin)).tolist()
    now = replace(cluster, box=(x0, y0, x1, y1))
    then = replace(now, marked=False, calcifications=earlier.findings.all_calcifications)
    return [_address(painter.insets(shown, INSET_PX)[1]) for painter, shown in ((earlier, then), (later, now))]


def _tag_sides(boxes_mm: Sequence[np.ndarray], picture_mm: np.ndarray) -> list[str]:
    """For each frame, the side where its number hides least of the other frames and numbers, and is in the picture."""

    def overlap(tag: np.ndarray, boxes: np.ndarray) -> float:
        return (np.minimum(tag[2:], boxes[:, 2:]) - np.maximum(tag[:2], boxes[:, :2])).clip(0).prod(axis=1).sum()

    taken, sides = np.reshape(boxes_mm, (-1, 4)) + _FRAME_GAP_MM * np.array([-1, -1, 1, 1]), []
    for left, top, right, bottom in taken.tolist():
        corners = {
            "above": (left, top - _TAG_MM),
            "below": (left, bottom),
            "right": (right, top),
            "left": (left - _TAG_MM, top),
        }
        tags = {side: np.array([x, y, x + _TAG_MM, y + _TAG_MM]) for side, (x, y) in corners.items()}
        hidden = {
            side: round(overlap(tag, taken) - overlap(tag, picture_mm[None]) / 2, 3) for side, tag in tags.items()
        }
        sides.append(min(hidden, key=hidden.__getitem__))
        taken = np.vstack([taken, tags[sides[-1]]])
    return sides


def _hung_image(image: Mammogram, hanging: Hanging) -> Mammogram:
    return Mammogram(
        np.ascontiguousarray(hanging.apply(image.pixels)),
        image.spacing_mm[::-1] if hanging.transpose else image.spacing_mm,
        padding=None if image.padding is None else hanging.apply(image.padding),
        tissue_bright=True,
    )


def _hung_findings(findings: Findings, hanging: Hanging, image: Mammogram) -> Findings:
    def speck(stored: Calcification) -> Calcification:
        [(x, y)] = hanging.place((stored.x, stored.y), image.width, image.height).tolist()
        return replace(stored, x=x, y=y, outline=None)

    def cluster(stored: Cluster) -> Cluster:
        x0, y0, x1, y1 = np.sort(hanging.place(stored.box, image.width, image.height), axis=0).ravel().tolist()
        return replace(stored, box=(x0, y0, x1, y1), calcifications=tuple(map(hung.__getitem__, stored.calcifications)))

    hung = {stored: speck(stored) for stored in findings.all_calcifications}
    return Findings(tuple(hung.values()), tuple(map(cluster, findings.all_clusters)))


def _address(rgb: np.ndarray) -> str:
    # Colour is kept at full resolution, or thin marks would smear.
    options = cv2.IMWRITE_JPEG_QUALITY, 88, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444
    content = cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), options)[1]
    return f"data:image/jpeg;base64,{base64.b64encode(content.tobytes()).decode()}"
