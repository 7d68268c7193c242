"""Opening datasets, whatever their layout, and their images."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from os import PathLike
from pathlib import Path
from statistics import fmean

from calcspot.datasets import cbis_ddsm, inbreast, mias
from calcspot.datasets.folder import find_entry, read_folder
from calcspot.datasets.selection import names_one_person, select
from calcspot.datasets.sources import OWN_DATA, source_of
from calcspot.datasets.tables import plain_value
from calcspot.datasets.truth import LabelledImage
from calcspot.errors import InputError
from calcspot.mammogram import Mammogram, checked_image_kind

# How to find each layout's table, and how to read the dataset from there.
_LAYOUTS = (
    (lambda folder: find_entry(folder, "images.csv"), read_folder),
    (mias.find_table, mias.read),
    (inbreast.find_table, inbreast.read),
    (cbis_ddsm.find_table, cbis_ddsm.read),
)


def is_dataset(folder: Path) -> bool:
    """Whether a folder has an images.csv, or is a public data set as downloaded."""
    return folder.is_dir() and any(find(folder) for find, _ in _LAYOUTS)


def load_dataset(path: str | PathLike[str], only: str | None = None) -> list[LabelledImage]:
    """The images of a dataset folder, or of mini-MIAS, INbreast or CBIS-DDSM as downloaded.

    Args:
        path: The folder.
        only: Keep the rows with these values, as in `fold=1,2` or `role=train,view=CC`.

    Returns:
        The truth of each image, in stored pixels. No image is opened, but for the masks of CBIS-DDSM.

    Example:
        >>> images = calcspot.load_dataset("demo", only="patient=phantom-1,view=CC")
        >>> sorted(image.laterality for image in images)
        ['L', 'R']
    """
    return load_datasets([path], only)


def load_datasets(
    paths: Sequence[str | PathLike[str]], only: str | None = None, *, training: bool = False
) -> list[LabelledImage]:
    """Several datasets as one. Names and counter-like patient ids then start with the dataset's number.

    For `training`, rows whose role is `test` or `validation` stay out unless `only` names that role.
    """
    folders = [Path(path) for path in paths]
    if repeated := [folder for folder, count in Counter(map(Path.resolve, folders)).items() if count > 1]:
        raise InputError(f"{repeated[0]}: the dataset is given twice; name it once")
    datasets = select([load_every_row(folder) for folder in folders], only, training=training)
    if not any(datasets):
        remedy = "rows whose role is test need --only role=test" if training else "check --only"
        raise InputError(f"{', '.join(map(str, folders))}: no image is left to use; {remedy}")
    if len(datasets) == 1:
        return datasets[0]
    joined = [_prefixed(image, f"{index}/") for index, images in enumerate(datasets, 1) for image in images]
    spellings: dict[str, str] = {}
    return [replace(one, patient=spellings.setdefault(plain_value(one.patient), one.patient)) for one in joined]


def read_image(labelled: LabelledImage) -> Mammogram:
    """The image's pixels. The dataset's spacing overrides the file's, and its kind stands in for a header's."""
    from calcspot.reading import read

    image = read(labelled.path, force_spacing_mm=labelled.spacing_mm, image_kind=labelled.image_kind)
    image.is_crop = labelled.crop
    return image


def with_kind(images: Iterable[LabelledImage], kind: str | None) -> list[LabelledImage]:
    """The images, with this kind wherever their dataset states none."""
    given = checked_image_kind(kind)
    return [replace(image, image_kind=given) if given and not image.image_kind else image for image in images]


def spacing_of(labelled: LabelledImage) -> float:
    """The size of a stored pixel in mm, from the dataset or else from the file."""
    return labelled.spacing_mm or _file_spacing_mm(labelled.path)


@lru_cache(maxsize=100_000)
def _file_spacing_mm(path: Path) -> float:
    return fmean(read_image(LabelledImage(path.name, path, "")).spacing_mm)


def load_every_row(folder: Path) -> list[LabelledImage]:
    """A dataset before any row is chosen."""
    if not folder.is_dir():
        raise InputError(f"{folder}: not a folder; give the folder that holds images.csv")
    for find, read in _LAYOUTS:
        if found := find(folder):
            if images := read(found):
                return images
            raise InputError(f"{found}: it lists no image that is here; add the images and their rows")
    raise InputError(
        f"{folder}: not a dataset; it needs an images.csv, or to be mini-MIAS, INbreast or CBIS-DDSM as downloaded"
    )


def _prefixed(image: LabelledImage, prefix: str) -> LabelledImage:
    shared_id = names_one_person(image.patient) or source_of(image) is not OWN_DATA
    patient = image.patient if shared_id else prefix + image.patient
    return replace(image, name=prefix + image.name, patient=patient)
