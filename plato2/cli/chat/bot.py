import os
import secrets
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from enum import Enum
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from plato2.cli.chat import _chat as options
from plato2.errors import UserError

if TYPE_CHECKING:
    from plato2.bots.core import Server


class Platform(str, Enum):
    telegram = "telegram"
    discord = "discord"
    qq = "qq"


# Each platform's token comes from the environment, as anyone on the machine can read a command's arguments.
_TOKENS = {
    Platform.telegram: ("TELEGRAM_TOKEN", "the token that @BotFather gave you"),
    Platform.discord: ("DISCORD_TOKEN", "the token on the Bot page of Discord's developer portal"),
    Platform.qq: ("ONEBOT_V11_ACCESS_TOKEN", "a secret of your choice, and give OneBot's program the same"),
}


def bot(
    platform: Platform,
    stickers: Annotated[Path | None, Argument(help="A library, or a folder or pack to index.", readable=False)] = None,
    url: Annotated[
        str | None, Option(help="A running server, in place of STICKERS.", show_default="PLATO2_URL")
    ] = None,
    learn: Annotated[bool, Option(envvar="PLATO2_LEARN", help="Collect people's stickers, and learn.")] = False,
    port: Annotated[int | None, Option(min=0, max=65535, help="Also serve the page here, on loopback.")] = None,
    send_rate: options.SendRate = None,
    ranker: options.Ranker = None,
) -> None:
    """Run a bot that answers with stickers, on Telegram, Discord or QQ."""
    from plato2.bots.core import Server, check_server

    if stickers and url:
        raise UserError("give STICKERS or --url, not both")
    variable, meaning = _TOKENS[platform]
    if not (token := os.environ.get(variable, "").strip()):
        raise UserError(f"{variable} is not set; set it to {meaning}")
    try:
        adapter = import_module(f"plato2.bots.{platform.value}")
    except ModuleNotFoundError as error:
        raise UserError(f"{error.name} is missing; install plato2 again with the extra [{platform.value}]") from None
    if stickers:
        parts = options.Parts(stickers, ranker, None, None, None, send_rate, None)
    elif not (url := url or os.environ.get("PLATO2_URL")):
        raise UserError("give a folder of stickers, or a running server's --url")
    elif ranker or port is not None or send_rate is not None:
        raise UserError("--port, --ranker and --send-rate are the server's; give them to `plato2 serve`")
    else:
        remote = Server(url, os.environ.get("PLATO2_BOT_TOKEN") or os.environ.get("PLATO2_TOKEN"))
        check_server(remote)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), _own_server(parts, port) if stickers else nullcontext(remote) as server:
        adapter.run(token, server, learn)


@contextmanager
def _own_server(parts: options.Parts, port: int | None) -> Iterator["Server"]:
    """In a thread. Unless its page was asked for, it has a token that only this program knows."""
    from plato2.bots.core import Server
    from plato2.dialogue.turn import Turn
    from plato2.serve.app import create_app, reserve, server_for

    token = secrets.token_urlsafe() if port is None else os.environ.get("PLATO2_TOKEN")
    with reserve("127.0.0.1", port or 0, token) as reserved:
        chat = parts.load()
        chat.suggest([[Turn("user", "hello")], [Turn("user", "你好")]])  # so that no message waits for the warm-up
        server = server_for(create_app(chat, token=token))
        reserved.listen()
        url = f"http://127.0.0.1:{reserved.getsockname()[1]}"
        if port is not None:
            print(url, flush=True)
        thread = threading.Thread(target=server.run, args=([reserved],), name="server")
        thread.start()
        try:
            yield Server(url, token)
        finally:
            server.should_exit = True
            thread.join()
