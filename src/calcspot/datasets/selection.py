"""Choosing rows of datasets, and splitting them by patient."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

import numpy as np

from calcspot.datasets import vocabulary
from calcspot.datasets.tables import column_name, plain_value
from calcspot.datasets.truth import LabelledImage
from calcspot.errors import InputError

Selection = dict[str, set[str]]

BOXED_ON = "boxed_on"
"""The column in which a crop names the whole image that has a box for the same finding."""

_COUNTER = re.compile(r"\D*0*\d{0,5}\D*")


def parse_only(only: str | None) -> Selection:
    """`role=train,test,fold=1` as the values allowed in each column. A bare value continues the last column."""
    selection: Selection = {}
    column = ""
    for part in only.split(",") if only else ():
        name, equals, value = part.partition("=")
        column, value = (column_name(name), value) if equals else (column, name)
        if not column:
            raise InputError(f"--only is '{only}'; write COLUMN=VALUE, as in fold=1,2 or role=train,view=CC")
        selection.setdefault(column, set()).add(_comparable(column, value))
    return selection


def select(
    datasets: Sequence[Sequence[LabelledImage]], only: str | None, *, training: bool = False
) -> list[list[LabelledImage]]:
    """Each dataset's chosen rows. A column that a dataset lacks does not filter that dataset.

    For `training`, rows whose role is `test` or `validation` stay out unless `only` names that role. Otherwise a crop
    whose finding has a box on a whole image stays out unless `only` names `crop`, so that no finding counts twice.
    """
    selection = parse_only(only)
    chosen = _matching(datasets, selection) if selection else [list(images) for images in datasets]
    if training and "role" not in selection:
        return [[image for image in images if _is_for_training(image)] for images in chosen]
    if not training and "crop" not in selection:
        return [[image for image in images if not image.columns.get(BOXED_ON)] for images in chosen]
    return chosen


def value_in(row: Mapping[str, str], column: str) -> str:
    """A cell of `LabelledImage.as_row` as it is compared."""
    return _comparable(column, row.get(column, ""))


def _matching(datasets: Sequence[Sequence[LabelledImage]], selection: Selection) -> list[list[LabelledImage]]:
    tables = [[image.as_row() for image in images] for images in datasets]
    columns = [{column for row in rows for column, text in row.items() if text} for rows in tables]
    for own, images in zip(columns, datasets, strict=True):
        own.update(*(image.columns for image in images), ["crop"])
    for column, values in selection.items():
        if not any(column in own for own in columns):
            known = ", ".join(sorted(set().union(*columns)))
            raise InputError(f"--only names the column '{column}', which no dataset has; choose among {known}")
        present = {value_in(row, column) for rows in tables for row in rows}
        if absent := values - present:
            listed = ", ".join(sorted(present - {""})[:12])
            raise InputError(f"--only asks for {column}={min(absent)}, which no row has; its values include {listed}")
    return [
        [
            image
            for image, row in zip(images, rows, strict=True)
            if all(value_in(row, column) in selection[column] for column in own & selection.keys())
        ]
        for images, rows, own in zip(datasets, tables, columns, strict=True)
    ]


@lru_cache(maxsize=1024)
def _comparable(column: str, text: str) -> str:
    value = plain_value(text)
    if column == "role":
        return vocabulary.role_of(value)
    if column == "laterality":
        return vocabulary.SIDES.get(value, value).lower()
    if column == "crop":
        return "yes" if vocabulary.YES_OR_NO.get(value) else "no"
    return value


def _is_for_training(image: LabelledImage) -> bool:
    role = value_in(image.columns, "role")
    if role not in ("", vocabulary.TRAIN, vocabulary.VALIDATION, vocabulary.TEST):
        raise InputError(
            f"{image.name}: its role is {role[:40]!r}, which may or may not be for training; write train, validation "
            "or test, or name the roles to train on, as in --only role=train"
        )
    return role in ("", vocabulary.TRAIN)


def names_one_person(patient: str) -> bool:
    """Whether an id holds beyond its dataset. A hash or a hospital number does; a counter such as P_0007 does not."""
    return not _COUNTER.fullmatch(patient[:64])


def patient_folds(images: Sequence[LabelledImage], k: int, seed: int = 0) -> np.ndarray:
    """Each image's fold, from 0 to k - 1. A patient stays in one fold, and folds get like shares of the findings."""
    by_patient = defaultdict(list)
    for image in images:
        by_patient[image.patient].append(image)
    if not 2 <= k <= len(by_patient):
        raise InputError(f"cannot split {len(by_patient)} patients into {k} folds; give more patients or fewer folds")
    patients = sorted(by_patient)
    random = np.random.default_rng(seed)
    random.shuffle(patients)
    # Patients are ranked by their findings, and each run of k is dealt one to a fold.
    patients.sort(key=lambda patient: _findings_rank(by_patient[patient]), reverse=True)
    dealt = np.concatenate([random.permutation(k) for _ in range(0, len(patients), k)])
    fold_of = dict(zip(patients, dealt, strict=False))
    return np.array([fold_of[image.patient] for image in images])


def _findings_rank(images: Iterable[LabelledImage]) -> tuple[bool, bool, int, bool]:
    images = list(images)
    return (
        any(image.has_cluster for image in images),
        any(image.pathology == "malignant" for image in images),
        sum(len(image.calcifications) for image in images).bit_length(),
        any(image.marking == "normal" for image in images),
    )
