"""A reader's annotations, or the consensus, as a dataset folder."""

import shutil
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from calcspot.datasets import LabelledImage, TrueCalcification, TrueCluster, write_dataset
from calcspot.datasets.selection import BOXED_ON
from calcspot.datasets.truth import LEFT_ALONE
from calcspot.errors import InputError
from calcspot.review.annotations.items import CONSENSUS, BoxMark, PointMark
from calcspot.review.annotations.reads import ReadState, read_state
from calcspot.review.annotations.store import Store
from calcspot.review.catalogue.cases import Catalogue, ImageKey, ListedImage
from calcspot.storage.results import result_name
from calcspot.storage.stamps import file_sha256
from calcspot.wording import counted

# What a source dataset says of its images' findings. `evaluate` and `train` would take it for the readers' word.
_SOURCE_LABELS = {"marking", "pathology", "birads", "finding", "lesion", "calc_type", "calc_distribution", "subtlety"}
_SOURCE_LABELS |= {"class", "label_from", BOXED_ON, "open_disputes", "settled_by"}
_NAMES_IN_A_NOTE = 5
_NOT_ANNOTATED = "not annotated, so left out"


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
        copy_images: Copy the images under their own names. Otherwise the tables name them where they lie, unless
            that is in a zip or on a server.
    """
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder}: it is not an empty folder; give a new one, so that nothing is overwritten")
    rows, left_out = [], []
    unfinished: dict[str, list[str]] = defaultdict(list)
    needs_locks = store.blind or before_lock
    try:
        for name in store.edited_images(read):
            try:
                image, key = _annotated_file(store, catalogue, name, read)
                state = read_state(store, key, read, before_lock=before_lock)
                reasons = _unfinished(state, image, is_consensus=read == CONSENSUS, needs_locks=needs_locks)
                if state.exported:
                    row = _labelled(image, state, store.spacing_mm(key), reasons, is_consensus=read == CONSENSUS)
                    rows.append(
                        replace(row, path=_copy(image, key, folder))
                        if copy_images or not image.source.is_local
                        else row
                    )
                for reason in reasons:
                    unfinished[reason].append(name)
            except InputError as error:
                left_out.append(f"{name}: {error}")
        edited = set(store.edited_images(read))
        if unread := [
            image.name for image in catalogue.images.values() if image.name not in edited and not image.refusal
        ]:
            unfinished[_NOT_ANNOTATED] += unread
        notes = [_note(reason, names) for reason, names in unfinished.items()]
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
    image: ListedImage,
    state: ReadState,
    spacing_mm: tuple[float, float] | None,
    unfinished: list[str],
    *,
    is_consensus: bool,
) -> LabelledImage:
    header, declaration, marks = image.header, state.declaration, state.true_marks
    said = {
        "laterality": header.laterality or "",
        "view": header.view or "",
        "birads": declaration.birads or "",
        "readers": str(len(state.opinions) if is_consensus else 1),
        "study_date": header.study_date or "",
        "accession_number": header.accession_number or "",
        "unfinished": "; ".join(unfinished),
    }
    if is_consensus:
        deciders = {one.settled_by for one in state.questions if one.settled_by and one.state != "disputed"}
        said |= {"open_disputes": str(len(state.disputes)), "settled_by": "; ".join(sorted(deciders))}
    boxes = [mark for mark in marks if isinstance(mark, BoxMark)]
    # A dataset takes any other crop that is not free to hold a cluster.
    has_no_cluster = declaration.marking in ("clusters", "complete") and not (boxes or declaration.pathology)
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
        clusters=tuple(TrueCluster(box.box, None if box.pathology == "unknown" else box.pathology) for box in boxes),
        columns={name: text for name, text in image.source.columns.items() if name not in _SOURCE_LABELS} | said,
        crop=image.source.crop,
        finding=LEFT_ALONE if image.source.crop and has_no_cluster else None,
        image_kind=header.image_kind,
    )


def _unfinished(state: ReadState, image: ListedImage, *, is_consensus: bool, needs_locks: bool) -> list[str]:
    """Each reason why the image's row is not final."""
    if not state.exported:
        return ["its read is withdrawn, so left out" if state.withdrawn else _NOT_ANNOTATED]
    disputes = set(state.disputes)
    is_undeclared = state.declaration.marking == "partial" and not state.caveat
    has_box = any(isinstance(mark, BoxMark) for mark in state.true_marks)
    reasons = {
        "an open dispute over a mark, so partial and without that mark": "mark" in disputes,
        **{f"an open dispute over the {name}": True for name in sorted(disputes - {"mark"})},
        "a withdrawn read is not counted": state.withdrawn,
        "settled by one of its own readers": any(map(state.is_unconfirmed, state.questions)),
        "only one reader": is_consensus and len(state.opinions) == 1,
        "no reader": is_consensus and not state.opinions,
        "a read is not locked yet": needs_locks and not state.locked,
        "not declared read, so partial": is_undeclared,
        "a partial crop without a box, which a dataset takes to hold a cluster": image.source.crop
        and state.declaration.marking == "partial"
        and not has_box,
    }
    return [reason for reason, holds in reasons.items() if holds]


def _note(reason: str, names: list[str]) -> str:
    more = f" and {len(names) - _NAMES_IN_A_NOTE:,} more" if len(names) > _NAMES_IN_A_NOTE else ""
    return f"{counted(len(names), 'image')}: {reason} ({', '.join(names[:_NAMES_IN_A_NOTE])}{more})."
