"""Time `evaluate` with its bootstrap at one and ten times a usual size, on made-up results.

    python benchmarks/evaluation.py [--outcome-results N]

The baseline is the usual way to the same intervals: scikit-learn's `roc_curve` on each resample of the patients.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np
import psutil
from sklearn.metrics import roc_auc_score, roc_curve

from calcspot.datasets import LabelledImage, TrueCalcification, TrueCluster, write_dataset
from calcspot.evaluation.intervals import RESAMPLES, Bootstrap, Sample
from calcspot.findings import Calcification, Cluster, Findings
from calcspot.mammogram import Header
from calcspot.storage.index import INDEX_FOLDER, Entry, Receipt, open_index
from calcspot.storage.results import Result, result_path, result_to_json

USUAL_IMAGES = 200
SPECKS_AN_IMAGE = 100
random = np.random.default_rng(0)


def findings_round(points, boxes, specks=SPECKS_AN_IMAGE):
    """Marks on the true points and boxes, which score higher than the false ones."""
    places = np.vstack([points, random.uniform(0, 2000, (specks - len(points), 2))]).round(1)
    scores = (random.normal(size=specks) + 2.5 * (np.arange(specks) < len(points))).round(4)
    clusters = [(box, random.normal(2)) for box in boxes] + [((900, 900, 990, 990), random.normal()) for _ in range(3)]
    return Findings(
        tuple(
            Calcification(x, y, score, score > 2)
            for (x, y), score in zip(places.tolist(), scores.tolist(), strict=True)
        ),
        tuple(Cluster(box, score, score > 1.5) for box, score in clusters),
    )


def save(folder, result):
    path = result_path(folder, result.image)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(result_to_json(result))


def labelled_results(folder, count):
    images = []
    for number in range(count):
        points = random.uniform(0, 2000, (12 if number % 3 else 0, 2))
        boxes = [(100, 100, 200, 200)] * (number % 12 == 1)
        truth = tuple(TrueCalcification(*point) for point in points.tolist()), tuple(map(TrueCluster, boxes))
        marking = "complete" if number % 3 else "normal"
        images.append(LabelledImage("", folder / f"{number}.png", str(number // 4), 0.1, marking, None, *truth))
        save(folder / "results", Result(f"{number}.png", "analysed", findings=findings_round(points, boxes)))
    write_dataset(folder, images)
    return [folder, "--results", folder / "results"]


def archive_results(folder, count):
    """Four views a study, with the index that `detect` leaves. One study in fifty is positive."""
    kinds = [[findings_round(np.empty((0, 2)), [(0, 0, 9, 9)] * positive) for _ in range(200)] for positive in (0, 1)]
    with open_index(folder) as index:
        for number in range(count):
            study = number // 4
            header = Header(f"P{study // 2}", f"A{study}", f"1.2.{study}", f"1.3.{number}", laterality="LR"[number % 2])
            findings = kinds[study % 50 == 0][random.integers(200)]
            result = Result(f"{study}/{number}.dcm", "analysed", None, findings, spacing_mm=(0.1, 0.1), header=header)
            save(folder, result)
            index.add(Receipt(result.image, "", "", "", None, "", None, "analysed"), Entry.of(result, ""))
    table = folder.with_suffix(".csv")
    table.write_text("accession,outcome\n" + "".join(f"A{study},{study % 50 == 0}\n" for study in range(count // 4)))
    return [folder, "--outcomes", table]


def time_command(label, arguments, out):
    start, peak = perf_counter(), 0
    command = [sys.executable, "-m", "calcspot", "evaluate", *map(str, arguments), "--out", str(out)]
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        try:
            peak = max(peak, process.memory_info().rss)
            process.wait(0.05)
        except psutil.TimeoutExpired:
            pass
    assert process.wait() == 0, command
    print(f"{label:<52}{perf_counter() - start:7.1f} s {peak / 1e6:6.0f} MB", flush=True)


def compare_bootstraps(patients=USUAL_IMAGES // 4):
    """An ROC curve and its AUC, with intervals, over 30 true and 130 false candidates a patient."""
    true, false = random.normal(2, 1, (patients, 30)), random.normal(0, 1, (patients, 130))
    axis = np.linspace(0, 1, 101)
    start = perf_counter()
    samples = [Sample(some.ravel(), np.repeat(range(patients), some.shape[1]).tolist()) for some in (true, false)]
    bootstrap = Bootstrap(range(patients))
    ours = bootstrap.auc(*samples)
    bootstrap.sensitivities(*samples, samples[1], axis)
    middle = perf_counter()
    labels, aucs = np.repeat([1, 0], [true.size, false.size]), []
    for draw in random.integers(patients, size=(RESAMPLES, patients)):
        x, y, _ = roc_curve(labels, np.concatenate([true[draw].ravel(), false[draw].ravel()]))
        aucs.append(np.trapezoid(y, x))
    baseline_s = perf_counter() - middle
    plain = roc_auc_score(labels, np.concatenate([true.ravel(), false.ravel()])), *np.percentile(aucs, (2.5, 97.5))
    ours_s = middle - start
    print(f"Bootstrap of an ROC: {ours_s:.3f} s, scikit-learn {baseline_s:.2f} s, {baseline_s / ours_s:.0f}x")
    print(f"  AUC and interval: {np.round(ours, 4)}, scikit-learn {np.round(plain, 4)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--outcome-results", type=int, default=100_000)
    largest = parser.parse_args().outcome_results
    compare_bootstraps()
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        for count in (USUAL_IMAGES, 10 * USUAL_IMAGES):
            time_command(f"--results, {count:,} images", labelled_results(root / f"set{count}", count), root / "out")
        for count in (largest // 10, largest):
            arguments = archive_results(root / f"archive{count}", count)
            time_command(f"--outcomes, {count:,} results", arguments, root / "out")
            (arguments[0] / INDEX_FOLDER).rename(root / f"index{count}")
            time_command(f"--outcomes, {count:,} results with no index", arguments, root / "out")


if __name__ == "__main__":
    main()
