"""The tables that training writes: the paper's Tables 2 and 3, and what each stage keeps."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from calcspot.datasets.tables import csv_text
from calcspot.findings import Findings
from calcspot.methods.texture.features import TEXTURE_FEATURES
from calcspot.methods.texture.filters import FEATURE_IMAGES
from calcspot.methods.texture.training.samples import VotedImage, count_kept
from calcspot.methods.texture.training.selection import SELECTIONS
from calcspot.storage.archive import Arrays


def selection_tables(selections: Sequence[Arrays]) -> dict[str, bytes | str]:
    """Table 2 has each selection's Az and size; Table 3 each SVM's parameters and features. One row a feature image."""
    areas, parameters = [], []
    for image, one in zip(FEATURE_IMAGES, selections, strict=True):
        row = {"feature_image": image}
        areas.append(
            row
            | {f"{name} Az": f"{area:.4f}" for name, area in zip(SELECTIONS, one["areas"], strict=True)}
            | {f"{name} features": int(size) for name, size in zip(SELECTIONS, one["sizes"], strict=True)}
            | {"best": SELECTIONS[one["areas"].argmax()]}
        )
        parameters.append(
            row
            | dict(zip(("log2_C", "log2_sigma"), one["log2 parameters"].tolist(), strict=True))
            | {"error": f"{one['error']:.4f}", "support_vectors": len(one["final.weights"])}
            | {"features": "; ".join(TEXTURE_FEATURES[index] for index in one["subset"])}
        )
    return {"table-2.csv": csv_text(list(areas[0]), areas), "table-3.csv": csv_text(list(parameters[0]), parameters)}


def stage_table(
    voted: Sequence[VotedImage], passing: dict[str, list[np.ndarray]], stored: Sequence[Findings]
) -> dict[str, bytes | str]:
    """The true microcalcifications left after each stage. `passing` adds stages, as masks of the candidates."""
    totals: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(2, int))
    for index, (one, findings) in enumerate(zip(voted, stored, strict=True)):
        later = {
            name: one.image.frame.to_stored(one.candidates.points[masks[index]]) for name, masks in passing.items()
        }
        members = [speck for cluster in findings.clusters for speck in cluster.calcifications]
        later["marked clusters"] = np.array([(speck.x, speck.y) for speck in members])
        for name, counts in (
            one.kept | {name: count_kept(one.image.labelled, points) for name, points in later.items()}
        ).items():
            totals[name] += counts
    everything = max(1, next(iter(totals.values()))[0])
    rows = [
        {"stage": name, "true_calcifications": int(kept), "share": f"{kept / everything:.3f}"}
        | {"candidates_per_image": f"{points / len(voted):.1f}" if points else ""}
        for name, (kept, points) in totals.items()
    ]
    return {"stages.csv": csv_text(list(rows[0]), rows)}
