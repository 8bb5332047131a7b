"""Who may ask: the checks that every request passes before it is read."""

import base64
import ipaddress
import secrets
from collections.abc import Callable
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

TOKEN_SETTING = "WINDAHEAD_TOKEN"
AUTHORISED = "authorised"  # in a request's scope: whether it has shown the token, or needs none
_OPEN_PATH = "/health"
_CLIENT_ERRORS = range(400, 500)


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class Guard:
    """With a token, every request but that for health must show it.

    Without one, the host's name must be a loopback one, so that a site which points its own name at this machine gets
    nothing. `on_refusal` is told the status of every request that is refused, here or by a route.
    """

    def __init__(self, app: ASGIApp, token: str | None, on_refusal: Callable[[int], None]):
        self.app = app
        self.token = token
        self.on_refusal = on_refusal

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_and_count(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], (b"x-content-type-options", b"nosniff")]
                if message["status"] in _CLIENT_ERRORS:
                    self.on_refusal(message["status"])
            await send(message)

        refusal = self._refusal(scope) if scope["type"] == "http" else None
        respond = refusal or self.app
        await respond(scope, receive, send_and_count)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        if self.token is None and not is_loopback(_host_name(host)):
            detail = f"Without a token, the service answers only as localhost. Set {TOKEN_SETTING} to use other names."
            return JSONResponse({"detail": detail}, 403)
        scope[AUTHORISED] = self.token is None or secrets.compare_digest(_shown_token(headers), self.token.encode())
        if not scope[AUTHORISED] and scope["path"] != _OPEN_PATH:
            detail = "Send the token as `Authorization: Bearer TOKEN`, or in a browser as the password."
            return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": 'Basic realm="windahead"'})
        if scope["method"] not in ("GET", "HEAD") and _is_from_another_site(headers, host):
            return JSONResponse({"detail": "A page on another site may not post here."}, 403)
        return None


def _host_name(host: str) -> str:
    """Without the port."""
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _shown_token(headers: Headers) -> bytes:
    """A program's bearer token, or a browser's password."""
    scheme, _, value = headers.get("authorization", "").partition(" ")
    if scheme.lower() != "basic":
        return value.strip().encode("latin-1")
    try:
        _user, _, password = base64.b64decode(value).partition(b":")
    except ValueError:
        return b""
    return password


def _is_from_another_site(headers: Headers, host: str) -> bool:
    """Browsers say where a request comes from; other programs say nothing."""
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    if "origin" not in headers:
        return False
    _scheme, _, sender = headers["origin"].partition("://")
    return sender != host
