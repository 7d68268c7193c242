"""A results folder as tables of images, clusters, breasts and studies. None holds a name.

A count is empty, never 0, where nothing was analysed.
"""

import csv
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import fields
from operator import attrgetter
from pathlib import Path
from typing import Any

from calcspot.datasets.tables import as_text
from calcspot.findings import Measurements
from calcspot.reports.cases import entries_counted_once
from calcspot.storage.atomic import open_atomically
from calcspot.storage.index import Entry, Index

_STUDY = ("patient_id", "accession_number", "study_uid", "study_date")
_IMAGE = (*_STUDY, "image_uid", "laterality", "view", "vendor")
_MEASURED = tuple(field.name for field in fields(Measurements))
_COUNTS = ("calcifications", "clusters", "best_score")
_GROUP = ("status", "images", "analysed", "refused", "failed", "set_aside", *_COUNTS, "best_image", "model")

COLUMNS = {
    "summary.csv": ("image", *_IMAGE, "status", "reason", "warnings", *_COUNTS, "model", "counted"),
    "clusters.csv": ("image", *_IMAGE, "cluster", "score", "x0", "y0", "x1", "y1", *_MEASURED, "model"),
    "breasts.csv": (*_STUDY, "laterality", "views", *_GROUP),
    "studies.csv": (*_STUDY, "views", *_GROUP),
}

Row = Sequence[Any]

_study_facts, _image_facts, _measured = attrgetter(*_STUDY), attrgetter(*_IMAGE), attrgetter(*_MEASURED)


def write_tables(folder: Path, index: Index) -> None:
    """Write all four tables, holding one study in memory at a time."""
    with ExitStack() as stack:
        writers = {name: csv.writer(stack.enter_context(open_atomically(folder / name))) for name in COLUMNS}

        def write(name: str, rows: Iterable[Row]) -> None:
            writers[name].writerows(map(as_text, row) for row in rows)

        for name, columns in COLUMNS.items():
            write(name, [columns])
        repeats = set()
        for _, case in index.cases():
            study = entries_counted_once(case)
            repeats |= {entry.result.image for entry in case} - {entry.result.image for entry in study}
            write("clusters.csv", (row for entry in study for row in _cluster_rows(entry)))
            write("breasts.csv", _breast_rows(study))
            write("studies.csv", [(*_study_cells(study), *_group_cells(study))])
        write("summary.csv", (_image_row(entry, entry.result.image not in repeats) for entry in index.entries()))


def _image_row(entry: Entry, counted: bool) -> Row:
    result = entry.result
    counts = _counts([entry] if result.findings else [])
    outcome = result.status, result.reason, "; ".join(result.warnings)
    return result.image, *_image_facts(result.header), *outcome, *counts, _models([entry]), counted


def _cluster_rows(entry: Entry) -> Iterator[Row]:
    result = entry.result
    for number, cluster in enumerate(result.findings.clusters if result.findings else (), 1):
        measured = _measured(cluster.measurements) if cluster.measurements else [None] * len(_MEASURED)
        place = number, cluster.score, *cluster.box
        yield result.image, *_image_facts(result.header), *place, *measured, _models([entry])


def _breast_rows(study: Sequence[Entry]) -> Iterator[Row]:
    sides = defaultdict(list)
    for entry in study:
        sides[entry.result.header.laterality or ""].append(entry)
    facts = _study_cells(study)
    return ((*facts, side, *_group_cells(sides[side])) for side in sorted(sides))


def _study_cells(study: Sequence[Entry]) -> Row:
    columns = zip(*(_study_facts(entry.result.header) for entry in study), strict=True)
    return [next(filter(None, values), None) for values in columns]


def _group_cells(group: Sequence[Entry]) -> Row:
    """Images that are no ordinary mammograms, such as tomosynthesis, do not make a group partly analysed."""
    analysed = [entry for entry in group if entry.result.findings]
    statuses = [entry.result.status for entry in group if not entry.result.unsupported]
    status = "not analysed" if not analysed else "analysed" if len(analysed) == len(statuses) else "partly analysed"
    views = sorted(f"{entry.result.header.laterality or ''}{entry.result.header.view or ''}" for entry in analysed)
    images = len(group), len(analysed), statuses.count("refused"), statuses.count("failed"), len(group) - len(statuses)
    counts = _counts(analysed)
    best = next((entry.result.image for entry in analysed if entry.tally.best_score == counts[-1]), None)
    return " ".join(filter(None, views)), status, *images, *counts, best, _models(group)


def _counts(analysed: Sequence[Entry]) -> Row:
    if not analysed:
        return None, None, None
    calcifications, clusters, scores = zip(*(entry.tally for entry in analysed), strict=True)
    return sum(calcifications), sum(clusters), max((score for score in scores if score is not None), default=None)


def _models(group: Sequence[Entry]) -> str:
    return "; ".join(sorted({entry.result.model.name for entry in group if entry.result.model}))
