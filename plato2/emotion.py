"""Task 3: what is the emotion of a conversation's last turn, with its meme?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, overload

import numpy as np

from plato2.arrays import softmax
from plato2.backends.network_files import load_network, save_network
from plato2.config import Strict, parse
from plato2.dialogue.emotion_prompts import EmotionInput, EmotionPrompter
from plato2.dialogue.tokens import Layout
from plato2.dialogue.turn import Turn, as_batch
from plato2.errors import UserError, check_top_k
from plato2.memes.catalogue import Catalogue, StoredCatalogue
from plato2.models.emotion_signals import SignalModel, Signals
from plato2.storage.files import read_json, write_json
from plato2.storage.model_folder import Arrays, find_model, read_settings, write_arrays
from plato2.storage.own_code import BUILT_IN, OwnCode
from plato2.system.progress import track
from plato2.text import load_tokenizer
from plato2.text.architecture import Architecture
from plato2.text.packing import Network, by_length

KIND = "emotion"
_MEMES = "memes.json"
_SIGNALS = "signals.safetensors"


class EmotionSettings(Strict):
    architecture: Architecture
    input: EmotionInput
    emotions: dict[int, str]  # each id's name, in the order of the logits
    memes_only: bool  # as in MOD, only turns with a meme had an emotion, so no other turn is given one
    origin: str = ""  # the pretrained model that it started from

    def network(self, code: OwnCode = BUILT_IN) -> Any:
        from plato2.models.emotion_network import EmotionNetwork

        return code.network(EmotionNetwork, self.architecture, len(self.emotions))


@dataclass(frozen=True)
class Emotion:
    id: int
    name: str
    score: float  # a probability


class EmotionClassifier:
    def __init__(
        self,
        network: Network,
        layout: Layout,
        settings: EmotionSettings,
        memes: Catalogue | None,
        signals: SignalModel | None = None,
    ) -> None:
        self._network, self._settings, self._signals = network, settings, signals
        self._prompter = EmotionPrompter(layout, settings.input, list(settings.emotions.values()))
        self.emotions, self.memes = settings.emotions, memes

    @classmethod
    def load(cls, path: str | Path, recipe: str | Path | None = None) -> "EmotionClassifier":
        """From a folder that `plato2 train` or `plato2 export` made. `recipe` is run, if the model needs its code."""
        folder = find_model(path)
        settings = read_settings(folder, KIND, EmotionSettings)
        memes = read_json(folder / _MEMES)
        layout = Layout(load_tokenizer(folder), settings.architecture, OwnCode.open(folder, recipe))
        catalogue = parse(StoredCatalogue, memes, folder / _MEMES).open() if memes else None
        try:
            signals = SignalModel.of(Arrays(folder / _SIGNALS)) if settings.input.blend else None
        except KeyError:
            raise UserError(f"{folder / _SIGNALS}: these are not an emotion model's weights; copy it again") from None
        return cls(load_network(folder, lambda: settings.network(layout.code)), layout, settings, catalogue, signals)

    def save(self, path: str | Path) -> None:
        settings, layout = self._settings, self._prompter.layout
        with save_network(Path(path), KIND, settings, self._network, layout, settings.network) as folder:
            write_json(folder / _MEMES, StoredCatalogue.of(self.memes).model_dump() if self.memes else None)
            if self._signals:
                write_arrays(folder / _SIGNALS, self._signals.arrays())

    @overload
    def classify(self, turns: Sequence[Turn], top_k: int | None = None) -> list[Emotion]: ...

    @overload
    def classify(self, turns: Sequence[Sequence[Turn]], top_k: int | None = None) -> list[list[Emotion]]: ...

    def classify(self, turns: Any, top_k: int | None = None) -> list[Emotion] | list[list[Emotion]]:
        """The last turn's emotions, likeliest first. Its own `emotion` is not looked at; those of earlier turns are."""
        batch, single = as_batch(turns)
        check_top_k(top_k)
        if self._settings.input.emotion_flow and self._settings.input.missing_emotions == "predict":
            batch = self._filled(batch)
        rankings = [ranking[:top_k] for ranking in self._rank(batch)]
        return rankings[0] if single else rankings

    def _filled(self, batch: list[Sequence[Turn]]) -> list[Sequence[Turn]]:
        """Earlier turns without an emotion get the predicted one, oldest first, as each informs the next."""
        filled = [list(turns) for turns in batch]
        for index in range(max(map(len, filled), default=0) - 1):
            lacking = [turns for turns in filled if index < len(turns) - 1 and self._lacks_emotion(turns[index])]
            for turns, ranking in zip(lacking, self._rank([turns[: index + 1] for turns in lacking]), strict=True):
                turns[index] = replace(turns[index], emotion=ranking[0].name)
        return list(filled)

    def _lacks_emotion(self, turn: Turn) -> bool:
        return turn.emotion is None and (turn.meme is not None or not self._settings.memes_only)

    def _rank(self, batch: Sequence[Sequence[Turn]]) -> list[list[Emotion]]:
        prompts = [self._prompter.prompt(turns) for turns in batch]
        logits = np.zeros((len(batch), len(self.emotions)))
        runs = list(by_length([len(prompt.dialogue.tokens) for prompt in prompts]))
        for run in track(runs, "Classifying") if len(batch) > 100 else runs:
            laid = self._prompter.lay_out([prompts[index] for index in run])
            logits[run] = self._network(laid.pack, laid.pooled, laid.flow)[0]
        if self._signals and batch:
            linear = self._signals.logits(Signals.of(batch, self._signals.known, self._prompter.classes))
            logits += self._settings.input.blend * (linear - logits)
        ids, names = list(self.emotions), list(self.emotions.values())
        return [
            [Emotion(ids[index], names[index], float(row[index])) for index in np.argsort(-row, kind="stable")]
            for row in softmax(logits)
        ]
