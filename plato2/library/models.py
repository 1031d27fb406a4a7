"""The models that a library remembers, each loaded only when it is first needed."""

import os
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from plato2.acts.stickers import StickerJudge
from plato2.config import Strict, parse
from plato2.embeddings import sentences
from plato2.embeddings.image_text import ImageTextModel, load_image_text
from plato2.embeddings.siglip import BUILTIN, Siglip
from plato2.errors import UserError
from plato2.library.store import Kind, Store, Todo
from plato2.ocr.reader import Ocr
from plato2.ocr.weights import DEFAULT_SCRIPT
from plato2.storage.hub import DownloadFailed

if TYPE_CHECKING:
    from plato2.recognizer import Recognizer

NONE = "none"

# When a model changes: the work to do again, and the vectors to drop.
_EFFECTS: dict[str, tuple[Todo, Kind | None]] = {
    "text_encoder": (Todo.MEANING | Todo.ACTS, "meaning"),
    "ocr": (Todo.TEXT | Todo.LABEL, None),
    "encoder": (Todo.PICTURE | Todo.ACTS, "picture"),
    "recognizer": (Todo.LABEL, None),
}


class Model(Strict):
    source: str  # a folder, or a name
    identity: str  # changes whenever the model's results would
    weights: str | None = None  # their hash, where the identity is only a hub name. Older libraries lack it

    def differs(self, other: "Model") -> bool:
        return self.identity != other.identity or len({self.weights, other.weights} - {None}) > 1


class Chosen(Strict):
    text_encoder: Model = Model(source=sentences.DEFAULT, identity=sentences.DEFAULT)
    ocr: Model | None = None
    ocr_script: str | None = None
    encoder: Model | None = None
    two_spaces: bool = False  # the encoder has a text side of its own
    recognizer: Model | None = None
    read_all: bool = True  # OCR even on sure non-memes

    @property
    def is_new(self) -> bool:
        """Whether the library has never been given an image."""
        return self.ocr is None

    @property
    def labels(self) -> bool:
        """Labels from `builtin-1`, which is gone, stay until the next `index`. Until then, uploads get none."""
        return bool(self.recognizer and not self.recognizer.identity.startswith("builtin-1-"))

    def changes_from(self, before: "Chosen") -> list[str]:
        """The names of the models whose results are not those of `before`."""
        pairs = {name: (getattr(self, name), getattr(before, name)) for name in _EFFECTS}
        return [name for name, (new, old) in pairs.items() if (new.differs(old) if new and old else new or old)]


def remembered(store: Store) -> Chosen:
    return parse(Chosen, store.setting("models") or {}, store.path)


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """A model that is not named is the one named before."""

    text_encoder: str | Path | None = None
    encoder: str | Path | None = None
    recognizer: str | Path | None = None
    read_all: bool | None = None
    ocr_script: str | None = None


def choose(before: Chosen, named: ModelOptions = ModelOptions()) -> Chosen:
    """What is named now, and for the rest what was named before, each as it is on the disk today.

    A new library sees. Encoders that are new to a library are downloaded here, so that a failure changes nothing.
    """
    ocr = os.environ.get("PLATO2_OCR_MODELS") or (before.ocr.source if before.ocr else "")
    chosen: dict[str, Any] = {"read_all": before.read_all if named.read_all is None else named.read_all}
    chosen["ocr_script"] = script = named.ocr_script or os.environ.get("PLATO2_OCR_SCRIPT") or before.ocr_script
    chosen["ocr"] = Model(source=ocr and _absolute(ocr), identity=Ocr(ocr, script).identity)
    pictures = None
    if source := _source(named.encoder or (BUILTIN if before.is_new else None), before.encoder, "--encoder"):
        pictures = load_image_text(source)
        if not before.encoder or before.encoder.identity != pictures.identity:
            _prepared(pictures)
        chosen["encoder"] = Model(source=source, identity=pictures.identity)
    text_source = str(named.text_encoder or before.text_encoder.source)
    if (text := _text_model(text_source)).differs(before.text_encoder) or before.is_new:
        sentences.prepare_encoder(text_source)
        text = _text_model(text_source)
    if pictures:
        chosen["two_spaces"] = getattr(pictures, "text_encoder", None) != text.identity
    if source := _source(named.recognizer, before.recognizer, "--recognizer"):
        from plato2.recognizer import Recognizer

        chosen["recognizer"] = Model(source=source, identity=Recognizer.load(source).identity)
    return Chosen(text_encoder=text, **chosen)


def _text_model(source: str) -> Model:
    identity, weights = sentences.identity_of(source), sentences.weights_behind(source)
    return Model(source=_absolute(source), identity=identity, weights=weights)


def _prepared(model: ImageTextModel) -> ImageTextModel:
    try:
        if isinstance(model, Siglip):
            model.prepare()
    except DownloadFailed as error:
        raise UserError(f"{error}; or go without sight: `plato2 index FOLDER LIBRARY --encoder none`") from None
    return model


def _absolute(source: str) -> str:
    folder = Path(source).expanduser()
    return str(folder.resolve()) if source != BUILTIN and folder.is_dir() else source


def _source(named: str | Path | None, before: Model | None, option: str) -> str | None:
    if named:
        return None if named == NONE else _absolute(str(named))
    if before and Path(before.source).is_absolute() and not Path(before.source).exists():
        raise UserError(f"{before.source}: the library's model is gone; give {option} with its new place, or `none`")
    return before.source if before else None


def adopt(store: Store, chosen: Chosen) -> list[str]:
    """Remember `chosen`, and mark for another look whatever other models computed. Names those that changed."""
    if remembered(store) == chosen:
        return []
    with store.transaction():
        before = remembered(store)
        changed = chosen.changes_from(before)
        for todo, vectors in map(_EFFECTS.__getitem__, changed):
            store.redo(todo)
            if vectors:
                store.delete_vectors(vectors)  # vectors of two models must never meet in one search
        if "recognizer" in changed or chosen.read_all != before.read_all:  # what OCR passed over gets another chance
            store.redo(Todo.TEXT | Todo.LABEL, unread_only=True)
        store.set("models", chosen.model_dump(mode="json"))
    return changed


class Models:
    def __init__(self, chosen: Chosen) -> None:
        self.chosen = chosen
        ocr_models = os.environ.get("PLATO2_OCR_MODELS") or (chosen.ocr.source if chosen.ocr else None)
        self.ocr = Ocr(ocr_models, chosen.ocr_script or DEFAULT_SCRIPT, parallel=True)
        self._loaded: dict[str, Any] = {}
        self._locks = {name: threading.Lock() for name in _EFFECTS}

    def _once(self, name: str, load: Callable[[str], Any]) -> Any:
        with self._locks[name]:
            if name not in self._loaded:
                loaded = load((model := getattr(self.chosen, name)).source)
                weights = model.weights and sentences.weights_behind(model.source)
                if model.differs(Model(source=model.source, identity=loaded.identity, weights=weights)):
                    raise UserError(f"{model.source}: has changed since it was indexed with; run `plato2 index` again")
                self._loaded[name] = loaded
            return self._loaded[name]

    def meanings(self, texts: Sequence[str]) -> np.ndarray:
        return self._once("text_encoder", sentences.TextEncoder.load).encode(texts)

    def encode_layers(self, texts: Sequence[str]) -> np.ndarray:
        return self._once("text_encoder", sentences.TextEncoder.load).encode_layers(texts)

    @cached_property
    def judge(self) -> StickerJudge:
        return StickerJudge(self.encode_layers, self.chosen.encoder.identity if self.chosen.encoder else None)

    @property
    def image_text(self) -> ImageTextModel:
        return self._once("encoder", lambda source: _prepared(load_image_text(source)))

    @property
    def recognizer(self) -> "Recognizer":
        from plato2.recognizer import Recognizer

        return self._once("recognizer", lambda source: Recognizer.load(source, ocr=self.ocr))
