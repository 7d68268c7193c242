"""Choosing rows of datasets, and splitting them by patient."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from calcspot.datasets.tables import column_name, plain_value
from calcspot.datasets.truth import LabelledImage
from calcspot.errors import InputError

Selection = dict[str, set[str]]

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
        selection.setdefault(column, set()).add(plain_value(value))
    return selection


def select(
    datasets: Sequence[Sequence[LabelledImage]], only: str | None, *, training: bool = False
) -> list[list[LabelledImage]]:
    """Each dataset's chosen rows. A column that a dataset lacks does not filter that dataset.

    For `training`, rows whose role is `test` stay out unless `only` names that role.
    """
    selection = parse_only(only)
    columns = [{column for image in images for column in _columns(image)} for images in datasets]
    for column, values in selection.items():
        if not any(column in own for own in columns):
            known = ", ".join(sorted(set().union(*columns)))
            raise InputError(f"--only names the column '{column}', which no dataset has; choose among {known}")
        present = {_value(image, column) for images in datasets for image in images}
        if absent := values - present:
            listed = ", ".join(sorted(present - {""})[:12])
            raise InputError(f"--only asks for {column}={min(absent)}, which no row has; its values include {listed}")
    keep_test = not training or "test" in selection.get("role", ())
    return [
        [
            image
            for image in images
            if (keep_test or _value(image, "role") != "test")
            and all(_value(image, column) in selection[column] for column in own & selection.keys())
        ]
        for images, own in zip(datasets, columns, strict=True)
    ]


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
        any(image.clusters for image in images),
        any(image.pathology == "malignant" for image in images),
        sum(len(image.calcifications) for image in images).bit_length(),
        any(image.marking == "normal" for image in images),
    )


def _value(image: LabelledImage, column: str) -> str:
    return plain_value(image.columns.get(column) or image.own_columns().get(column, ""))


def _columns(image: LabelledImage) -> list[str]:
    """A public data set has no such table, but its images can be chosen by what they would have in one."""
    return [*image.columns, *(column for column, value in image.own_columns().items() if value)]
