"""Rebuild the wavelet paper's results from MIAS: Table 1, segmentation pictures, score plot, ROC and FROC.

    python benchmarks/wavelet_paper.py path/to/mias --out DIR [--also path/to/inbreast --only fold=1,2]

Table 1 is the method as published, on the clusters and as many normal regions, drawn afresh many times. The curves
are those of both variants, cross-validated by patient. With --also, they train on that dataset too, and are scored on
each apart. The pictures show the dataset's images, so its terms of use hold for them. wavelet_crops.py rebuilds
Table 1 on a dataset of crops.
"""

import argparse
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from calcspot.cli.common import progress_display
from calcspot.datasets import load_datasets, patient_folds, read_image
from calcspot.evaluation import evaluate
from calcspot.methods.diagnosis.figures import balanced_accuracy_interval, score_figures
from calcspot.methods.diagnosis.wording import FINDING, PATHOLOGY
from calcspot.methods.interface import Training
from calcspot.methods.wavelet.classification import PcaSvm, PrincipalComponents
from calcspot.methods.wavelet.paper_features import WAVELETS, cut_out, describe_regions
from calcspot.methods.wavelet.segmentation import segment, stretch
from calcspot.methods.wavelet.settings import NEW_MODELS
from calcspot.methods.wavelet.training.first_step import FOLDS
from calcspot.methods.wavelet.training.run import cross_validate
from calcspot.methods.wavelet.training.samples import regions_of
from calcspot.parallel.pool import open_pool
from calcspot.storage.atomic import write_atomically

PUBLISHED = NEW_MODELS["published"]
NAMES = dict(zip(WAVELETS, ("No wavelet", "Haar", "DB4", "DT-CWT"), strict=True))
QUESTIONS = (FINDING, PATHOLOGY)
INNER_FOLDS = 3


class Region(NamedTuple):
    image: object
    truth: str
    pixels: np.ndarray


def cut_regions(labelled):
    known = regions_of(labelled, read_image(labelled), PUBLISHED)
    return [Region(labelled, *pair) for pair in zip(known.truths, cut_out(known.breast, known.boxes), strict=True)]


def answer_to(question, truth):
    """Whether the answer is yes; None if the question does not apply to such a region."""
    return truth != "normal" if question == FINDING else {"benign": False, "malignant": True}.get(truth)


def draw_regions(by_image, seed):
    """Every abnormal region, then as many normal ones, each from a film of its own."""
    abnormal = [region for own in by_image for region in own if region.truth != "normal"]
    normal = [own for own in by_image if own and own[0].truth == "normal"]
    random = np.random.default_rng(seed)
    films = random.choice(len(normal), len(abnormal), replace=len(normal) < len(abnormal))
    return abnormal + [normal[film][random.integers(len(normal[film]))] for film in films]


def left_out_accuracies(features, labels, images, seed):
    """The accuracy when each region is left out in turn, and when each patient is. PcaSvm.fit sees only the rest."""
    patients, folds = np.array([image.patient for image in images]), patient_folds(images, INNER_FOLDS, seed)

    @cache
    def right(held):
        rest = np.setdiff1d(np.arange(len(labels)), held)
        scores = PcaSvm.fit(features[rest], labels[rest], folds[rest]).scores(features[list(held)])
        return np.count_nonzero((scores > 0) == labels[list(held)])

    protocols = np.arange(len(labels))[:, None], [np.flatnonzero(patients == one) for one in set(patients)]
    return [sum(right(tuple(held)) for held in protocol) / len(labels) for protocol in protocols]


def run_draw(task):
    """One draw's accuracies for one step: [features: 14 or 16, wavelet, protocol]."""
    seed, question, drawn = task
    drawn = [region for region in drawn if answer_to(question, region.truth) is not None]
    labels = np.array([answer_to(question, region.truth) for region in drawn])
    pixels, images = np.array([region.pixels for region in drawn]), [region.image for region in drawn]
    sixteen = [describe_regions(pixels, wavelet, PUBLISHED) for wavelet in NAMES]
    patients = [len({image.patient for image in np.array(images)[side]}) for side in (labels, ~labels)]
    table = [[left_out_accuracies(one[..., :end], labels, images, seed) for one in sixteen] for end in (-2, None)]
    return table, patients


def table_1(draws, map, progress):
    # The second step has no normal regions: its repeats differ only in their inner folds.
    counts = dict(zip(QUESTIONS, (len(draws), -(-len(draws) // 4)), strict=True))
    tasks = [(seed, question, draws[seed]) for question, count in counts.items() for seed in range(count)]
    runs = {question: [] for question in QUESTIONS}
    for done, ((_, question, _), run) in enumerate(zip(tasks, map(run_draw, tasks), strict=True), 1):
        runs[question].append(run)
        progress("Table 1", done, len(tasks))
    lines = [
        f"Accuracy in percent: the mean (95% interval by patient) [range] over {counts[FINDING]} draws of "
        f"{len(draws[0]) // 2} normal regions, and {counts[PATHOLOGY]} repeats of the second step.",
        "",
        "| Wavelet | Features | "
        + " | ".join(
            f"{question}, leave one {unit} out" for question, unit in product(QUESTIONS, ("region", "patient"))
        )
        + " |",
        "|---" * 6 + "|",
    ]
    for (size, count), (row, (wavelet, name)) in product(enumerate((14, 16)), enumerate(NAMES.items())):
        cells = []
        for question, protocol in product(QUESTIONS, range(2)):
            tables, patients = zip(*runs[question], strict=True)
            values = np.array(tables)[:, size, row, protocol]
            low, high = balanced_accuracy_interval(values.mean(), *np.mean(patients, axis=0))
            cells.append(f"{percent(values.mean(), low, high)} [{100 * values.min():.0f} to {100 * values.max():.0f}]")
        lines.append(f"| {name} | {count - 3 * (wavelet == 'none')} | {' | '.join(cells)} |")
    return lines


def percent(value, low, high):
    return f"{100 * value:.0f}" + ("" if low is None else f" ({100 * low:.0f} to {100 * high:.0f})")


def segmentation_pictures(drawn):
    shown = [region for region in drawn if region.truth != "normal"]
    shown = shown[:: max(1, len(shown) // 8)][:8]
    titles = "Stretched", "Difference", "Kirsch edges", "Edge mask", "Reconstruction", "Wavelet mask", "AND"
    figure = Figure(figsize=(1.7 * len(shown), 12), layout="constrained")
    for column, region in zip(figure.subplots(len(titles), len(shown), squeeze=False).T, shown, strict=True):
        pixels = stretch(region.pixels)
        stages = segment(pixels, np.ones(pixels.shape, bool), PUBLISHED)
        pictures = stages.difference, stages.edges, stages.edge_mask, stages.heights, stages.wavelet_mask, stages.specks
        for axes, title, picture in zip(column, titles, (pixels, *pictures), strict=True):
            axes.imshow(picture, cmap="gray", interpolation="nearest")
            axes.set(xticks=[], yticks=[], ylabel=title if region is shown[0] else None)
        column[0].set_title(region.image.path.stem)
    return figure


def score_plot(drawn):
    figure = Figure(figsize=(10, 7), layout="constrained")
    abnormal = np.array([region.truth != "normal" for region in drawn])
    for axes, (wavelet, name) in zip(figure.subplots(2, 2).flat, NAMES.items(), strict=True):
        features = describe_regions(np.array([region.pixels for region in drawn]), wavelet)[:, 0]
        scores = PrincipalComponents.fit(features).comprehensive_score(features)
        axes.plot(scores[abnormal], "^", label="Abnormal")
        axes.plot(scores[~abnormal], "o", fillstyle="none", label="Normal")
        axes.set(title=name, xlabel="Region", ylabel="Comprehensive score")
    axes.legend()
    return figure


def cross_validated(datasets, run):
    """The table of both variants on each dataset, their ROC plot and their FROC plot."""
    roc, froc = (Figure(figsize=(6.4, 5), layout="constrained").subplots() for _ in range(2))
    lines = [f"Percent (95% interval), by {FOLDS}-fold cross-validation over patients.", ""]
    lines += ["| Variant | Dataset | Figure | Value | Sample |", "|---" * 5 + "|"]
    for variant in NEW_MODELS:
        validation = cross_validate(run, variant)
        for name, images in datasets.items():
            patients, label = {image.patient for image in images}, f"{variant}, {name}"
            regions = [region for region in validation.regions if region.patient in patients]
            whole = evaluate([pair for pair in validation.findings if pair[0].patient in patients], resamples=1000)
            keys = [key for key in ("cluster@0.2", "cluster@0.65", "cluster@1.85", "calc@10") if key in whole.figures]
            for one in score_figures(regions) + [whole.figures[key] for key in keys]:
                value = percent(one.value, one.low, one.high)
                lines.append(f"| {variant} | {name} | {one.name} | {value} | {one.sample} |")
            for question, style in zip(QUESTIONS, "-:", strict=True):
                step = "finding" if question == FINDING else "pathology"
                pairs = [(answer_to(question, one.truth), getattr(one.scores, step)) for one in regions]
                if pairs := [pair for pair in pairs if None not in pair]:
                    roc.plot(*roc_curve(*zip(*pairs, strict=True))[:2], style, label=f"{question}: {label}")
            if curve := whole.curves.get("cluster"):
                value, low, high = np.array(curve.sensitivities, float).T
                (line,) = froc.step(curve.false_rates, value, where="post", label=label)
                froc.fill_between(curve.false_rates, low, high, step="post", color=line.get_color(), alpha=0.1, lw=0)
    froc.plot(1.85, 0.835, "k*", label="The paper, on its private images")
    roc.plot((0, 1), (0, 1), color="silver", linewidth=0.8)
    roc.set(title="Regions: ROC", xlabel="False positive fraction", ylabel="True positive fraction")
    froc.set(title="Whole images: FROC", xlabel="False positives per image", ylabel="Sensitivity", xlim=(0, 3))
    for axes in (roc, froc):
        axes.legend(fontsize=8)
    return lines, roc.figure, froc.figure


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("mias", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--also", type=Path, help="another dataset, for the cross-validated variants")
    parser.add_argument("--only", metavar="COLUMN=VALUE,...", help="use only these rows")
    parser.add_argument("--draws", type=int, default=20, help="of the normal regions; 0 leaves Table 1 out")
    parser.add_argument("--seed", type=int, default=0, help="of the cross-validated variants")
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    folders, out = [folder.resolve() for folder in (arguments.mias, arguments.also) if folder], arguments.out
    everything = load_datasets(folders, arguments.only)
    datasets = {folder.name: [one for one in everything if one.path.is_relative_to(folder)] for folder in folders}
    out.mkdir(parents=True, exist_ok=True)

    with open_pool(arguments.jobs) as pool, progress_display() as progress:
        by_image = list(pool.map(cut_regions, datasets[folders[0].name]))
        draw = partial(draw_regions, by_image)
        variants, roc, froc = cross_validated(
            datasets, Training(everything, arguments.seed, progress=progress, map=pool.map)
        )
        tables = {"variants": variants}
        if arguments.draws:
            tables["table-1"] = table_1([draw(seed) for seed in range(arguments.draws)], pool.map, progress)
    plots = {"segmentation": segmentation_pictures(draw(0)), "scores": score_plot(draw(0)), "roc": roc, "froc": froc}
    for name, figure in plots.items():
        figure.savefig(out / f"{name}.png", dpi=120)
    for name, lines in tables.items():
        write_atomically(out / f"{name}.md", text := "\n".join(lines) + "\n")
        print(text)


if __name__ == "__main__":
    main()
