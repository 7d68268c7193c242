"""The search for an RBF SVM's C and gamma, on a grid of powers of two.

See section 2.6 of Huang et al., Sensors, 2013, doi:10.3390/s130404855, whose equation 6 calls gamma sigma.
"""

from collections.abc import Sequence

from calcspot.learning.folded import FoldedSvm, Trial

LOG2_COSTS = range(-5, 16, 2)
LOG2_GAMMAS = range(-15, 4, 2)


def search_parameters(
    svm: FoldedSvm,
    log2_costs: Sequence[int] = LOG2_COSTS,
    log2_gammas: Sequence[int] = LOG2_GAMMAS,
    *,
    refine: bool = True,
) -> Trial:
    """The trial with the fewest held-out errors. Ties go to the smaller C, then to the smaller gamma.

    With `refine`, the eight neighbours of the grid's best point, one power of two away, are tried too.
    """
    best = min((_best_cost(svm, log2_costs, 2.0**log2_gamma) for log2_gamma in log2_gammas), key=_rank)
    factors = [(a, b) for a in (0.5, 1, 2) for b in (0.5, 1, 2) if (a, b) != (1, 1)] if refine else []
    return min([best, *(svm.trial(best.cost * a, best.gamma * b, best) for a, b in factors)], key=_rank)


def _best_cost(svm: FoldedSvm, log2_costs: Sequence[int], gamma: float) -> Trial:
    """Raise C, each solution starting from the last, until it binds no weight or the SVM clearly overfits."""
    trial = best = svm.trial(2.0 ** log2_costs[0], gamma)
    for log2_cost in log2_costs[1:]:
        if abs(trial.weights).max() < trial.cost:
            break
        trial = svm.trial(2.0**log2_cost, gamma, trial)
        best = min(best, trial, key=_rank)
        if trial.errors > best.errors + 2 * best.errors**0.5 + 2:
            break
    return best


def _rank(trial: Trial) -> tuple[int, float, float]:
    return trial.errors, trial.cost, trial.gamma
