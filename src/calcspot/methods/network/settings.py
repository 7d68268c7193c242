"""What a network model's file holds besides its weights."""

from collections.abc import Mapping
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, Field

from calcspot.grouping.density_peaks import GroupingRule
from calcspot.mammogram import ImageKind
from calcspot.methods.settings import InputSettings, Options, stored_inputs
from calcspot.storage.model_file import Model

# Each network has its ONNX graph in the array `NAME.onnx`, and its PyTorch weights, for adapting it, under `NAME/`.
CANDIDATE_NET = "candidate_net"
PATCH_CLASSIFIER = "patch_classifier"
CONTEXT_NET = "context_net"
FEATURE_NET = "feature_net"
PICTURE_NET = "picture_net"
CALCIFICATION_NETS = CANDIDATE_NET, PATCH_CLASSIFIER, CONTEXT_NET

_Pixels = Annotated[float, Field(gt=0, le=100)]
_Side = Annotated[int, Field(ge=3, le=512)]


class NetworkOptions(Options, frozen=True):
    """The options of `train --set`.

    Attributes:
        effort: Scales the work; 0.3 is a quick trial.
        keep: With `calcifications`, the networks that find them come unchanged from the model given by `--from`, and
            the cluster networks are trained afresh.
        pretrained: A ResNet-18 for the picture network to start from: a safetensors file, or a name on huggingface.co.
    """

    effort: float = Field(default=1, gt=0, le=100)
    keep: Literal["nothing", "calcifications"] = "nothing"
    pretrained: str = ""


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


class GroupInputs(BaseModel, frozen=True, extra="forbid"):
    """How groups are proposed and described.

    Attributes:
        grouping: How candidates become groups.
        artery_weight: What a candidate that looks arterial counts for in a group, beside 1 for a calcification.
        proposals: How many groups are scored, by their weight.
        view_side: The side of the square that is seen round a group, in working pixels.
        surround_mm: Calcium up to this far from a group's centre is among its features.
        morphologies: The words of the morphology logits, in their order.
        distributions: Likewise.
    """

    grouping: GroupingRule
    artery_weight: float = Field(ge=0)
    proposals: Quota
    view_side: _Side
    surround_mm: float = Field(gt=0)
    morphologies: tuple[str, ...]
    distributions: tuple[str, ...]


class ClusterInputs(GroupInputs, frozen=True):
    """And how the two cluster networks share the work.

    Attributes:
        picture_share: The picture network's part in a group's logits. The feature network has the rest.
        asked_from_logit: The picture network is asked only about an image's best group, and those to which the feature
            network gives this logit of a cluster or of an artery.
    """

    picture_share: float = Field(ge=0, le=1)
    asked_from_logit: float


class CalcificationInputs(InputSettings, frozen=True):
    """What the networks that find calcifications depend on. Sigmas and sides are in working pixels.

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
        screened: Those that go on from the patch classifier's first look. None passes all.
        separate_outlines: Whether an outline is kept from enclosing another calcification.
        reaches_mm: The distances within which the context network sums evidence.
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


class NetworkInputs(CalcificationInputs, frozen=True):
    """Everything that the weights depend on."""

    clusters: ClusterInputs


class NetworkSettings(BaseModel, frozen=True, allow_inf_nan=False):
    """What training chose, on patients that the cluster networks had not seen.

    Attributes:
        calcification_threshold: The score from which a calcification is marked on its own evidence.
        logit_offsets: What a cluster's logit gains on a kind of image, so that one threshold serves every kind.
        judges_malignancy: Whether the cluster networks learnt pathology.
        word_thresholds: For each kind of image, the probability from which each BI-RADS word is given to a mark. One
            that is absent is never given.
    """

    calcification_threshold: float = 0.5
    logit_offsets: Mapping[ImageKind, float] = {}
    judges_malignancy: bool = False
    word_thresholds: Mapping[ImageKind, Mapping[str, float]] = {}

    def logit_offset(self, kind: ImageKind | None) -> float:
        return self.logit_offsets.get(kind or "digital", 0.0)


# What a model that is trained today gets.
CURRENT_INPUTS = NetworkInputs(
    version=2,
    spacing_mm=0.1,
    anchored=True,
    background_sigma_px=8,
    noise_band_sigma_px=1.5,
    noise_window_sigma_px=20,
    blob_sigma_px=0.65,
    noise_per_signal=5,
    candidate_side=17,
    patch_side=63,
    peaks=Quota(fixed=60, per_cm2=50),
    shortlist=Quota(fixed=30, per_cm2=0.9, sure_above=-1, most=4000),
    screened=Quota(fixed=16, per_cm2=0.35, sure_above=-1.5),
    separate_outlines=True,
    reaches_mm=(1.5, 3.0, 6.0, 12.0, 40.0),
    clusters=ClusterInputs(
        grouping=GroupingRule(),
        artery_weight=0.3,
        proposals=Quota(fixed=2, per_cm2=0.035, sure_above=1),
        view_side=128,
        surround_mm=10,
        morphologies=(
            "amorphous",
            "coarse heterogeneous",
            "fine pleomorphic",
            "fine linear",
            "punctate",
            "round",
            "coarse",
            "lucent-centred",
            "vascular",
        ),
        distributions=("grouped", "linear", "segmental", "regional", "diffuse"),
        picture_share=0.55,
        asked_from_logit=-2.5,
    ),
)


def graph_key(network: str) -> str:
    return f"{network}.onnx"


def inputs_of(model: Model) -> NetworkInputs:
    return stored_inputs(NetworkInputs, model.description, CURRENT_INPUTS.version)
