"""PLATO's tokenizer: a SentencePiece model, and a vocabulary file that gives its pieces their ids."""

import logging
import re
import unicodedata
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from sentencepiece import SentencePieceProcessor

from plato2.config import Strict, parse
from plato2.errors import UserError
from plato2.storage.files import read_json, read_text, write_json
from plato2.text.chinese import close_up, widen_punctuation
from plato2.text.tokenizer import MAX_CHARACTERS, SpecialIds, Tokenizer, control_ids

VOCABULARY, MODEL, SETTINGS = "vocab.txt", "spm.model", "pieces.json"

_STRAIGHT = str.maketrans("“”‘’—", "\"\"''-")
_CHINESE = re.compile("[\u4e00-\u9fff]")


class _Settings(Strict):
    lower_case: bool
    jieba: bool


class PieceTokenizer(Tokenizer):
    def __init__(self, vocabulary: Path, model: Path, lower_case: bool = False, jieba: bool | None = None) -> None:
        """Baidu's Chinese models learned from text that was cut into words, so a Chinese vocabulary implies `jieba`."""
        self._listing = read_text(vocabulary)
        self._ids = _read_ids(self._listing, vocabulary)
        self._pieces = {id: piece for piece, id in self._ids.items()}
        self.size = max(self._pieces) + 1
        self.special = SpecialIds(
            bos=self._ids["[CLS]"], eos=self._ids["[SEP]"], unknown=self._ids["[UNK]"], mask=self._ids.get("[MASK]")
        )
        self._reserved = {self.special.bos, self.special.eos, self.special.mask, *self.controls}
        self._model = SentencePieceProcessor()
        try:
            self._model.load_from_serialized_proto(model.read_bytes())
        except (OSError, RuntimeError):
            raise UserError(f"{model}: missing, or not a SentencePiece model; copy or download it again") from None
        pieces = self._model.id_to_piece(list(range(len(self._model))))
        if 2 * sum(piece in self._ids for piece in pieces) < len(pieces):
            raise UserError(f"{vocabulary}: lacks most pieces of {model}; give two files that belong together")
        if jieba is None:
            jieba = 10 * sum(bool(_CHINESE.search(piece)) for piece in self._ids) > len(self._ids)
        self._settings = _Settings(lower_case=lower_case, jieba=jieba)

    @classmethod
    def load(cls, folder: Path) -> "PieceTokenizer":
        settings = parse(_Settings, read_json(folder / SETTINGS), folder / SETTINGS)
        return cls(folder / VOCABULARY, folder / MODEL, settings.lower_case, settings.jieba)

    @cached_property
    def controls(self) -> frozenset[int]:
        return control_ids(self._ids, self.special)

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        return [self._encode(text[:MAX_CHARACTERS]) for text in texts]

    def _encode(self, text: str) -> list[int]:
        # PaddleNLP hands SentencePiece one of jieba's words at a time, and Knover the whole turn.
        parts = self._normalise(_cut(text)).split() if self._settings.jieba else [self._normalise(text)]
        pieces = (piece for part in parts for piece in self._model.encode(part, out_type=str))
        ids = (self._ids.get(piece, self._ids["[UNK]"]) for piece in pieces)
        return [id for id in ids if id not in self._reserved]

    def _normalise(self, text: str) -> str:
        decomposed = unicodedata.normalize("NFKD", " ".join(text.split()))
        text = "".join(c for c in decomposed if not unicodedata.combining(c) and unicodedata.category(c)[0] != "C")
        return (text.lower() if self._settings.lower_case else text).translate(_STRAIGHT)

    def decode(self, ids: Sequence[int]) -> str:
        spoken = (self._pieces.get(id, "") for id in ids if id != self.special.unknown and id not in self.controls)
        text = " ".join("".join(spoken).replace("▁", " ").split())
        return widen_punctuation(close_up(text)) if self._settings.jieba else text

    def save(self, folder: Path) -> None:
        (folder / VOCABULARY).write_text(self._listing, encoding="utf-8")
        (folder / MODEL).write_bytes(self._model.serialized_model_proto())
        write_json(folder / SETTINGS, self._settings.model_dump())


def _read_ids(listing: str, path: Path) -> dict[str, int]:
    """A line holds a piece, a tab and its id, or only the piece, whose id is then its place."""
    ids = {}
    for place, line in enumerate(listing.split("\n")):
        piece, _, id = (part.strip() for part in line.partition("\t"))
        if id and not (id.isdecimal() and len(id) < 10):
            raise UserError(f"{path}, line {place + 1}: expected a piece, a tab and a whole number")
        if piece:
            ids[piece] = int(id) if id else place
    if missing := [name for name in ("[UNK]", "[CLS]", "[SEP]") if name not in ids]:
        raise UserError(f"{path}: has no {missing[0]}; give the vocab.txt that came with the checkpoint")
    return ids


def _cut(text: str) -> str:
    import jieba

    jieba.setLogLevel(logging.ERROR)
    return " ".join(jieba.cut(text))
