"""Until `workflows.evaluate` imports these from `methods.diagnosis`."""

from calcspot.methods.diagnosis.figures import score_figures as diagnosis_figures
from calcspot.methods.diagnosis.labelled import ScoredRegion as Outcome

__all__ = ["Outcome", "diagnosis_figures"]
