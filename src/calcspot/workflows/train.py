"""Datasets to a model file."""

import hashlib
import shutil
import warnings
import zipfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path

from threadpoolctl import threadpool_limits

from calcspot import __version__
from calcspot.datasets import LabelledImage, load_datasets, with_kind
from calcspot.errors import InputError
from calcspot.evaluation import card
from calcspot.methods import implementation, legacy, load_model
from calcspot.methods.interface import Fitted, Training
from calcspot.parallel.pool import Pool, open_pool
from calcspot.progress import Progress, silent
from calcspot.storage.atomic import check_writable, write_atomically
from calcspot.storage.checkpoints import Checkpoints
from calcspot.storage.model_file import Card, Model
from calcspot.workflows import adaptation
from calcspot.workflows.adaptation import AdaptationCheck
from calcspot.workflows.check_images import CheckedImage, check_images


@dataclass(frozen=True)
class Recipe:
    """All that decides a model, but its data.

    Attributes:
        method: "network", "texture" or "wavelet".
        seed: Of every random choice.
        options: The method's own, as text, as `--set KEY=VALUE` gives them.
        start: A model to adapt, from `load_model`.
    """

    method: str
    seed: int = 0
    options: Mapping[str, str] = field(default_factory=dict)
    start: Model | None = None

    def __post_init__(self) -> None:
        implementation(self.method)
        if self.start and (method := self.start.description.method) != self.method:
            raise InputError(f"--from is a model of method '{method}', not '{self.method}'; give --method {method}")

    @property
    def adapts(self) -> bool:
        """Whether it adapts `start`. A method's own `adapts(options, start)` may say that it only keeps parts of it."""
        method_says = getattr(implementation(self.method), "adapts", lambda options, start: True)
        return self.start is not None and bool(method_says(self.options, self.start))

    def key(self, images: Sequence[CheckedImage]) -> str:
        """A name that changes whenever training would give another model. Moving the data does not change it."""
        recipe = __version__, self.method, self.seed, sorted(self.options.items()), self.start and self.start.sha256
        data = [(one.sha256, replace(one.image, path=Path())) for one in images]
        return hashlib.sha256(ascii((recipe, data)).encode()).hexdigest()[:16]


def train(
    images: Sequence[LabelledImage] | str | PathLike[str],
    recipe: Recipe | str,
    out: str | PathLike[str],
    *,
    name: str | None = None,
    image_kind: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
    left_out: Callable[[str, str], None] | None = None,
    checked: Callable[[AdaptationCheck], None] | None = None,
) -> Model:
    """Train a model and save it, as `calcspot train` does. After an interruption, it goes on where it stopped.

    An adapted model is compared with `recipe.start` on patients that are set aside. If it is worse, `out` gets the
    starting model's weights, and the adapted model goes in the folder beside it. The card says which happened.

    Args:
        images: A dataset folder, whose test and validation rows stay out; or images from `datasets.load_datasets`.
        recipe: A method's name, or a `Recipe` with its seed, its options and a model to adapt.
        out: The model file. The method's tables and plots go in a folder beside it.
        name: The model's name; by default the file's.
        image_kind: "digital", "synthetic" or "film", for images whose file and dataset state none.
        jobs: The cores to use; all by default.
        scheduler: A Dask scheduler whose workers share the work.
        progress: Called with a stage's name, its finished steps and its total steps.
        left_out: Told the name of each image that cannot be used, and why. By default, each gives a warning.
        checked: Told how an adapted model compares with its start. By default, a worse one gives a warning.

    Returns:
        The model that was saved as `out`.
    """
    recipe, out = Recipe(recipe) if isinstance(recipe, str) else recipe, Path(out)
    if isinstance(images, str | PathLike):
        images = load_datasets([images], training=True)
    check_writable(out.parent)
    if out.is_dir():
        raise InputError(f"{out}: this is a folder; give --out the name of a model file")
    if out.is_file() and out.stat().st_size and not zipfile.is_zipfile(out):
        raise InputError(f"{out}: this file is no model, and would be overwritten; give --out another name")
    with open_pool(jobs, scheduler) as pool, threadpool_limits(jobs):
        inspected = check_images(with_kind(images, image_kind), pool, progress, for_training=True)
        for image, reason in inspected.unusable.items():
            (left_out or _warn_of_image)(image, reason)
        model, check = train_checked(inspected.usable, recipe, out, name or out.stem, pool, progress)
    if check and checked:
        checked(check)
    elif check and check.losses:
        warnings.warn(f"{check.summary} {out} holds the starting model.", stacklevel=2)
    return model


def train_checked(
    usable: Sequence[CheckedImage], recipe: Recipe, out: Path, name: str, pool: Pool, progress: Progress
) -> tuple[Model, AdaptationCheck | None]:
    """`train`, on images that have been checked. It also gives the comparison, if a model was adapted."""
    if not usable:
        raise InputError("none of the images can be used; mend the causes given for them")
    checkpoints = out.with_name(f"{out.name}.checkpoints") / recipe.key(usable)
    start = recipe.start if recipe.adapts else None
    learning, set_aside = adaptation.split_for_check(usable, start, recipe.seed) if start else (usable, [])

    images = [replace(one.image, clusters=one.image.clusters_to_mark) for one in learning]
    basis = recipe.start and legacy.as_start(recipe.start, load_model(method=recipe.method))
    training = Training(images, recipe.seed, recipe.options, basis, Checkpoints(checkpoints), progress, pool.map)
    try:
        fitted = implementation(recipe.method).fit(training)
    except InputError as error:
        if not set_aside:
            raise
        patients = len({one.image.patient for one in set_aside})
        raise InputError(f"{error} ({patients} of the patients are set aside, to check the adapted model)") from None
    points = card.validation_points(fitted.validation, fitted.threshold)
    description = fitted.description(recipe.method, name, operating_points=points, card=_card(learning, recipe, fitted))
    model, check = Model(description, fitted.arrays), None

    rejected_file(out).unlink(missing_ok=True)
    if start:
        judged = set_aside or learning
        check = adaptation.check_adaptation(start, model, judged, bool(set_aside), recipe.seed, pool, progress)
        model = _with_check(model, check)
        if check.losses:
            model.save(rejected_file(out))
            model = _with_check(start, check, "These are the starting model's weights, unchanged.")
    model.save(out)
    for file_name, content in fitted.documents.items():
        write_atomically(documents_folder(out) / file_name, content)
    shutil.rmtree(checkpoints, ignore_errors=True)
    with suppress(OSError):  # it may hold another run's
        checkpoints.parent.rmdir()
    return model, check


def rejected_file(model_file: Path) -> Path:
    """Where an adapted model goes if it is worse than its start."""
    return documents_folder(model_file) / "rejected.calcspot"


def documents_folder(model_file: Path) -> Path:
    return model_file.with_name(f"{model_file.stem}-training")


def _warn_of_image(name: str, reason: str) -> None:
    warnings.warn(f"Left out {name}: {reason}", stacklevel=3)


def _with_check(model: Model, check: AdaptationCheck, *notes: str) -> Model:
    """The model, with the comparison on its card in place of any earlier one's figures."""
    earlier, figures = model.description.card, check.card_figures()
    sources = {figure.source for figure in figures}
    kept = (figure for figure in earlier.figures if figure.source not in sources)
    updated = earlier.model_copy(
        update={"figures": (*figures, *kept), "notes": (*earlier.notes, check.summary, *notes)}
    )
    return Model(model.description.model_copy(update={"card": updated}), model.arrays)


def _card(usable: Sequence[CheckedImage], recipe: Recipe, fitted: Fitted) -> Card:
    images = [one.image for one in usable]
    start = recipe.start or fitted.built_on
    earlier = start.description.card if start else Card()
    notes = list(fitted.notes)
    if recipe.options:
        notes.append("Trained with " + " ".join(f"--set {key}={value}" for key, value in recipe.options.items()))
    if start:
        origin = "Adapted from" if recipe.adapts else "Built on parts of"
        notes.append(f"{origin} model '{start.description.name}' ({start.sha256[:12]}).")
    if fitted.validation:
        notes.append("Validation patients also served to choose the model's settings, so their figures may flatter it.")
    return Card(
        training_data=tuple(dict.fromkeys((*earlier.training_data, *card.describe_data(images)))),
        seed=recipe.seed,
        figures=(*fitted.figures, *card.validation_figures(fitted.validation, fitted.threshold, recipe.seed)),
        terms=card.terms_of_use(images, earlier.terms),
        notes=tuple(notes),
        image_hashes=tuple(sorted({*earlier.image_hashes, *(one.fingerprint for one in usable)})),
    )
