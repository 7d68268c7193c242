"""Check a model's pathology score outside the crops that it learnt from. Any model that diagnoses will do.

    python benchmarks/diagnosis.py [--model FILE | --method NAME] [--mias PATH] [--inbreast PATH] [--only fold=0]

mini-MIAS: the malignant clusters against the benign ones, each at its true place.
INbreast has no pathology, so images assessed as BI-RADS 4 to 6 stand against those assessed as 2. An image has the
highest `malignancy` of the clusters that `detect` marks. Many are assessed for a mass, so the second row keeps only
those BI-RADS 4 to 6 images that have a true cluster.

A figure is not independent if the model was trained on those images: the last column counts them.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np

import calcspot
from calcspot.datasets import load_dataset, read_image
from calcspot.evaluation.fingerprints import fingerprint, recognised
from calcspot.evaluation.intervals import Bootstrap, Sample
from calcspot.parallel.pool import open_pool
from calcspot.workflows.diagnose import diagnosing_model, diagnosis_of, score_labelled, score_places


def most_malignant_mark(model, labelled):
    """The diagnosis of the image's marked cluster with the highest malignancy; None if it has no mark."""
    image = read_image(labelled)
    marks = calcspot.detect(image, model=model).clusters
    if not marks:
        return None
    (scored,) = score_places(image, [max(marks, key=lambda mark: mark.malignancy).box], model)
    return diagnosis_of(model, scored.scores, scored.kind, doubted=scored.doubted)


def row(title, model, positives, negatives):
    """A line of the table, from two lists of (labelled image, diagnosis)."""
    if not (positives and negatives):
        return f"| {title} | {len(positives)} against {len(negatives)} | too few | | | |"
    samples = [
        Sample([diagnosis.pathology_score for _, diagnosis in side], [image.patient for image, _ in side])
        for side in (positives, negatives)
    ]
    patients = {*samples[0].patients, *samples[1].patients}
    auc, low, high = Bootstrap(patients).auc(*samples)
    interval = "" if low is None else f" ({low:.2f} to {high:.2f})"
    images = list({image.path: image for image, _ in positives + negatives}.values())
    seen = np.sum(recognised([fingerprint(read_image(image)) for image in images], model.description.card.image_hashes))
    return (
        f"| {title} | {len(positives)} against {len(negatives)}, {len(patients)} women | {auc:.2f}{interval} "
        f"| {answer_counts(positives)} | {answer_counts(negatives)} | {seen} of {len(images)} |"
    )


def answer_counts(pairs):
    answers = [diagnosis.pathology.answer if diagnosis.pathology else "normal" for _, diagnosis in pairs]
    return f"{answers.count('normal') + answers.count('benign')}, {answers.count('malignant')}"


def mias_rows(folder, model, pool):
    scored = score_labelled(model, [image for image in load_dataset(folder) if image.clusters], map=pool.map)
    sides = (
        [
            (region.image, diagnosis_of(model, region.scores, "film", doubted=region.doubted))
            for region in scored
            if region.truth == truth
        ]
        for truth in ("malignant", "benign")
    )
    return [row("mini-MIAS, malignant against benign", model, *sides)]


def inbreast_rows(folder, only, model, pool):
    images = [image for image in load_dataset(folder, only) if image.birads in (2, 4, 5, 6)]
    diagnoses = pool.map(partial(most_malignant_mark, model), images)
    marked = [(image, diagnosis) for image, diagnosis in zip(images, diagnoses, strict=True) if diagnosis]
    benign, suspicious = ([pair for pair in marked if (pair[0].birads == 2) == side] for side in (True, False))
    return [
        row("INbreast images with a mark, BI-RADS 4 to 6 against 2", model, suspicious, benign),
        row("The same, 4 to 6 with a true cluster", model, [pair for pair in suspicious if pair[0].clusters], benign),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--method")
    parser.add_argument("--mias", type=Path)
    parser.add_argument("--inbreast", type=Path)
    parser.add_argument("--only", metavar="COLUMN=VALUE,...", help="use only these rows of INbreast")
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    model = diagnosing_model(arguments.model, arguments.method)
    print("| Data | Sample | AUC | First class: cleared, called malignant | Second class: the same | Trained on |")
    print("|---" * 6 + "|")
    with open_pool(arguments.jobs) as pool:
        if arguments.mias:
            print(*mias_rows(arguments.mias, model, pool), sep="\n", flush=True)
        if arguments.inbreast:
            print(*inbreast_rows(arguments.inbreast, arguments.only, model, pool), sep="\n")


if __name__ == "__main__":
    main()
