"""What was read from a chat export."""

import logging
from dataclasses import dataclass, field, replace
from pathlib import Path

from plato2.dialogue.turn import Turn
from plato2.errors import UserError
from plato2.memes.catalogue import Catalogue
from plato2.memes.meme import Meme

log = logging.getLogger(__name__)


@dataclass
class Export:
    path: Path
    conversations: list[list[Turn]]  # a turn for each message; a sticker that was sent by itself has no text
    memes: list[Meme]  # each once, with the start of its digest as its id
    missing: int  # messages whose sticker, or other media, is not in the export
    with_media: str  # how to export again
    _warned: bool = field(default=False, init=False)

    def require_stickers(self) -> None:
        if not self.memes:
            fault = "was exported without its media" if self.missing else "has no stickers"
            raise UserError(f"{self.path}: {fault}; {self.with_media}")

    def warn_of_missing(self) -> None:
        if self.missing and not self._warned:
            log.warning("%s: lacks the media of %d of its messages; %s", self.path, self.missing, self.with_media)
        self._warned = True

    def for_training(self, memes: Catalogue | None) -> list[list[Turn]]:
        """A sticker that was sent by itself becomes the meme of the turn that it answers, as a ranker is asked to
        choose for that turn. Without `memes`, only the texts are kept."""
        dialogues = []
        for turns in self.conversations:
            joined: list[Turn] = []
            for turn in turns:
                meme = memes.find(turn.meme.id, str(self.path)) if turn.meme and memes is not None else None
                if meme and not turn.text and joined and not joined[-1].meme:
                    joined[-1] = replace(joined[-1], meme=meme)
                elif meme or turn.text:
                    joined.append(Turn(turn.speaker, turn.text, meme))
            dialogues.append(joined)
        return list(filter(None, dialogues))
