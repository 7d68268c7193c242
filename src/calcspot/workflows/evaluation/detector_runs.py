"""The detectors that an evaluation is asked about: models to run, and folders of earlier results."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from calcspot.datasets.tables import column_name
from calcspot.evaluation.assessment import distinct_names
from calcspot.methods import METHODS, ModelSource, bundled_path, load_model
from calcspot.progress import Progress
from calcspot.results.store import read_or_fail, result_files
from calcspot.sources.inputs import Input
from calcspot.sources.locations import Place
from calcspot.storage.model_file import Model
from calcspot.storage.results import ModelIdentity
from calcspot.storage.stamps import file_sha256
from calcspot.workflows.archive import detect_archive

COPIES = ".copies"
"""Where in the output folder a dataset is kept that came as a zip or from a server."""


@dataclass(frozen=True)
class DetectorRun:
    """One detector in an evaluation.

    Attributes:
        name: What tables and plots call it.
        results: The folder that has its results, or is to get them.
        model: The model, where the user gave it.
        must_run: Whether the model has yet to be run into `results`.
    """

    name: str
    results: Path
    model: Model | None = None
    must_run: bool = False

    def analyse(
        self, place: Place, inputs: Sequence[Input], jobs: int | None, scheduler: str | None, progress: Progress
    ) -> None:
        """Run the model on these files of a dataset or an archive, if it has yet to be run."""
        if self.must_run:
            options: dict[str, Any] = {"jobs": jobs, "scheduler": scheduler, "progress": progress}
            detect_archive([place], self.results, self.model, inputs=inputs, formats=["json"], **options)


def plan_runs(results: Iterable[Place], models: Iterable[ModelSource], out: Path) -> list[DetectorRun]:
    """The folders of results, then the models; the default model if there are neither.

    A model that made one of the folders is not run again. It tells which patients those results were trained on.
    """
    folders, loaded = [Path(folder) for folder in results], [load_model(model) for model in models]
    makers = [_maker_of(folder) if loaded and folder.is_dir() else None for folder in folders]
    by_hash = {model.sha256: model for model in loaded}
    to_run = [model for model in loaded if model.sha256 not in makers] if folders or loaded else [load_model()]
    runs = [
        DetectorRun(name, folder, by_hash.get(maker or ""))
        for name, folder, maker in zip(_folder_names(folders), folders, makers, strict=True)
    ]
    runs += [DetectorRun(model.description.name, out / "results", model, must_run=True) for model in to_run]
    names = distinct_names(run.name for run in runs)
    subfolders = results_subfolders(names)
    return [
        replace(run, name=name, results=out / subfolder if run.must_run else run.results)
        for run, name, subfolder in zip(runs, names, subfolders, strict=True)
    ]


def results_subfolders(names: Sequence[str]) -> list[str]:
    """Where in the output folder each detector's results go."""
    if len(names) == 1:
        return ["results"]
    return [f"results-{column_name(name)}" for name in distinct_names(map(column_name, names))]


def bundled_model_behind(makers: Collection[ModelIdentity | None]) -> Model | None:
    """The bundled model that made some results, if one did."""
    hashes = {maker.sha256 for maker in makers if maker and maker.sha256}
    paths = (path for path in map(bundled_path, METHODS) if hashes and path.exists() and {file_sha256(path)} == hashes)
    return next(map(load_model, paths), None)


def subject_of(makers: Iterable[ModelIdentity | None]) -> str:
    """The models behind some results, in words."""
    names = sorted({f"'{one.name}' (method {one.method}, {one.sha256[:12]})" for one in makers if one})
    return f"Model{'s' * (len(names) > 1)} {', '.join(names)}" if names else "Results of an unnamed detector"


def _maker_of(folder: Path) -> str | None:
    """The hash of the model that made the folder's first result."""
    results = (read_or_fail(Path(file), file.name) for file in result_files(folder))
    first = next((result for result in results if result.findings is not None), None)
    return first.model.sha256 if first and first.model else None


def _folder_names(folders: Sequence[Path]) -> list[str]:
    """As few of the last parts of each path as tell them apart."""
    paths = [folder.resolve() for folder in folders]
    depth = 1
    while len({path.parts[-depth:] for path in paths}) < len(set(paths)):
        depth += 1
    return [Path(*path.parts[-depth:]).as_posix() for path in paths]
