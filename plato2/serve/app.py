"""The HTTP server: routes, page and guard put together, and run."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import uvicorn
from fastapi import Depends, FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import FileResponse, HTMLResponse, Response
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from plato2 import __version__
from plato2.acts.names import ACTS, CONTENT_RATINGS
from plato2.chat import Chat
from plato2.errors import UserError
from plato2.serve.answers import Overview
from plato2.serve.browsing_routes import browsing_routes
from plato2.serve.chat_routes import conversation_routes, each_chats_routes
from plato2.serve.editing_routes import editing_routes
from plato2.serve.failures import failed_request, invalid_request
from plato2.serve.guard import Guard, is_loopback
from plato2.serve.image_routes import media_routes, upload_routes
from plato2.serve.metrics import Measuring, Metrics
from plato2.serve.parameters import no_stray_query
from plato2.serve.proxy import SubPath
from plato2.serve.work_queue import WorkQueue

if TYPE_CHECKING:
    from plato2.recognizer import Recognizer

log = logging.getLogger(__name__)

PAGE = Path(__file__).with_name("page")
MAX_CONNECTIONS = 512
MIN_TOKEN_CHARACTERS = 8
STOP_SECONDS = 8  # for the requests under way; Docker kills after 10
_EXPIRY_SECONDS = 3600


def create_app(
    chat: Chat,
    recognizer: "Recognizer | None" = None,
    token: str | None = None,
    hosts: Collection[str] = (),
    root_path: str = "",
    bot_token: str | None = None,
    prepare_uploads: bool = False,
) -> FastAPI:
    """With `prepare_uploads`, their models load in the background as soon as it runs."""
    writes = WorkQueue("writes")  # one may wait long for another program, and must then hold up no reading
    uploads, metrics = WorkQueue("uploads"), Metrics()

    async def expire() -> None:
        while True:
            await asyncio.sleep(_EXPIRY_SECONDS)
            await asyncio.to_thread(chat.chats.expire)

    async def prepare() -> None:
        try:
            await uploads.run(chat.library.prepare_uploads)
        except (UserError, OSError) as error:
            log.warning("uploads will fail until this is mended: %s", error)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        chores = [asyncio.create_task(chore()) for chore in ([expire, prepare] if prepare_uploads else [expire])]
        yield
        for chore in chores:
            chore.cancel()

    # The viewer's addresses are relative, so that it works under any sub-path.
    app = FastAPI(
        title="plato2", version=__version__, docs_url=None, redoc_url=None, servers=[{"url": "."}], lifespan=lifespan
    )
    app.state.library_path = chat.library.path
    app.add_middleware(Guard, token=token, bot_token=bot_token, hosts=hosts, sign_in_page=PAGE / "sign-in.html")
    app.add_middleware(Measuring, metrics=metrics)
    app.add_middleware(SubPath, root_path=root_path)  # added last, it comes first
    app.add_exception_handler(RequestValidationError, invalid_request)
    for kind in (HTTPException, UserError, OSError):
        app.add_exception_handler(kind, failed_request)
    for router in (
        conversation_routes(chat, writes, metrics),
        each_chats_routes(chat.chats, writes),
        browsing_routes(chat.library),
        editing_routes(chat.library, writes),
        upload_routes(chat, recognizer, uploads),
        media_routes(chat.library),
    ):
        app.include_router(router, dependencies=[Depends(no_stray_query)])
    app.mount("/page", StaticFiles(directory=PAGE))

    @app.get("/v1/library", tags=["library"])
    def overview() -> Overview:
        """The number of memes, the values that filters can take, and the models that were given."""
        given = {"ranker": chat.ranker, "responder": chat.responder, "emotion": chat.emotion, "recognizer": recognizer}
        return Overview(
            total=len(chat.library),
            facets=chat.library.facets(),
            models=[name for name, model in given.items() if model],
            send_rate=chat.send_rate,
            acts=list(ACTS),
            content_ratings=list(CONTENT_RATINGS),
            keep_days=chat.chats.keep_days,
        )

    @app.get("/metrics", response_class=Response)
    def measurements() -> Response:
        """Calls, their times, and the outcomes of suggestions, for Prometheus."""
        return metrics.page()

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


def reserve(host: str, port: int, token: str | None, bot_token: str | None = None) -> socket.socket:
    """The server's socket, taken before the models load so that a mistake shows at once. It does not listen yet."""
    if not token and not is_loopback(host):
        raise UserError(f"--host {host} lets other machines in, so it needs a token; set PLATO2_TOKEN or give --token")
    if bot_token and token in (None, "", bot_token):
        raise UserError("a bot's token limits nothing unless the owner has another; set PLATO2_TOKEN or give --token")
    if any(given and len(given) < MIN_TOKEN_CHARACTERS for given in (token, bot_token)):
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
    config = uvicorn.Config(
        app, log_level="warning", limit_concurrency=MAX_CONNECTIONS, ws="none", timeout_graceful_shutdown=STOP_SECONDS
    )
    return uvicorn.Server(config)
