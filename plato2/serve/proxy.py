"""Working under a sub-path such as /memes/, behind a proxy that may or may not strip it, and may or may not say so."""

import re
from typing import Annotated
from urllib.parse import quote, unquote, urlsplit

from fastapi import Depends, Request
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from plato2.errors import UserError

_PREFIX = r"(?:/[\w~%-][\w.~%-]*)"  # one step of it: never empty, so that no address can come to name another host
_OWN_PATH = r"/(?:v1|media|page)/.*|/(?:health|metrics|docs|openapi\.json)/?"


def checked_root_path(written: str) -> str:
    if (prefix := _as_prefix(written)) is None:
        raise UserError(f'--root-path is "{written}"; give only the path, such as /memes')
    return prefix


def _as_prefix(written: str) -> str | None:
    prefix = f"/{written.strip().strip('/')}".rstrip("/")
    return prefix if re.fullmatch(f"{_PREFIX}*", prefix) else None


class SubPath:
    """Takes a sub-path off the request's path, and notes it for the addresses in the answer.

    It is `root_path` if that is given, or else the header X-Forwarded-Prefix, or else what precedes a path of ours.
    """

    def __init__(self, app: ASGIApp, root_path: str) -> None:
        self._app, self._root_path = app, checked_root_path(root_path)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        headers, path = Headers(scope=scope), scope["path"]
        before, chats, rest = scope["raw_path"].decode("latin-1").partition("/v1/chats/")
        if chats:  # an id may hold a slash, so it stays encoded until it is routed
            path = unquote(before) + chats + rest
        stated = self._root_path or _as_prefix(headers.get("x-forwarded-prefix", "").partition(",")[0])
        if stated and path == stated and not re.fullmatch(_OWN_PATH, path):  # the page's addresses are relative
            query = scope["query_string"].decode("latin-1")
            await RedirectResponse(f"{stated}/{'?' * bool(query)}{query}")(scope, receive, send)
            return
        if stated and re.fullmatch(f"{re.escape(stated)}(?:{_OWN_PATH}|/)", path):
            prefix, path = stated, path.removeprefix(stated)
        elif parts := re.fullmatch(f"({_PREFIX}*?)({_OWN_PATH}|/)", path):
            prefix, path = stated or parts[1], parts[2]
        else:
            prefix = stated or ""

        async def send_with_relative_redirect(message: Message) -> None:
            """The router redirects only to add or drop a final slash, but names the host and path that it sees."""
            if message["type"] == "http.response.start" and message["status"] == 307:
                answer = MutableHeaders(scope=message)
                target = urlsplit(answer["location"])
                up = "../" * (len(path) - len(path.rstrip("/"))) or "./"
                last = target.path.rstrip("/").rpartition("/")[2] + "/" * target.path.endswith("/")
                answer["location"] = f"{up}{last}{'?' * bool(target.query)}{target.query}"
            await send(message)

        await self._app({**scope, "path": path, "prefix": quote(prefix, "/%")}, receive, send_with_relative_redirect)


async def _prefix_of(request: Request) -> str:
    return request.scope["prefix"]


Prefix = Annotated[str, Depends(_prefix_of)]
