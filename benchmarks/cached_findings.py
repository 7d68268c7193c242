"""Findings for a dataset's images, kept between runs of the lesion benchmarks."""

import pickle
from dataclasses import replace

import calcspot
from calcspot.datasets import read_image


def cached_findings(image, model, cache):
    """The clusters of a `LabelledImage`, without their members. It is None if the image is refused."""
    path = cache / model.sha256[:12] / f"{image.path.stem}.pickle"
    if not path.exists():
        try:
            findings = calcspot.detect(read_image(image), model=model)
        except calcspot.InputError:
            return None
        clusters = tuple(replace(cluster, calcifications=()) for cluster in findings.all_clusters)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(replace(findings, all_calcifications=(), all_clusters=clusters)))
    return pickle.loads(path.read_bytes())
