"""A reader's annotations, or the consensus, as a dataset folder."""

from dataclasses import dataclass
from pathlib import Path

from calcspot.datasets import LabelledImage, TrueCalcification, TrueCluster, write_dataset
from calcspot.errors import InputError
from calcspot.review.annotations import CONSENSUS, Point, Region, true_marks, verdict_of
from calcspot.review.catalogue import Catalogue, Entry
from calcspot.review.consensus import consensus
from calcspot.review.store import Store


@dataclass(frozen=True)
class Exported:
    folder: str
    images: int
    calcifications: int
    clusters: int
    left_out: list[str]


def export(store: Store, catalogue: Catalogue, read: str, folder: Path, *, blind_only: bool = False) -> Exported:
    """Write the images that `read` has annotations for, into a new or empty folder.

    Args:
        store: The annotations.
        catalogue: The images.
        read: A reader's name, or `CONSENSUS`.
        folder: Where to write the tables. They name the images where they lie.
        blind_only: Take the reads as they stood when they were locked.
    """
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder}: it is not an empty folder; give a new one, so that nothing is overwritten")
    images, left_out = [], []
    for name in store.edited_images(read):
        try:
            if (entry := catalogue.named(name)) is None:
                raise InputError("the file is no longer there")
            if image := _labelled(store, entry, read, blind_only):
                images.append(image)
        except InputError as error:
            left_out.append(f"{name}: {error}")
    if not images:
        raise InputError("; ".join([f"there are no annotations to export for '{read}'", *left_out[:3]]))
    try:
        write_dataset(folder, images)
    except OSError as error:
        raise InputError(f"{folder}: cannot write there ({error.strerror}); give another folder") from None
    specks, clusters = (sum(len(getattr(image, kind)) for image in images) for kind in ("calcifications", "clusters"))
    return Exported(str(folder), len(images), specks, clusters, left_out)


def _labelled(store: Store, entry: Entry, read: str, blind_only: bool) -> LabelledImage | None:
    key = entry.key()
    reads, spacing_mm = store.reads(key, blind_only=blind_only), store.spacing_mm(key)
    if spacing_mm is None or (read != CONSENSUS and key.sha256 not in store.versions(key.name, read)):
        raise InputError("the file has changed since it was annotated")
    if read == CONSENSUS and reads:
        agreed = consensus(reads, spacing_mm)
        marks, verdict, readers = agreed.true_marks, agreed.verdict, len(agreed.verdicts)
    elif read in reads:
        marks, verdict, readers = true_marks(reads[read]), verdict_of(reads[read]), 1
    else:
        return None
    header = entry.header
    said = {"laterality": header.laterality, "view": header.view, "birads": verdict.birads, "readers": str(readers)}
    return LabelledImage(
        entry.source.name,
        entry.source.path,
        header.patient_id or entry.case_id,
        # Only DICOM has pixels that are not square, and it states them itself.
        spacing_mm=entry.source.spacing_mm or (spacing_mm[0] if spacing_mm[0] == spacing_mm[1] else None),
        marking=verdict.marking,
        pathology=verdict.pathology,
        calcifications=tuple(TrueCalcification(mark.x, mark.y) for mark in marks if isinstance(mark, Point)),
        clusters=tuple(TrueCluster(mark.box, mark.pathology) for mark in marks if isinstance(mark, Region)),
        columns={**entry.source.columns, **{column: value or "" for column, value in said.items()}},
    )
