"""Speed of beam search beside PaddleNLP's `generate`, with the same random weights in plato-mini's shape.

    python tools/benchmarks/models/decoding.py DATA/mod/c_val_task1.json [--cases N] [--tokens N] [--batch N]

The two sides take turns on each batch, warm, from token ids to token ids. Contexts are cut to 128 tokens, a token to a
character, and neither side may end early, so both do the same number of steps.
"""

import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import typer

from plato2.dialogue.mod import Reader
from plato2.dialogue.reply_prompts import ReplyPrompt
from plato2.models.decoding import Decoding, search
from plato2.system.runtime import prepare_paddlenlp, threads
from plato2.text.architecture import Architecture
from plato2.text.packing import Tokens

BEAMS, UNKNOWN, BOS, EOS, MASK = 5, 0, 1, 2, 30000
SHAPE = Architecture(
    dialect="plato", vocabulary=30001, hidden=768, layers=6, heads=12, intermediate=3072, positions=512
)
Decoder = Callable[[Sequence[ReplyPrompt], int], list[list[int]]]


def decoders() -> dict[str, Decoder]:
    prepare_paddlenlp()
    from paddlenlp.transformers import UnifiedTransformerConfig, UnifiedTransformerLMHeadModel

    from plato2.models.generation import GenerationModel
    from plato2.models.weights import draw_weights

    config = UnifiedTransformerConfig(**UnifiedTransformerConfig.pretrained_init_configuration["plato-mini"])
    peer, model = UnifiedTransformerLMHeadModel(config), GenerationModel(SHAPE)
    draw_weights(model, np.random.default_rng(0))
    peer.unified_transformer.embeddings.set_state_dict(model.backbone.embeddings.state_dict())
    peer.unified_transformer.encoder.layers.set_state_dict(model.backbone.layers.state_dict())
    peer.lm_head.transform.set_state_dict(model.lm_head.transform.state_dict())
    peer.eval()
    model.eval()
    return {"PaddleNLP": partial(theirs, peer), "plato2": partial(ours, model)}


def ours(model: Any, prompts: Sequence[ReplyPrompt], tokens: int) -> list[list[int]]:
    from plato2.models.generation import CachedSteps
    from plato2.system.framework import paddle

    settings = Decoding(beams=BEAMS, min_tokens=tokens, max_tokens=tokens)
    generators = [np.random.default_rng(0)] * len(prompts)
    with paddle.no_grad():
        beams = search(CachedSteps(model, prompts), generators, settings, EOS, [UNKNOWN, BOS, MASK])
    return [list(beam[0].ids) for beam in beams]


def theirs(model: Any, prompts: Sequence[ReplyPrompt], tokens: int) -> list[list[int]]:
    from plato2.system.framework import paddle

    width = max(len(prompt.tokens) for prompt in prompts)
    inputs = np.zeros((3, len(prompts), width), np.int64)
    mask = np.full((len(prompts), 1, width, width), -1e4, np.float32)
    for row, prompt in enumerate(prompts):
        start = width - len(prompt.tokens)
        inputs[:, row, start:] = prompt.tokens.ids, prompt.tokens.types, prompt.tokens.positions
        mask[row, 0, start:, start:-1] = mask[row, 0, -1, -1] = 0
    ids, types, positions = map(paddle.to_tensor, inputs)
    found, _ = model.generate(
        input_ids=ids,
        token_type_ids=types,
        position_ids=positions,
        attention_mask=paddle.to_tensor(mask),
        decode_strategy="beam_search",
        num_beams=BEAMS,
        min_length=tokens,
        max_length=tokens,
        use_cache=True,
    )
    return found[:, :tokens].tolist()


def prompt_of(texts: Sequence[str]) -> ReplyPrompt:
    context = [id for text in texts for id in (*(3 + ord(character) % (MASK - 3) for character in text), EOS)][-127:]
    count = 1 + len(context)
    return ReplyPrompt(Tokens.of([BOS, *context]) + Tokens.of([BOS], type=1, start=count), count)


def main(task_file: Path, cases: int = 8, tokens: int = 16, batch: int = 1) -> None:
    every = Reader().cases(task_file, 1)
    prompts = [
        prompt_of([turn.text for turn in case.history]) for case in every[:: max(1, len(every) // cases)][:cases]
    ]
    sides = decoders()
    for decode in sides.values():
        decode([prompt_of(["warm"])], 2)
    seconds: dict[str, list[float]] = {name: [] for name in sides}
    replies: dict[str, list[list[int]]] = {name: [] for name in sides}
    for start in range(0, len(prompts), batch):
        for name, decode in sides.items():
            began = time.process_time()
            replies[name] += decode(prompts[start : start + batch], tokens)
            seconds[name].append(time.process_time() - began)

    print(f"{threads()} threads, {np.mean([len(prompt.tokens) for prompt in prompts]):.0f} tokens of context")
    for name, spent in seconds.items():
        print(f"{name}: {sum(spent) / len(prompts):.2f} CPU seconds a reply")
    ratios = np.divide(seconds["PaddleNLP"], seconds["plato2"])
    print(f"ratio {sum(seconds['PaddleNLP']) / sum(seconds['plato2']):.2f} ({ratios.min():.2f} to {ratios.max():.2f})")
    print(f"same reply: {sum(a == b for a, b in zip(*replies.values(), strict=True))} of {len(prompts)}")


if __name__ == "__main__":
    typer.run(main)
