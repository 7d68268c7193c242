"""All that was measured of one detector, and the paired comparison of several."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from calcspot.evaluation.measurer import Evaluation
from calcspot.evaluation.thresholds import ThresholdRates
from calcspot.evaluation.true_findings import TrueFinding
from calcspot.storage.model_file import Figure, OperatingPoint


@dataclass(frozen=True, repr=False)
class Assessment:
    """An evaluation, with what a reader needs in order to trust and use it.

    `assessment["cluster@0.65"]` is a figure's value, or NaN where the data cannot measure it.

    Attributes:
        subject: What was evaluated, in words.
        evaluation: The figures on all the patients.
        seen_patients: How many of them the model was trained on; None where that is not known.
        unseen: The figures on the others alone, where there are both kinds. In a comparison, they are the patients
            that none of the models was trained on.
        problems: By kind, such as "not_analysed", each image or row that was affected and why.
        thresholds: From strict to lax, each with its rates on this data.
        groups: The figures for each value of a column, under names such as "density=3".
        true_findings: Each finding that should be marked, with its score.
        operating_points: The thresholds and their rates for each kind of whole image apart.
    """

    subject: str
    evaluation: Evaluation
    seen_patients: int | None = None
    unseen: Evaluation | None = None
    problems: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    thresholds: Sequence[ThresholdRates] = ()
    groups: Mapping[str, Evaluation] = field(default_factory=dict)
    true_findings: Sequence[TrueFinding] = ()
    operating_points: Sequence[OperatingPoint] = ()

    def __getitem__(self, key: str) -> float:
        return self.evaluation[key]

    def __repr__(self) -> str:
        values = ", ".join(f"{key}={figure.value:.3f}" for key, figure in self.figures.items())
        return f"Assessment({self.subject}: {values})"

    @property
    def figures(self) -> dict[str, Figure]:
        """Each figure by its key, with its value, 95% interval and sample."""
        return self.evaluation.figures

    @property
    def caution(self) -> str:
        """What stands beside each figure."""
        patients = self.evaluation.counts["patients"]
        return f"trained on {self.seen_patients} of these {patients} patients" if self.seen_patients else ""


@dataclass(frozen=True)
class Comparison:
    """Detectors that were measured on the same patients and the same resamples of them.

    Attributes:
        assessments: Each detector's, by a short name. The first is the reference.
    """

    assessments: Mapping[str, Assessment]

    @property
    def reference(self) -> str:
        return next(iter(self.assessments))

    @cached_property
    def differences(self) -> dict[str, dict[str, Figure]]:
        """For each other detector and each figure's key, its value minus the reference's, with a 95% interval."""
        return differences_from_first({name: one.evaluation for name, one in self.assessments.items()})


def differences_from_first(evaluations: Mapping[str, Evaluation]) -> dict[str, dict[str, Figure]]:
    (_, reference), *others = evaluations.items()
    return {name: paired_differences(evaluation, reference) for name, evaluation in others}


def paired_differences(evaluation: Evaluation, reference: Evaluation) -> dict[str, Figure]:
    """Each figure that both have, minus the reference's. Both must be of the same patients and seed."""
    differences = {}
    for key, resampled in evaluation.resampled.items():
        if (other := reference.resampled.get(key)) and resampled.patients and other.patients:
            differences[key] = evaluation.figures[key].model_copy(update=resampled.difference_from(other)._asdict())
    return differences


def distinct_names(names: Iterable[str]) -> list[str]:
    """The names, with a number after any that repeats an earlier one."""
    taken: list[str] = []
    for name in names:
        numbered = (f"{name} ({number})" if number > 1 else name for number in range(1, len(taken) + 2))
        taken.append(next(one for one in numbered if one not in taken))
    return taken
