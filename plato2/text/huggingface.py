"""A `tokenizer.json`, as BERT and GPT-2 models carry it."""

import unicodedata
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import tokenizers

from plato2.errors import UserError
from plato2.storage.files import read_text
from plato2.system.runtime import prepare_environment
from plato2.text.chinese import close_up, widen_punctuation
from plato2.text.tokenizer import MAX_CHARACTERS, SpecialIds, Tokenizer, control_ids

FILE = "tokenizer.json"


def _plain(text: str) -> str:
    """What looks the same gets the same tokens, even from a vocabulary of bytes."""
    # Half of a surrogate pair, left where a chat program cut an emoji, is no character, and the library refuses it.
    whole = text[:MAX_CHARACTERS].encode(errors="ignore").decode()
    return unicodedata.normalize("NFC", whole).replace("\N{NO-BREAK SPACE}", " ")


class HuggingFaceTokenizer(Tokenizer):
    def __init__(self, folder: Path) -> None:
        prepare_environment()
        self._source = read_text(folder / FILE)
        try:
            self._tokenizer = tokenizers.Tokenizer.from_str(self._source)
        except Exception as error:  # the library raises nothing narrower
            raise UserError(f"{folder / FILE}: not a tokenizer ({error}); copy or download it again") from None
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._tokenizer.encode_special_tokens = True
        # The vocabulary is asked, not config.json: the multilingual MiniLM's calls id 0 padding, and it is <s>.
        bos, eos = self._first("[CLS]", "<s>", "<|endoftext|>"), self._first("[SEP]", "</s>", "<|endoftext|>")
        if bos is None or eos is None:
            raise UserError(f"{folder / FILE}: has no start and end tokens of BERT's or GPT-2's kind")
        self.special = SpecialIds(
            bos=bos, eos=eos, unknown=self._first("[UNK]", "<unk>"), mask=self._first("[MASK]", "<mask>")
        )

    @cached_property
    def controls(self) -> frozenset[int]:
        return control_ids(self._tokenizer.get_vocab(), self.special)

    def _first(self, *tokens: str) -> int | None:
        return next((id for id in map(self._tokenizer.token_to_id, tokens) if id is not None), None)

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        # A Unigram vocabulary lists its special tokens as ordinary pieces, so text can still spell them.
        reserved = {self.special.bos, self.special.eos, self.special.mask}
        encodings = self._tokenizer.encode_batch_fast(list(map(_plain, texts)), add_special_tokens=False)
        return [[id for id in encoding.ids if id not in reserved] for encoding in encodings]

    def decode(self, ids: Sequence[int]) -> str:
        text = self._tokenizer.decode(list(ids))
        if isinstance(self._tokenizer.model, tokenizers.models.WordPiece):
            text = close_up(text)
        normalizer = self._tokenizer.normalizer
        return widen_punctuation(text) if normalizer and normalizer.normalize_str("，").strip() == "," else text

    def save(self, folder: Path) -> None:
        (folder / FILE).write_text(self._source, encoding="utf-8")
