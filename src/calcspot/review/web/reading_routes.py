"""The routes for looking: the worklist, cases, pixels, marks and lesions."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response

from calcspot.errors import InputError
from calcspot.findings import NOTHING_MARKED, RESEARCH_NOTICE
from calcspot.review.catalogue.cases import ListedImage
from calcspot.review.catalogue.mark_sources import MarkSource
from calcspot.review.web.cases import describe_case
from calcspot.review.web.marks import describe_arcs, describe_marks, describe_study, marked_from
from calcspot.review.web.requests import TheAccess, TheCase, TheImage, TheSource, TheWorkstation, answer
from calcspot.review.web.worklist import Arrangement, Worklist
from calcspot.storage.results import Result

router = APIRouter()

Coordinate = Annotated[float, Query(ge=-1, le=1e6)]
TheArrangement = Annotated[Arrangement, Depends()]


@router.get("/study")
def study(workstation: TheWorkstation) -> Response:
    return answer(
        {
            "id": workstation.store.id,
            "title": workstation.options.path.resolve().name,
            "blind": workstation.store.blind,
            "sources": [{"id": source.id, "label": source.label} for source in workstation.sources.values()],
            "notice": RESEARCH_NOTICE,
            "nothing_marked": NOTHING_MARKED,
        }
    )


@router.get("/worklist")
def worklist_page(
    workstation: TheWorkstation,
    access: TheAccess,
    arrangement: TheArrangement,
    offset: Annotated[int, Query(ge=0)] = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> Response:
    activity = workstation.activity
    return answer(Worklist(workstation, access).page(arrangement, offset, limit) | {"activity": activity})


@router.get("/order")
def order(workstation: TheWorkstation, access: TheAccess, arrangement: TheArrangement) -> Response:
    return answer([case.id for case in Worklist(workstation, access).ordered(arrangement)])


@router.get("/cases/{case_id}")
def open_case(workstation: TheWorkstation, access: TheAccess, case: TheCase) -> Response:
    for image in case.images:
        image.reconsider()
    return answer(describe_case(workstation, access, case))


@router.get("/images/{image_id}")
def image_facts(workstation: TheWorkstation, image: TheImage) -> Response:
    return answer(workstation.picture(image).facts)


@router.get("/images/{image_id}/pixels")
def pixels(workstation: TheWorkstation, image: TheImage, sha256: str) -> Response:
    picture = workstation.picture(image)
    if picture.facts["sha256"] != sha256:
        return answer({"detail": "the file is being changed"}, 503)
    return Response(picture.codes, media_type="application/octet-stream")


@router.get("/images/{image_id}/marks/{source_id}")
def marks(workstation: TheWorkstation, access: TheAccess, image: TheImage, source: TheSource) -> Response:
    access.require_open(image.case_id)
    result = workstation.analysis.result(image, source)
    return answer(describe_marks(result, source) if result else {"status": "pending"})


@router.get("/cases/{case_id}/lesions/{source_id}")
def lesions(
    workstation: TheWorkstation,
    access: TheAccess,
    case: TheCase,
    source: TheSource,
    threshold: Annotated[float | None, Query(allow_inf_nan=False)] = None,
) -> Response:
    access.require_open(case.id)
    results = [_stored_result(image, source) for image in case.images]
    study = workstation.studies.of(case, [result and marked_from(result, threshold) for result in results])
    return answer(describe_study(study, source))


@router.get("/images/{image_id}/arcs/{source_id}")
def arcs(
    workstation: TheWorkstation, access: TheAccess, image: TheImage, source: TheSource, x: Coordinate, y: Coordinate
) -> Response:
    access.require_open(image.case_id)
    images = workstation.catalogue.cases[image.case_id].images
    of_breast = [one for one in images if one.header.laterality == image.header.laterality]
    return answer(describe_arcs((x, y), image, {one: _stored_result(one, source) for one in of_breast}))


@router.get("/images/{image_id}/filtered/{source_id}")
def filtered(
    workstation: TheWorkstation,
    access: TheAccess,
    image: TheImage,
    source: TheSource,
    x: Coordinate,
    y: Coordinate,
    side_mm: Annotated[float, Query(gt=0, le=1000)],
) -> Response:
    access.require_open(image.case_id)
    return answer(workstation.filtered(image, source, (x, y), side_mm))


def _stored_result(image: ListedImage, source: MarkSource) -> Result | None:
    try:
        return None if image.refusal else source.result(image)
    except InputError as error:
        image.refuse(error)
        return None
