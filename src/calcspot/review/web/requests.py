"""What routes take from a request, and how they answer."""

import json
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Request, Response
from pydantic import BaseModel

from calcspot.review.annotations.access import Access
from calcspot.review.catalogue.cases import Case, ListedImage
from calcspot.review.catalogue.mark_sources import MarkSource
from calcspot.review.workstation import Workstation


def to_json(content: Any) -> str:
    """JSON in ASCII, which can carry even a header's or a file name's invalid text."""
    return json.dumps(
        content, default=lambda value: value.model_dump() if isinstance(value, BaseModel) else vars(value)
    )


def answer(content: Any, status: int = 200) -> Response:
    return Response(to_json(content), status, media_type="application/json")


async def _workstation(request: Request) -> Workstation:
    return request.app.state.workstation


TheWorkstation = Annotated[Workstation, Depends(_workstation)]


def _access(workstation: TheWorkstation, reader: str = "") -> Access:
    store = workstation.store
    return Access(store, workstation.catalogue, store.person(reader) if reader else None)


def _listed(workstation: Workstation, things: dict[str, Any], key: str) -> Any:
    """Requests name things by id and never by path, so they reach only what is in the catalogue."""
    while key not in things and not workstation.catalogue.complete.wait(0.02):
        pass
    if key not in things:
        raise HTTPException(404, "there is no such case or image")
    return things[key]


def _case(workstation: TheWorkstation, case_id: str) -> Case:
    return _listed(workstation, workstation.catalogue.cases, case_id)


def _image(workstation: TheWorkstation, image_id: str) -> ListedImage:
    return _listed(workstation, workstation.catalogue.images, image_id)


async def _source(workstation: TheWorkstation, source_id: str) -> MarkSource:
    if source_id not in workstation.sources:
        raise HTTPException(404, "there is no such detector")
    return workstation.sources[source_id]


TheAccess = Annotated[Access, Depends(_access)]
TheCase = Annotated[Case, Depends(_case)]
TheImage = Annotated[ListedImage, Depends(_image)]
TheSource = Annotated[MarkSource, Depends(_source)]
