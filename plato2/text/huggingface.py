"""A `tokenizer.json`, as Hugging Face's models carry it."""

import re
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
        self._source = read_text(folder / FILE).encode()  # as a string it would take four bytes a character
        try:
            self._tokenizer = tokenizers.Tokenizer.from_buffer(self._source)
        except Exception as error:  # the library raises nothing narrower
            raise UserError(f"{folder / FILE}: not a tokenizer ({error}); copy or download it again") from None
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._tokenizer.encode_special_tokens = True
        # The vocabulary is asked, not config.json: the multilingual MiniLM's calls id 0 padding, and it is <s>.
        bos = self._first("<|begin_of_text|>", "[CLS]", "<s>", "<|endoftext|>")
        eos = self._first("<|end_of_text|>", "[SEP]", "</s>", "<|endoftext|>")
        if bos is None or eos is None:
            raise UserError(f"{folder / FILE}: has no start and end tokens of BERT's, GPT-2's or Llama's kind")
        self.special = SpecialIds(
            bos=bos, eos=eos, unknown=self._first("[UNK]", "<unk>"), mask=self._first("[MASK]", "<mask>")
        )

    @cached_property
    def controls(self) -> frozenset[int]:
        marks = set(self._marks.values()) - set(dict(self.special).values())
        return control_ids(self._tokenizer.get_vocab(), self.special) | marks

    @cached_property
    def _marks(self) -> dict[str, int]:
        """The tokens that lay out a conversation. Qwen3 does not call them all special: `<think>` is one."""
        added = self._tokenizer.get_added_tokens_decoder().items()
        return {one.content: id for id, one in added if one.special or re.fullmatch("<.+>", one.content)}

    @cached_property
    def _spelt_mark(self) -> re.Pattern[str]:
        return re.compile("|".join(map(re.escape, self._marks)) or "(?!)")

    @cached_property
    def _with_marks(self) -> tokenizers.Tokenizer:
        tokenizer = tokenizers.Tokenizer.from_buffer(self._source)
        tokenizer.no_padding()
        tokenizer.no_truncation()
        return tokenizer

    def encode_marked(self, text: str) -> list[int]:
        """The ids of a chat template's output, in which special tokens are spelt out."""
        return self._with_marks.encode(text, add_special_tokens=False).ids

    def without_marks(self, text: str) -> str:
        """A person's text for a chat template. A space goes into whatever spells a special token."""
        return self._spelt_mark.sub(lambda mark: f"{mark[0][0]} {mark[0][1:]}", _plain(text))

    def _first(self, *tokens: str) -> int | None:
        """Special ones first: Qwen's vocabulary has learnt "<s>" from the web, as an ordinary word."""
        marked = [token for token in tokens if token in self._marks]
        if not marked and any(token.startswith("<|") for token in self._marks):
            return None
        return next((id for id in map(self._tokenizer.token_to_id, marked or tokens) if id is not None), None)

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
        (folder / FILE).write_bytes(self._source)
