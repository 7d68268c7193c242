"""Models or earlier runs, scored against a dataset and against each other."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

from calcspot.datasets import LabelledImage, unlisted_images, with_kind
from calcspot.datasets.loading import load_every_row
from calcspot.datasets.selection import select
from calcspot.errors import InputError
from calcspot.evaluation.assessment import Assessment, Comparison, distinct_names
from calcspot.evaluation.groups import checked_columns
from calcspot.evaluation.intervals import RESAMPLES
from calcspot.evaluation.match_table import Pair, match_image
from calcspot.methods import ModelSource, load_model
from calcspot.parallel.pool import Pool, open_pool
from calcspot.progress import Progress, silent
from calcspot.reports.evaluation import write_evaluation
from calcspot.sources.inputs import Input, local_folder
from calcspot.sources.locations import Place
from calcspot.storage.atomic import check_writable
from calcspot.storage.model_file import Model
from calcspot.workflows.check_images import CheckedImage, check_images, seen_patients
from calcspot.workflows.diagnose import score_labelled
from calcspot.workflows.evaluation import evaluate_diagnosis
from calcspot.workflows.evaluation.assess import DetectorScores, assess
from calcspot.workflows.evaluation.detector_runs import COPIES, bundled_model_behind, plan_runs, subject_of
from calcspot.workflows.evaluation.match_results import MatchedResult, match_results

_NO_DIAGNOSIS = "Results hold no diagnosis of a crop. To score one too, name their model or give --answers TABLE."


def evaluate(
    dataset: Place | Iterable[Pair],
    out: Place | None = None,
    *,
    method: str | None = None,
    model: ModelSource | None = None,
    results: Place | None = None,
    answers: Place | None = None,
    only: str | None = None,
    image_kind: str | None = None,
    by: str | Sequence[str] = (),
    seed: int = 0,
    resamples: int = RESAMPLES,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Assessment:
    """Measure one detector on labelled images, as `calcspot evaluate` does.

    Args:
        dataset: A dataset: a folder, a zip or a URL. Or, for findings that are at hand, each `LabelledImage` with its
            `Findings` in stored pixels, or with None if it was not analysed.
        out: A folder for the tables, the plots and the model's results. Without it, nothing is kept.
        method: The bundled model to run: "network" (the default), "texture" or "wavelet".
        model: A model file, or a model from `load_model`, in place of a bundled one.
        results: The folder of an earlier run, or of another detector, to score in place of running a model.
        answers: The table that `diagnose` made of the dataset's crops.
        only: `COLUMN=VALUE,...`, to choose among the dataset's rows.
        image_kind: "digital", "synthetic" or "film", for images whose file and dataset state none.
        by: Columns, such as "density" or "vendor", for each of whose values the figures are also given.
        seed: Of the resamples.
        resamples: The number of resamples of the patients behind each interval.
        jobs: The cores to use; all by default.
        scheduler: The address of a Dask scheduler, to use its workers instead.
        progress: Called with a stage's name, its finished steps and its total steps.

    Returns:
        The figures with their 95% intervals, the thresholds with their rates, and each true finding's score.

    Example:
        >>> assessment = calcspot.evaluate("demo", only="patient=phantom-1", by="view", jobs=1)
        >>> list(assessment.groups)
        ['view=CC', 'view=MLO']
        >>> sensitivity = assessment["default_sensitivity"]
        >>> misses = [finding.name for finding in assessment.true_findings if not finding.marked]
    """
    if not isinstance(dataset, str | PathLike):
        if method or model or results or answers or only:
            raise InputError("findings are given, so no model is run and no row is chosen; give a dataset folder")
        comparison = _assess_pairs(dataset, by, seed, resamples)
        if out is not None:
            write_evaluation(comparison, Path(out))
        return comparison.assessments[comparison.reference]
    models = [load_model(model, method=method)] if model or method else []
    folders, tables = [results] if results else [], [answers] if answers else []
    if folders and len(plan_runs(folders, models, Path())) > 1:
        raise InputError("the results were made by another model; give only one of them, or use calcspot.compare")
    comparison = compare(
        dataset,
        out,
        models=models,
        results=folders,
        answers=tables,
        only=only,
        image_kind=image_kind,
        by=by,
        seed=seed,
        resamples=resamples,
        jobs=jobs,
        scheduler=scheduler,
        progress=progress,
    )
    return comparison.assessments[comparison.reference]


def compare(
    dataset: Place,
    out: Place | None = None,
    *,
    models: Sequence[ModelSource] = (),
    results: Sequence[Place] = (),
    answers: Sequence[Place] = (),
    only: str | None = None,
    image_kind: str | None = None,
    by: str | Sequence[str] = (),
    seed: int = 0,
    resamples: int = RESAMPLES,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Comparison:
    """Measure several detectors on the same images, with the paired differences of their figures.

    The other arguments are those of `evaluate`.

    Args:
        models: Bundled methods' names, model files, or models from `load_model`.
        results: Folders of earlier runs, or of other detectors. They come before the models.
        answers: Tables from `diagnose`: one for each detector, or any number alone.

    Returns:
        Each detector's assessment, and its differences from the first with 95% intervals by patient.

    Example:
        >>> comparison = calcspot.compare("demo", models=["network", "wavelet"], only="patient=phantom-1,view=CC")
        >>> difference = comparison.differences["wavelet"]["default_sensitivity"]
    """
    with (
        output_folder(out) as place,
        local_folder(dataset, place / COPIES, progress) as folder,
        open_pool(jobs, scheduler) as pool,
    ):
        every_row = with_kind(load_every_row(folder), image_kind)
        [images] = select([every_row], only)
        if not images:
            raise InputError(f"{folder}: no row has all the values that --only asks for; ask for fewer")
        columns = group_columns(by, images)
        runs = plan_runs(results, models, place) if results or models or not answers else []
        if runs and answers and len(answers) != len(runs):
            raise InputError(f"there are {len(runs)} detectors and {len(answers)} --answers; give one table for each")
        detectors, makers = {}, {}
        for run in runs:
            run.analyse(folder, [Input.of(image) for image in images], jobs, scheduler, progress)
            matched = match_results(images, run.results, pool, progress)
            identities = {result.model for result in matched}
            if run.model and any(one and one.sha256 != run.model.sha256 for one in identities):
                raise InputError(f"{run.results}: another model made some of its results; give the folder of one run")
            detectors[run.name] = DetectorScores(subject_of(identities), matched)
            makers[run.name] = run.model or bundled_model_behind(identities)
        if not runs:
            names = distinct_names(Path(table).stem for table in answers)
            detectors = {name: DetectorScores(f"The answers in '{name}'") for name in names}

        wanted = _worth_inspecting(images, every_row, any(makers.values()), bool(answers))
        present = [image for image in wanted if image.path.is_file()]
        inspected = check_images(present, pool, progress, for_training=False).read
        for name, scores in detectors.items():
            scores.seen = seen_patients(inspected.values(), makers.get(name))
        for scores, table in zip(detectors.values(), answers, strict=False):
            scores.diagnoses = evaluate_diagnosis.table_diagnoses(images, Path(table), inspected)
        for run in runs:
            if run.model and not answers:
                add_diagnoses(detectors[run.name], images, run.model, inspected, pool, progress)
            elif not answers and any(map(evaluate_diagnosis.is_proven_crop, images)):
                detectors[run.name].notes.append(_NO_DIAGNOSIS)

        for run in runs:  # a run that is named twice is one detector, and cannot differ from itself
            first = next(one for one in runs if one.results.resolve() == run.results.resolve())
            detectors[run.name] = detectors[run.name if answers else first.name]

        problems = dataset_problems(folder, every_row, images, inspected)
        comparison = assess(images, detectors, by=columns, seed=seed, resamples=resamples, dataset_problems=problems)
        if out is not None:
            write_evaluation(comparison, place)
    return comparison


@contextmanager
def output_folder(out: Place | None) -> Iterator[Path]:
    """`out`, or else a folder that is removed afterwards."""
    if out is None:
        with TemporaryDirectory(prefix="calcspot-") as scratch:
            yield Path(scratch)
    else:
        check_writable(Path(out))
        yield Path(out)


def group_columns(by: str | Sequence[str], images: Iterable[LabelledImage]) -> list[str]:
    names = [by] if isinstance(by, str) else by
    return checked_columns(names, {column for image in images for column in image.as_row()}) if names else []


def add_diagnoses(
    scores: DetectorScores,
    images: Sequence[LabelledImage],
    model: Model,
    inspected: Mapping[str, CheckedImage],
    pool: Pool,
    progress: Progress,
) -> None:
    """Diagnose the findings of these images, if the model can."""
    analysed = {result.matches.labelled.name for result in scores.results if result.matches.analysed}
    readable = [image for image in images if image.name in inspected and (image.crop or image.name in analysed)]
    wanted = evaluate_diagnosis.images_to_diagnose(readable, model)
    wanted = [replace(image, image_kind=inspected[image.name].image.image_kind) for image in wanted]
    regions = score_labelled(model, wanted, map=pool.map, progress=progress) if wanted else []
    if evaluate_diagnosis.has_two_steps(model):
        scores.regions += regions
    scores.diagnoses += evaluate_diagnosis.model_diagnoses(images, regions, model, inspected)


def dataset_problems(
    folder: Path,
    every_row: Sequence[LabelledImage],
    images: Sequence[LabelledImage],
    inspected: Mapping[str, CheckedImage],
) -> dict[str, dict[str, str]]:
    """What is amiss with the dataset itself, by kind and then by image."""
    misplaced = ((image.name, inspected[image.name].misplaced_truth) for image in images if image.name in inspected)
    unlisted = unlisted_images(folder, (image.path for image in every_row))
    return {
        "truth_outside_the_breast": {name: problem for name, problem in misplaced if problem},
        "images_not_listed": dict.fromkeys(unlisted, "the dataset has no row for it, so it was not evaluated"),
    }


def _worth_inspecting(
    images: Sequence[LabelledImage], every_row: Sequence[LabelledImage], model_known: bool, with_answers: bool
) -> list[LabelledImage]:
    if model_known:  # a patient is seen if any of her images was, chosen now or not
        patients = {image.patient for image in images}
        return [image for image in every_row if image.patient in patients]
    return [
        image
        for image in images
        if image.clusters
        or (with_answers and evaluate_diagnosis.is_proven_crop(image) and not evaluate_diagnosis.stated_pixels(image))
    ]


def _assess_pairs(pairs: Iterable[Pair], by: str | Sequence[str], seed: int, resamples: int) -> Comparison:
    results = [
        MatchedResult(match_image(labelled, findings), threshold=findings.threshold)
        if findings is not None
        else MatchedResult(match_image(labelled, None), "it has no findings")
        for labelled, findings in pairs
    ]
    images = [result.matches.labelled for result in results]
    detectors = {"findings": DetectorScores("The given findings", results)}
    return assess(images, detectors, by=group_columns(by, images), seed=seed, resamples=resamples)
