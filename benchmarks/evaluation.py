"""Time `evaluate` on made-up results, from one study to 10,000: alone, compared, split by a column, and on outcomes.

    python benchmarks/evaluation.py [--studies N...] [--release SRC]

With `--release`, the single run is also timed with the package in that folder. The bootstrap's baseline is the usual
way to the same intervals: scikit-learn's `roc_curve` on each resample of the patients.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np
from sklearn.metrics import roc_auc_score, roc_curve

from calcspot.datasets import LabelledImage, TrueCalcification, TrueCluster, write_dataset
from calcspot.evaluation.intervals import RESAMPLES, Bootstrap, Sample
from calcspot.findings import Calcification, Cluster, Findings
from calcspot.mammogram import Header
from calcspot.storage.results import Result, result_path, result_to_json

SPECKS_AN_IMAGE = 20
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


def write_studies(folder, studies):
    """A dataset of four views a study, with two runs' results and a table of outcomes. One in ten has a cluster."""
    images = []
    for number in range(4 * studies):
        study, view = divmod(number, 4)
        boxes = [(100, 100, 200, 200)] * (study % 10 == 0 and view < 2)
        points = random.uniform(0, 2000, (12 if boxes or study % 10 == 1 else 0, 2))
        truth = tuple(TrueCalcification(*point) for point in points.tolist()), tuple(map(TrueCluster, boxes))
        marking, name = "complete" if len(points) else "normal", f"{study}/{view}.png"
        columns = {"density": "ABCD"[study % 4]}
        images.append(LabelledImage(name, folder / name, str(study), 0.1, marking, None, *truth, columns))
        header = Header(str(study), f"A{study}", f"1.2.{study}", f"1.3.{number}", laterality="LLRR"[view])
        for run in ("first", "second"):
            findings = findings_round(points, boxes)
            save(folder.parent / run, Result(name, "analysed", None, findings, spacing_mm=(0.1, 0.1), header=header))
    write_dataset(folder, images)
    rows = "".join(f"A{study},{study % 10 == 0}\n" for study in range(studies))
    (folder.parent / "outcomes.csv").write_text("accession,outcome\n" + rows)


def time_process(label, arguments, source=None):
    """Print the wall time, the CPU time with that of its workers, and the main process's peak memory."""
    environment = os.environ | ({"PYTHONPATH": source} if source else {})
    start = perf_counter()
    process = subprocess.Popen(
        [sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=environment
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    cpu_s = usage.ru_utime + usage.ru_stime
    print(
        f"  {label:<38}{perf_counter() - start:7.1f} s {cpu_s:7.1f} CPU s {usage.ru_maxrss / 1e3:6.0f} MB", flush=True
    )


def time_studies(root, studies, release):
    print(f"{studies:,} studies")
    write_studies(root / "dataset", studies)
    command = ["-m", "calcspot", "evaluate", root / "dataset", "--out", root / "out", "--results", root / "first"]
    time_process("one run", command)
    if release:
        time_process("one run, with the release", command, release)
    time_process("two runs, --by density", [*command, "--results", root / "second", "--by", "density"])
    script = "import calcspot, sys; calcspot.evaluate(sys.argv[1], results=sys.argv[2])"
    time_process("one run, from Python", ["-c", script, root / "dataset", root / "first"])
    time_process("one run, --outcomes", [*command, "--outcomes", root / "outcomes.csv"])


def compare_bootstraps(patients=50):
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
    parser.add_argument("--studies", type=int, nargs="+", default=[1, 50, 10_000])
    parser.add_argument("--release", metavar="SRC", help="the folder that holds another version's calcspot package")
    arguments = parser.parse_args()
    compare_bootstraps()
    for studies in arguments.studies:
        with tempfile.TemporaryDirectory() as scratch:
            time_studies(Path(scratch), studies, arguments.release)


if __name__ == "__main__":
    main()
