"""Record the token ids and logits of `transformers` for a fixed conversation, for tests/checkpoints/test_llama.py.

Run it where PyTorch, transformers and pytest are installed, which plato2's own environment is not.
"""

from pathlib import Path
from runpy import run_path
from tempfile import TemporaryDirectory

import torch
from safetensors.numpy import save_file
from transformers import AutoModelForCausalLM, PreTrainedTokenizerFast

TESTS = Path(__file__).parents[2] / "tests"
TALK = ["Do you like tea?", "Yes, with milk.", "你呢？"]
LINES = "<|endoftext|>" + "".join(f"{line}\n" for line in TALK)
MESSAGES = [{"role": role, "content": text} for role, text in zip(("user", "assistant", "user"), TALK, strict=True)]


def main() -> None:
    outputs: dict[str, torch.Tensor] = {}
    write = run_path(str(TESTS / "fixtures" / "llama.py"))["write_llama"]
    with TemporaryDirectory() as scratch, torch.no_grad():
        sources = {name: write(Path(scratch, name), name, chat=name == "qwen3") for name in ("llama", "qwen2", "qwen3")}
        sources |= {name: f"HuggingFaceTB/{name}" for name in ("SmolLM2-135M", "SmolLM2-135M-Instruct")}
        for name, source in sources.items():
            tokenizer, text = PreTrainedTokenizerFast.from_pretrained(source), LINES
            if name in ("qwen3", "SmolLM2-135M-Instruct"):
                options = {"add_generation_prompt": True, "enable_thinking": False}
                text = tokenizer.apply_chat_template(MESSAGES, tokenize=False, **options)
            ids = torch.tensor(tokenizer.encode(text, add_special_tokens=False))
            model = AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32)
            logits = model.eval()(ids[None]).logits[0]
            words = torch.linspace(0, logits.shape[1] - 1, 32).long()
            outputs |= {f"{name}.ids": ids, f"{name}.words": words, f"{name}.logits": logits[:, words].contiguous()}
    save_file({name: one.numpy() for name, one in outputs.items()}, TESTS / "checkpoints/recorded/llama.safetensors")


if __name__ == "__main__":
    main()
