"""The HTTP server: routes, page and guard put together, and run."""

import socket
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

import uvicorn
from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import FileResponse, HTMLResponse
from fastapi.staticfiles import StaticFiles

from plato2 import __version__
from plato2.chat import Chat
from plato2.errors import UserError
from plato2.serve.answers import Overview
from plato2.serve.browsing_routes import browsing_routes
from plato2.serve.chat_routes import chat_routes
from plato2.serve.editing_routes import editing_routes
from plato2.serve.failures import failed_request, invalid_request
from plato2.serve.guard import Guard, is_loopback
from plato2.serve.media_routes import media_routes
from plato2.serve.proxy import SubPath
from plato2.serve.upload_routes import upload_routes
from plato2.serve.work_queue import WorkQueue

if TYPE_CHECKING:
    from plato2.recognizer import Recognizer

PAGE = Path(__file__).with_name("page")
MAX_CONNECTIONS = 512
MIN_TOKEN_CHARACTERS = 8


def create_app(
    chat: Chat,
    recognizer: "Recognizer | None" = None,
    token: str | None = None,
    hosts: Collection[str] = (),
    root_path: str = "",
) -> FastAPI:
    # The viewer's addresses are relative, so that it works under any sub-path.
    app = FastAPI(title="plato2", version=__version__, docs_url=None, redoc_url=None, servers=[{"url": "."}])
    app.add_middleware(Guard, token=token, hosts=hosts, sign_in_page=PAGE / "sign-in.html")
    app.add_middleware(SubPath, root_path=root_path)  # added last, it comes first
    app.add_exception_handler(RequestValidationError, invalid_request)
    app.add_exception_handler(UserError, failed_request)
    app.add_exception_handler(OSError, failed_request)
    writes = WorkQueue("writes")  # one may wait long for another program, and must then hold up no reading
    app.include_router(chat_routes(chat, writes))
    app.include_router(browsing_routes(chat.library))
    app.include_router(editing_routes(chat.library, writes))
    app.include_router(upload_routes(chat.library, recognizer))
    app.include_router(media_routes(chat.library))
    app.mount("/page", StaticFiles(directory=PAGE))

    @app.get("/v1/library", tags=["library"])
    def overview() -> Overview:
        """The number of memes, the values that filters can take, and the models that were given."""
        given = {"ranker": chat.ranker, "responder": chat.responder, "emotion": chat.emotion, "recognizer": recognizer}
        models = [name for name, model in given.items() if model]
        return Overview(total=len(chat.library), facets=chat.library.facets(), models=models, send_rate=chat.send_rate)

    @app.get("/health")
    async def health() -> dict[str, str]:
        """The server listens only once its models are loaded, so any answer means that it is ready."""
        return {"status": "ok"}

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(PAGE / "index.html")

    @app.get("/docs", include_in_schema=False)
    async def docs() -> HTMLResponse:
        return get_swagger_ui_html(openapi_url="openapi.json", title="plato2")

    return app


def reserve(host: str, port: int, token: str | None) -> socket.socket:
    """The server's socket, taken before the models load so that a mistake shows at once. It does not listen yet."""
    if not token and not is_loopback(host):
        raise UserError(f"--host {host} lets other machines in, so it needs a token; set PLATO2_TOKEN or give --token")
    if token and len(token) < MIN_TOKEN_CHARACTERS:
        raise UserError(f"the token is too easy to guess; use at least {MIN_TOKEN_CHARACTERS} characters")
    # Only where the protocol is named does asyncio turn off Nagle's algorithm, which would add 40 ms to an answer.
    reserved = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, proto=socket.IPPROTO_TCP)
    # A restart may take the port at once. On Windows it may anyway, and SO_REUSEADDR would share it with anyone.
    reserved.setsockopt(socket.SOL_SOCKET, getattr(socket, "SO_EXCLUSIVEADDRUSE", socket.SO_REUSEADDR), 1)
    try:
        reserved.bind((host, port))
    except OSError as error:
        reserved.close()
        raise UserError(f"cannot listen on {host}, port {port} ({error.strerror}); change --host or --port") from None
    return reserved


def server_for(app: FastAPI) -> uvicorn.Server:
    return uvicorn.Server(uvicorn.Config(app, log_level="warning", limit_concurrency=MAX_CONNECTIONS, ws="none"))
