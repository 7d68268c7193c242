"""What a method that diagnoses regions hands to an evaluation."""

from typing import Literal, NamedTuple


class Trial(NamedTuple):
    """One region put to one step. `truth` is True for abnormal or malignant, and a `score` above zero says so."""

    step: Literal["finding", "pathology"]
    truth: bool
    score: float
