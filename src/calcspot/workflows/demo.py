"""Phantom cases as a dataset folder, and what a detector makes of them."""

from dataclasses import dataclass
from pathlib import Path

from pydicom.uid import generate_uid

from calcspot import __version__
from calcspot.datasets import LabelledImage, write_dataset
from calcspot.errors import InputError
from calcspot.evaluation.matching import in_mm, location_hits
from calcspot.lesions import Lesion
from calcspot.progress import Progress, silent
from calcspot.simulation.dicom_image import encoded, mammography_dataset
from calcspot.simulation.phantom import SPACING_MM, phantom_case
from calcspot.storage.atomic import write_atomically
from calcspot.storage.model_file import Model
from calcspot.storage.results import ResultSummary, read_result, result_path
from calcspot.studies.study import studies_of
from calcspot.workflows.archive import Run, detect_archive

RESULTS = "results"


@dataclass(frozen=True)
class ImageTally:
    """One image's marked clusters against its known ones, by the location rule."""

    image: str
    known: int
    found: int
    false: int


@dataclass(frozen=True)
class Demo:
    """`lesions` holds those of each patient. Both it and `tallies` leave out images that were not analysed."""

    run: Run
    tallies: list[ImageTally]
    lesions: dict[str, tuple[Lesion, ...]]


def run_demo(
    folder: Path, model: Model, *, cases: int = 1, small: bool = False, seed: int = 0, progress: Progress = silent
) -> Demo:
    """Write phantoms to `folder`, detect in them as `calcspot detect` does, and compare each image with its truth."""
    images = write_phantom_dataset(folder, cases, small=small, seed=seed, progress=progress)
    run = detect_archive([folder], folder / RESULTS, model, formats=("json", "png", "html"), progress=progress)
    results = [ResultSummary.of(read_result(result_path(folder / RESULTS, image.name))) for image in images]
    tallies = []
    for image, result in zip(images, results, strict=True):
        if result.findings is not None:
            known = in_mm([cluster.box for cluster in image.clusters], 4, SPACING_MM)
            hits = location_hits(known, in_mm([cluster.box for cluster in result.findings.clusters], 4, SPACING_MM))
            tallies.append(
                ImageTally(image.name, len(known), int(hits.any(axis=0).sum()), int((~hits.any(axis=1)).sum()))
            )
    return Demo(run, tallies, {study.header.patient_id or "": study.lesions for study in studies_of(results)})


def write_phantom_dataset(
    folder: str | Path, cases: int = 1, *, small: bool = False, seed: int = 0, progress: Progress = silent
) -> list[LabelledImage]:
    """Write four DICOM views for each case, as `images/phantom-1/L-CC.dcm` and so on, and the tables of their truth.

    Args:
        folder: Where to write. It may hold earlier phantoms, but no other dataset.
        cases: How many women. Every third has no calcifications, and the `fold` column alternates between 0 and 1.
        small: Make small breasts, which are quick.
        seed: Equal seeds give equal files.
        progress: Told of each case.
    """
    folder = Path(folder)
    taken = [name for name in ("images.csv", "calcifications.csv", "clusters.csv", RESULTS) if (folder / name).exists()]
    if taken and not (folder / "images" / "phantom-1").is_dir():
        raise InputError(f"{folder / taken[0]} is not a phantom's, and would be overwritten; choose another folder")
    images = []
    for index in range(cases):
        patient, normal = f"phantom-{index + 1}", index % 3 == 2
        recipe = f"calcspot {__version__} {patient} {seed} {small}"
        for view in phantom_case(1000 * seed + index, small=small, normal=normal):
            side, projection = view.name.split("-")
            name = f"images/{patient}/{view.name}.dcm"
            dataset = mammography_dataset(
                view.image.pixels,
                SPACING_MM,
                side,
                projection,
                patient_id=patient,
                study_uid=generate_uid(entropy_srcs=[recipe]),
                uid_seed=recipe + name,
            )
            write_atomically(folder / name, encoded(dataset))
            images.append(
                LabelledImage(
                    name,
                    folder / name,
                    patient,
                    marking="normal" if normal else "complete",
                    pathology=None if normal else view.clusters[0].pathology,
                    calcifications=view.calcifications,
                    clusters=view.clusters,
                    columns={"laterality": side, "view": projection, "fold": str(index % 2)},
                )
            )
        progress("Generating", index + 1, cases)
    write_dataset(folder, images)
    return images
