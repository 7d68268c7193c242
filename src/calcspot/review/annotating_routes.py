"""The routes for annotating: readers, their reads, locks and exports."""

from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, Response

from calcspot.review.access import Access, ForbiddenError
from calcspot.review.annotations import CONSENSUS, Change, check_change
from calcspot.review.catalogue import Entry
from calcspot.review.consensus import consensus
from calcspot.review.export import export
from calcspot.review.requests import TheAccess, TheCase, TheEntry, TheWorkstation, answer
from calcspot.review.store import ConflictError
from calcspot.review.workstation import plain

MAX_CHANGES = 5000

router = APIRouter()


@router.post("/readers")
def sign_in(workstation: TheWorkstation, name: Annotated[str, Body(embed=True)]) -> Response:
    return answer({"name": workstation.store.enrol(name)})


@router.get("/images/{image_id}/reads/{mode}")
def get_read(access: TheAccess, entry: TheEntry, mode: Literal["own", "blind", "consensus"]) -> Response:
    read, key = _read_name(access, entry, mode), entry.key()
    reads = access.store.reads(key, blind_only=mode == "blind")
    replaced = access.store.versions(key.name, read) - {key.sha256}
    content: dict[str, Any] = {
        "sha256": key.sha256,
        "items": reads.get(read, {}),
        "warnings": ["Annotations of another file of this name are kept, but not shown."] if replaced else [],
    }
    if read == CONSENSUS:
        content["consensus"] = consensus(reads, access.store.spacing_mm(key) or (1, 1))
    return answer(content)


@router.post("/images/{image_id}/reads/{mode}")
def edit_read(
    workstation: TheWorkstation,
    access: TheAccess,
    entry: TheEntry,
    mode: Literal["own", "consensus"],
    sha256: Annotated[str, Body()],
    changes: Annotated[list[Change], Body(max_length=MAX_CHANGES)],
) -> Response:
    read, key, blind = _read_name(access, entry, mode), entry.key(), access.withholds(entry.case_id)
    if key.sha256 != sha256:
        raise ConflictError("the image's file has changed; open the case again")
    width, height, spacing_mm = workstation.geometry(entry)
    for change in changes:
        check_change(change, width, height)
    access.store.edit(key, read, changes, reader=access.reader, blind=blind, spacing_mm=spacing_mm)
    return get_read(access, entry, mode)


@router.post("/cases/{case_id}/lock")
def lock(access: TheAccess, case: TheCase) -> Response:
    access.lock(case)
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
) -> Response:
    if not any((choice["read"], choice["blind_only"]) == (read, blind_only) for choice in _exportable(access)):
        raise ForbiddenError("there is no such read for you to export")
    workstation.catalogue.complete.wait()
    name = f"{plain(read)}{'-blind' if blind_only else ''}-{datetime.now():%Y%m%d-%H%M%S-%f}"[:-3]
    folder = workstation.home / "exports" / name
    return answer(export(access.store, access.catalogue, read, folder, blind_only=blind_only))


def _read_name(access: Access, entry: Entry, mode: str) -> str:
    if mode != "consensus":
        return access.reader
    access.require_open(entry.case_id)
    return CONSENSUS


def _exportable(access: Access) -> list[dict[str, Any]]:
    """In a blind study, others' work is offered only to a reader who has locked every case."""
    catalogue = access.catalogue
    sees_all = not access.blind or (catalogue.complete.is_set() and len(access.locked_cases) == len(catalogue.cases))
    choices = [
        {"read": name, "blind_only": blind_only, "label": f"{name}, before locking" if blind_only else name}
        for blind_only in (False, True)
        for name in access.store.annotators(blind_only=blind_only)
        if sees_all or name == access.name
    ]
    choices.sort(key=lambda choice: (choice["read"] != access.name, choice["read"]))
    if sees_all and access.store.edited_images(CONSENSUS):
        choices.append({"read": CONSENSUS, "blind_only": False, "label": "Consensus"})
    return choices
