"""Whether a place survives turning the image, whether wrong labels are noticed, and the fit of the posture's weights.

python benchmarks/orientations.py measure DATA
python benchmarks/orientations.py fit DATA

DATA holds the datasets `inbreast` and `mias`. The fit uses INbreast's folds 1 and 2, the MIAS films whose role is
train, and phantoms. The measurement uses the others.
"""

import csv
import sys
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import replace
from itertools import cycle, product
from pathlib import Path

import numpy as np
from lesions import share
from scipy.optimize import minimize
from scipy.special import log_softmax

import calcspot
from calcspot.findings import Findings
from calcspot.imaging.breast import prepare
from calcspot.imaging.landmarks import find_landmarks
from calcspot.imaging.landmarks.nipple import trace_skin_line
from calcspot.imaging.landmarks.pectoral import find_muscle
from calcspot.imaging.landmarks.posture import posture_features
from calcspot.imaging.upright import prepare_upright
from calcspot.lesions import NippleAxes, View
from calcspot.mammogram import Header
from calcspot.simulation.phantom import ORIENTATIONS, phantom_case
from calcspot.studies.orientation import Turn, turned_image

SPACING_MM = 0.3
TOLERANCE_MM = 5
WEIGHT_PENALTY = 0.1


def images(data, held_out):
    """Each with the header that its usual hanging has."""
    for dataset in ("inbreast", "mias"):
        for row in csv.DictReader((data / dataset / "images.csv").read_text().splitlines()):
            if (row.get("fold") == "0" or row.get("role") == "test") == held_out:
                image = calcspot.read(data / dataset / row["image"], spacing_mm=float(row["spacing_mm"]))
                side = row.get("laterality")
                image.header = Header(
                    laterality=side, view=row["view"], orientation=ORIENTATIONS.get((side, row["view"]))
                )
                yield dataset, image


def example(image):
    breast = prepare(image, SPACING_MM)
    wall_x = trace_skin_line(breast).chest_wall_x
    upside_down = replace(breast, pixels=breast.pixels[::-1], mask=breast.mask[::-1])
    return posture_features(breast, *(find_muscle(way, wall_x).evidence for way in (breast, upside_down)))


def fit(data):
    phantoms = [view.image for seed in range(4) for view in phantom_case(seed, small=seed > 1, normal=True)]
    examples = [
        (example(image), image.header.view) for image in (*(each for _, each in images(data, False)), *phantoms)
    ]
    table = np.array([[list(way.values()) for way in ways] for ways, _ in examples])
    oblique = [int(view == "MLO") for _, view in examples]

    def loss(weights):
        log_probabilities = log_softmax(np.c_[np.zeros(len(table)), table @ weights], axis=1)
        return WEIGHT_PENALTY * weights @ weights - log_probabilities[range(len(table)), oblique].sum()

    weights = minimize(loss, np.zeros(table.shape[2]), method="L-BFGS-B").x
    print("WEIGHTS =", dict(zip(examples[0][0][0], weights.round(2).tolist(), strict=True)))


def axes_of(breast, image, header):
    landmarks, _ = find_landmarks(breast, header)
    findings = Findings(
        spacing_mm=image.spacing_mm, landmarks=landmarks and breast.frame.landmarks_to_stored(landmarks)
    )
    return NippleAxes.of(View("", header, findings))


def measure(data):
    counts = defaultdict(Counter)
    turns = cycle([Turn(*ways) for ways in product((False, True), repeat=3)][1:])  # one for each image
    for dataset, image in images(data, True):
        breast, header = prepare(image, SPACING_MM), image.header
        axes = axes_of(breast, image, header)
        counts[f"{dataset}, as it is"]["placed" if axes else "withheld"] += 1
        wrong = replace(header, view="CC" if header.view == "MLO" else "MLO", orientation=None)
        counts[f"{header.view} labelled {wrong.view}"]["placed" if axes_of(breast, image, wrong) else "withheld"] += 1
        if axes is None or dataset == "mias":
            continue
        margin = round(10 / image.spacing_mm[1])
        for rows in (np.s_[: round(axes.nipple[1]) - margin], np.s_[round(axes.nipple[1]) + margin :]):
            field = calcspot.Mammogram(image.pixels[rows], image.spacing_mm, tissue_bright=True)
            with suppress(calcspot.InputError):
                found = axes_of(prepare(field, SPACING_MM), field, header)
                counts["Cut 10 mm short of the nipple"]["placed" if found else "withheld"] += 1
        place_mm = 40, 20
        point = axes.nipple + np.dot(place_mm, [axes.backwards, axes.outwards]) / image.spacing_mm
        turn = next(turns)
        stored = turned_image(image, turn)
        headers = {"true orientation": stored.header}
        if header.view == "MLO":
            headers["MLO with no orientation"] = replace(stored.header, orientation=None)
            headers["MLO with the unturned orientation"] = header
        for name, stated in headers.items():
            outcome, stored.header = "withheld", stated
            if found := axes_of(prepare_upright(stored, SPACING_MM), stored, stated):
                moved_mm = np.subtract(found.locate(turn.place(point, image.width, image.height)[0]), place_mm)
                outcome = "the same place" if np.hypot(*moved_mm) <= TOLERANCE_MM else "moved"
            counts[f"Turned, {name}"][outcome] += 1
    for name, outcomes in counts.items():
        print(name, *(f"\n  {outcome}: {share(count, outcomes.total())}" for outcome, count in outcomes.items()))


if __name__ == "__main__":
    command, folder = sys.argv[1:]
    {"fit": fit, "measure": measure}[command](Path(folder))
