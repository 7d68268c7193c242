"""The routes for annotating: readers, their reads, locks and exports."""

from collections import Counter
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, Response

from calcspot.errors import InputError
from calcspot.review.annotations.access import Access, ForbiddenError
from calcspot.review.annotations.consensus import Finding
from calcspot.review.annotations.export import export
from calcspot.review.annotations.items import CONSENSUS, Change, PointMark, check_change
from calcspot.review.annotations.progress import present_key
from calcspot.review.annotations.reads import Label, ReadState, apply_changes, disputes_in_words, read_state
from calcspot.review.annotations.store import ConflictError, Store
from calcspot.review.catalogue.cases import ImageKey
from calcspot.review.web.cases import lock_state
from calcspot.review.web.requests import TheAccess, TheCase, TheImage, TheWorkstation, answer, to_json
from calcspot.review.workstation import plain
from calcspot.studies.study import short_id

MAX_CHANGES = 20_000  # as many as a dataset allows marks on an image

_TALLIED = {"accepted": "settled", "rejected": "settled"}

Mode = Literal["own", "blind", "consensus"]

router = APIRouter()


@router.post("/readers")
def sign_in(
    workstation: TheWorkstation, name: Annotated[str, Body()], adjudicator: Annotated[bool, Body()] = False
) -> Response:
    return answer(workstation.store.enrol(name, adjudicator=adjudicator)._asdict())


@router.get("/images/{image_id}/reads/{mode}")
def get_read(access: TheAccess, image: TheImage, mode: Mode) -> Response:
    read = _read_name(access, image.case_id, mode)
    return answer(_describe_read(access.store, image.key(), read, mode))


@router.post("/images/{image_id}/reads/{mode}")
def edit_read(
    workstation: TheWorkstation,
    access: TheAccess,
    image: TheImage,
    mode: Literal["own", "consensus"],
    sha256: Annotated[str, Body()],
    changes: Annotated[list[Change], Body(max_length=MAX_CHANGES)],
    save_id: Annotated[str | None, Body(alias="id", max_length=100)] = None,
    overwrite: Annotated[bool, Body()] = False,
) -> Response:
    store, read, key = access.store, _read_name(access, image.case_id, mode), image.key()
    if key.sha256 != sha256:
        raise ConflictError("the image's file has been replaced")
    width, height, spacing_mm = workstation.geometry(image)
    for change in changes:
        check_change(change, read, width, height)
    with store.transaction():
        if is_new := save_id is None or store.is_new_save(save_id):
            store.note_spacing(key, spacing_mm)
            apply_changes(store, key, read, changes, reader=access.name, overwrite=overwrite)
        present_key(store, image)  # the store notes the hash, which spares the worklist reading the file
        described = _describe_read(store, key, read, mode)
    return answer(described | {"saved_after_lock": is_new and mode == "own" and described["locked"]})


@router.get("/cases/{case_id}/revisions")
def revisions(access: TheAccess, case: TheCase, mode: Mode = "own") -> Response:
    """What a page asks every few seconds, to learn of locks and edits that were made elsewhere."""
    by_image = {}
    for image in [image for image in case.images if not image.refusal]:
        with suppress(ForbiddenError, InputError):
            read = _read_name(access, case.id, mode)
            by_image[image.id] = _describe_read(access.store, image.key(), read, mode)["revision"]
    earlier = access.catalogue.earlier_exam(case)
    return answer(
        lock_state(access, case) | {"earlier": earlier and lock_state(access, earlier), "revisions": by_image}
    )


@router.post("/cases/{case_id}/lock")
def lock(access: TheAccess, case: TheCase) -> Response:
    access.lock(case)
    return answer({})


@router.post("/cases/{case_id}/withdrawal")
def withdraw(access: TheAccess, case: TheCase, withdrawn: Annotated[bool, Body(embed=True)]) -> Response:
    access.withdraw(case, withdrawn=withdrawn)
    return answer({})


@router.get("/exports")
def export_choices(access: TheAccess) -> Response:
    return answer(_exportable(access))


@router.post("/exports")
def make_export(
    workstation: TheWorkstation,
    access: TheAccess,
    read: Annotated[str, Body()],
    blind_only: Annotated[bool, Body()] = False,
    copy_images: Annotated[bool, Body()] = True,
) -> Response:
    workstation.catalogue.complete.wait()
    if not any((choice["read"], choice["blind_only"]) == (read, blind_only) for choice in _exportable(access)):
        raise ForbiddenError("there is no such read for you to export")
    name = f"{plain(read)}{'-blind' if blind_only else ''}-{datetime.now():%Y%m%d-%H%M%S-%f}"[:-3]
    folder = workstation.home / "exports" / name
    return answer(export(access.store, access.catalogue, read, folder, before_lock=blind_only, copy_images=copy_images))


def _read_name(access: Access, case_id: str, mode: Mode) -> str:
    if mode != "consensus":
        return access.reader
    access.require_open(case_id)
    return CONSENSUS


def _describe_read(store: Store, key: ImageKey, read: str, mode: Mode) -> dict[str, Any]:
    """The read's state, with a `revision` that changes when it does."""
    state = read_state(store, key, read, before_lock=mode == "blind")
    points = sum(isinstance(mark, PointMark) for mark in state.true_marks)
    replaced = store.edited_hashes(read, key.name) - {key.sha256}
    described = vars(state) | {
        "sha256": key.sha256,
        "calcifications": points,
        "clusters": len(state.true_marks) - points,
        "findings": [_describe_question(finding, state) for finding in state.findings],
        "labels": [_describe_question(label, state) for label in state.labels],
        "tally": Counter(_TALLIED.get(question.state, question.state) for question in state.questions),
        "disputes": disputes_in_words(state.disputes),
        # These tell of the reader's own read.
        "locked": state.locked and read != CONSENSUS,
        "withdrawn": state.withdrawn and read != CONSENSUS,
        "warnings": ["Annotations of another file of this name are kept, but not shown."] if replaced else [],
    }
    return described | {"revision": short_id(to_json(described))}


def _describe_question(question: Finding | Label, state: ReadState) -> dict[str, Any]:
    return vars(question) | {"unconfirmed": state.is_unconfirmed(question)}


def _exportable(access: Access) -> list[dict[str, Any]]:
    """In a blind study, others' work is offered only to an adjudicator, or a reader who has locked every case."""
    catalogue, own = access.catalogue, access.person and access.name
    sees_all = not access.blind or (catalogue.complete.is_set() and len(access.locked_cases) == len(catalogue.cases))
    choices = [
        {"read": name, "blind_only": before_lock, "label": f"{name}, before locking" if before_lock else name}
        for before_lock in (False, True)
        for name in access.store.annotators(before_lock=before_lock)
        if sees_all or name == own
    ]
    if sees_all and access.store.edited_images(CONSENSUS):
        choices.append({"read": CONSENSUS, "blind_only": False, "label": "Consensus"})
    first = own if access.is_reader else CONSENSUS
    return sorted(choices, key=lambda choice: (choice["read"] != first, choice["read"] == CONSENSUS, choice["read"]))
