"""What `chat`, `serve` and `mcp` all take, and how they open it."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from plato2.errors import UserError

if TYPE_CHECKING:
    from plato2.chat import Chat

log = logging.getLogger(__name__)

_PANEL = "Models"

Source = Annotated[Path, Argument(metavar="LIBRARY", help="A library, or a folder or pack to index.", readable=False)]
Ranker = Annotated[Path | None, Option(help="A Task 2 model, to choose the memes.", rich_help_panel=_PANEL)]
Responder = Annotated[Path | None, Option(help="A Task 1 model, to write replies.", rich_help_panel=_PANEL)]
Emotion = Annotated[Path | None, Option(help="A Task 3 model, to name emotions.", rich_help_panel=_PANEL)]
Recognizer = Annotated[
    str | None, Option(help="A recognition model or `builtin`, to label a folder's images.", rich_help_panel=_PANEL)
]
SendRate = Annotated[float | None, Option(min=0, max=1, help="The share of turns that get a meme.", show_default="0.3")]
Shortlist = Annotated[
    int | None,
    Option(min=1, help="The most memes that a ranker is offered. Its network reads the best 32.", show_default="400"),
]


@dataclass(frozen=True)
class Parts:
    """Made at once, to refuse a wrong path; `load` takes the time."""

    source: Path
    ranker: Path | None
    responder: Path | None
    emotion: Path | None
    recognizer: str | None
    send_rate: float | None
    shortlist: int | None

    def __post_init__(self) -> None:
        from plato2.library import Library
        from plato2.storage.model_folder import find_model

        if not self.source.exists():
            raise UserError(f"{self.source}: no such library or folder")
        if not self._needs_indexing:
            Library.load(self.source).close()
        for model in (self.ranker, self.responder, self.emotion, self.recognizer):
            if model and model != "builtin":
                find_model(model)

    @property
    def _needs_indexing(self) -> bool:
        from plato2.packs.unpacking import is_pack_file

        return self.source.is_dir() or is_pack_file(self.source)

    def load(self) -> "Chat":
        from plato2.chat import SEND_RATE, SHORTLIST, Chat
        from plato2.library import Library

        if self._needs_indexing:
            library = Library.for_folder(self.source)
            total = library.index(self.source, recognizer=self.recognizer).total
            log.info("%s: %d images, in the library %s", self.source, total, library.path)
        else:
            library = Library.load(self.source)
            if self.recognizer:
                log.info("%s keeps its own labels; `plato2 index --recognizer` changes them", self.source)
        send_rate, shortlist = SEND_RATE if self.send_rate is None else self.send_rate, self.shortlist or SHORTLIST
        return Chat.load(library, self.ranker, self.responder, self.emotion, send_rate=send_rate, shortlist=shortlist)
