"""Matching findings to the truth; ROC, FROC and intervals."""

from calcspot.evaluation.figures import evaluate
from calcspot.evaluation.measurer import Evaluation
from calcspot.evaluation.thresholds import choose_threshold

__all__ = ["Evaluation", "choose_threshold", "evaluate"]
