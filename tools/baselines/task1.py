"""Task 1's baselines: distilgpt2 as a plain causal model of turns joined by newlines, untuned or tuned.

    python tools/baselines/task1.py DATA/dailydialog replies.json [--minutes 4]
    plato2 score replies.json DATA/dailydialog/e_val_task1.json

Run the first in an environment with PyTorch and `transformers`; it needs nothing of plato2. It prints the replies'
perplexity, end token included, and writes greedy replies for the second to score.
"""

import json
import math
import random
import time
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = "distilbert/distilgpt2"
CONTEXT_TOKENS, REPLY_TOKENS, BATCH = 128, 40, 4


def lines_of(turns: list[dict[str, str]]) -> str:
    return "".join(f"{turn['txt']}\n" for turn in turns)


def tune(model: Any, tokenizer: Any, dialogues: list[str], minutes: float) -> None:
    """On whole dialogues, for so many minutes of CPU time."""
    optimizer, generator = torch.optim.AdamW(model.parameters(), lr=1e-4), random.Random(0)
    end = time.process_time() + 60 * minutes
    while time.process_time() < end:
        texts = generator.choices(dialogues, k=BATCH)
        batch = tokenizer(texts, padding=True, truncation=True, max_length=CONTEXT_TOKENS, return_tensors="pt")
        model(**batch, labels=batch.input_ids.masked_fill(batch.attention_mask == 0, -100)).loss.backward()
        optimizer.step()
        optimizer.zero_grad()


@torch.no_grad()
def answer(model: Any, tokenizer: Any, cases: list[dict[str, Any]]) -> float:
    """Put the model's reply in place of each case's own, and give the perplexity of those that were there."""
    [newline], losses = tokenizer.encode("\n"), []
    for case in cases:
        context = torch.tensor([tokenizer.encode(lines_of(case["history"]))[-CONTEXT_TOKENS:]])
        wanted = torch.tensor([tokenizer.encode(lines_of([case["answer"]]))])
        logits = model(torch.cat([context, wanted[:, :-1]], dim=1), logits_to_keep=wanted.shape[1]).logits
        losses += torch.nn.functional.cross_entropy(logits[0], wanted[0], reduction="none").tolist()
        limits = {"min_new_tokens": 1, "max_new_tokens": REPLY_TOKENS, "eos_token_id": newline, "pad_token_id": newline}
        written = model.generate(context, attention_mask=torch.ones_like(context), do_sample=False, **limits)
        case["answer"]["txt"] = tokenizer.decode(written[0, context.shape[1] :], skip_special_tokens=True).strip()
    return math.exp(sum(losses) / len(losses))


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("replies", type=Path)
    parser.add_argument("--minutes", type=float, default=0, help="of tuning")
    given = parser.parse_args()
    model, tokenizer = AutoModelForCausalLM.from_pretrained(MODEL), AutoTokenizer.from_pretrained(MODEL)
    tokenizer.pad_token = tokenizer.eos_token
    dialogues, cases = (json.loads((given.data / f"e_{name}.json").read_bytes()) for name in ("train", "val_task1"))
    tune(model, tokenizer, list(map(lines_of, dialogues.values())), given.minutes)
    print(f"perplexity {answer(model, tokenizer, cases):.1f}")
    given.replies.write_text(json.dumps(cases), encoding="utf-8")


if __name__ == "__main__":
    main()
