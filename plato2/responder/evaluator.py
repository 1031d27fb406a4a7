"""PLATO-2's second stage: choosing one reply among candidates."""

from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path

import numpy as np

from plato2.checkpoints.converted import EVALUATOR, BackboneSettings, write_contents
from plato2.dialogue.reply_prompts import ReplyPrompter
from plato2.dialogue.turn import Turn
from plato2.models.decoding import Hypothesis
from plato2.models.generation import EvaluationModel
from plato2.models.weights import load_weights, weights_of
from plato2.storage.model_folder import WEIGHTS, Arrays, find_model, new_model, read_settings
from plato2.system.framework import F, paddle
from plato2.text import load_tokenizer
from plato2.text.chinese import words
from plato2.text.tokenizer import Tokenizer


class Evaluator:
    """The evaluation model: does this response follow from this conversation?"""

    def __init__(self, path: str | Path) -> None:
        folder = find_model(path)
        self._settings = settings = read_settings(folder, EVALUATOR, BackboneSettings)
        self._tokenizer = load_tokenizer(folder)
        self.prompter = ReplyPrompter(self._tokenizer, settings.architecture, settings.prompting)
        self.model = EvaluationModel(settings.architecture)
        weights = Arrays(folder / WEIGHTS)
        load_weights(self.model.backbone, weights, folder, "backbone.")
        load_weights(self.model.nsp_head, weights, folder, "nsp_head.")
        self.model.eval()
        # Unused here, but Task 3 starts from it, so a saved copy keeps it.
        self._language_model_head = {name: weights[name] for name in weights if name.startswith("lm_head.")}

    def save(self, path: Path) -> None:
        with new_model(path, EVALUATOR, self._settings) as folder:
            write_contents(folder, self._tokenizer, {**weights_of(self.model), **self._language_model_head})

    def probabilities(self, turns: Sequence[Turn], responses: Sequence[str]) -> list[float]:
        return self._probabilities(turns, list(map(self.prompter.ids, responses)))

    def choose(self, turns: Sequence[Turn], candidates: Mapping[Hypothesis, str]) -> str:
        """The likeliest candidate's text. As in Knover, the ids that were generated are scored, for their text might be
        cut into other pieces. Only a model with another vocabulary tokenises it again."""
        size = self._settings.architecture.vocabulary
        is_ours = all(
            max(one.words, default=0) < size and spell(self._tokenizer, one.words) == text
            for one, text in candidates.items()
        )
        responses = [one.words if is_ours else self.prompter.ids(text) for one, text in candidates.items()]
        return list(candidates.values())[np.argmax(self._probabilities(turns, responses))]

    def _probabilities(self, turns: Sequence[Turn], responses: Sequence[Sequence[int]]) -> list[float]:
        prompt = self.prompter.prompt(turns)
        with paddle.no_grad():
            return F.softmax(self.model([self.prompter.pair(prompt, ids) for ids in responses]))[:, 1].tolist()


def spell(tokenizer: Tokenizer, ids: Sequence[int]) -> str:
    return " ".join(tokenizer.decode(ids).split())


def shortlist(context: Sequence[str], candidates: Mapping[Hypothesis, str]) -> dict[Hypothesis, str]:
    """As in Knover, a candidate is a last resort if it is empty, never ends, or repeats three words: its own in any
    letter case, or a turn's as they stand. `context` is the turns as the model read them."""
    said = {trigram for turn in context for trigram in _trigrams(words(turn))}

    def is_sound(hypothesis: Hypothesis, text: str) -> bool:
        of_words, of_tokens = _trigrams(words(text.lower())), _trigrams(hypothesis.words)
        repeats = any(len(set(trigrams)) < len(trigrams) for trigrams in (of_words, of_tokens))
        return bool(text) and hypothesis.ended and not repeats and said.isdisjoint(_trigrams(words(text)))

    return {hypothesis: text for hypothesis, text in candidates.items() if is_sound(hypothesis, text)} or dict(
        candidates
    )


def _trigrams(items: Sequence[Hashable]) -> list[Hashable]:
    return list(zip(items, items[1:], items[2:], strict=False))
