"""The web application, and serving it."""

import secrets
import socket
import sqlite3
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles
from starlette.types import ASGIApp

from calcspot.errors import InputError
from calcspot.review.annotations.access import ForbiddenError
from calcspot.review.annotations.store import ConflictError
from calcspot.review.web import annotating_routes, reading_routes
from calcspot.review.web.guard import Guard
from calcspot.review.web.requests import answer
from calcspot.review.workstation import Workstation

_STATIC = Path(__file__).parent / "static"
# The page tries a save again after a status from 500 up, and after any other asks the reader what to do.
_STATUSES = {ForbiddenError: 403, ConflictError: 409, InputError: 422, RequestValidationError: 422, sqlite3.Error: 503}


def create_app(workstation: Workstation, token: str, host: str = "127.0.0.1") -> ASGIApp:
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.state.workstation = workstation
    for routes in (reading_routes, annotating_routes):
        app.include_router(routes.router, prefix="/api")
    app.mount("/static", StaticFiles(directory=_STATIC))
    page = (_STATIC / "index.html").read_text("utf-8").replace("{token}", token)
    app.add_route("/", lambda _: HTMLResponse(page))
    for error, status in _STATUSES.items():
        app.add_exception_handler(error, partial(_refuse, status))
    return Guard(app, token, host)


def serve(workstation: Workstation, host: str, port: int, announce: Callable[[str], None]) -> None:
    """Serve until interrupted. `announce` gets the address, with its token, once it can be opened.

    Port 0 is the study's last port if that is free, since a browser keeps unsaved edits by address. Else it is any.
    """
    is_ipv6 = ":" in host
    listener = _listen(host, [port] if port else [workstation.store.port or 0, 0])
    # The reader silences warnings that could quote a name, but its way of doing so does not hold across threads.
    warnings.simplefilter("ignore")
    token = secrets.token_urlsafe(24)
    app = create_app(workstation, token, host)
    # No access log: each address holds the token and the reader's name.
    config = uvicorn.Config(
        app, log_level="error", access_log=False, lifespan="off", ws="none", timeout_graceful_shutdown=2
    )
    with listener, suppress(KeyboardInterrupt):
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        workstation.start()
        workstation.store.port = port = listener.getsockname()[1]
        announce(f"http://{f'[{host}]' if is_ipv6 else host}:{port}/?token={token}")
        uvicorn.Server(config).run([listener])


def _listen(host: str, ports: list[int]) -> socket.socket:
    for port in ports:
        try:
            return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except OSError as error:
            cause = error.strerror
    raise InputError(f"cannot listen on {host}, port {port} ({cause}); give another --port")


def _refuse(status: int, request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return answer(
            {"detail": f"the request is wrong at {'.'.join(map(str, first['loc']))} ({first['msg']})"}, status
        )
    return answer({"detail": f"the store failed ({error})" if isinstance(error, sqlite3.Error) else str(error)}, status)
