"""Where marks come from: a folder of earlier results, or a model that runs now."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from calcspot.errors import InputError, without_place
from calcspot.methods import DEFAULT_METHOD, METHODS, bundled_path, load_model
from calcspot.review.catalogue import Entry
from calcspot.storage.index import has_index
from calcspot.storage.model_file import Model, OperatingPoint
from calcspot.storage.results import Result, read_result, result_path
from calcspot.storage.stamps import stamp_of
from calcspot.workflows.inputs import Input

EARLIER = "results"
_RESULTS_TRIED = 50


@dataclass(frozen=True, eq=False)
class Source:
    """`folder` holds its results. For earlier results, `model` is the one that made them, if we have it."""

    id: str
    label: str
    folder: Path
    model: Model | None

    @property
    def runs(self) -> bool:
        return self.id != EARLIER

    def describe(self) -> dict[str, Any]:
        """What the sensitivity slider needs: the measured points, strictest first, with the model's own among them."""
        if self.model is None:
            return {"id": self.id, "label": self.label, "threshold": None, "points": []}
        threshold = self.model.description.threshold
        own = OperatingPoint(threshold=threshold, sensitivity=None, false_per_image=None)
        points = {point.threshold: point.model_dump() for point in (own, *self.model.description.operating_points)}
        ordered = [points[key] for key in sorted(points, reverse=True)]
        return {"id": self.id, "label": self.label, "threshold": threshold, "points": ordered}

    def model_at_hand(self) -> Model:
        if self.model is None:
            raise InputError("the model that made these results is not at hand; start with --model FILE")
        return self.model

    def path_of(self, source: Input) -> Path:
        return result_path(self.folder, source.name)

    def stored(self, entry: Entry) -> Result:
        """The result of the image's present bytes. If there is none, InputError says why."""
        path, sha256 = self.path_of(entry.source), entry.key().sha256
        if not _exists(path):
            raise InputError("the results folder has nothing for this image")
        try:
            result = read_result(path)
        except InputError as error:
            raise InputError(without_place(error, path)) from None
        if result.input_sha256 not in (None, sha256):
            raise InputError("the file has changed since its result was made; run detect again")
        if self.runs and entry.source.spacing_mm and result.spacing_mm != (entry.source.spacing_mm,) * 2:
            raise InputError("the dataset's spacing has changed")
        doubts = []
        if result.input_sha256 is None:
            doubts.append("The result carries no hash of its image, so it may have been made from another file.")
        if self.model and (result.model and result.model.sha256) != self.model.sha256:
            doubts.append("Another model made this result, so the rates beside the slider do not hold for it.")
        return replace(result, warnings=(*result.warnings, *doubts))


def results_inside(path: Path) -> Path | None:
    """The folder `results`, as the demo leaves it."""
    return path / "results" if has_index(path / "results") else None


def results_beside(path: Path, inputs: Sequence[Input]) -> Path | None:
    """`path`, if its images have their results beside them, as in the node's silent trial."""
    return path if any(result.input_sha256 for result in _some_results(path, inputs[:_RESULTS_TRIED])) else None


def choose_sources(
    inputs: Sequence[Input], results: Path | None, method: str | None, model_file: Path | None, cache: Path
) -> list[Source]:
    """Every source on offer. The first is shown at the start, and gives the worklist its scores."""
    models = {name: load_model(method=name) for name in METHODS if bundled_path(name).is_file()}
    if method or model_file:
        chosen = load_model(model_file, method=method)
        models = {"model" if model_file else chosen.description.method: chosen} | models
    elif DEFAULT_METHOD in models:
        models = {DEFAULT_METHOD: models[DEFAULT_METHOD]} | models
    sources = [
        Source(name, model.description.name if name == "model" else name.title(), cache / model.sha256[:16], model)
        for name, model in models.items()
    ]
    if results is None:
        return sources
    if not any(_exists(result_path(results, source.name)) for source in inputs):
        raise InputError(f"{results}: it holds no result for these images; give review the PATH that detect was given")
    maker = next((result.model for result in _some_results(results, inputs) if result.model), None)
    same = next((source for source in sources if maker and source.model and source.model.sha256 == maker.sha256), None)
    label, model = (same.label, same.model) if same else (maker.name if maker else "", None)
    return [Source(EARLIER, f"{label}, earlier run" if label else "Earlier run", results, model), *sources]


def _some_results(folder: Path, inputs: Sequence[Input]) -> list[Result]:
    results = []
    paths = (result_path(folder, source.name) for source in inputs)
    for path in islice(filter(_exists, paths), _RESULTS_TRIED):
        with suppress(InputError):
            results.append(read_result(path))
    return results


def _exists(path: Path) -> bool:
    """Unlike `Path.exists`, it bears a name that is too long."""
    return bool(stamp_of(str(path)))
