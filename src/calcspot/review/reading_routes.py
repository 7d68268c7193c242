"""The routes for looking: the worklist, cases, pixels and marks."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from calcspot.errors import InputError
from calcspot.findings import NOTHING_MARKED, RESEARCH_NOTICE
from calcspot.reports.cases import short_id
from calcspot.review import worklist
from calcspot.review.requests import TheAccess, TheCase, TheEntry, TheSource, TheWorkstation, answer
from calcspot.storage.results import ModelIdentity, result_to_dict

router = APIRouter()

Coordinate = Annotated[float, Query(ge=-1, le=1e6)]


@router.get("/study")
def study(workstation: TheWorkstation) -> Response:
    return answer(
        {
            "title": workstation.options.path.resolve().name,
            "blind": workstation.store.blind,
            "sources": [source.describe() for source in workstation.sources.values()],
            "notice": RESEARCH_NOTICE,
            "nothing_marked": NOTHING_MARKED,
        }
    )


@router.get("/worklist")
def worklist_page(
    workstation: TheWorkstation,
    access: TheAccess,
    sort: worklist.Sort = "name",
    find: str = "",
    offset: Annotated[int, Query(ge=0)] = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> Response:
    activity = workstation.activity
    return answer(worklist.page(access, sort, find, offset, limit) | {"activity": activity})


@router.get("/order")
def order(access: TheAccess, sort: worklist.Sort = "name", find: str = "") -> Response:
    return answer([case.id for case in worklist.ordered(access, sort, find)])


@router.get("/cases/{case_id}")
def open_case(workstation: TheWorkstation, access: TheAccess, case: TheCase) -> Response:
    for entry in case.entries:
        entry.reconsider()
    workstation.analysis.queue(case.entries, ahead=True)
    return answer(worklist.describe(access, case))


@router.get("/images/{image_id}")
def image_facts(workstation: TheWorkstation, entry: TheEntry) -> Response:
    return answer(workstation.picture(entry).facts)


@router.get("/images/{image_id}/pixels")
def pixels(workstation: TheWorkstation, entry: TheEntry, sha256: str) -> Response:
    picture = workstation.picture(entry)
    if picture.facts["sha256"] != sha256:
        raise InputError("the file is being changed; open the case again")
    return Response(picture.codes, media_type="application/octet-stream")


@router.get("/images/{image_id}/marks/{source_id}")
def marks(workstation: TheWorkstation, access: TheAccess, entry: TheEntry, source: TheSource) -> Response:
    access.require_open(entry.case_id)
    result = workstation.analysis.result(entry, source)
    if result is None:
        return answer({"status": "pending"})
    document = result_to_dict(result)
    for speck in document.get("calcifications", ()):
        speck.pop("outline", None)
    kept = ("status", "reason", "warnings", "width", "height", "calcifications", "clusters")
    model = result.model or ModelIdentity()
    made = {
        "sha256": result.input_sha256,
        "model": model.name[:200] or "another detector",
        "model_id": short_id(model.sha256 or model.name),
    }
    return answer({key: document[key] for key in kept if key in document} | made)


@router.get("/images/{image_id}/filtered/{source_id}")
def filtered(
    workstation: TheWorkstation,
    access: TheAccess,
    entry: TheEntry,
    source: TheSource,
    x: Coordinate,
    y: Coordinate,
    side_mm: Annotated[float, Query(gt=0, le=1000)],
) -> Response:
    access.require_open(entry.case_id)
    return answer(workstation.filtered(entry, source, (x, y), side_mm))
