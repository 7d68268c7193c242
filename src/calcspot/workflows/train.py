"""Datasets to a model file."""

import hashlib
import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from threadpoolctl import threadpool_limits

from calcspot import __version__
from calcspot.datasets import LabelledImage
from calcspot.errors import InputError
from calcspot.evaluation import card
from calcspot.methods import implementation
from calcspot.methods.interface import Fitted, Training
from calcspot.progress import Mapper, Progress, silent
from calcspot.storage.atomic import check_writable, write_atomically
from calcspot.storage.checkpoints import Checkpoints
from calcspot.storage.model_file import Card, Model
from calcspot.workflows.survey import Surveyed, survey
from calcspot.workflows.workers import open_pool


@dataclass(frozen=True)
class Recipe:
    """All that decides a model, but its data. `options` are the method's own; `start` is a model to adapt."""

    method: str
    seed: int = 0
    options: Mapping[str, str] = field(default_factory=dict)
    start: Model | None = None

    def __post_init__(self) -> None:
        implementation(self.method)
        if self.start and (method := self.start.description.method) != self.method:
            raise InputError(f"--from is a model of method '{method}', not '{self.method}'; give --method {method}")

    def key(self, images: Sequence[Surveyed]) -> str:
        """A name that changes whenever training would give another model. Moving the data does not change it."""
        recipe = __version__, self.method, self.seed, sorted(self.options.items()), self.start and self.start.sha256
        data = [(one.sha256, replace(one.image, path=Path())) for one in images]
        return hashlib.sha256(ascii((recipe, data)).encode()).hexdigest()[:16]


def train(
    images: Sequence[LabelledImage],
    recipe: Recipe,
    out: Path,
    *,
    name: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
    left_out: Callable[[str, str], None] = lambda name, reason: None,
) -> Model:
    """Train a model and save it as `out`. Called again after an interruption, it goes on where it stopped.

    Args:
        images: From `load_datasets`.
        recipe: The method and its settings.
        out: The model file. The method's tables and plots go in a folder beside it.
        name: The model's name; by default the file's.
        jobs: The cores to use; all by default.
        scheduler: A Dask scheduler whose workers share the work.
        progress: Told of each finished step.
        left_out: Told the name of each image that cannot be used, and why, before training starts.
    """
    check_writable(out.parent)
    if out.is_dir():
        raise InputError(f"{out}: this is a folder; give --out the name of a model file")
    with open_pool(jobs, scheduler) as pool, threadpool_limits(jobs):
        surveyed = survey(images, pool, progress)
        for image, reason in surveyed.unusable.items():
            left_out(image, reason)
        return train_surveyed(surveyed.usable, recipe, out, name or out.stem, pool.map, progress)


def train_surveyed(
    usable: Sequence[Surveyed], recipe: Recipe, out: Path, name: str, map: Mapper, progress: Progress
) -> Model:
    """`train`, on images that have been checked."""
    if not usable:
        raise InputError("none of the images can be used; mend the causes given for them")
    checkpoints = out.with_name(f"{out.name}.checkpoints") / recipe.key(usable)
    images = [replace(one.image, clusters=one.image.clusters_to_mark) for one in usable]
    training = Training(images, recipe.seed, recipe.options, recipe.start, Checkpoints(checkpoints), progress, map)
    fitted = implementation(recipe.method).fit(training)
    points = card.operating_points(fitted.validation, fitted.threshold)
    description = fitted.description(recipe.method, name, operating_points=points, card=_card(usable, recipe, fitted))
    model = Model(description, fitted.arrays)
    model.save(out)
    for file_name, content in fitted.documents.items():
        write_atomically(documents_folder(out) / file_name, content)
    shutil.rmtree(checkpoints, ignore_errors=True)
    with suppress(OSError):  # it may hold another run's
        checkpoints.parent.rmdir()
    return model


def documents_folder(model_file: Path) -> Path:
    return model_file.with_name(f"{model_file.stem}-training")


def _card(usable: Sequence[Surveyed], recipe: Recipe, fitted: Fitted) -> Card:
    images = [one.image for one in usable]
    start = recipe.start or fitted.built_on
    earlier = start.description.card if start else Card()
    notes = list(fitted.notes)
    if recipe.options:
        notes.append("Trained with " + " ".join(f"--set {key}={value}" for key, value in recipe.options.items()))
    if start:
        notes.append(f"Adapted from model '{start.description.name}' ({start.sha256[:12]}).")
    if fitted.validation:
        notes.append("Validation patients also served to choose the model's settings, so their figures may flatter it.")
    return Card(
        training_data=(*earlier.training_data, *card.describe_data(images)),
        seed=recipe.seed,
        figures=[*fitted.figures, *card.validation_figures(fitted.validation, fitted.threshold, recipe.seed)],
        terms=card.terms_of_use(images, earlier.terms),
        notes=notes,
        image_hashes=sorted({*earlier.image_hashes, *(one.fingerprint for one in usable)}),
    )
