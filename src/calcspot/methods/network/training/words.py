"""The radiologists' terms as our BI-RADS words, and the probability from which each word tells something of a mark."""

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
    "lucent centred": "lucent-centred",
    "eggshell": "lucent-centred",
    "rim": "lucent-centred",
    "clustered": "grouped",
    "diffusely scattered": "diffuse",
}

RELIABLE_AGREEMENT = 0.7  # a word is given where the radiologist used it at least this often,
MOST_OF_ANOTHER_WORD = 0.12  # and to no more than this share of the marks to which she gave any other word
_FEWEST_CASES = 20
_LEAST_PROBABILITY = 0.5  # sure cases must not carry a word that is likelier wrong than right
_DEVIATIONS = 2  # by which a word's agreement must beat that of always giving it


def word_flags(terms: Sequence[str], words: Sequence[str]) -> np.ndarray:
    """True of each of `words` that is among a radiologist's terms."""
    return np.isin(words, [_OUR_WORDS.get(term, term) for term in terms])


def word_thresholds(logits: np.ndarray, flags: np.ndarray, words: Sequence[str]) -> dict[str, float]:
    """For each word that can be reliable, the lowest probability from which it is.

    Args:
        logits: Out-of-fold logits of marks, shape (n, words).
        flags: Their `word_flags`, likewise. A mark without a term does not count.
        words: The words of the columns.
    """
    described = flags.any(axis=1)
    (likeliest, probabilities), flags = likeliest_words(logits[described]), flags[described]
    thresholds = {}
    for index, word in enumerate(words):
        rows = np.flatnonzero((likeliest == index) & (probabilities >= _LEAST_PROBABILITY))
        if len(rows) < _FEWEST_CASES:
            continue
        rows = rows[np.argsort(-probabilities[rows], kind="stable")]
        counts, always = np.arange(1, len(rows) + 1), flags[:, index].mean()
        least = np.maximum(RELIABLE_AGREEMENT, always + _DEVIATIONS * np.sqrt(always * (1 - always) / counts))
        others = flags & ~flags[:, index, None]
        others = np.c_[others[:, others.sum(axis=0) >= _FEWEST_CASES], others.any(axis=1)]
        apart = (others[rows].cumsum(axis=0) <= MOST_OF_ANOTHER_WORD * others.sum(axis=0)).all(axis=1)
        reliable = np.flatnonzero((flags[rows, index].cumsum() / counts > least) & apart & (counts >= _FEWEST_CASES))
        if len(reliable):
            thresholds[word] = round(float(probabilities[rows[reliable[-1]]]), 4)
    return thresholds
