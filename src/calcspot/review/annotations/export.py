"""A reader's annotations, or the consensus, as a dataset folder."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from calcspot.datasets import LabelledImage, TrueCalcification, TrueCluster, write_dataset
from calcspot.errors import InputError
from calcspot.reports.wording import counted
from calcspot.review.annotations.items import CONSENSUS, BoxMark, PointMark
from calcspot.review.annotations.reads import ReadState, read_state
from calcspot.review.annotations.store import Store
from calcspot.review.catalogue.cases import Catalogue, ImageKey, ListedImage
from calcspot.storage.results import result_name
from calcspot.storage.stamps import file_sha256


@dataclass(frozen=True)
class Exported:
    """`notes` say what is unfinished. `left_out` names each annotated image that could not be exported, with why."""

    folder: str
    images: int
    calcifications: int
    clusters: int
    notes: list[str]
    left_out: list[str]


def export(
    store: Store, catalogue: Catalogue, read: str, folder: Path, *, before_lock: bool = False, copy_images: bool = True
) -> Exported:
    """Write the images that `read` has annotations for, into a new or empty folder.

    Args:
        store: The annotations.
        catalogue: The images.
        read: A reader's name, or `CONSENSUS`.
        folder: Where to write. The tables come last, so an export that was cut short is no dataset.
        before_lock: Take the reads as they stood when they were locked.
        copy_images: Copy the images under their own names. Otherwise the tables name them where they lie.
    """
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder}: it is not an empty folder; give a new one, so that nothing is overwritten")
    rows, states, left_out = [], [], []
    try:
        for name in store.edited_images(read):
            try:
                image, key = _annotated_file(store, catalogue, name, read)
                state = read_state(store, key, read, before_lock=before_lock)
                if state.exported:
                    row = _labelled(image, state, store.spacing_mm(key), is_consensus=read == CONSENSUS)
                    rows.append(replace(row, path=_copy(image, key, folder)) if copy_images else row)
                states.append(state)
            except InputError as error:
                left_out.append(f"{name}: {error}")
        notes = _notes(states, unlocked_matter=before_lock and read != CONSENSUS)
        if not rows:
            raise InputError("; ".join([f"there are no annotations to export for '{read}'", *notes, *left_out[:3]]))
        write_dataset(folder, rows)
    except OSError as error:
        raise InputError(f"{folder}: cannot write there ({error.strerror}); give another folder") from None
    calcifications, clusters = sum(len(row.calcifications) for row in rows), sum(len(row.clusters) for row in rows)
    return Exported(str(folder), len(rows), calcifications, clusters, notes, left_out)


def _annotated_file(store: Store, catalogue: Catalogue, name: str, read: str) -> tuple[ListedImage, ImageKey]:
    image = catalogue.named(name)
    if image is None:
        raise InputError("the file is no longer there")
    key = image.key()
    if key.sha256 not in store.edited_hashes(read, name):
        raise InputError("the file has changed since it was annotated")
    if image.unsupported:  # its annotations cannot be seen, and nothing can be trained on it
        raise InputError(image.refusal or "it is no ordinary mammogram")
    return image, key


def _copy(image: ListedImage, key: ImageKey, folder: Path) -> Path:
    copy = folder / result_name(image.name.replace("\\", "_"))  # a table would read a backslash as a folder
    copy.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(image.source.path, copy)
    if file_sha256(copy) != key.sha256:
        copy.unlink()
        raise InputError("the file changed while it was being copied")
    return copy


def _labelled(
    image: ListedImage, state: ReadState, spacing_mm: tuple[float, float] | None, *, is_consensus: bool
) -> LabelledImage:
    header, declaration, marks = image.header, state.declaration, state.true_marks
    said = {
        "laterality": header.laterality or "",
        "view": header.view or "",
        "birads": declaration.birads or "",
        "readers": str(len(state.opinions) if is_consensus else 1),
        "study_date": header.study_date or "",
        "accession_number": header.accession_number or "",
    }
    if is_consensus:
        said["open_disputes"] = str(state.disputed_marks)
    # Only DICOM has pixels that are not square, and it states them itself.
    square_mm = spacing_mm[0] if spacing_mm and spacing_mm[0] == spacing_mm[1] else None
    return LabelledImage(
        image.source.name,
        image.source.path,
        header.patient_id or image.case_id,
        spacing_mm=image.source.spacing_mm or square_mm,
        marking=declaration.marking,
        pathology=declaration.pathology,
        calcifications=tuple(TrueCalcification(mark.x, mark.y) for mark in marks if isinstance(mark, PointMark)),
        clusters=tuple(TrueCluster(mark.box, mark.pathology) for mark in marks if isinstance(mark, BoxMark)),
        columns={**image.source.columns, **said},
    )


def _notes(states: list[ReadState], *, unlocked_matter: bool) -> list[str]:
    notes = []
    if disputed := [state.disputed_marks for state in states if state.disputed_marks]:
        images, marks = counted(len(disputed), "image"), counted(sum(disputed), "mark")
        notes.append(f"Open disputes on {images}, exported as partial and without {marks}.")
    if count := sum(bool(state.differing) for state in states):
        notes.append(f"Readers differ on the BI-RADS or pathology of {counted(count, 'image')}, which is left empty.")
    if count := sum(state.withdrawn for state in states):
        notes.append(f"The read of {counted(count, 'image')} is withdrawn, and is left out.")
    if unlocked_matter and (count := sum(state.exported and not state.locked for state in states)):
        notes.append(f"The read of {counted(count, 'image')} is not locked yet.")
    return notes
