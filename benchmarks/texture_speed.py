"""Time the texture method's three heavy parts against the usual library calls, on one core, and compare the results.

    python benchmarks/texture_speed.py glcm
    python benchmarks/texture_speed.py selection [--whole-baseline]
    python benchmarks/texture_speed.py detection IMAGE [--spacing MM] [--model FILE]

Times are processor times. scikit-learn needs many minutes for SFS and SBS on 3,000 x 56, so by default its time is
estimated from a random sample of the subsets on the two paths, and whole searches are compared on a smaller problem.
"""

import argparse
import resource

import cv2
import numpy as np
from threadpoolctl import threadpool_limits
from timing import least_seconds

COST, GAMMA = 8, 2**-7
SAMPLED_SUBSETS = 40


def glcm(_):
    from mahotas.features import haralick

    from calcspot.imaging.glcm import FEATURES, glcm_features

    # Of mahotas' 13 features these are ours too. Its second and fourth directions are our fourth and second.
    shared = ["energy", "contrast", "correlation", "sum of squares variance", "inverse difference moment"]
    shared += ["sum average", None, "sum entropy", "entropy", "difference variance", "difference entropy"]
    columns, rows = zip(*((column, FEATURES.index(name)) for column, name in enumerate(shared) if name), strict=True)
    random = np.random.default_rng(0)
    print("| Patches | mahotas, µs | calcspot, µs | Ratio | Largest difference |\n|---|---|---|---|---|")
    for name, values in {
        "like tissue": random.normal(16, 2, (2000, 16, 16)),
        "all 32 levels alike": random.uniform(0, 32, (2000, 16, 16)),
    }.items():
        patches = values.clip(0, 31).astype(np.uint8)
        patches[:, 0, 0] = 31  # mahotas takes the number of levels from the patch
        theirs_s, theirs = least_seconds(lambda p=patches: [haralick(one, use_x_minus_y_variance=True) for one in p], 3)
        ours_s, ours = least_seconds(lambda p=patches: glcm_features(p, 32), 20)
        difference = abs(np.array(theirs)[:, [0, 3, 2, 1]][:, :, columns] - ours[:, rows].swapaxes(1, 2)).max()
        theirs_us, ours_us = (1e6 * seconds / len(patches) for seconds in (theirs_s, ours_s))
        print(f"| {name} | {theirs_us:.0f} | {ours_us:.2f} | {theirs_s / ours_s:.0f}x | {difference:.0e} |")


def selection(arguments):
    from sklearn.datasets import make_classification
    from sklearn.feature_selection import SequentialFeatureSelector
    from sklearn.model_selection import cross_val_score
    from sklearn.preprocessing import scale
    from sklearn.svm import SVC

    from calcspot.learning.selector import SvmFeatureSelector

    def problem(rows, columns):
        """One positive to five negatives, and redundant features, as texture features are."""
        shares = {"n_informative": columns // 7 + 1, "n_redundant": columns // 2}
        features, labels = make_classification(rows, columns, **shares, weights=[5 / 6], flip_y=0.03, random_state=0)
        return scale(features), labels

    def libsvm_error(features, labels, subset):
        return 1 - cross_val_score(SVC(C=COST, gamma=GAMMA), features[:, subset], labels).mean()

    def compare(features, labels, search, count):
        ours = SvmFeatureSelector(search, n_features_to_select=count, C=COST, gamma=GAMMA)
        theirs = SequentialFeatureSelector(SVC(C=COST, gamma=GAMMA), n_features_to_select=count, direction=search)
        ours_s, theirs_s = (least_seconds(lambda one=one: one.fit(features, labels))[0] for one in (ours, theirs))
        errors = [libsvm_error(features, labels, one.get_support()) for one in (theirs, ours)]
        print(
            f"{features.shape}, {search} to {count}: scikit-learn {theirs_s:.1f} s, calcspot {ours_s:.2f} s, "
            f"{theirs_s / ours_s:.0f}x; errors by scikit-learn {errors[0]:.4f} and {errors[1]:.4f}; "
            f"{(ours.get_support() & theirs.get_support()).sum()} features in common"
        )

    SvmFeatureSelector().fit(*problem(100, 7))  # compiles
    for search in ("forward", "backward"):
        compare(*problem(*((3000, 56) if arguments.whole_baseline else (600, 20))), search, 10)

    features, labels = problem(3000, 56)
    ours_s, visited, on_path = 0, [], []
    for search in ("forward", "backward"):
        selector = SvmFeatureSelector(search, C=COST, gamma=GAMMA)
        seconds = least_seconds(lambda selector=selector: selector.fit(features, labels))[0]
        ours_s += seconds
        path = [set(subset) for subset in selector.subsets_]
        if search == "forward":
            visited += [sorted(s | {f}) for s in [set(), *path] for f in range(56) if f not in s]
        else:
            visited += [sorted(s - {f}) for s in path[:-1] for f in s]
        on_path += list(zip(selector.subsets_, selector.errors_, strict=True))[4::10]
        checked = libsvm_error(features, labels, selector.get_support())
        print(
            f"(3000, 56), whole {search} path: {seconds:.1f} s; keeps {selector.get_support().sum()} features, "
            f"error {selector.error_:.4f}, by scikit-learn {checked:.4f}"
        )
    difference = max(abs(error - libsvm_error(features, labels, list(subset))) for subset, error in on_path)
    print(f"At {len(on_path)} steps of the paths, errors differ from scikit-learn's by at most {difference:.4f}")
    drawn = np.random.default_rng(0).choice(len(visited), SAMPLED_SUBSETS, replace=False)
    each_s = np.array(
        [least_seconds(lambda index=index: libsvm_error(features, labels, visited[index]))[0] for index in drawn]
    )
    theirs_s, margin_s = len(visited) * each_s.mean(), len(visited) * 2 * each_s.std(ddof=1) / len(each_s) ** 0.5
    print(
        f"Both paths: scikit-learn {theirs_s:.0f} ± {margin_s:.0f} s (estimated from {SAMPLED_SUBSETS} of "
        f"{len(visited)} subsets), calcspot {ours_s:.1f} s, {theirs_s / ours_s:.0f}x"
    )


def detection(arguments):
    import calcspot
    from calcspot.pixels.morphology import disk as our_disk

    image = calcspot.read(arguments.image, arguments.spacing)
    ours_s, _ = least_seconds(lambda: calcspot.detect(image, method="texture", model=arguments.model), 4)
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024

    from skimage.morphology import disk, white_tophat

    theirs_s, theirs = least_seconds(lambda: white_tophat(image.pixels, disk(7)))
    ours = cv2.morphologyEx(image.pixels, cv2.MORPH_TOPHAT, our_disk(7))
    print(
        f"{image.width} x {image.height}: scikit-image's top-hat {theirs_s:.2f} s, the whole detection {ours_s:.2f} s, "
        f"{ours_s / theirs_s:.2f} of its time; peak memory {peak_mb:.0f} MB; "
        f"the two top-hats differ by {abs(ours.astype(float) - theirs).max():g}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    parsers = {work: commands.add_parser(work.__name__) for work in (glcm, selection, detection)}
    for work, command in parsers.items():
        command.set_defaults(work=work)
    parsers[selection].add_argument("--whole-baseline", action="store_true", help="run scikit-learn on 3,000 x 56")
    parsers[detection].add_argument("image")
    parsers[detection].add_argument("--spacing", type=float)
    parsers[detection].add_argument("--model")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        arguments.work(arguments)


if __name__ == "__main__":
    main()
