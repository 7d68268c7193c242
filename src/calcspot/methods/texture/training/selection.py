"""One feature image's SVM: its features (section 2.5, equation 5), then its C and sigma (section 2.6, equation 6)."""

import numpy as np
from sklearn.metrics import roc_auc_score

from calcspot.learning.folded import FoldedSvm, Trial
from calcspot.learning.parameters import search_parameters
from calcspot.learning.selection import SEARCHES, Step, best_step, search_path
from calcspot.learning.svm import Svm
from calcspot.storage.archive import Arrays

SELECTIONS = ("SFS", "SBS", "F-score", "ALL")

_COARSE_LOG2_COSTS, _COARSE_LOG2_GAMMAS = (-1, 1, 3), (-9, -7)
_TOLERANCE = 0.03


def select_and_train(sample: tuple[np.ndarray, np.ndarray, np.ndarray]) -> Arrays:
    """From a sample's features, labels and folds to the feature image's entries in Tables 2 and 3, and its SVMs."""
    features, labels, _ = sample
    everything = tuple(range(features.shape[1]))
    coarse = search_parameters(
        FoldedSvm(*sample, everything, _TOLERANCE), _COARSE_LOG2_COSTS, _COARSE_LOG2_GAMMAS, refine=False
    )
    steps = [best_step(list(search_path(name, *sample, coarse.cost, coarse.gamma, _TOLERANCE))) for name in SEARCHES]
    steps.append(Step(everything, coarse.errors, coarse.decisions))
    areas = np.array([roc_auc_score(labels, step.decisions) for step in steps])
    subset = steps[areas.argmax()].subset

    svm = FoldedSvm(*sample, subset, _TOLERANCE)
    trial = search_parameters(svm)
    return {
        "areas": areas,
        "sizes": np.array([len(step.subset) for step in steps]),
        "subset": np.array(subset),
        "log2 parameters": np.log2([trial.cost, trial.gamma]).astype(int),
        "error": np.array(trial.errors / len(labels)),
    } | svms_to_arrays(svm, trial)


def svms_to_arrays(svm: FoldedSvm, trial: Trial) -> Arrays:
    arrays = svm.final_svm(trial).to_arrays("final.")
    for fold, one in enumerate(svm.fold_svms(trial)):
        arrays |= one.to_arrays(f"{fold}.")
    return arrays


def svm_from(arrays: Arrays, held_out_fold: int | None = None) -> Svm:
    """The SVM that did not see this fold. That is the final one, if the sample had nothing from the fold."""
    return Svm.from_arrays(arrays, f"{held_out_fold}." if f"{held_out_fold}.bias" in arrays else "final.")
