"""A model's description, from each older format to the newest."""

import re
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

# Format 2 named the data sets behind a diagnosis, but not their kind of image.
_KINDS_BY_SOURCE = {"CBIS-DDSM": "film", "mini-MIAS": "film", "INbreast": "digital"}
_STEP_KEYS = ("normal_or_abnormal_", "benign_or_malignant_")

Document = dict[str, Any]


def migrate_description(description: Document) -> Document:
    """The description in the newest format. Input settings stay as they are: `methods.legacy` knows the older ones."""
    for version, step in ((1, _from_format_1), (2, _from_format_2)):
        if description["format"] == version:
            description = description | step(description) | {"format": version + 1}
    return description


def _from_format_1(description: Document) -> Document:
    """Give each figure its key and source."""
    card, figures = description.get("card", {}), []
    for figure in card.get("figures", ()):
        caption, _, source = figure["name"].partition(" (")
        figures.append(figure | {"key": _KEYS_BY_CAPTION.get(caption, caption), "source": source.removesuffix(")")})
    return {"card": card | {"figures": figures}}


def _from_format_2(description: Document) -> Document:
    """Give the diagnosis the kind of its data sets, if they have one. The operating points were not held out."""
    points = [
        point | {"kind": None} if point.get("kind") == "pooled" else point
        for point in description.get("operating_points", ())
    ]
    if not (diagnosis := description.get("diagnosis")):
        return {"operating_points": points, "diagnosis": []}
    kinds = {_KINDS_BY_SOURCE.get(source) for source in re.findall(r"\(([^()]*)\)", diagnosis["measured_on"])}
    figures = [
        figure
        for figure in description.get("card", {}).get("figures", ())
        if figure.get("key", "").startswith(_STEP_KEYS) and not figure.get("source")
    ]
    kind = kinds.pop() if len(kinds) == 1 else None
    return {"operating_points": points, "diagnosis": [diagnosis | {"kind": kind, "figures": figures}]}
