"""What a network model's file holds besides its weights, and how format 1 held the same."""

from collections.abc import Mapping
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, Field

from calcspot.grouping.density_peaks import GroupingRule
from calcspot.imaging.film import image_kind
from calcspot.methods.settings import InputSettings, Options, read_inputs
from calcspot.storage.archive import Arrays
from calcspot.storage.model_file import Model

ENSEMBLE_SIZE = 4

# Each network has its ONNX graph in the array `NAME.onnx`, and its PyTorch weights, for adapting it, under `NAME/`.
CANDIDATE_NET = "candidate_net"
PATCH_SCREEN = "patch_screen"
PATCH_CLASSIFIER = "patch_classifier"
CONTEXT_NET = "context_net"
CLUSTER_NET = "cluster_net"
_FORMAT_1_NAMES = {"first_pass": CANDIDATE_NET, "second_look": PATCH_CLASSIFIER, "cluster_stage": CONTEXT_NET}

PixelClass = Literal["coarse", "digital", "fine"]
_FINE_BELOW_MM = 0.06  # films are scanned at 0.042 to 0.05 mm, and most digital detectors have 0.07 to 0.1

_Pixels = Annotated[float, Field(gt=0, le=100)]
_Side = Annotated[int, Field(ge=3, le=512)]


class NetworkOptions(Options, frozen=True):
    """The options of `train --set`.

    Attributes:
        effort: Scales the work; 0.3 is a quick trial.
        keep: With `calcifications`, the networks that find them come unchanged from the model given by `--from`, and
            the cluster network is trained afresh.
    """

    effort: float = Field(default=1, gt=0, le=100)
    keep: Literal["nothing", "calcifications"] = "nothing"


class Quota(BaseModel, frozen=True, extra="forbid"):
    """How many of the best go on: `fixed`, `per_cm2` of tissue, and one more for each that scores over `sure_above`."""

    fixed: int = Field(ge=0)
    per_cm2: float = Field(ge=0)
    sure_above: float | None = None
    most: int | None = None

    def count(self, scores: np.ndarray, area_cm2: float) -> int:
        sure = 0 if self.sure_above is None else np.count_nonzero(scores > self.sure_above)
        return min(self.fixed + int(self.per_cm2 * area_cm2) + int(sure), self.most or len(scores))

    def choose(self, scores: np.ndarray, area_cm2: float) -> np.ndarray:
        """The indices of those that go on, best first."""
        count = self.count(scores, area_cm2)
        if not 0 < count < len(scores):
            return np.argsort(-scores, kind="stable")[:count]
        best = np.flatnonzero(scores >= np.partition(scores, -count)[-count])  # spares sorting the many others
        return best[np.argsort(-scores[best], kind="stable")[:count]]


class ClusterInputs(BaseModel, frozen=True, extra="forbid"):
    """How groups are proposed, and what the cluster network sees of each.

    Attributes:
        grouping: How candidates become groups.
        artery_weight: What a candidate that looks arterial counts for in a group, beside 1 for a calcification.
        proposals: How many groups are scored, by their weight.
        view_side: The side of the square that the network sees, in working pixels.
        surround_mm: Calcium up to this far from a group's centre is among its features.
        morphologies: The words of the network's morphology logits, in their order.
        distributions: Likewise.
    """

    grouping: GroupingRule
    artery_weight: float = Field(ge=0)
    proposals: Quota
    view_side: _Side
    surround_mm: float = Field(gt=0)
    morphologies: tuple[str, ...]
    distributions: tuple[str, ...]


class NetworkInputs(InputSettings, frozen=True):
    """Everything that the weights depend on. Sigmas and sides are in working pixels.

    Attributes:
        spacing_mm: The size of a working pixel.
        anchored: Whether the working grid is tied to the image's content, so that trimming the image changes no mark.
        background_sigma_px: Detail is the image less a Gaussian mean of this width.
        noise_band_sigma_px: Noise is what a blur of this width removes,
        noise_window_sigma_px: measured over a window of this width.
        blob_sigma_px: The narrower Gaussian of the difference whose peaks are the candidates.
        noise_per_signal: The deviations of noise in one unit of the signal, before its arcsinh.
        candidate_side: The side of the patch that the candidate network sees.
        patch_side: That which the patch classifier sees.
        peaks: The peaks that the candidate network sees, by height.
        shortlist: Those that go on from it, by its logit.
        screened: Those that go on from the first member of the patch classifier. None passes all.
        separate_outlines: Whether an outline is kept from enclosing another calcification.
        reaches_mm: The distances within which the context network sums evidence.
        clusters: None in a model without a cluster network, whose groups are scored by rule.
    """

    spacing_mm: float = Field(ge=0.02, le=0.5)
    anchored: bool
    background_sigma_px: _Pixels
    noise_band_sigma_px: _Pixels
    noise_window_sigma_px: _Pixels
    blob_sigma_px: _Pixels
    noise_per_signal: float = Field(gt=0)
    candidate_side: _Side
    patch_side: _Side
    peaks: Quota
    shortlist: Quota
    screened: Quota | None
    separate_outlines: bool
    reaches_mm: tuple[Annotated[float, Field(gt=0)], ...]
    clusters: ClusterInputs | None


def pixel_class(stored_spacing_mm: float) -> PixelClass:
    """Which of a model's thresholds applies. Film shows fewer calcifications than a digital detector does."""
    if image_kind(stored_spacing_mm) == "film":
        return "coarse"
    return "fine" if stored_spacing_mm < _FINE_BELOW_MM else "digital"


class NetworkSettings(BaseModel, frozen=True, allow_inf_nan=False):
    """What training chose, on patients that the networks had not seen.

    Attributes:
        calcification_threshold: The score from which a calcification is marked on its own evidence.
        coarse_lift: What a cluster's logit gains on film's large pixels, so that one threshold serves every kind.
        fine_lift: What it gains on pixels as small as a film scanner's.
        judges_malignancy: Whether the cluster network learnt pathology.
        word_thresholds: The probability from which each BI-RADS word is reliable. One that is absent is never given.
    """

    calcification_threshold: float = 0.5
    coarse_lift: float = 0.0
    fine_lift: float = 0.0
    judges_malignancy: bool = False
    word_thresholds: Mapping[str, float] = {}

    def lift(self, stored_spacing_mm: float) -> float:
        """What a cluster's logit gains on an image with such pixels."""
        return {"coarse": self.coarse_lift, "digital": 0.0, "fine": self.fine_lift}[pixel_class(stored_spacing_mm)]


# These were constants in the code that wrote format 1. They must never change.
FORMAT_1_INPUTS = NetworkInputs(
    version=1,
    spacing_mm=0.1,
    anchored=False,
    background_sigma_px=8,
    noise_band_sigma_px=1.5,
    noise_window_sigma_px=20,
    blob_sigma_px=0.65,
    noise_per_signal=5,
    candidate_side=17,
    patch_side=63,
    peaks=Quota(fixed=330, per_cm2=50),
    shortlist=Quota(fixed=330, per_cm2=0, sure_above=1, most=4000),
    screened=None,
    separate_outlines=False,
    reaches_mm=(1.5, 3.0, 6.0, 12.0, 40.0),
    clusters=None,
)

# What a model that is trained today gets.
CURRENT_CLUSTER_INPUTS = ClusterInputs(
    grouping=GroupingRule(),
    artery_weight=0.3,
    proposals=Quota(fixed=2, per_cm2=0.035, sure_above=1),
    view_side=144,
    surround_mm=10,
    morphologies=(
        "amorphous",
        "fine pleomorphic",
        "fine linear",
        "punctate",
        "round",
        "coarse",
        "lucent-centred",
        "vascular",
    ),
    distributions=("grouped", "linear", "segmental", "regional", "diffuse"),
)
CURRENT_INPUTS = FORMAT_1_INPUTS.model_copy(
    update={
        "anchored": True,
        "peaks": Quota(fixed=60, per_cm2=50),
        "shortlist": Quota(fixed=20, per_cm2=3, sure_above=1, most=4000),
        "screened": Quota(fixed=16, per_cm2=0.35, sure_above=-1.5),
        "separate_outlines": True,
        "clusters": CURRENT_CLUSTER_INPUTS,
    }
)


def graph_key(network: str) -> str:
    return f"{network}.onnx"


def inputs_of(model: Model) -> NetworkInputs:
    return read_inputs(model.description, format_1=FORMAT_1_INPUTS)


def arrays_of(model: Model) -> Arrays:
    """The model's arrays, under today's names."""

    def renamed(key: str) -> str:
        return next((new + key.removeprefix(old) for old, new in _FORMAT_1_NAMES.items() if key.startswith(old)), key)

    return {renamed(key): array for key, array in model.arrays.items()}
