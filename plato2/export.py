"""A model folder that runs on ONNX Runtime."""

from functools import partial
from pathlib import Path

from plato2 import emotion
from plato2.backends.network_files import load_paddle
from plato2.backends.onnx_export import write_onnx
from plato2.backends.onnx_runtime import Example
from plato2.checkpoints.converted import copy_without_weights
from plato2.dialogue.emotion_prompts import EmotionPrompter
from plato2.dialogue.tokens import Layout
from plato2.dialogue.turn import Turn
from plato2.embeddings.sentences import export_encoder
from plato2.errors import UserError
from plato2.memes.meme import Meme
from plato2.ranker import ranker
from plato2.ranker.export_examples import ranker_examples
from plato2.storage.model_card import carry_card
from plato2.storage.model_folder import (
    ONNX,
    find_model,
    is_model,
    model_kind,
    new_model,
    read_settings,
    refuse_occupied,
)
from plato2.storage.own_code import OwnCode
from plato2.text import load_tokenizer

# Of different sizes in every dimension, so that a size which the export fixed by mistake fails its check.
_TRIALS = [
    [[Turn("A", "I got the job!"), Turn("B", "Well done")]],
    [
        [Turn("A", "今天又要加班，好累")],
        [Turn("A", "hello"), Turn("B", "你好"), Turn("A", "How is your day going so far?")],
    ],
]
_MEMES = [Meme("1", "加油"), Meme("2", "Well done", "so proud of you"), Meme("3", "晚安")]


def export(model: str | Path, out: Path, int8: bool = False, recipe: Path | None = None) -> None:
    """`model` is a ranker, an emotion classifier, or a sentence encoder's hub name or folder."""
    refuse_occupied(out)
    if not is_model(Path(model)) or (kind := model_kind(folder := find_model(model))) == "backbone":
        export_encoder(model, out, int8)
        return
    if (folder / ONNX).exists():
        raise UserError(f"{model}: is exported already; export from the trained model")
    examples: list[Example] = []
    settings: ranker.RankerSettings | emotion.EmotionSettings
    if kind == ranker.KIND:
        settings = read_settings(folder, kind, ranker.RankerSettings)
        code = OwnCode.open(folder, recipe)
        network = load_paddle(folder, partial(settings.network, code))
        examples = ranker_examples(settings.scorer(folder, network, code), _TRIALS, _MEMES)
    elif kind == emotion.KIND:
        settings = read_settings(folder, kind, emotion.EmotionSettings)
        layout = Layout(load_tokenizer(folder), settings.architecture, OwnCode.open(folder, recipe))
        network = load_paddle(folder, partial(settings.network, layout.code))
        prompter = EmotionPrompter(layout, settings.input, list(settings.emotions.values()))
        for trial in _TRIALS:
            prompts = prompter.lay_out([prompter.prompt(turns) for turns in trial])
            examples.append((prompts.pack, prompts.pooled, prompts.flow))
    else:
        raise UserError(
            f'{model}: is of kind "{kind}"; only a ranker, an emotion classifier or a sentence encoder exports'
        )
    with new_model(out, kind, settings) as exported:
        copy_without_weights(folder, exported)
        write_onnx(network, examples, exported / ONNX, int8)
    carry_card(folder, out)
