"""How often a cluster's change since the last exam is told rightly. The changes are simulated, on real images.

python benchmarks/priors.py DATA CACHE [--seed N] [--pictures FOLDER] [--only PART ...]

DATA holds the folders inbreast, cbis and originals. Seed 0 was used while the rules were chosen, as were all of
INbreast's real pairs. The pictures show each real pair, registered.
"""

import argparse
import csv
import pickle
import shutil
import sys
from collections import Counter, defaultdict
from functools import partial
from itertools import chain, islice, permutations, product
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import psutil
from lesions import share

import calcspot
from calcspot.datasets import load_dataset, read_image
from calcspot.imaging.breast import stored_breast_mask
from calcspot.mammogram import Header, content_hash
from calcspot.priors import compare_studies, register
from calcspot.priors.constellation import find_constellation
from calcspot.priors.place import EVIDENCE
from calcspot.studies.study import Study
from calcspot.workflows.detect import analysed_result

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from helpers.other_exams import cut_out, erased, pasted, repositioned, with_pixels

PARTS = ("real", "pasted", "copies", "strangers", "erased", "spoilt", "chance", "cost")
CANCERS, PASTED_IN_AN_IMAGE, OTHER_MARKED_IMAGES, STRANGERS = 40, 4, 14, 3
# The later views of the operated breast, and of one whose earlier views were taken from other angles.
ALTERED = "50994706", "50994760", "50994137", "50994191"


class Bench:
    def __init__(self, data, cache, seed):
        self.data, self.seed, self.model = data, seed, calcspot.load_model()
        self.cache = cache / self.model.sha256[:12]
        self.inbreast = {labelled.path.stem: labelled for labelled in load_dataset(data / "inbreast")}

    def rng(self, *case):
        return np.random.default_rng([self.seed, *map(int, case)])

    def image(self, name):
        labelled = self.inbreast[name]
        image = read_image(labelled)
        image.header = Header(laterality=labelled.laterality, view=labelled.columns["view"], image_kind="digital")
        return image

    def findings(self, image):
        if not (path := self.cache / f"{content_hash(image)}.pickle").exists():
            self.cache.mkdir(parents=True, exist_ok=True)
            path.write_bytes(pickle.dumps(calcspot.detect(image, model=self.model)))
        return pickle.loads(path.read_bytes())

    def compare(self, image, prior):
        """Each marked cluster of `image`, with its comparison."""
        images = {"now": image, "then": prior}
        now, then = (
            Study.of([analysed_result(name, each, self.findings(each), self.model)]) for name, each in images.items()
        )
        compared = compare_studies(now, then, lambda result: images[result.image])
        return [(now.views[0].findings.all_clusters[each.index], each) for each in compared.comparisons]

    def real_pairs(self):
        """The names of the later and the earlier image of each view that was taken twice."""
        with (self.data / "originals" / "INbreast.csv").open() as table:
            dates = {row["File Name"]: row["Acquisition date"] for row in csv.DictReader(table, delimiter=";")}
        views = defaultdict(dict)
        for name, labelled in self.inbreast.items():
            views[labelled.patient, labelled.laterality, labelled.columns["view"]][dates[name]] = name
        return [(taken[max(taken)], taken[min(taken)]) for taken in views.values() if len(taken) > 1]

    def with_clusters(self):
        """The images whose clusters the radiologists boxed."""
        return [name for name, labelled in self.inbreast.items() if labelled.clusters]

    def with_marks(self):
        """Those, and the first others with many calcifications on which a cluster is marked."""
        others = sorted(
            set(self.inbreast) - set(self.with_clusters()),
            key=lambda name: (-len(self.inbreast[name].calcifications), name),
        )
        marked = (name for name in others[: 3 * OTHER_MARKED_IMAGES] if self.findings(self.image(name)).clusters)
        return [*self.with_clusters(), *islice(marked, OTHER_MARKED_IMAGES)]

    def cancers(self):
        """Crops of CBIS-DDSM's cancers, one a woman, with the calcifications of the best cluster of up to 25 mm."""
        crops = {
            each.patient: each
            for each in load_dataset(self.data / "cbis")
            if each.calc_type and each.pathology == "malignant"
        }
        for patient in self.rng().permutation(sorted(crops)):
            image = read_image(crops[patient])
            if max(image.pixels.shape) * image.spacing_mm[0] < 45:
                clusters = self.findings(image).clusters
                if clusters and clusters[0].measurements.extent_mm < 25:
                    yield image, clusters[0].calcifications


def tally(title, comparisons, wanted):
    counts = Counter(each.change for each in comparisons)
    print(f"{title}: {wanted} {share(counts[wanted], len(comparisons))}")
    others = Counter(each.reason or each.change for each in comparisons if each.change != wanted or each.reason)
    print("".join(f"    {count} {answer}\n" for answer, count in others.most_common()), end="", flush=True)


def is_in(point, box):
    return box[0] <= point[0] <= box[2] and box[1] <= point[1] <= box[3]


def real(bench):
    for later, earlier in bench.real_pairs():
        image, prior = bench.image(later), bench.image(earlier)
        print(f"{later} after {earlier}: tissue {register(image, prior).significance:.1f} deviations above chance")
        for direction, pair in (("now", (image, prior)), ("backwards", (prior, image))):
            for cluster, each in bench.compare(*pair):
                made, then = (
                    cluster.measurements,
                    each.reason or f"{each.prior_calcifications} in {each.prior_extent_mm} mm",
                )
                print(f"    {direction}: {made.count} in {made.extent_mm} mm, {each.change}: {then}")


def pasted_cancers(bench):
    cancers, answers = list(islice(bench.cancers(), CANCERS)), defaultdict(list)
    for pair in bench.real_pairs():
        for host, other in permutations(pair):
            image, rng, boxes = bench.image(host), bench.rng(host), []
            px_per_mm = 1 / image.spacing_mm[0]
            room = cv2.distanceTransform(np.pad(stored_breast_mask(image), 1).view(np.uint8), cv2.DIST_L2, 3)[
                1:-1, 1:-1
            ]
            places = np.argwhere(room[::8, ::8] > 15 * px_per_mm)[:, ::-1] * 8
            for index in rng.choice(len(cancers), PASTED_IN_AN_IMAGE, replace=False):
                if len(places):
                    centre = rng.choice(places)
                    places = places[np.linalg.norm(places - centre, axis=1) > 40 * px_per_mm]
                    image, box = pasted(image, rng.uniform(1, 1.6) * cut_out(*cancers[index], 1 / px_per_mm), centre)
                    boxes.append(box)
            compared = bench.compare(image, bench.image(other))
            for box in boxes:
                answers[pair[0]] += [each for cluster, each in compared if is_in(cluster.centre, box)][:1]
    tally("A cancer pasted into one exam of a real pair", [*chain(*answers.values())], "new")
    usual = (own for later, own in answers.items() if later not in ALTERED)
    tally("The same, but for the operated breast and the pair of unlike projections", [*chain(*usual)], "new")


def copies(bench):
    answers, counts, extents_mm, errors_mm = [], [], [], []
    for name in bench.with_marks():
        image = bench.image(name)
        copy = repositioned(image, bench.rng(name))
        for cluster, each in (forwards := bench.compare(image, copy.image)):
            place = np.array(each.to_prior) @ (*cluster.centre, 1)
            errors_mm.append(np.linalg.norm(place - copy.place_of(cluster.centre)) * copy.image.spacing_mm[0])
        for cluster, each in (*forwards, *bench.compare(copy.image, image)):
            answers.append(each)
            if each.prior_extent_mm:
                counts.append((cluster.measurements.count, each.prior_calcifications))
                extents_mm.append((cluster.measurements.extent_mm, each.prior_extent_mm))
    tally("A real cluster against a repositioned copy, both ways", answers, "seen before")
    for what, pairs in (("count", counts), ("extent in mm", extents_mm)):
        now, then = np.transpose(pairs)
        gains, shares = (np.quantile(gain, (0.5, 0.95, 1)).round(2) for gain in (now - then, now / then - 1))
        print(f"    gain in {what} (median, 95th percentile, most): {gains}; as a share: {shares}")
    print(f"    error of the place in mm (median, most): {np.quantile(errors_mm, (0.5, 1)).round(1)}")


def strangers(bench):
    answers = []
    for name in bench.with_marks():
        own, image = bench.inbreast[name], bench.image(name)
        others = [
            other
            for other, labelled in bench.inbreast.items()
            if labelled.patient != own.patient
            and (labelled.laterality, labelled.columns["view"]) == (own.laterality, own.columns["view"])
        ]
        for other in bench.rng(name).choice(others, STRANGERS, replace=False):
            answers += [each for _, each in bench.compare(image, bench.image(other))]
    tally("A real cluster against another woman's exam", answers, "not comparable")


def against_altered(bench, alter):
    """The comparison of each image's best cluster with a copy that `alter` made, and that was then repositioned."""
    for name in bench.with_clusters():
        image, rng = bench.image(name), bench.rng(name)
        for cluster in bench.findings(image).clusters[:1]:
            yield bench.compare(image, repositioned(alter(image, cluster, rng), rng).image)[0][1]


def without_cluster(bench, image, cluster, rng):
    listed = bench.findings(image).all_calcifications
    return erased(image, [speck for speck in listed if is_in((speck.x, speck.y), cluster.box)])


def erased_specks(bench):
    def halved(image, cluster, rng):
        return erased(image, cluster.calcifications[::2])

    tally("Erased from the earlier image", [*against_altered(bench, partial(without_cluster, bench))], "new")
    tally("Half of its specks erased from the earlier image", [*against_altered(bench, halved)], "increased")


def spoilt(bench):
    def blurred(image, cluster, rng):
        pixels = without_cluster(bench, image, cluster, rng).pixels
        return with_pixels(image, cv2.GaussianBlur(pixels, (0, 0), 0.35 / image.spacing_mm[0]))

    def scarred(image, cluster, rng):
        """The tissue within 10 mm of the cluster is turned round."""
        pixels, reach = without_cluster(bench, image, cluster, rng).pixels, 10 / image.spacing_mm[0]
        left, top, right, bottom = np.add(cluster.box, (-reach, -reach, reach, reach)).clip(0).astype(int)
        detail = (pixels - cv2.blur(pixels, (81, 81)))[top:bottom, left:right]
        pixels[top:bottom, left:right] += (detail[::-1, ::-1] - detail) * (pixels[top:bottom, left:right] > 0)
        return with_pixels(image, pixels.clip(0))

    tally("Erased, and the earlier image blurred by 0.35 mm", [*against_altered(bench, blurred)], "not comparable")
    tally("Erased, and the tissue round it replaced", [*against_altered(bench, scarred)], "not comparable")


def chance(bench):
    """A cluster is laid on another woman's, as if it had grown where an old one was, in well-matched tissue."""
    clusters = []
    for name in bench.with_marks():
        findings = bench.findings(bench.image(name))
        listed = np.array([complex(speck.x, speck.y) for speck in findings.all_calcifications])
        for cluster in findings.clusters:
            members = np.array(
                [complex(speck.x, speck.y) for speck in sorted(cluster.calcifications, key=lambda speck: -speck.score)]
            )
            centre, spacing_mm = members.mean(), findings.spacing_mm[0]
            clusters.append(
                (bench.inbreast[name].patient, (members - centre) * spacing_mm, (listed - centre) * spacing_mm)
            )
    pairs = [(members, listed) for (one, members, _), (other, _, listed) in permutations(clusters, 2) if one != other]
    evidence = np.array(
        [
            find_constellation(*pairs[index], error_mm=0.5).evidence
            for index in bench.rng().permutation(len(pairs))[:1000]
        ]
    )
    mistaken = int((evidence >= EVIDENCE).sum())
    print(f"A cluster laid on another woman's: taken for the same {share(mistaken, len(evidence))}")
    print(f"    evidence (99th percentile, most): {np.sort(evidence)[[len(evidence) * 99 // 100, -1]].round(1)}")


def cost(bench):
    """An archive of the women with clusters, each twice. Far more of its views are marked than in screening."""
    women = {bench.inbreast[name].patient for name in bench.with_clusters()}
    images = [labelled for labelled in bench.inbreast.values() if labelled.patient in women]
    used_s = {}

    def note(stage, done, total):
        processes = psutil.Process(), *psutil.Process().children(recursive=True)
        used_s[stage, done > 0] = sum(sum(process.cpu_times()[:2]) for process in processes)

    with TemporaryDirectory() as folder, (Path(folder) / "images.csv").open("w", buffering=1) as table:
        table.write("image,patient,spacing_mm,laterality,view,study_date\n")
        for each, year in product(images, (2022, 2024)):
            name = Path(shutil.copy(each.path, Path(folder) / f"{year}-{each.path.name}")).name
            table.write(
                f"{name},{each.patient},{each.spacing_mm},{each.laterality},{each.columns['view']},{year}-03-01\n"
            )
        calcspot.detect_archive(folder, Path(folder) / "results", jobs=1, progress=note)
        with (Path(folder) / "results" / "summary.csv").open() as summary:
            marked = sum(row["clusters"] != "0" for row in csv.DictReader(summary)) // 2
    analysing_s, comparing_s = (used_s[stage, True] - used_s[stage, False] for stage in ("Analysing", "Comparing"))
    print(
        f"Two exams of {len(women)} women, {marked} of {len(images)} views marked: analysing {analysing_s:.1f} s, "
        f"comparing {comparing_s:.1f} s ({comparing_s / analysing_s:.0%}) of processor time"
    )


def draw_pairs(bench, folder):
    """The later image, the earlier one bent onto it, and the earlier one as it is. A grid joins the first two."""
    folder.mkdir(parents=True, exist_ok=True)
    for later, earlier in bench.real_pairs():
        registration = register(bench.image(later), bench.image(earlier))
        now, then = registration.now, registration.then
        grid = np.indices(now.mask.shape).reshape(2, -1)[::-1].T
        places = np.vstack([then.working(registration.to_prior(now.stored(part))) for part in np.array_split(grid, 20)])
        bent = cv2.remap(
            then.pixels * then.mask, places.reshape(*now.mask.shape, 2).astype(np.float32), None, cv2.INTER_LINEAR
        )
        pictures = [now.pixels * now.mask, bent]
        for picture in pictures:
            picture[::40, ::4] = picture[::4, ::40] = 1
        pictures.append(cv2.resize(then.pixels * then.mask, None, fx=(scale := len(bent) / len(then.mask)), fy=scale))
        cv2.imwrite(str(folder / f"{later}-{earlier}.png"), (255 * np.hstack(pictures).clip(0, 1)).astype(np.uint8))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--pictures", type=Path)
    parser.add_argument("--only", nargs="*", choices=PARTS, default=PARTS)
    options = parser.parse_args()
    bench = Bench(options.data, options.cache, options.seed)
    for name, part in zip(
        PARTS, (real, pasted_cancers, copies, strangers, erased_specks, spoilt, chance, cost), strict=True
    ):
        if name in options.only:
            part(bench)
    if options.pictures:
        draw_pairs(bench, options.pictures)


if __name__ == "__main__":
    main()
