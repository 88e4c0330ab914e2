"""Who gets an answer: not other sites, and where there is a token, only those who know it."""

from __future__ import annotations

import hmac
import re
from dataclasses import dataclass, field

from fastapi import Request, Response
from fastapi.responses import JSONResponse
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from protocol.link import is_loopback

COOKIE_DAYS = 90
_OPEN_PATHS = re.compile(r"/|/healthz|/static/[\w.-]+")  # they say nothing of the store
_HOST = re.compile(r"(?:\[([^\]]+)\]|([^:]+))(?::\d+)?")
_POLICY = (
    "default-src 'self'; img-src 'self' data: blob:; media-src 'self' blob:; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)
_DOCS_POLICY = f"{_POLICY}; script-src 'self' 'unsafe-inline'; style-src 'self' 'unsafe-inline'"
_HEADERS = {
    "cache-control": "private, no-cache",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}


@dataclass(frozen=True)
class Access:
    on_loopback: bool
    token: str | None = field(repr=False)

    def refusal(self, request: Request) -> Response | None:
        host = _HOST.fullmatch(request.headers.get("host", "").lower())
        # Another name that leads here is another site's, pointed at this machine.
        if self.on_loopback and not (host and is_loopback(host[1] or host[2])):
            return JSONResponse({"detail": "on loopback, the host must be localhost"}, 403)
        if _is_from_another_site(request):
            return JSONResponse({"detail": "requests from other sites are refused"}, 403)
        if self.token and not (_OPEN_PATHS.fullmatch(request.scope["path"]) or self._lets(request)):
            detail = "this needs the token: send `Authorization: Bearer TOKEN`, or sign in at /"
            return JSONResponse({"detail": detail}, 401, {"www-authenticate": "Bearer"})
        return None

    def remember(self, request: Request, response: Response) -> None:
        name, value = self._cookie()
        secure = request.scope["scheme"] == "https"
        response.set_cookie(
            name, value, COOKIE_DAYS * 86_400, secure=secure, httponly=True, samesite="strict"
        )

    def _lets(self, request: Request) -> bool:
        scheme, _, offered = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return hmac.compare_digest(offered.strip().encode(), (self.token or "").encode())
        name, value = self._cookie()
        return hmac.compare_digest(request.cookies.get(name, "").encode(), value.encode())

    def _cookie(self) -> tuple[str, str]:
        """All ports of a host share its cookies, so each token has a name of its own."""
        digest = hmac.digest((self.token or "").encode(), b"sparsecam cookie", "sha256").hex()
        return f"sparsecam-{digest[:8]}", digest[8:]


def _is_from_another_site(request: Request) -> bool:
    """Reads count too, as they can start a reconstruction. Following a link is fine."""
    headers = request.headers
    if request.method == "GET" and headers.get("sec-fetch-dest") == "document":
        return False
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = headers.get("origin")
    return origin is not None and origin.partition("://")[2] != headers.get("host")


class Guard:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        policy = _DOCS_POLICY if scope["path"] == "/docs" else _POLICY

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS | {"content-security-policy": policy})
            await send(message)

        answer = self._access.refusal(Request(scope)) or self._app
        await answer(scope, receive, send_with_headers)
