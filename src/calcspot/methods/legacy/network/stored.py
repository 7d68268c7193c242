"""What their files hold."""

from collections.abc import Mapping

from pydantic import BaseModel

from calcspot.methods.network.settings import (
    CALCIFICATION_NETS,
    CANDIDATE_NET,
    CONTEXT_NET,
    PATCH_CLASSIFIER,
    CalcificationInputs,
    GroupInputs,
    Quota,
)
from calcspot.methods.settings import read_inputs
from calcspot.storage.archive import Arrays
from calcspot.storage.model_file import Model

_FORMAT_1_NAMES = {"first_pass": CANDIDATE_NET, "second_look": PATCH_CLASSIFIER, "cluster_stage": CONTEXT_NET}
_LARGE_PIXELS_FROM_MM, _SMALL_PIXELS_BELOW_MM = 0.165, 0.06


class Inputs(CalcificationInputs, frozen=True):
    """`clusters` is None in a model of 0.1.0, whose groups are scored by rule."""

    clusters: GroupInputs | None


class Settings(BaseModel, frozen=True, allow_inf_nan=False):
    """Their BI-RADS words were not measured on marks, so they serve only to type a cluster as arterial."""

    calcification_threshold: float = 0.5
    coarse_lift: float = 0.0
    fine_lift: float = 0.0
    judges_malignancy: bool = False
    word_thresholds: Mapping[str, float] = {}

    def logit_offset(self, stored_spacing_mm: float) -> float:
        """They took the pixel size for the kind of image."""
        if stored_spacing_mm >= _LARGE_PIXELS_FROM_MM:
            return self.coarse_lift
        return self.fine_lift if stored_spacing_mm < _SMALL_PIXELS_BELOW_MM else 0.0


# These were constants in the code that wrote format 1.
_FORMAT_1_INPUTS = Inputs(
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


def inputs_of(model: Model) -> Inputs:
    return read_inputs(model.description, format_1=_FORMAT_1_INPUTS)


def arrays_of(model: Model) -> Arrays:
    """The model's arrays, under today's names."""

    def renamed(key: str) -> str:
        return next((new + key.removeprefix(old) for old, new in _FORMAT_1_NAMES.items() if key.startswith(old)), key)

    return {renamed(key): array for key, array in model.arrays.items()}


def as_start(model: Model, bundled: Model) -> Model:
    """The bundled model, with the first member of each of this one's calcification networks."""
    members = tuple(f"{name}/members.0." for name in CALCIFICATION_NETS)
    own = {key.replace("members.0.", ""): array for key, array in arrays_of(model).items() if key.startswith(members)}
    return Model(bundled.description, {**bundled.arrays, **own})
