"""What `train --set` can change, and the constants that a texture model's weights depend on."""

from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt

from calcspot.grouping.density_peaks import GroupingRule
from calcspot.methods.settings import InputSettings, Options

Variant = Literal["refined", "published"]

VERSION = 2


class TextureOptions(Options, frozen=True):
    """`levels` are the co-occurrence matrices' grey levels; `positives` is the most that the 18 SVMs train on."""

    variant: Variant = "refined"
    levels: int = Field(32, ge=4, le=256)
    positives: int = Field(525, ge=10, le=3000)


class TextureInputs(InputSettings, frozen=True):
    """Lengths are in working pixels unless they say otherwise.

    Attributes:
        variant: See docs/texture.md.
        spacing_mm: The size of the working pixels.
        levels: The grey levels of the co-occurrence matrices.
        range_in_deviations: What those levels span, in typical deviations of a patch.
        patch_side: Of the patches that the matrices are made from.
        top_hat_radius: Of the top-hat's disk.
        max_area: A larger candidate breaks the size rule.
        spot_sigma: The blur before the curvature is taken, which is that of a small calcification.
        noise_sigma: The width of the Gaussian in which the local noise is measured.
        min_peak_height: Of a peak in the spot image, in units of the noise.
        peak_count: The highest so many peaks are the refined variant's candidates.
        noise_peak_height: Peaks of about this height show what the image's own noise looks like.
        noise_peak_count: So many of those are used.
        member_score: The refined variant groups all the candidates that reach this score.
        grouped_count: It groups at least so many of the best, whatever their scores.
        grouping: How it groups them.
    """

    variant: Variant
    spacing_mm: float = Field(ge=0.05, le=0.4)
    levels: int = Field(ge=4, le=256)
    range_in_deviations: PositiveFloat
    patch_side: int = Field(ge=4, le=64)
    top_hat_radius: int = Field(ge=1, le=50)
    max_area: PositiveInt
    spot_sigma: float = Field(gt=0, le=10)
    noise_sigma: float = Field(ge=4, le=200)
    min_peak_height: PositiveFloat
    peak_count: int = Field(ge=3, le=5000)
    noise_peak_height: PositiveFloat
    noise_peak_count: int = Field(ge=1, le=5000)
    member_score: float
    grouped_count: int = Field(ge=0, le=5000)
    grouping: GroupingRule

    @property
    def refined(self) -> bool:
        return self.variant == "refined"


def new_inputs(options: TextureOptions) -> TextureInputs:
    """The input settings of a model that is trained now."""
    return TextureInputs(
        version=VERSION,
        variant=options.variant,
        spacing_mm=0.1,
        levels=options.levels,
        range_in_deviations=16,
        patch_side=16,
        top_hat_radius=7,
        max_area=100,
        spot_sigma=1.15,
        noise_sigma=14,
        min_peak_height=2.0,
        peak_count=600,
        noise_peak_height=2.8,
        noise_peak_count=150,
        member_score=0.28,  # a decision value of about -0.5: among others, a doubtful candidate is worth counting
        grouped_count=100,
        grouping=GroupingRule(),
    )
