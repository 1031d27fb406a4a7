"""Record the hidden states of `transformers` for fixed sentences, for tests/checkpoints/test_bert.py.

Run it where PyTorch, transformers and pytest are installed, which plato2's own environment is not.
"""

import sys
from pathlib import Path
from runpy import run_path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from safetensors.numpy import save_file
from tokenizers import Tokenizer
from transformers import AutoModelForMaskedLM, BertModel
from transformers.utils import cached_file

ROOT = Path(__file__).parents[2]
TEXT = "我升职了！Dinner is on me."
MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def record_bert() -> None:
    outputs: dict[str, np.ndarray] = {}
    with TemporaryDirectory() as scratch, torch.no_grad():
        tiny = run_path(str(ROOT / "tests/fixtures/backbones.py"))["write_bert"](Path(scratch), [TEXT], deviation=0.3)
        for name, source in {"tiny": str(tiny), "minilm": MINILM}.items():
            tokenizer = Tokenizer.from_file(cached_file(source, "tokenizer.json"))
            ids = torch.tensor(tokenizer.encode(TEXT, add_special_tokens=False).ids)
            types = (torch.arange(len(ids)) > 3).long()
            states = BertModel.from_pretrained(source).eval()(ids[None], token_type_ids=types[None])[0][0]
            outputs |= {f"{name}.ids": ids.numpy(), f"{name}.states": states.numpy()}
    save_file(outputs, ROOT / "tests/checkpoints/recorded/bert.safetensors")


def record_roberta() -> None:
    """Each token's first 32 values, and its logits for the sentence's own tokens."""
    write_roberta = run_path(str(ROOT / "tests/fixtures/backbones.py"))["write_roberta"]
    outputs: dict[str, np.ndarray] = {}
    for name in ("roberta", "xlm-roberta", "FacebookAI/roberta-base", "FacebookAI/xlm-roberta-base"):
        with TemporaryDirectory() as scratch, torch.no_grad():
            source = name if "/" in name else str(write_roberta(Path(scratch), [TEXT], name))
            tokenizer = Tokenizer.from_file(cached_file(source, "tokenizer.json"))
            ids = torch.tensor(tokenizer.encode(TEXT if "/" in name else f"[CLS]{TEXT}[SEP]").ids)
            result = AutoModelForMaskedLM.from_pretrained(source).eval()(ids[None], output_hidden_states=True)
            parts = {"ids": ids, "states": result.hidden_states[-1][0, :, :32], "logits": result.logits[0][:, ids]}
            outputs |= {f"{name}.{part}": values.contiguous().numpy() for part, values in parts.items()}
    save_file(outputs, ROOT / "tests/checkpoints/recorded/roberta.safetensors")


if __name__ == "__main__":
    sys.path.insert(0, str(ROOT))
    record_bert()
    record_roberta()
