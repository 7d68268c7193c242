"""The radiologists' terms as our BI-RADS words, and the probability from which each word is reliable."""

from collections.abc import Sequence

import numpy as np

from calcspot.methods.network.cluster_scoring import likeliest_words

# CBIS-DDSM uses the terms of an earlier edition of BI-RADS. A dataset may also use our words themselves.
_OUR_WORDS = {
    "pleomorphic": "fine pleomorphic",
    "fine linear branching": "fine linear",
    "round and regular": "round",
    "dystrophic": "coarse",
    "large rodlike": "coarse",
    "coarse heterogeneous": "coarse",
    "lucent centred": "lucent-centred",
    "eggshell": "lucent-centred",
    "rim": "lucent-centred",
    "clustered": "grouped",
    "diffusely scattered": "diffuse",
}

RELIABLE_AGREEMENT = 0.7  # a word is given where the radiologist used it at least this often
_FEWEST_CASES = 20
_LEAST_PROBABILITY = 0.5  # sure cases must not carry a word that is likelier wrong than right


def word_flags(terms: Sequence[str], words: Sequence[str]) -> np.ndarray:
    """True of each of `words` that is among a radiologist's terms."""
    return np.isin(words, [_OUR_WORDS.get(term, term) for term in terms])


def word_thresholds(logits: np.ndarray, flags: np.ndarray, words: Sequence[str]) -> dict[str, float]:
    """For each word that can be reliable, the lowest probability from which it is.

    Args:
        logits: Out-of-fold logits of lesions, shape (n, words).
        flags: Their `word_flags`, likewise. A lesion without a term does not count.
        words: The words of the columns.
    """
    likeliest, probabilities = likeliest_words(logits)
    thresholds = {}
    for index, word in enumerate(words):
        rows = np.flatnonzero((likeliest == index) & flags.any(axis=1))
        rows = rows[np.argsort(-probabilities[rows], kind="stable")]
        counts = np.arange(1, len(rows) + 1)
        reliable = np.flatnonzero(
            (flags[rows, index].cumsum() >= RELIABLE_AGREEMENT * counts) & (counts >= _FEWEST_CASES)
        )
        if len(reliable):
            thresholds[word] = max(round(float(probabilities[rows[reliable[-1]]]), 4), _LEAST_PROBABILITY)
    return thresholds
