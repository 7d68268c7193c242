"""An image and its marks as a Matplotlib figure."""

import textwrap
from collections.abc import Sequence
from typing import cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from calcspot.errors import InputError
from calcspot.findings.marks import Calcification, Cluster
from calcspot.mammogram import Mammogram

_CLUSTER_COLOUR, _SPECK_COLOUR, _ARTERY_COLOUR = "#ffbe3c", "#5acdeb", "#f08ca0"
_LONG_SIDE_INCHES = 8
_RING_CLEARANCE_MM = 1.0  # added to a ring's diameter, so that it does not touch its calcification
_TITLE_CHARACTERS_PER_INCH = 12


def plot_marks(
    image: Mammogram,
    shape: tuple[int, int] | None,
    specks: Sequence[Calcification],
    clusters: Sequence[Cluster],
    notes: Sequence[str],
    ax: Axes | None,
) -> Figure:
    """See `Findings.plot`."""
    if not isinstance(image, Mammogram):
        raise InputError(f"plot needs a Mammogram, not {type(image).__name__}; give the image that detect was given")
    if shape not in (None, image.pixels.shape):
        raise InputError(
            f"the image has shape {image.pixels.shape}, but the findings are of one with shape {shape}; "
            "give the image that detect was given"
        )
    if ax is None:
        from matplotlib import pyplot

        size_mm = np.multiply((image.width, image.height), image.spacing_mm)
        inches = (_LONG_SIDE_INCHES * size_mm / size_mm.max()).clip(_LONG_SIDE_INCHES / 2)
        ax = pyplot.figure(figsize=tuple(inches), layout="constrained").add_subplot()
    _show_image(ax, image)
    _ring_specks(ax, specks, image.spacing_mm)
    for number, cluster in enumerate(clusters, 1):
        x0, y0, x1, y1 = cluster.box
        ax.add_patch(Rectangle((x0, y0), x1 - x0, y1 - y0, fill=False, edgecolor=_CLUSTER_COLOUR))
        label = f"{number}: {cluster.score:.2f}"
        ax.annotate(label, (x0, y0), (0, 3), textcoords="offset points", color=_CLUSTER_COLOUR, fontsize="small")
    figure = cast(Figure, ax.figure)
    width = int(ax.get_position(original=True).width * figure.bbox.width / figure.dpi * _TITLE_CHARACTERS_PER_INCH)
    view = " ".join(filter(None, (image.header.laterality, image.header.view)))
    title = "\n".join(textwrap.fill(line, max(width, 20)) for line in (view, *notes) if line)
    ax.set_title(title, fontsize="medium", parse_math=False)
    return figure


def _show_image(ax: Axes, image: Mammogram) -> None:
    pixels = np.ma.masked_array(image.pixels, False if image.padding is None else image.padding)
    black, white = np.percentile(pixels[::4, ::4].compressed(), (0.5, 99.9))
    aspect = image.spacing_mm[1] / image.spacing_mm[0]
    ax.imshow(pixels, cmap="gray", vmin=black, vmax=white, aspect=aspect, origin="upper", interpolation_stage="data")
    ax.set_facecolor("black")  # shows through the padding
    ax.grid(False)


def _ring_specks(ax: Axes, listed: Sequence[Calcification], spacing_mm: tuple[float, float]) -> None:
    arterial = [speck for speck in listed if speck.type == "arterial" and not speck.marked]
    for specks, colour in ((arterial, _ARTERY_COLOUR), ([speck for speck in listed if speck.marked], _SPECK_COLOUR)):
        if specks:
            sizes_mm = np.array([speck.diameter_mm or 0 for speck in specks]) + _RING_CLEARANCE_MM
            rings = EllipseCollection(
                sizes_mm / spacing_mm[0],
                sizes_mm / spacing_mm[1],
                0,
                units="xy",
                offsets=[(speck.x, speck.y) for speck in specks],
                offset_transform=ax.transData,
                facecolors="none",
                edgecolors=colour,
                linewidths=0.4,
            )
            ax.add_collection(rings, autolim=False)
