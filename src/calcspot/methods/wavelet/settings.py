"""What `train --set` can change, and the constants that a wavelet model's weights depend on."""

from typing import Literal

from pydantic import Field, PositiveFloat

from calcspot.methods.settings import InputSettings, Options

Variant = Literal["refined", "published"]

VERSION = 3


class WaveletOptions(Options, frozen=True):
    """Without a `variant`, it is that of the model that training starts from, or else `refined`."""

    variant: Variant | None = None


class WaveletInputs(InputSettings, frozen=True):
    """The constants of both variants.

    Attributes:
        variant: `published` reconstructs with DB4. `refined` equalises the noise and uses the dual-tree transform.
        spacing_mm: The size of the working pixels.
        edge_threshold: On the Kirsch edges, in local deviations.
        wavelet_threshold: On the wavelet reconstruction, in local deviations.
        noise_sigma_mm: The width of the Gaussian in which a local deviation is measured.
        max_specks: The highest so many are kept.
        border_mm: No speck is taken this near the image's edge, where detectors and films are full of bright dots.
        rings: The radius of each ring round a speck, and the blur of its samples, in pixels.
        group_radius_mm: Specks this near each other are grouped.
        closeness_mm: The width of the Gaussian by which two specks count as a close pair.
        member_score: A speck over this score is a calcification of its cluster.
        conspicuous_clearance: Three close specks that clear their surroundings by this many deviations always count.
        neighbourhoods_mm: The widths of the Gaussians in which the second step counts specks round a cluster's centre.
    """

    variant: Variant
    spacing_mm: float = Field(ge=0.05, le=0.4)
    edge_threshold: PositiveFloat
    wavelet_threshold: PositiveFloat
    noise_sigma_mm: float = Field(ge=1.6, le=20)
    max_specks: int = Field(ge=3, le=5000)
    border_mm: PositiveFloat
    rings: tuple[tuple[PositiveFloat, PositiveFloat], ...] = Field(min_length=3)
    group_radius_mm: PositiveFloat
    closeness_mm: PositiveFloat
    member_score: float
    conspicuous_clearance: PositiveFloat
    neighbourhoods_mm: tuple[PositiveFloat, ...]


_REFINED = WaveletInputs(
    version=VERSION,
    variant="refined",
    spacing_mm=0.1,
    edge_threshold=1.0,
    wavelet_threshold=2.5,
    noise_sigma_mm=2.5,
    max_specks=800,
    border_mm=0.8,
    rings=((2.5, 0.8), (4, 1), (6.5, 1.3), (10, 1.6)),
    group_radius_mm=4.0,
    closeness_mm=2.0,
    member_score=-0.6,
    conspicuous_clearance=8,
    neighbourhoods_mm=(3.0, 8.0),
)
_PUBLISHED = _REFINED.model_copy(
    update={
        "variant": "published",
        "spacing_mm": 0.2,
        "edge_threshold": 2.0,
        "wavelet_threshold": 2.0,
        "group_radius_mm": 5.64,  # a circle of 1 cm²
    }
)
NEW_MODELS: dict[Variant, WaveletInputs] = {"refined": _REFINED, "published": _PUBLISHED}
