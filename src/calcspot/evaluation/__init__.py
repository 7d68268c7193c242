"""Matching findings to the truth; ROC, FROC and intervals."""

from calcspot.evaluation.figures import Evaluation, choose_threshold, evaluate

__all__ = ["Evaluation", "choose_threshold", "evaluate"]
