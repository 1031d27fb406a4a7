import os
from pathlib import Path

import numpy as np
import pytest

from plato2 import UserError
from plato2.checkpoints import open_checkpoint
from plato2.embeddings import sentences
from plato2.sample import FOLDER
from plato2.storage.model_folder import Arrays, write_arrays
from plato2.text.packing import Packer, Tokens
from tests.fixtures.backbones import write_bert, write_roberta
from tests.fixtures.runs import train_tiny

TEXT = "我升职了！Dinner is on me."


def load(source):
    from plato2.backends.paddle_network import PaddleNetwork
    from plato2.models.backbone import Backbone
    from plato2.models.weights import load_weights

    checkpoint = open_checkpoint(source)
    backbone = Backbone(checkpoint.architecture)
    load_weights(backbone, checkpoint.weights, source, "backbone.")
    return checkpoint.tokenizer, PaddleNetwork(backbone)


@pytest.mark.parametrize("name", ["tiny", "minilm"])
def test_states_are_those_recorded_from_transformers(name, tmp_path):
    recorded = Arrays(Path(__file__).with_name("recorded") / "bert.safetensors")
    tokenizer, network = load(write_bert(tmp_path, [TEXT], deviation=0.3) if name == "tiny" else sentences.DEFAULT)
    [ids] = tokenizer.encode([TEXT])
    assert ids == recorded[f"{name}.ids"].tolist()
    packer = Packer()
    packer.sequence(Tokens.of(ids * 2))  # a longer neighbour, so that there is padding to be ignored
    read = packer.sequence(Tokens.of(ids[:4]) + Tokens.of(ids[4:], type=1, start=4))
    np.testing.assert_allclose(network(packer.pack(read))[0], recorded[f"{name}.states"], atol=2e-5)
    assert not {tokenizer.special.bos, tokenizer.special.eos} & set(tokenizer.encode(["a </s> [SEP] <s> \ud83d"])[0])


@pytest.mark.parametrize("name", ["roberta", "xlm-roberta", "FacebookAI/roberta-base", "FacebookAI/xlm-roberta-base"])
def test_roberta_and_xlm_r_give_the_states_and_logits_recorded_from_transformers(name, tmp_path):
    from plato2.models.heads import LanguageModelHead
    from plato2.models.weights import load_weights
    from plato2.system.framework import paddle

    if "/" in name and not os.environ.get("PLATO2_LARGE_MODELS"):
        pytest.skip("downloads 1.6 GB in all; set PLATO2_LARGE_MODELS=1")
    recorded = Arrays(Path(__file__).with_name("recorded") / "roberta.safetensors")
    source = name if "/" in name else write_roberta(tmp_path, [TEXT], name)
    tokenizer, network = load(source)
    ids = [tokenizer.special.bos, *tokenizer.encode([TEXT])[0], tokenizer.special.eos]
    assert ids == recorded[f"{name}.ids"].tolist()
    packer = Packer()
    states = network(packer.pack(packer.sequence(Tokens.of(ids))))[0]
    np.testing.assert_allclose(states[:, :32], recorded[f"{name}.states"], atol=1e-4)

    checkpoint = open_checkpoint(source)
    head = LanguageModelHead(checkpoint.architecture)
    load_weights(head, checkpoint.weights, source, "lm_head.")
    words = checkpoint.weights["backbone.embeddings.word_embeddings.weight"]
    logits = head(*map(paddle.to_tensor, (states, words, ids))).numpy()
    np.testing.assert_allclose(logits, recorded[f"{name}.logits"], atol=5e-4)


@pytest.mark.parametrize("task", ["task1", "task2", "task3"])
def test_every_task_trains_from_a_roberta(task, tmp_path):
    texts = [file.read_text(encoding="utf-8") for file in [*FOLDER.glob("[ei]*.json"), FOLDER / "memes.csv"]]
    lengths = ["lengths.dialogue=16", "lengths.meme=8"] if task != "task1" else ["decode.max_tokens=2"]
    backbone = write_roberta(tmp_path / "roberta", texts, "roberta")
    metrics = train_tiny(task, backbone, tmp_path / "run", "language=en", "train.max_steps=1", *lengths)
    assert metrics[f"e_val_{task}"]["cases"] > 0


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("encoder.layer.1.output.dense.bias", None, "encoder.layer.1.output.dense.bias is missing"),
        ("encoder.layer.1.output.dense.bias", np.zeros(5, np.float32), r"dense.bias has shape \[5\], not \[32\]"),
        ("encoder.layer.2.output.dense.bias", np.zeros(32, np.float32), "layer.2.output.dense.bias has no place"),
    ],
)
def test_a_missing_misshapen_or_extra_weight_is_named(tmp_path, name, value, message):
    file = write_bert(tmp_path, [TEXT]) / "model.safetensors"
    weights = dict(Arrays(file)) | {name: value}
    write_arrays(file, {name: value for name, value in weights.items() if value is not None})
    with pytest.raises(UserError, match=message):
        load(tmp_path)
