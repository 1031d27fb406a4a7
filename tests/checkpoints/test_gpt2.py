"""Against the logits that tools/recording/record_gpt2_outputs.py took from `transformers`."""

from pathlib import Path

import pytest
from huggingface_hub import try_to_load_from_cache
from pytest import approx

from plato2 import Responder, Turn
from plato2.storage.model_folder import Arrays
from plato2.text import load_tokenizer
from tests.fixtures.gpt2 import write_gpt2

RECORDED = Path(__file__).parent / "recorded" / "gpt2.safetensors"


def assert_recorded_logits(model, name):
    responder, recorded = Responder.load(model), Arrays(RECORDED)
    prompt = responder.prompter.prompt([Turn("A", "Do you like tea?"), Turn("B", "Yes, with milk.")])
    assert prompt.tokens.ids == recorded[f"{name}.ids"].tolist()
    logits = responder.model.logits(responder.model.read([prompt], [len(prompt.tokens)])[0]).numpy()
    assert logits[:, recorded[f"{name}.words"]] == approx(recorded[f"{name}.logits"], abs=1e-4)


@pytest.mark.parametrize("root", ["transformer.", ""])
def test_a_generated_gpt2_gives_the_recorded_logits(cli, tmp_path, root):
    assert cli("convert", write_gpt2(tmp_path / "gpt2", root), tmp_path / "out").status == 0
    assert_recorded_logits(tmp_path / "out", "tiny")


def test_distilgpt2_gives_the_recorded_logits(cli, tmp_path):
    if not isinstance(try_to_load_from_cache("distilbert/distilgpt2", "model.safetensors"), str):
        pytest.skip("needs distilbert/distilgpt2 in Hugging Face's cache; `plato2 convert` it once")
    assert cli("convert", "distilbert/distilgpt2", tmp_path / "out").status == 0
    assert_recorded_logits(tmp_path / "out", "distilgpt2")


def test_texts_that_look_the_same_get_the_same_bytes(tmp_path):
    typed, pasted = load_tokenizer(write_gpt2(tmp_path)).encode(["a café", "a\u00a0cafe\u0301"])
    assert typed == pasted
