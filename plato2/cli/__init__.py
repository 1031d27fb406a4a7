"""The `plato2` command. Each module below holds one command, and imports what it needs only when it runs."""

import io
import logging
import os
import sys
from contextlib import suppress
from importlib import import_module
from typing import Annotated

import typer

from plato2 import __version__
from plato2.cli._arguments import printable
from plato2.errors import UserError
from plato2.system.runtime import NEEDS_FULL_INSTALL, is_serving_install, share_freed_memory

# Each panel of the help, the package that has its commands, and their names.
_COMMANDS = (
    ("Start", "plato2.cli", "demo doctor"),
    ("Images", "plato2.cli.images", "ocr recognize index search library collect"),
    ("Chat", "plato2.cli.chat", "bot chat serve mcp learn feedback"),
    ("Models and experiments", "plato2.cli.experiments", "train predict score compare convert export reproduce rate"),
)
_SERVING = "index search library recognize ocr learn feedback chat serve mcp bot doctor"  # all that plato2-serve has


def build() -> typer.Typer:
    app = typer.Typer(
        help="Dialogue with memes, and meme recognition and search.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    serving = is_serving_install()
    for panel, package, names in _COMMANDS:
        for name in names.split():
            if serving and name not in _SERVING.split():
                anything = {"allow_extra_args": True, "ignore_unknown_options": True}
                app.command(name, hidden=True, add_help_option=False, context_settings=anything)(_not_installed)
            else:
                app.command(name, rich_help_panel=panel)(getattr(import_module(f"{package}.{name}"), name))
    app.callback()(_options)
    return app


def _not_installed(context: typer.Context) -> None:
    raise UserError(f"`plato2 {context.info_name}` {NEEDS_FULL_INSTALL}")


def _show_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


def _options(
    version: Annotated[bool, typer.Option("--version", help="Show the version.", callback=_show_version)] = False,
) -> None:
    pass


class _StandardError(logging.Handler):
    """Looks the stream up for each line, so that lines pass through a progress bar that has taken it over."""

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # a log on a full disk must not fail the work that it tells of
            print(self.format(record), file=sys.stderr, flush=True)


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # on Windows, a pipe would otherwise take no Chinese
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    if is_serving_install():  # which is for small servers
        share_freed_memory()
    if set((arguments or sys.argv[1:])[:1]) & {"serve", "bot", "chat", "mcp"}:
        # Their products are small, and between two of them NumPy's further threads would spin and starve the encoder.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    log = logging.getLogger("plato2")
    log.handlers = [_StandardError()]
    log.propagate = False
    log.setLevel(logging.INFO)
    try:
        build()(args=arguments, prog_name="plato2")
    except UserError as error:
        _refuse(str(error))
    except ModuleNotFoundError as error:
        if not is_serving_install():
            raise
        _refuse(f"{error.name} is missing; install it with pip, or see docs/install.md for the full install")
    except OSError as error:
        _refuse(f"{error.filename}: {error.strerror}" if error.filename else str(error))


def _refuse(message: str) -> None:
    with suppress(OSError):
        print("plato2:", printable(message), file=sys.stderr)
    sys.exit(2)
