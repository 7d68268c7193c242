"""The routes for looking: the worklist, cases, pixels, marks and lesions."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response

from calcspot.errors import InputError
from calcspot.findings import NOTHING_MARKED, RESEARCH_NOTICE
from calcspot.review.catalogue.changes import align, report_page
from calcspot.review.catalogue.filtered import filtered_crops
from calcspot.review.catalogue.studies import as_listed
from calcspot.review.catalogue.thresholds import Thresholds
from calcspot.review.web.cases import describe_case, twins
from calcspot.review.web.lesions import describe_bands, describe_study
from calcspot.review.web.marks import describe_marks
from calcspot.review.web.requests import TheAccess, TheCase, TheImage, TheSource, TheWorkstation, answer
from calcspot.review.web.worklist import Arrangement, Worklist

# The report has its styles and pictures inside it, and no script.
_REPORT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'"

router = APIRouter()

Coordinate = Annotated[float, Query(ge=-1, le=1e6)]
TheArrangement = Annotated[Arrangement, Depends()]
TheThresholds = Annotated[Thresholds, Depends()]


@router.get("/study")
def study(workstation: TheWorkstation) -> Response:
    return answer(
        {
            "id": workstation.store.id,
            "title": workstation.title,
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
    at: str = "",
) -> Response:
    activity = workstation.activity
    return answer(Worklist(workstation, access).page(arrangement, offset, limit, at) | {"activity": activity})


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


@router.get("/images/{image_id}/earlier-place")
def earlier_place(workstation: TheWorkstation, image: TheImage, x: Coordinate, y: Coordinate) -> Response:
    case = workstation.catalogue.cases[image.case_id]
    earlier = workstation.catalogue.earlier_exam(case)
    old = (
        next((old for old, twin in twins(workstation, case, earlier).items() if twin is image), None)
        if earlier
        else None
    )
    if old is None:
        raise InputError("no earlier exam has this view")
    return answer(workstation.work(partial(align, workstation.file(image), workstation.file(old)), (x, y), image))


@router.get("/images/{image_id}/marks/{source_id}")
def marks(
    workstation: TheWorkstation, access: TheAccess, image: TheImage, source: TheSource, thresholds: TheThresholds
) -> Response:
    access.require_open(image.case_id)
    result = workstation.analysis.result(image, source)
    return answer(describe_marks(as_listed(image, result), source, thresholds) if result else {"status": "pending"})


@router.get("/cases/{case_id}/lesions/{source_id}")
def lesions(
    workstation: TheWorkstation, access: TheAccess, case: TheCase, source: TheSource, thresholds: TheThresholds
) -> Response:
    access.require_open(case.id)
    return answer(describe_study(workstation.studies.whole(case, source, thresholds), source))


@router.get("/cases/{case_id}/changes/{source_id}")
def changes(
    workstation: TheWorkstation, access: TheAccess, case: TheCase, source: TheSource, thresholds: TheThresholds
) -> Response:
    """The lesions with their changes, which tell what the detector made of both exams."""
    exams = [exam for exam in (case, workstation.catalogue.earlier_exam(case)) if exam]
    for exam in exams:
        access.require_open(exam.id)
    workstation.analysis.wait_for([image for exam in exams for image in exam.images], source)
    return answer(describe_study(workstation.changes.compared(case, source, thresholds), source))


@router.get("/cases/{case_id}/report/{source_id}")
def report(
    workstation: TheWorkstation, access: TheAccess, case: TheCase, source: TheSource, thresholds: TheThresholds
) -> Response:
    access.require_open(case.id)
    earlier = workstation.catalogue.earlier_exam(case)
    if earlier and not access.withholds(earlier.id):
        workstation.analysis.wait_for([*case.images, *earlier.images], source)
        study = workstation.changes.compared(case, source, thresholds)
    else:
        workstation.analysis.wait_for(case.images, source)
        study = workstation.studies.whole(case, source, thresholds)
    # A page says nothing of a model that did not make its results, so any stands in for one that is not at hand.
    model = next(one.model for one in (source, *workstation.sources.values()) if one.model)
    page = workstation.work(partial(report_page, study, model), workstation.changes.files_of(case), case.images[0])
    content = page.encode(errors="backslashreplace")
    return Response(content, media_type="text/html", headers={"Content-Security-Policy": _REPORT_POLICY})


@router.get("/images/{image_id}/bands/{source_id}")
def bands(
    workstation: TheWorkstation,
    access: TheAccess,
    image: TheImage,
    source: TheSource,
    thresholds: TheThresholds,
    x: Coordinate,
    y: Coordinate,
) -> Response:
    access.require_open(image.case_id)
    study = workstation.studies.whole(workstation.catalogue.cases[image.case_id], source, thresholds)
    return answer(describe_bands((x, y), image.source.name, study))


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
    crops = partial(filtered_crops, source.model_at_hand())
    return answer(workstation.work(crops, (workstation.file(image), (x, y), side_mm), image))
