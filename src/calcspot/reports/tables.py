"""A results folder as tables of images, calcifications, clusters, lesions, breasts and studies.

A count is empty, never 0, where nothing was analysed.
"""

import csv
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import pairwise
from operator import attrgetter
from pathlib import Path
from statistics import fmean, stdev
from typing import Any, TextIO

from calcspot.datasets.tables import as_text
from calcspot.findings import Calcification, Findings
from calcspot.lesions import Lesion, describe
from calcspot.storage.atomic import open_atomically
from calcspot.storage.findings_json import MEASUREMENT_KEYS
from calcspot.storage.results import Result
from calcspot.studies.study import Study, total_counts

Row = Sequence[Any]

_STUDY = ("patient_id", "accession_number", "study_uid", "study_date")
_IMAGE = (*_STUDY, "image_uid", "laterality", "view", "vendor")
_ACQUISITION = ("age_years", "thickness_mm", "kvp", "scanner_model")
_COUNTS = ("calcifications", "clusters", "best_score")
_GROUP = ("status", "images", "analysed", "refused", "failed", "set_aside", *_COUNTS, "best_image", "model")
_LESION = ("malignancy", "nipple_distance_mm", "depth", "quadrant", "clock", "extent_mm", "morphology", "distribution")
_CALCIFICATION = ("x", "y", "score", "diameter_mm", "contrast")
_CHANGE = ("change", "prior_date", "prior_extent_mm", "prior_calcifications", "change_reason")
_OFFSETS = ("behind_nipple_mm", "outer_mm", "upper_mm")
_MAKE_UP = ("calcified_area_mm2", "diameter_sd_mm", "contrast_sd")
_MADE_BY = ("model_sha256", "release")
_RIM_MM = 0.05  # an outline runs through the centres of its edge pixels
_SAID_ALREADY = {"image", "patient", "laterality", "view", "study_date", "accession_number"}

# New columns go last, so that those of earlier releases keep their places.
TABLES = {
    "summary.csv": (
        *("image", *_IMAGE, "status", "reason", "warnings", *_COUNTS, "model", "counted"),
        *("code", "duplicate_of", "threshold", "breast_area_cm2", "artery_length_mm", *_ACQUISITION, "case"),
        *("image_kind", *_MADE_BY),
    ),
    "clusters.csv": (
        *("image", *_IMAGE, "cluster", "score", "x0", "y0", "x1", "y1", *MEASUREMENT_KEYS, "model"),
        *("lesion", "malignancy", "warnings", *_MADE_BY),
    ),
    "calcifications.csv": (
        "image",
        *_IMAGE,
        "calcification",
        "cluster",
        *_CALCIFICATION,
        "area_mm2",
        "lesion",
        "model",
        *_MADE_BY,
    ),
    "lesions.csv": (
        *(*_STUDY, "laterality", "lesion", "views", "score", *_LESION),
        *(
            "calcifications",
            "images",
            "description",
            "warnings",
            "model",
            *_CHANGE,
            *_OFFSETS,
            *_MAKE_UP,
            "place_note",
            *_MADE_BY,
        ),
    ),
    "breasts.csv": (*_STUDY, "laterality", "views", *_GROUP, "lesions", "artery_length_mm", "warnings", *_MADE_BY),
    "studies.csv": (
        *(*_STUDY, "views", *_GROUP, "lesions", "not_examined", "unread_beside", "notes", "warnings", "case"),
        *_MADE_BY,
    ),
}

_study_cells, _image_cells, _acquisition_cells = attrgetter(*_STUDY), attrgetter(*_IMAGE), attrgetter(*_ACQUISITION)
_measurement_cells, _lesion_cells = attrgetter(*MEASUREMENT_KEYS), attrgetter(*_LESION)
_calcification_cells, _change_cells = attrgetter(*_CALCIFICATION), attrgetter(*_CHANGE)


class Tables:
    """The open tables. Rows keep the order in which studies are added."""

    def __init__(self, files: Mapping[str, TextIO], dataset_columns: Sequence[str]) -> None:
        self._writers = {name: csv.writer(file) for name, file in files.items()}
        self._dataset_columns = [column for column in dataset_columns if column not in _SAID_ALREADY]
        own = TABLES["summary.csv"]
        headings = [f"dataset_{column}" if column in own else column for column in self._dataset_columns]
        for name, columns in TABLES.items():
            self._write(name, [(*columns, *headings) if name == "summary.csv" else columns])

    def add(
        self,
        study: Study,
        dataset_rows: Mapping[str, Mapping[str, str]],
        calcifications_of: Callable[[str], Sequence[Row]],
    ) -> None:
        """Write a study's rows.

        Args:
            study: Its results, or their summaries.
            dataset_rows: Each image's row in its dataset, by the image's name.
            calcifications_of: Gives `calcification_rows` from an image's name.
        """
        for result in study.results:
            row = dataset_rows.get(result.image, {})
            self._write("summary.csv", [(*_image_row(result, study), *map(row.get, self._dataset_columns))])
        lesion_of = {(seen.image, seen.index): lesion.number for lesion in study.lesions for seen in lesion.sightings}
        members: dict[tuple[str, int], list[Sequence[Any]]] = {}
        for view in study.analysed:
            members |= self._add_marks(view, lesion_of, calcifications_of)
        view_named = {view.image: view for view in study.analysed}
        self._write("lesions.csv", (_lesion_row(lesion, view_named, members) for lesion in study.lesions))
        self._write("breasts.csv", _breast_rows(study))
        self._write("studies.csv", [_study_row(study)])

    def _add_marks(
        self, view: Result, lesion_of: Mapping[tuple[str, int], int], calcifications_of: Callable[[str], Sequence[Row]]
    ) -> dict[tuple[str, int], list[Row]]:
        """Gives the cells of each marked cluster's calcifications, by its image and its index."""
        start, model, made_by = (view.image, *_image_cells(view.header)), _models([view]), _made_by([view])
        specks = calcifications_of(view.image) if view.counts.calcifications else []
        members: dict[tuple[str, int], list[Sequence[Any]]] = {}
        clusters = view.findings.all_clusters if view.findings else ()
        lesions: dict[int | None, int | None] = {}
        for number, index in enumerate((index for index, cluster in enumerate(clusters) if cluster.marked), 1):
            cluster, lesions[number] = clusters[index], lesion_of.get((view.image, index))
            made = cluster.measurements
            measured = _measurement_cells(made) if made else [None] * len(MEASUREMENT_KEYS)
            end = model, lesions[number], cluster.malignancy, _warnings([view]), *made_by
            members[view.image, index] = [cells for cluster_number, *cells in specks if cluster_number == number]
            self._write("clusters.csv", [(*start, number, cluster.score, *cluster.box, *measured, *end)])
        if specks:
            # The many rows of an image start and end alike, and their other cells are no user's text.
            start, last = tuple(map(as_text, start)), tuple(map(as_text, (model, *made_by)))
            self._writers["calcifications.csv"].writerows(
                (*start, number, cluster_number, *cells, lesions.get(cluster_number), *last)
                for number, (cluster_number, *cells) in enumerate(specks, 1)
            )
        return members

    def _write(self, name: str, rows: Iterable[Row]) -> None:
        self._writers[name].writerows(map(as_text, row) for row in rows)


@contextmanager
def open_tables(folder: Path, dataset_columns: Sequence[str] = ()) -> Iterator[Tables]:
    """New tables, which take the place of the folder's own if the block ends well."""
    with ExitStack() as stack:
        yield Tables({name: stack.enter_context(open_atomically(folder / name)) for name in TABLES}, dataset_columns)


def is_our_table(path: Path) -> bool:
    """Whether a file under one of the names in `TABLES` starts as that table does in every release."""
    with path.open("rb") as table:
        return table.readline(1000).startswith(",".join(TABLES[path.name][:12]).encode())


def calcification_rows(findings: Findings) -> list[Row]:
    """For each marked calcification, in order: the number of its marked cluster or None, and its own cells."""
    numbers = {
        (speck.x, speck.y): number
        for number, cluster in reversed(list(enumerate(findings.clusters, 1)))
        for speck in cluster.calcifications
    }
    return [
        (numbers.get((speck.x, speck.y)), *_calcification_cells(speck), _area_mm2(speck, findings.spacing_mm))
        for speck in findings.calcifications
    ]


def _area_mm2(speck: Calcification, spacing_mm: tuple[float, float] | None) -> float | None:
    """What the calcification covers in its image's mask: its outline with a rim, or else a disk."""
    if not (speck.outline and spacing_mm):
        return speck.diameter_mm and round(math.pi * speck.diameter_mm**2 / 4, 3)
    corners = [complex(x * spacing_mm[0], y * spacing_mm[1]) for x, y in speck.outline]
    sides = list(pairwise((*corners, corners[0])))
    inside = abs(sum((start.conjugate() * end).imag for start, end in sides)) / 2
    perimeter = sum(abs(end - start) for start, end in sides)
    return round(inside + perimeter * _RIM_MM + math.pi * _RIM_MM**2, 3)


def _image_row(result: Result, study: Study) -> Row:
    found, original = result.findings, study.duplicates.get(result.image)
    outcome = result.status, result.reason, _warnings([result]), *(result.counts if found else [None] * len(_COUNTS))
    measured = (found.threshold, found.searched_area_cm2, found.artery_length_mm) if found else (None, None, None)
    return (
        *(result.image, *_image_cells(result.header), *outcome, _models([result]), original is None),
        *(result.code, original, *measured, *_acquisition_cells(result.header), study.case_id),
        *(result.header.image_kind, *_made_by([result])),
    )


def _lesion_row(lesion: Lesion, view_named: Mapping[str, Result], members: Mapping[tuple[str, int], list[Row]]) -> Row:
    images = [sighting.image for sighting in lesion.sightings]
    views = [view_named[image] for image in images]
    measured = (sighting.cluster.measurements for sighting in lesion.sightings)
    most_calcifications = max((made.count for made in measured if made), default=None)
    depths_mm = [sighting.behind_mm for sighting in lesion.sightings if sighting.behind_mm is not None]
    offsets_mm = round(fmean(depths_mm), 1) if depths_mm else None, *(lesion.offset_mm or (None, None))
    fullest = max((members.get((seen.image, seen.index), []) for seen in lesion.sightings), key=len)
    return (
        *(*_study_cells(views[0].header), lesion.laterality, lesion.number, " ".join(lesion.views), lesion.score),
        *(*_lesion_cells(lesion), most_calcifications, "; ".join(images), describe(lesion)),
        *(_warnings(views), _models(views), *_change_cells(lesion), *offsets_mm, *_make_up(fullest)),
        *(lesion.place_note, *_made_by(views)),
    )


def _make_up(specks: Sequence[Row]) -> Row:
    """The calcified area, and the standard deviations of diameter and contrast. Each needs every speck's value."""
    *_, diameters_mm, contrasts, areas_mm2 = zip(*specks, strict=True) if specks else [(None,)] * 3
    spreads = (None if None in each or len(each) < 2 else round(stdev(each), 2) for each in (diameters_mm, contrasts))
    return None if None in areas_mm2 else round(sum(areas_mm2), 2), *spreads


def _breast_rows(study: Study) -> Iterator[Row]:
    sides = defaultdict(list)
    for result in (*study.views, *study.set_aside):
        sides[result.header.laterality or ""].append(result)
    for side, results in sorted(sides.items()):
        found = {result.image: result.findings for result in results if result.findings}
        lesions = sum(lesion.sightings[0].image in found for lesion in study.lesions) if found else None
        # Each view shows the same arteries.
        lengths_mm = [each.artery_length_mm for each in found.values() if each.artery_length_mm is not None]
        cells = _group_cells(results, study.status_of(side or None))
        end = lesions, max(lengths_mm, default=None), _warnings(results), *_made_by(results)
        yield *_study_cells(study.header), side, *cells, *end


def _study_row(study: Study) -> Row:
    return (
        *(*_study_cells(study.header), *_group_cells((*study.views, *study.set_aside), study.status)),
        *(len(study.lesions) if study.analysed else None, " ".join(study.not_examined), len(study.unread_beside)),
        *(" ".join(study.gaps), _warnings(study.analysed), study.case_id, *_made_by(study.results)),
    )


def _group_cells(group: Sequence[Result], status: str) -> Row:
    analysed = [result for result in group if result.findings]
    statuses = [result.status for result in group if not result.unsupported]
    views = sorted(f"{result.header.laterality or ''}{result.header.view or ''}" for result in analysed)
    images = len(group), len(analysed), statuses.count("refused"), statuses.count("failed"), len(group) - len(statuses)
    counts = total_counts(analysed) if analysed else (None, None, None)
    best = next((result.image for result in analysed if result.counts.best_score == counts[-1]), None)
    return " ".join(filter(None, views)), status, *images, *counts, best, _models(group)


def _warnings(group: Sequence[Result]) -> str:
    return "; ".join(dict.fromkeys(warning for result in group for warning in result.warnings))


def _models(group: Sequence[Result]) -> str:
    return "; ".join(sorted({result.model.name for result in group if result.model}))


def _made_by(group: Sequence[Result]) -> tuple[str, str]:
    """Models share names, and the scores of two of them must not be ranked together."""
    hashes = {result.model.sha256[:12] for result in group if result.model}
    releases = {result.options.release for result in group if result.options}
    return "; ".join(sorted(hashes)), "; ".join(sorted(releases))
