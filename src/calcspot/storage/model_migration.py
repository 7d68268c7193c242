"""A model's description, from format 1 to format 2."""

from typing import Any

# Format 1 knew a figure only by its caption, which might end with its source in brackets.
_KEYS_BY_CAPTION = {
    "Clusters found at 0.65 false an image, location rule": "cluster@0.65",
    "Clusters found at 1.85 false an image, location rule": "cluster@1.85",
    "Clusters marked": "default_sensitivity",
    "False clusters marked an image": "default_false",
    "Calcifications found at 10 false an image": "calc@10",
    "Triage AUC": "triage_auc",
    "Normal or abnormal: balanced accuracy": "normal_or_abnormal_balanced_accuracy",
    "Normal or abnormal: AUC": "normal_or_abnormal_auc",
    "Benign or malignant: balanced accuracy": "benign_or_malignant_balanced_accuracy",
    "Benign or malignant: AUC": "benign_or_malignant_auc",
}


def migrate_description(description: dict[str, Any]) -> dict[str, Any]:
    """Give each figure its key and source. Input settings stay absent: each method knows its own of format 1."""
    figures = []
    for figure in description["card"]["figures"]:
        caption, _, source = figure["name"].partition(" (")
        figures.append(figure | {"key": _KEYS_BY_CAPTION.get(caption, caption), "source": source.removesuffix(")")})
    return description | {"format": 2, "card": description["card"] | {"figures": figures}}
