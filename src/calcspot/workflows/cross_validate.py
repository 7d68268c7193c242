"""Methods trained and tested on folds of one dataset."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from calcspot.datasets import patient_folds, with_kind
from calcspot.datasets.loading import load_dataset, load_every_row
from calcspot.evaluation.assessment import Comparison, distinct_names
from calcspot.methods import load_model
from calcspot.parallel.pool import open_pool
from calcspot.progress import Progress, silent
from calcspot.reports.evaluation import write_evaluation
from calcspot.sources.inputs import Input
from calcspot.workflows.check_images import check_images, seen_patients
from calcspot.workflows.evaluation.assess import DetectorScores, assess
from calcspot.workflows.evaluation.detector_runs import DetectorRun, results_subfolders
from calcspot.workflows.evaluation.evaluate import add_diagnoses, dataset_problems, group_columns
from calcspot.workflows.evaluation.match_results import match_results
from calcspot.workflows.train import Recipe, train_checked

_POOLED = "Each fold is marked at its own model's threshold. The curves pool the folds' scores."


def cross_validate(
    dataset: Path,
    recipes: Sequence[Recipe],
    folds: int,
    out: Path,
    *,
    only: str | None = None,
    image_kind: str | None = None,
    by: Sequence[str] = (),
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Comparison:
    """Split by patient, score each fold with a model trained on the others, and pool the folds.

    All recipes get the same folds, drawn with the first one's seed. The models are kept in `out`/folds, so that an
    interrupted run goes on where it stopped.
    """
    images, seed = with_kind(load_dataset(dataset, only), image_kind), recipes[0].seed
    columns = group_columns(by, images)
    fold_of = dict(zip((image.patient for image in images), patient_folds(images, folds, seed), strict=True))
    names, detectors = distinct_names(recipe.method for recipe in recipes), {}
    with open_pool(jobs, scheduler) as pool:
        checked = check_images(images, pool, progress, for_training=True)
        usable, inspected = checked.usable, checked.read
        for name, recipe, subfolder in zip(names, recipes, results_subfolders(names), strict=True):
            subject = f"Method {recipe.method}, {folds}-fold cross-validation by patient, seed {seed}"
            scores = detectors[name] = DetectorScores(subject, notes=[_POOLED])
            scores.seen = set()  # by the model that training started from, or under another id
            for fold in range(folds):
                training = [one for one in usable if fold_of[one.image.patient] != fold]
                model_name = f"{recipe.method}-fold-{fold + 1}"
                path = out / "folds" / f"{model_name}-{recipe.key(training)}.calcspot"
                if not path.exists():
                    train_checked(training, recipe, path, model_name, pool, partial(_of_fold, progress, fold, folds))
                model, held_out = load_model(path), [image for image in images if fold_of[image.patient] == fold]
                run = DetectorRun(name, out / subfolder, model, must_run=True)
                run.analyse(dataset, [Input.of(image) for image in held_out], jobs, scheduler, progress)
                scores.results += match_results(held_out, out / subfolder, pool, progress)
                add_diagnoses(scores, held_out, model, inspected, pool, progress)
                own = (one for one in usable if fold_of[one.image.patient] == fold)
                scores.seen |= seen_patients(own, model) or set()
    place_of = {image.name: place for place, image in enumerate(images)}
    for scores in detectors.values():
        scores.results.sort(key=lambda result: place_of[result.matches.labelled.name])
    problems = dataset_problems(dataset, load_every_row(dataset), images, inspected)
    comparison = assess(images, detectors, by=columns, seed=seed, dataset_problems=problems)
    write_evaluation(comparison, out)
    return comparison


def _of_fold(progress: Progress, fold: int, folds: int, stage: str, done: int, total: int) -> None:
    progress(f"Fold {fold + 1} of {folds}: {stage}", done, total)
