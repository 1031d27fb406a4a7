"""Record the logits of `transformers` for a fixed conversation, for tests/checkpoints/test_gpt2.py.

Run it where PyTorch, transformers and pytest are installed, which plato2's own environment is not.
"""

from pathlib import Path
from runpy import run_path
from tempfile import TemporaryDirectory

import torch
from safetensors.numpy import save_file
from tokenizers import Tokenizer
from transformers import GPT2LMHeadModel
from transformers.utils import cached_file

TESTS = Path(__file__).parents[2] / "tests"
TEXT = "<|endoftext|>Do you like tea?\nYes, with milk.\n"


def main() -> None:
    outputs: dict[str, torch.Tensor] = {}
    with TemporaryDirectory() as scratch, torch.no_grad():
        tiny = run_path(str(TESTS / "fixtures" / "gpt2.py"))["write_gpt2"](Path(scratch))
        for name, source in {"tiny": str(tiny), "distilgpt2": "distilbert/distilgpt2"}.items():
            ids = torch.tensor(Tokenizer.from_file(cached_file(source, "tokenizer.json")).encode(TEXT).ids)
            logits = GPT2LMHeadModel.from_pretrained(source).eval()(ids[None]).logits[0]
            words = torch.linspace(0, logits.shape[1] - 1, 64).long()
            outputs |= {f"{name}.ids": ids, f"{name}.words": words, f"{name}.logits": logits[:, words].contiguous()}
    save_file({name: value.numpy() for name, value in outputs.items()}, TESTS / "checkpoints/recorded/gpt2.safetensors")


if __name__ == "__main__":
    main()
