"""How well and how fast clusters are joined into lesions.

python benchmarks/lesions.py INBREAST CACHE [--phantoms FIRST STOP] [--fold-0] [--method METHOD]

Phantom seeds under 1000 were used while the rules were chosen, and so were INbreast's folds 1 and 2.
"""

import argparse
import math
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import product
from pathlib import Path
from statistics import fmean

from cached_findings import dataset_view, phantom_views
from scipy.stats import binomtest
from timing import least_seconds

import calcspot
from calcspot.datasets import load_dataset
from calcspot.evaluation.matching import in_mm, location_hits
from calcspot.lesions import find_lesions
from calcspot.lesions.place import clock_of, quadrant_of


def share(count, total):
    """With its exact 95% interval, which takes the cases as independent."""
    if not total:
        return "none"
    low, high = binomtest(count, total).proportion_ci()
    return f"{count} of {total}, {count / total:.3f} ({low:.2f} to {high:.2f})"


def hit(cluster, true_clusters, spacing_mm):
    """The position of the true cluster that this one finds by the location rule, or None."""
    truth, mark = in_mm([each.box for each in true_clusters], 4, spacing_mm), in_mm([cluster.box], 4, spacing_mm)
    hits = location_hits(truth, mark)[0]
    return int(hits.argmax()) if hits.any() else None


def phantoms(seeds, model, cache):
    counts = Counter()
    for seed in seeds:
        views, truths, places = phantom_views(seed, model, cache)
        truth_of = {view.image: truth for view, truth in zip(views, truths, strict=True)}
        marked = [{hit(cluster, truth_of[view.image], 0.1) for cluster in view.findings.clusters} for view in views]
        marked_twice, joined = set.intersection(*marked) - {None}, set()
        for lesion in (lesion for lesion in find_lesions(views) if len(lesion.sightings) == 2):
            first, second = (hit(each.cluster, truth_of[each.image], 0.1) for each in lesion.sightings)
            counts["pairs"] += 1
            if first is not None and first == second:
                joined.add(first)
                offset_mm = places[first].outer_mm, places[first].upper_mm
                counts["right"] += 1
                if lesion.clock and (true_clock := clock_of(offset_mm, lesion.laterality)):
                    counts["placed"] += 1
                    counts["quadrant"] += lesion.quadrant == quadrant_of(offset_mm)
                    counts["clock"] += abs(math.remainder(lesion.clock - true_clock, 12)) <= 1
        counts["marked twice"] += len(marked_twice)
        counts["joined"] += len(marked_twice & joined)
    print(f"{len(seeds)} phantom breasts with 2 to 4 lesions")
    print("  Pairs that are right:", share(counts["right"], counts["pairs"]))
    print("  Lesions marked in both views that are joined:", share(counts["joined"], counts["marked twice"]))
    print("  Quadrant right:", share(counts["quadrant"], counts["placed"]))
    print("  Clock within an hour:", share(counts["clock"], counts["placed"]))


def real_studies(studies, images):
    """Whether true clusters are joined, and whether a partner tells true lesions from false ones."""
    breasts, partnered = Counter(), Counter()
    for views in studies:
        lesions = find_lesions(views)

        def is_true(sighting):
            image = images[sighting.image]
            return hit(sighting.cluster, image.clusters, image.spacing_mm) is not None

        for side in "LR":
            showing = [view for view in views if view.header.laterality == side and images[view.image].clusters]
            if {view.header.view for view in showing} == {"CC", "MLO"}:
                true_views = [sum(map(is_true, each.sightings)) for each in lesions if each.laterality == side]
                breasts[("not marked", "marked but not joined", "joined")[max(true_views, default=0)]] += 1
                print(f"  {showing[0].image}: true clusters in each lesion {true_views}")
        for lesion in lesions:
            sides = {view.header.view for view in views if view.header.laterality == lesion.laterality}
            benign = all(images[each.image].columns["birads"] in ("1", "2") for each in lesion.sightings)
            if len(sides) == 2 and (benign or any(map(is_true, lesion.sightings))):
                partnered[benign, len(lesion.views) == 2] += 1
    print("Breasts with a true cluster in both views:", dict(breasts))
    for name, benign in (("True lesions", False), ("Lesions in BI-RADS 1 and 2 breasts", True)):
        joined = partnered[benign, True]
        print(f"{name} that have a partner:", share(joined, joined + partnered[benign, False]))


def strangers(views):
    """How often a mark is given a partner in another woman's unmarked view, where it can have none."""
    partnered = [
        len(lesion.sightings) > 1
        for view, other in product(views, views)
        if view.findings.clusters and not other.findings.clusters
        if view.header.patient_id != other.header.patient_id and view.header.view != other.header.view
        for lesion in find_lesions([view, replace(other, header=replace(view.header, view=other.header.view))])
    ]
    marks = sum(len(view.findings.clusters) for view in views)
    print(f"Partnered in another woman's view: {fmean(partnered):.3f} of {len(partnered)} trials with {marks} marks")


def speed(studies):
    for name, chosen in (("real", studies), ("marked", [each for each in studies if find_lesions(each)])):
        repeated = [chosen[index % len(chosen)] for index in range(10_000)]
        seconds, _ = least_seconds(lambda repeated=repeated: sum(len(find_lesions(views)) for views in repeated))
        print(f"10,000 {name} studies: {seconds:.1f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inbreast", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("--phantoms", type=int, nargs=2, default=(1000, 1090))
    parser.add_argument("--fold-0", action="store_true", help="include fold 0")
    parser.add_argument("--method")
    arguments = parser.parse_args()
    model = calcspot.load_model(method=arguments.method)
    phantoms(range(*arguments.phantoms), model, arguments.cache)

    images = {image.name: image for image in load_dataset(arguments.inbreast, None if arguments.fold_0 else "fold=1,2")}
    by_patient = defaultdict(list)
    for image in images.values():
        if view := dataset_view(image, model, arguments.cache):
            by_patient[image.patient].append(view)
    real_studies(list(by_patient.values()), images)
    strangers([view for views in by_patient.values() for view in views])
    speed(list(by_patient.values()))


if __name__ == "__main__":
    main()
