"""Findings that are kept between runs of the lesion benchmarks, so that only a new model analyses images again."""

import pickle
from dataclasses import replace

import calcspot
from calcspot.datasets import read_image
from calcspot.lesions import View
from calcspot.mammogram import Header
from calcspot.simulation.lesion_phantom import phantom_breast


def dataset_view(labelled, model, cache):
    """The `View` of a `LabelledImage`, or None if the image is refused."""
    header = Header(labelled.patient, laterality=labelled.columns["laterality"], view=labelled.columns["view"])

    def analyse():
        image = read_image(labelled)
        image.header = header
        return _without_members(calcspot.detect(image, model=model))

    try:
        return View(labelled.name, header, _kept(cache / model.sha256[:12] / labelled.path.stem, analyse))
    except calcspot.InputError:
        return None


def phantom_views(seed, model, cache):
    """A phantom breast with 2 to 4 lesions: its two `View`s, the true clusters of each, and the true places."""

    def analyse():
        breast = phantom_breast(seed, lesions=2 + seed % 3, laterality="LR"[seed % 2])
        views = [
            View(view.name, view.image.header, _without_members(calcspot.detect(view.image, model=model)))
            for view in breast.views
        ]
        return views, [view.clusters for view in breast.views], breast.lesions

    return _kept(cache / model.sha256[:12] / f"phantom-{seed}", analyse)


def _without_members(findings):
    clusters = tuple(replace(cluster, calcifications=()) for cluster in findings.all_clusters)
    return replace(findings, all_calcifications=(), all_clusters=clusters)


def _kept(path, make):
    path = path.with_suffix(".pickle")
    if not path.exists():
        value = make()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(value))
    return pickle.loads(path.read_bytes())
