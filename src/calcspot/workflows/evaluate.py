"""A model, an earlier run or a method's cross-validation, scored against a dataset."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress
from pathlib import Path
from statistics import fmean

from calcspot.datasets import LabelledImage, load_dataset, patient_folds, read_image
from calcspot.datasets.selection import select
from calcspot.datasets.sources import by_source
from calcspot.datasets.tables import column_name
from calcspot.errors import InputError
from calcspot.evaluation import Evaluation
from calcspot.evaluation.card import headline_figures
from calcspot.evaluation.figures import measure
from calcspot.evaluation.fingerprints import fingerprint, recognised
from calcspot.evaluation.intervals import RESAMPLES
from calcspot.evaluation.match_table import MatchTable, match_image
from calcspot.evaluation.measurer import Measurer
from calcspot.methods import DIAGNOSING_METHOD, METHODS, bundled_path, load_model
from calcspot.methods.wavelet.accuracy import Outcome, diagnosis_figures
from calcspot.progress import Progress, silent
from calcspot.reading import read_header
from calcspot.reports.evaluation import Assessment, subject_of
from calcspot.storage.model_file import Model
from calcspot.storage.results import ModelIdentity, Result, result_path
from calcspot.storage.stamps import file_sha256
from calcspot.workflows.archive import Run, detect_archive
from calcspot.workflows.detect import identity
from calcspot.workflows.diagnose import region_outcomes
from calcspot.workflows.inputs import Input
from calcspot.workflows.stored_results import read_entries, read_or_fail
from calcspot.workflows.survey import TIMEOUT_S, check_marks, survey
from calcspot.workflows.train import Recipe, train_surveyed
from calcspot.workflows.workers import Pool, open_pool


def evaluate_dataset(
    dataset: Path,
    out: Path,
    *,
    model: Model | None = None,
    results: Path | None = None,
    only: str | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Assessment:
    """Score the findings in `results`, or else run `model` (by default the bundled one) into `out`/results.

    With `results`, a `model` serves only to tell which patients it was trained on.
    """
    everything = load_dataset(dataset)
    [images] = select([everything], only)
    if not images:
        raise InputError(f"{dataset}: no row has all the values that --only asks for; ask for fewer")
    with open_pool(jobs, scheduler) as pool:
        scoring = _Scoring(pool, progress, partial(detect_archive, [dataset], jobs=jobs, scheduler=scheduler))
        if results is None:
            scoring.run(images, model := model or load_model(), out / "results")
        else:
            scoring.read(images, results)
            model = _model_behind(scoring.models, model)
        # A patient is seen if any of her images was, chosen now or not.
        patients = {image.patient for image in images}
        theirs = [image for image in everything if image.patient in patients]
        seen = _seen(theirs, model, pool, progress) if model else None
    evaluation = scoring.evaluation(seed)
    if seen is None:
        evaluation.notes.append(
            "It is not known whether the detector was trained on these patients. The check needs the images, and "
            "a model (--model FILE) whose card has hashes."
        )
    unseen = scoring.evaluation(seed, without=seen) if seen and seen != patients else None
    seen_count = None if seen is None else len(seen)
    return Assessment(subject_of(scoring.models), evaluation, seen_count, unseen, {"not_analysed": scoring.lost})


def cross_validate(
    dataset: Path,
    recipe: Recipe,
    folds: int,
    out: Path,
    *,
    only: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Assessment:
    """Split by patient, score each fold with a model trained on the others, and pool the folds.

    The models are kept in `out`/folds, so that an interrupted run goes on where it stopped.
    """
    images = load_dataset(dataset, only)
    fold_of = dict(zip((image.patient for image in images), patient_folds(images, folds, recipe.seed), strict=True))
    seen: set[str] = set()  # by the model that training started from, or under another id
    with open_pool(jobs, scheduler) as pool:
        scoring = _Scoring(pool, progress, partial(detect_archive, [dataset], jobs=jobs, scheduler=scheduler))
        usable = survey(images, pool, progress).usable
        for fold in range(folds):
            name = f"{recipe.method}-fold-{fold + 1}"
            training = [one for one in usable if fold_of[one.image.patient] != fold]
            path = out / "folds" / f"{name}-{recipe.key(training)}.calcspot"
            if not path.exists():
                train_surveyed(training, recipe, path, name, pool.map, partial(_of_fold, progress, fold, folds))
            model = load_model(path)
            scoring.run([image for image in images if fold_of[image.patient] == fold], model, out / "results")
            held_out = [one for one in usable if fold_of[one.image.patient] == fold]
            seen |= _known_patients([(one.image.patient, one.fingerprint) for one in held_out], model)
    evaluation = scoring.evaluation(recipe.seed)
    evaluation.notes.append("Each fold is marked at its own model's threshold. The curves pool the folds' scores.")
    subject = f"Method {recipe.method}, {folds}-fold cross-validation by patient, seed {recipe.seed}"
    return Assessment(subject, evaluation, len(seen), problems={"not_analysed": scoring.lost})


def record(assessment: Assessment, images: Sequence[LabelledImage], path: Path) -> None:
    """Put an assessment's headline figures on a model's card, in place of earlier ones from the same source."""
    if assessment.seen_patients != 0:
        cause = (
            f"the model was {assessment.caution}"
            if assessment.caution
            else "it is not known which patients it was trained on"
        )
        raise InputError(f"{path}: nothing was recorded, as {cause}; choose patients that it has not seen with --only")
    model = load_model(path)
    figures = headline_figures(
        assessment.evaluation, " and ".join(source.name for source in by_source(images)) + ", held out"
    )
    names, card = {figure.name for figure in figures}, model.description.card
    card = card.model_copy(update={"figures": (*figures, *(old for old in card.figures if old.name not in names))})
    Model(model.description.model_copy(update={"card": card}), model.arrays).save(path)


@dataclass
class _Scoring:
    """Results as they come in. None is kept, so memory holds scores alone."""

    pool: Pool
    progress: Progress
    detect: Callable[..., Run]
    table: MatchTable = field(default_factory=MatchTable)
    lost: dict[str, str] = field(default_factory=dict)
    models: set[ModelIdentity | None] = field(default_factory=set)
    regions: list[Outcome] = field(default_factory=list)

    def run(self, images: Sequence[LabelledImage], model: Model, folder: Path) -> None:
        """Detect on whole images and, if the model can, diagnose their regions and the crops."""
        diagnoses = model.description.method == DIAGNOSING_METHOD
        if whole := [Input.of(image) for image in images]:
            self.detect(folder, model, inputs=whole, formats=["json"], progress=self.progress)
            self.read(images, folder)
        elif not diagnoses:
            raise InputError(f"the images are all crops, which only method {DIAGNOSING_METHOD} reads; add whole ones")
        self.models.add(identity(model))
        if diagnoses:
            self._diagnose(images, model)

    def read(self, images: Sequence[LabelledImage], folder: Path) -> None:
        """Find each whole image's result by its name, or else by its file's hash or its image's UID."""
        if not folder.is_dir():
            raise InputError(f"{folder}: not a folder; give --results the folder that `calcspot detect` wrote")
        paths = {image.name: result_path(folder, image.name) for image in images}
        if misplaced := [image for image in images if not paths[image.name].exists()]:
            paths |= _found_by_content(misplaced, set(paths.values()), folder, self.pool, self.progress)
        if not any(path.exists() for path in paths.values()):
            raise InputError(f"{folder}: it holds no result of these images; run `calcspot detect` on the dataset")
        for done, image in enumerate(images, 1):
            self._add(image, read_or_fail(paths[image.name], image.name))
            self.progress("Scoring", done, len(paths))

    def evaluation(self, seed: int, without: Collection[str] = ()) -> Evaluation:
        table = self.table.where(lambda image: image.labelled.patient not in without)
        evaluation = measure(table, Measurer((image.labelled.patient for image in table), RESAMPLES, seed))
        regions = [region for region in self.regions if region.patient not in without]
        evaluation.figures |= {column_name(figure.name): figure for figure in diagnosis_figures(regions)}
        return evaluation

    def _add(self, image: LabelledImage, result: Result) -> None:
        if result.findings is None:
            self.lost[image.name] = result.reason or result.status
        else:
            self.models.add(result.model)
        if result.width and result.height:
            try:
                check_marks(image, result.width, result.height)
            except InputError as error:
                raise InputError(f"{image.path}: {error}") from None
        if image.spacing_mm is None and result.spacing_mm:
            image = replace(image, spacing_mm=fmean(result.spacing_mm))
        self.table.images.append(match_image(image, result.findings))

    def _diagnose(self, images: Sequence[LabelledImage], model: Model) -> None:
        crops = [image for image in images if image.crop]
        self.lost |= survey(crops, self.pool, self.progress).unusable
        readable = [image for image in images if image.name not in self.lost]
        self.regions += region_outcomes(model, readable, map=self.pool.map, progress=self.progress)


def _found_by_content(
    images: Sequence[LabelledImage], named: set[Path], folder: Path, pool: Pool, progress: Progress
) -> dict[str, Path]:
    """A file that has crossed a DICOM network has other bytes but the same UID. A repeated UID identifies nothing."""
    results = {Path(path): entry.result for path, entry in read_entries(folder, pool, progress).items()}
    by_hash = {result.input_sha256: path for path, result in results.items()}
    by_uid = {result.header.image_uid: path for path, result in results.items()}
    present = [image for image in images if image.path.is_file()]
    found = {image.name: path for image in present if (path := by_hash.get(file_sha256(image.path)))}
    uids = {image.name: uid for image in present if image.name not in found and (uid := _image_uid(image.path))}
    uses = Counter([*uids.values(), *(result.header.image_uid for result in results.values())])
    taken = named | set(found.values())
    return found | {
        name: by_uid[uid] for name, uid in uids.items() if uid in by_uid and uses[uid] == 2 and by_uid[uid] not in taken
    }


def _image_uid(path: Path) -> str | None:
    try:
        return read_header(path).image_uid
    except InputError:
        return None


def _model_behind(makers: set[ModelIdentity | None], given: Model | None) -> Model | None:
    """The model that made some results: the one given, or a bundled one."""
    hashes = {maker.sha256 for maker in makers if maker and maker.sha256}
    if given and hashes - {given.sha256}:
        raise InputError("the results were made by another model file; leave out --model, or --results")
    bundled = (path for path in map(bundled_path, METHODS) if path.exists() and {file_sha256(path)} == hashes)
    return given or next(map(load_model, bundled), None)


def _seen(images: Sequence[LabelledImage], model: Model, pool: Pool, progress: Progress) -> set[str] | None:
    """The patients with an image that the model was trained on; None if that cannot be told."""
    if not model.description.card.image_hashes:
        return None
    prints = []
    for done, (image, outcome) in enumerate(pool.attempts(_fingerprint, images, timeout_s=TIMEOUT_S), 1):
        if isinstance(outcome, str):
            prints.append((image.patient, outcome))
        progress("Looking for training images", done, len(images))
    return _known_patients(prints, model) if prints else None


def _known_patients(prints: Sequence[tuple[str, str]], model: Model) -> set[str]:
    """`prints` pairs a patient with the fingerprint of one of her images."""
    known = recognised([text for _, text in prints], model.description.card.image_hashes)
    return {patient for patient, _ in compress(prints, known)}


def _fingerprint(image: LabelledImage) -> str | None:
    try:
        return fingerprint(read_image(image))
    except InputError:
        return None


def _of_fold(progress: Progress, fold: int, folds: int, stage: str, done: int, total: int) -> None:
    progress(f"Fold {fold + 1} of {folds}: {stage}", done, total)
