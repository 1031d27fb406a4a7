import signal
import sys
from contextlib import nullcontext
from typing import Annotated

from typer import Option

from plato2.cli.chat import _chat as options
from plato2.errors import UserError


def serve(
    library: options.Source,
    ranker: options.Ranker = None,
    responder: options.Responder = None,
    emotion: options.Emotion = None,
    recognizer: options.Recognizer = None,
    send_rate: options.SendRate = None,
    shortlist: options.Shortlist = None,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free one.")] = 8000,
    host: Annotated[str, Option(help="The address to listen on. Any but loopback needs a token.")] = "127.0.0.1",
    token: Annotated[str | None, Option(envvar="PLATO2_TOKEN", help="What clients must present.")] = None,
    bot_token: Annotated[
        str | None, Option(envvar="PLATO2_BOT_TOKEN", help="A second token, for suggestions and a chat's own affairs.")
    ] = None,
    allow_host: Annotated[list[str] | None, Option(help="A name by which clients call this server.")] = None,
    root_path: Annotated[str, Option(help="The sub-path under which a proxy offers it, such as /memes.")] = "",
    vision_url: Annotated[str | None, Option(help="An OpenAI-compatible address to describe and rate images.")] = None,
    vision_model: Annotated[str | None, Option(help="The model to ask there, in the background.")] = None,
) -> None:
    """Serve a library over HTTP, for bots, with a page for people."""
    from plato2.dialogue.turn import Turn
    from plato2.library import VisionModel
    from plato2.serve.app import create_app, reserve, server_for
    from plato2.serve.proxy import checked_root_path

    if bool(vision_url) != bool(vision_model):
        raise UserError("--vision-url and --vision-model go together; give both")
    vision = VisionModel(vision_url, vision_model) if vision_url and vision_model else None
    root_path = checked_root_path(root_path)
    parts = options.Parts(library, ranker, responder, emotion, recognizer, send_rate, shortlist)
    with reserve(host, port, token, bot_token) as reserved:
        # uvicorn first finishes the requests under way, and then passes the signal on to this.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        chat, recognizing = parts.load(), None
        if recognizer:
            from plato2.recognizer import Recognizer

            recognizing = Recognizer.load(recognizer)
        chat.suggest([[Turn("user", "hello")], [Turn("user", "你好")]])  # so that no client waits for the warm-up
        hosts = [host, *(allow_host or [])]
        server = server_for(create_app(chat, recognizing, token, hosts, root_path, bot_token, prepare_uploads=True))
        reserved.listen()
        print(f"http://{f'[{host}]' if ':' in host else host}:{reserved.getsockname()[1]}", flush=True)
        with chat.library.describing(vision) if vision else nullcontext():
            server.run([reserved])
