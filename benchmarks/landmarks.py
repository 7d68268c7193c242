"""How near the nipple is found to model-labelled points, and the fit of the weights that find it.

python benchmarks/landmarks.py measure DATA
python benchmarks/landmarks.py fit DATA

DATA holds the datasets `inbreast` and `mias`. nipples.csv gives the centre of each nipple's base in stored pixels. A
model read those points from pictures, without the finder's answer. Where `seen` is no, the nipple itself did not show
and the point is where the ducts lead. Only women whose `role` is train are used in the fit.
"""

import csv
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp
from scipy.stats import binomtest
from timing import least_seconds

import calcspot
from calcspot.imaging.breast import Breast, prepare
from calcspot.imaging.landmarks import find_landmarks
from calcspot.imaging.landmarks.nipple import nipple_features, trace_skin_line
from calcspot.mammogram import Header

SPACING_MM = 0.1
TOLERANCE_MM = 5
LABEL_ERROR_MM = 2
WEIGHT_PENALTY = 2.0


@dataclass
class LabelledBreast:
    breast: Breast
    view: str
    nipple: np.ndarray  # in working pixels
    dataset: str
    patient: str
    seen: bool


def labelled_breasts(data, role):
    images = {
        Path(row["image"]).stem: row
        for dataset in ("inbreast", "mias")
        for row in csv.DictReader((data / dataset / "images.csv").read_text().splitlines())
    }
    for label in csv.DictReader(Path(__file__).with_name("nipples.csv").read_text().splitlines()):
        if label["role"] == role:
            row = images[label["image"]]
            image = calcspot.read(data / label["dataset"] / row["image"], spacing_mm=float(row["spacing_mm"]))
            breast = prepare(image, SPACING_MM)
            nipple = breast.frame.to_working((float(label["x"]), float(label["y"])))[0]
            yield LabelledBreast(breast, row["view"], nipple, label["dataset"], row["patient"], label["seen"] == "yes")


def example(labelled):
    """The features of a breast's skin line, and the probability that each of its points is the labelled one."""
    skin_line = trace_skin_line(labelled.breast)
    features = nipple_features(labelled.breast, skin_line, oblique=labelled.view == "MLO")
    distances_mm = np.hypot(*(skin_line.points - labelled.nipple).T) * SPACING_MM
    logits = -0.5 * (distances_mm / LABEL_ERROR_MM) ** 2
    return features, np.exp(logits - logsumexp(logits))


def fit(examples):
    """The weights of a softmax over each skin line, by penalised maximum likelihood."""
    tables = [(np.column_stack(list(features.values())), target) for features, target in examples]

    def loss_and_gradient(weights):
        loss, gradient = WEIGHT_PENALTY * weights @ weights, 2 * WEIGHT_PENALTY * weights
        for table, target in tables:
            log_probability = table @ weights - logsumexp(table @ weights)
            loss -= target @ log_probability
            gradient += (np.exp(log_probability) - target) @ table
        return loss, gradient

    names = list(examples[0][0])
    weights = minimize(loss_and_gradient, np.zeros(len(names)), jac=True, method="L-BFGS-B").x
    return dict(zip(names, weights.round(2).tolist(), strict=True))


def measure(data):
    print("| Women | Images | Number (women) | Within 5 mm (95% interval) | Median error, mm |\n|---|---|---|---|---|")
    seconds, muscles = [], []
    for role in ("test", "train"):
        errors = {"All": [], "INbreast": [], "MIAS": [], "Nipple visible": []}
        for labelled in labelled_breasts(data, role):
            time, (landmarks, _) = least_seconds(lambda one=labelled: find_landmarks(one.breast, Header(view=one.view)))
            seconds.append(time)
            error_mm = np.hypot(*(landmarks.nipple - labelled.nipple)) * SPACING_MM if landmarks else np.inf
            groups = ["All", "MIAS" if labelled.dataset == "mias" else "INbreast"] + ["Nipple visible"] * labelled.seen
            for group in groups:
                errors[group].append((error_mm, labelled.patient))
            if labelled.view == "MLO":
                muscles.append(bool(landmarks and landmarks.pectoral_line))
        for group, pairs in errors.items():
            errors_mm, patients = zip(*pairs, strict=True)
            near = binomtest(sum(error_mm <= TOLERANCE_MM for error_mm in errors_mm), len(errors_mm))
            low, high = near.proportion_ci()
            print(
                f"| {role} | {group} | {near.n} ({len(set(patients))}) | {near.statistic:.2f} ({low:.2f} to {high:.2f})"
                f" | {np.median(errors_mm):.1f} |"
            )
    print(f"A pectoral line in {sum(muscles)} of {len(muscles)} MLO views; {1000 * np.median(seconds):.1f} ms an image")


if __name__ == "__main__":
    command, folder = sys.argv[1:]
    if command == "fit":
        print("WEIGHTS =", fit([example(labelled) for labelled in labelled_breasts(Path(folder), "train")]))
    else:
        measure(Path(folder))
