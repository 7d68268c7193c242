"""Phantom cases as a dataset folder, and what a detector makes of them."""

from pathlib import Path

from pydicom.uid import generate_uid

from calcspot import __version__
from calcspot.datasets import LabelledImage, write_dataset
from calcspot.errors import InputError
from calcspot.simulation.dicom_image import encoded, mammography_dataset
from calcspot.simulation.phantom import SPACING_MM, phantom_case
from calcspot.storage.atomic import write_atomically


def write_phantom_dataset(
    folder: str | Path, cases: int = 1, *, small: bool = False, seed: int = 0
) -> list[LabelledImage]:
    """Write four DICOM views for each case, as `images/phantom-1/L-CC.dcm` and so on, and the tables of their truth.

    Args:
        folder: Where to write. It may hold earlier phantoms, but no other dataset.
        cases: How many women. Every third has no calcifications, and the `fold` column alternates between 0 and 1.
        small: Make small breasts, which are quick.
        seed: Equal seeds give equal files.
    """
    folder = Path(folder)
    taken = [
        name for name in ("images.csv", "calcifications.csv", "clusters.csv", "results") if (folder / name).exists()
    ]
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
    write_dataset(folder, images)
    return images
