"""Who may ask: the checks that every request passes before it is read."""

import base64
import ipaddress
import secrets
from collections.abc import Callable
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_OPEN = "/health"


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class Guard:
    """With a token, every request but that for health must show it. Without, the host's name must be a loopback one,
    so that a site which points its own name at this machine gets nothing."""

    def __init__(self, app: ASGIApp, token: str | None, on_refusal: Callable[[int], None]):
        self.app, self.token, self.on_refusal = app, token, on_refusal

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def watched(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], (b"x-content-type-options", b"nosniff")]
                if 400 <= message["status"] < 500:
                    self.on_refusal(message["status"])
            await send(message)

        if scope["type"] == "http" and (refusal := self._refusal(scope)):
            challenge = {"WWW-Authenticate": 'Basic realm="windahead"'} if refusal[0] == 401 else {}
            return await JSONResponse({"detail": refusal[1]}, refusal[0], challenge)(scope, receive, watched)
        await self.app(scope, receive, watched)

    def _refusal(self, scope: Scope) -> tuple[int, str] | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        if self.token is None and not is_loopback(_host_name(host)):
            return (
                403,
                "Without a token, the service answers only as localhost. Set WINDAHEAD_TOKEN to use other names.",
            )
        scope["trusted"] = self.token is None or secrets.compare_digest(_shown(headers), self.token.encode())
        if not scope["trusted"] and scope["path"] != _OPEN:
            return 401, "Send the token as `Authorization: Bearer TOKEN`, or in a browser as the password."
        if scope["method"] not in ("GET", "HEAD") and _from_another_site(headers, host):
            return 403, "A page on another site may not post here."
        return None


def _host_name(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _shown(headers: Headers) -> bytes:
    scheme, _, value = headers.get("authorization", "").partition(" ")
    if scheme.lower() != "basic":
        return value.strip().encode("latin-1")
    try:
        return base64.b64decode(value).partition(b":")[2]
    except ValueError:
        return b""


def _from_another_site(headers: Headers, host: str) -> bool:
    """Browsers say where a request comes from; other programs say nothing."""
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    return "origin" in headers and headers["origin"].partition("://")[2] != host
