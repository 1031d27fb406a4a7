"""Who may ask, from where, and how much they may send."""

import base64
import hmac
import re
from collections.abc import Collection
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from fastapi import Depends, HTTPException, Request
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import HTMLResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from plato2.serve.failures import refusal
from plato2.serve.parameters import ZIP_PATH

MAX_JSON_MIB = 4
MAX_UPLOAD_MIB = 20

# All that the bot's token may call. The routes themselves keep it from some of their fields.
_BOT_ROUTES = re.compile(
    r"POST /v1/(suggest|chat|feedback|memes)|(GET|HEAD) /media/[^/]+|(GET|PATCH|DELETE) /v1/chats/[^/]+"
)
_POLICY = "default-src 'self'; img-src 'self' blob:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


async def _is_bot(request: Request) -> bool:
    return request.scope["bot"]


IsBot = Annotated[bool, Depends(_is_bot)]


def not_for_bots(what: str) -> HTTPException:
    return HTTPException(403, f"the bot's token may not {what}; that needs the owner's")


class Guard:
    """`hosts` are the names, other than loopback's, by which clients may call the server."""

    def __init__(
        self, app: ASGIApp, token: str | None, bot_token: str | None, hosts: Collection[str], sign_in_page: Path
    ) -> None:
        self._app, self._token, self._bot_token = app, token, bot_token
        self._sign_in_page = sign_in_page.read_bytes()
        self._hosts = {_host_name(host) for host in hosts} - {""}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        headers = Headers(scope=scope)
        mib = MAX_UPLOAD_MIB if headers.get("content-type", "").startswith("multipart/form-data") else MAX_JSON_MIB
        too_large = f"the request is larger than the limit of {mib} MiB"
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            if (received := received + len(message.get("body", b""))) > mib << 20:  # sent in chunks, with no length
                raise HTTPException(413, too_large)
            return message

        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                added = MutableHeaders(scope=message)
                added["X-Content-Type-Options"] = "nosniff"
                added.setdefault("Cache-Control", "private, no-cache")
                if scope["path"] != "/docs":  # FastAPI's viewer loads its script from another site
                    added["Content-Security-Policy"] = _POLICY
            await send(message)

        answer, scope["bot"] = self._app, _presents(headers, self._bot_token)
        if not self._known(_host_name(headers.get("host", ""))):
            answer = refusal(400, "the Host header names another server; to allow a name, give --allow-host")
        elif scope["method"] not in ("GET", "HEAD") and scope["path"] != ZIP_PATH and _cross_site(headers):
            answer = refusal(403, "a page of another site may not write here")
        elif scope["path"] == "/health":
            pass
        elif scope["bot"] and not _BOT_ROUTES.fullmatch(f"{scope['method']} {scope['path']}"):
            answer = refusal(403, not_for_bots("use this route").detail)
        elif self._token and not (scope["bot"] or _presents(headers, self._token)):
            challenge = {"WWW-Authenticate": 'Basic realm="plato2: any name, and the token as password"'}
            answer = refusal(401, "needs the server's token, as in `Authorization: Bearer TOKEN`", challenge)
            if "text/html" in headers.get("accept", ""):
                answer = HTMLResponse(self._sign_in_page, 401, challenge)
        elif int(headers.get("content-length", 0)) > mib << 20:
            answer = refusal(413, too_large)
        await answer(scope, receive_within_limit, send_with_policy)

    def _known(self, host: str) -> bool:
        """Another site can point its own name at this machine, but cannot do that with a bare address."""
        with suppress(ValueError):
            if self._token and ip_address(host):
                return True
        return is_loopback(host) or host in self._hosts


def _presents(headers: Headers, token: str | None) -> bool:
    """Programs send a bearer token. Browsers ask for a password, and then send it for images too."""
    if not token:
        return False
    scheme, _, value = headers.get("authorization", "").partition(" ")
    given = value.strip().encode("latin-1")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            given = base64.b64decode(given).partition(b":")[2]
    return hmac.compare_digest(given, token.encode())


def _host_name(host: str) -> str:
    """Without its port, or nothing if it is malformed."""
    with suppress(ValueError):
        return urlsplit(host if "//" in host else f"//{host}").hostname or ""
    return ""


def _cross_site(headers: Headers) -> bool:
    """Browsers say where a request comes from in one of two headers. Other programs send neither."""
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    if "origin" not in headers or headers.get("x-requested-with") == "plato2":
        return False  # another site can add a header only with a permission that this server never gives
    # A proxy may put its own name for this server into Host.
    return headers["origin"].partition("://")[2] not in (headers["host"], headers.get("x-forwarded-host"))
