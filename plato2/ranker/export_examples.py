"""Calls of the ranker's network on which an export is calibrated and checked."""

from collections.abc import Sequence

import numpy as np

from plato2.backends.onnx_runtime import Example
from plato2.dialogue.turn import Turn
from plato2.memes.meme import Meme
from plato2.ranker.pairs import lay_out, lay_out_memes
from plato2.ranker.scorer import Scorer


def ranker_examples(scorer: Scorer, trials: Sequence[Sequence[Sequence[Turn]]], memes: Sequence[Meme]) -> list[Example]:
    """Each trial is a batch of conversations. The last is also read in two passes, if the network can do that."""
    examples = []
    for trial in trials:
        questions = [scorer.question(turns, memes[: len(trial) + 1]) for turns in trial]
        examples.append(scorer.inputs(lay_out(questions, scorer.layout, scorer.interaction)))
    if carried := scorer.encode(trials[-1][-1]).carried:
        pairs = lay_out_memes(questions[-1].memes, scorer.layout).after(len(questions[-1].dialogue.tokens))
        examples.append(scorer.inputs(pairs, carried._replace(keep=np.arange(2))))
    return examples
