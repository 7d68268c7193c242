"""The door: no request passes without the token, this machine's name and, if it has one, the page's own origin."""

import ipaddress
import secrets
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_NO_TOKEN = (
    "Open the whole address that `calcspot review` last printed, with its token. "
    "Edits that wait in this browser are saved when you do."
)
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; form-action 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Guard:
    """The token comes as `?token=`, or as the path's first part, which the page's relative addresses inherit.

    It is no cookie, because a browser sends its cookies to every other port of the machine.
    """

    def __init__(self, app: ASGIApp, token: str, host: str) -> None:
        self._app, self._token, self._host = app, token.encode(), host

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        request = HTTPConnection(scope)
        first, _, rest = scope["path"][1:].partition("/")
        in_path = self._is_token(first)
        host = request.headers.get("host", "")
        answer = self._app
        if not in_path and not self._is_token(request.query_params.get("token", "")):
            answer = PlainTextResponse(_NO_TOKEN, 401)
        elif not self._is_this_machine(host):
            answer = PlainTextResponse("This server does not answer to that host name.", 403)
        elif request.headers.get("origin", f"http://{host}") != f"http://{host}":
            answer = PlainTextResponse("Pages of other sites may not call this server.", 403)
        await answer({**scope, "path": f"/{rest}"} if in_path else scope, receive, send_with_headers)

    def _is_token(self, text: str) -> bool:
        return secrets.compare_digest(text.encode(errors="replace"), self._token)

    def _is_this_machine(self, host: str) -> bool:
        """Any port passes, as a tunnel changes it."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
            if name in ("localhost", self._host.lower()):
                return True
            # A foreign site can point its own name at this machine, but never a numeric address.
            return ipaddress.ip_address(name).is_loopback or ipaddress.ip_address(self._host).is_unspecified
        except ValueError:
            return False
