"""Where marks come from: a folder of earlier results, or a model that runs now."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from pathlib import Path

from calcspot.errors import InputError
from calcspot.mammogram import ImageKind
from calcspot.methods import DEFAULT_METHOD, METHODS, bundled_path, load_model
from calcspot.results.settings import Settings
from calcspot.results.store import ResultStore
from calcspot.review.catalogue.cases import ListedImage
from calcspot.sources.inputs import Input
from calcspot.storage.index import has_index
from calcspot.storage.model_file import Model
from calcspot.storage.results import Result, read_result

EARLIER = "results"
_RESULTS_TRIED = 50
_RESULTS_KEPT = 16  # those of the open case and its earlier exam, which are asked for again at each lesion and arc


class MarkSource:
    """One detector's results.

    Attributes:
        store: Where they are. It has settings if the model runs now.
        model: For earlier results, the one that made them if we have it.
        runner: The source that analyses an image for which this one has no result, if any does.
    """

    def __init__(self, id: str, label: str, store: ResultStore, model: Model | None) -> None:
        self.id, self.label, self.store, self.model = id, label, store, model
        self.runner: MarkSource | None = self if self.runs else None
        self._unstored: dict[ListedImage, tuple[str, Result]] = {}
        self._read = lru_cache(_RESULTS_KEPT)(lambda image, _stamp: store.result(image.source, image.key().sha256))

    @property
    def runs(self) -> bool:
        return self.store.settings is not None

    def model_at_hand(self) -> Model:
        if self.model is None:
            raise InputError("the model that made these results is not at hand; start with --model FILE")
        return self.model

    def made(self, result: Result) -> bool:
        """Whether this source's model made the result, so that its measured rates hold for it."""
        return bool(self.model and result.model and result.model.sha256 == self.model.sha256)

    def stamp(self, image: ListedImage) -> str:
        """It changes whenever the image's stored result may."""
        return "".join(source.store.stamp(image.source) for source in dict.fromkeys((self, self.runner or self)))

    def result(self, image: ListedImage) -> Result | None:
        """The result of the image's present bytes, or None if `runner` has yet to make it."""
        image.check_place()
        stamp, result = self._unstored.get(image, ("", None))
        if stamp == self.stamp(image):
            return result
        try:
            if self.runs and not self.store.has(image.source.name):
                return None
            result = self._read(image, self.stamp(image))
        except InputError as error:
            return None if self.runs else Result(image.source.name, "refused", str(error))
        if self.runs or result.unsupported:
            return result
        if result.status == "analysed":
            return replace(result, warnings=(*result.warnings, *self._doubts(result)))
        if self.runner:
            return self.runner.result(image)
        return replace(result, reason=f"{result.reason or result.status} (in the earlier run; run detect again)")

    def keep(self, image: ListedImage, result: Result, stamp: str) -> None:
        """Store a new result for later runs. `stamp` is the one from before the analysis."""
        if result.status != "failed" and result.input_sha256:
            with suppress(OSError):
                return self.store.write(result)
        self._unstored[image] = stamp, result
        return None

    def _doubts(self, result: Result) -> list[str]:
        doubts = []
        if result.input_sha256 is None:
            doubts.append("The result carries no hash of its image, so it may have been made from another file.")
        if self.model and not self.made(result):
            doubts.append("Another model made this result, so its rates are not known.")
        return doubts


def results_inside(path: Path) -> Path | None:
    """The folder `results`, as the demo leaves it."""
    return path / "results" if has_index(path / "results") else None


def results_beside(path: Path, inputs: Sequence[Input]) -> Path | None:
    """`path`, if its images have their results beside them, as in the node's silent trial."""
    with ResultStore(path) as store:
        return path if any(result.input_sha256 for result in _some_results(store, inputs[:_RESULTS_TRIED])) else None


def running_sources(
    method: str | None, model_file: Path | None, cache: Path, spacing_mm: float | None, image_kind: ImageKind | None
) -> list[MarkSource]:
    """A source for each model on offer, the chosen one first. Their results are kept under `cache`."""
    models = {name: load_model(method=name) for name in METHODS if bundled_path(name).is_file()}
    if method or model_file:
        chosen = load_model(model_file, method=method)
        models = {"model" if model_file else chosen.description.method: chosen} | models
    elif DEFAULT_METHOD in models:
        models = {DEFAULT_METHOD: models[DEFAULT_METHOD]} | models
    return [
        MarkSource(
            name,
            model.description.name if name == "model" else name.title(),
            ResultStore(cache / model.sha256[:16], Settings(model, spacing_mm, image_kind=image_kind)),
            model,
        )
        for name, model in models.items()
    ]


def earlier_source(
    folder: Path, inputs: Sequence[Input], running: Sequence[MarkSource], *, retry_refused: bool
) -> MarkSource:
    """The results in `folder`. With `retry_refused`, their model is run on the images that it refused then."""
    store = ResultStore(folder)
    if not any(store.has(source.name) for source in inputs):
        raise InputError(f"{folder}: it holds no result for these images; give review the PATH that detect was given")
    sample = next((result for result in _some_results(store, inputs) if result.model), None)
    same = next((source for source in running if sample and source.made(sample)), None)
    label = same.label if same else sample.model.name if sample and sample.model else ""
    source = MarkSource(
        EARLIER, f"{label}, earlier run" if label else "Earlier run", store, same.model if same else None
    )
    source.runner = same if retry_refused else None
    return source


def _some_results(store: ResultStore, inputs: Sequence[Input]) -> list[Result]:
    results = []
    for name in islice(filter(store.has, (source.name for source in inputs)), _RESULTS_TRIED):
        with suppress(InputError):
            results.append(read_result(store.path_of(name)))
    return results
