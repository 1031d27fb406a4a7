"""LoRA, and models that store only what training changed."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from plato2 import EmotionClassifier, MemeRanker, Responder, Turn, UserError
from plato2.checkpoints import open_checkpoint
from plato2.checkpoints.changes import stored_weights
from plato2.sample import FOLDER
from plato2.storage.model_folder import Arrays, write_arrays
from tests.fixtures.runs import train_tiny
from tests.training import steps

TALK = [Turn("A", "I got the job!"), Turn("B", "Well done")]
SHORT = ["language=en", "train.max_steps=2", "train.batch_size=4"]
DECODE = ["decode.beams=1", "decode.max_tokens=3"]
USES = {
    "task1": lambda model: Responder.load(model).log_probabilities([TALK], ["Thank you"])[0],
    "task2": lambda model: [one.score for one in MemeRanker.load(model).rank(TALK)],
    "task3": lambda model: [one.score for one in EmotionClassifier.load(model).classify(TALK)],
}


@pytest.mark.parametrize(
    ("task", "backbone"),
    [
        ("task1", "tiny_qwen"),
        ("task1", "tiny_plato"),
        ("task1", "tiny_gpt2"),
        ("task2", "tiny_llama"),
        ("task3", "tiny_bert"),
    ],
)
def test_lora_changes_each_matrix_by_its_rank_and_stores_only_that(cli, tmp_path, request, task, backbone):
    source = request.getfixturevalue(backbone)
    train_tiny(task, source, tmp_path / "run", "train.lora=2", *SHORT, *(DECODE if task == "task1" else []))
    base, model = open_checkpoint(source).weights, tmp_path / "run/model"
    for name, after in stored_weights(model).items():
        if name.startswith("backbone.layers") and after.ndim == 2:
            assert np.linalg.matrix_rank(after - base[name], tol=1e-5) == 2, name
        elif name.startswith("backbone.") and "position" not in name:
            assert np.array_equal(after, base[name]), name
    stored = [name for name in Arrays(model / "weights.safetensors") if name.startswith("backbone.layers")]
    assert stored and all("lora" in name for name in stored)

    assert cli("convert", tmp_path / "run", tmp_path / "whole").status == 0
    assert not (tmp_path / "whole/base.json").exists()
    assert USES[task](tmp_path / "whole") == approx(USES[task](model))


def test_merging_the_adapters_changes_no_output(tiny_qwen):
    from plato2.models.backbone import Backbone, tensors
    from plato2.models.lora import merge_adapters
    from plato2.models.weights import load_weights
    from plato2.text.packing import Packer, Tokens

    checkpoint, packer, generator = open_checkpoint(tiny_qwen), Packer(), np.random.default_rng(0)
    backbone = Backbone(checkpoint.architecture)
    load_weights(backbone, checkpoint.weights, "", "backbone.")
    pack = tensors(packer.pack(packer.sequence(Tokens.of([1, 2, 3]))))
    before = backbone(pack).numpy()
    backbone.adapt(2, 8, 0, generator)
    assert np.array_equal(backbone(pack).numpy(), before)
    for name, parameter in backbone.named_parameters():
        if name.endswith(".up"):
            parameter.set_value(generator.normal(0, 0.1, parameter.shape).astype(np.float32))
    adapted = backbone(pack).numpy()
    merge_adapters(backbone)
    assert backbone(pack).numpy() == approx(adapted, abs=1e-4)
    assert np.abs(adapted - before).max() > 0.1


def test_a_resumed_lora_run_ends_as_an_unbroken_one(tmp_path):
    steps.train(tmp_path / "resumed", lora=2, max_steps=8, schedule="constant")
    resumed, unbroken = (steps.train(tmp_path / run, lora=2, schedule="constant")[0] for run in ("resumed", "unbroken"))
    assert max(np.abs(resumed[name] - unbroken[name]).max() for name in unbroken) < 1e-5


def test_a_model_moves_with_its_base_and_notices_another(cli, tiny_llama, tmp_path):
    source = shutil.copytree(tiny_llama, tmp_path / "here/base")
    train_tiny("task2", source, tmp_path / "here/run", "train.lora=2", *SHORT)
    scores = USES["task2"](tmp_path / "here/run")
    there = (tmp_path / "here").rename(tmp_path / "there")
    assert USES["task2"](there / "run") == scores
    assert cli("export", there / "run", tmp_path / "exported").status == 0

    weights = dict(Arrays(there / "base/model.safetensors"))
    write_arrays(there / "base/model.safetensors", weights | {"model.norm.weight": weights["model.norm.weight"] + 1})
    with pytest.raises(UserError, match="is no longer the same"):
        MemeRanker.load(there / "run")
    shutil.rmtree(there / "base")
    with pytest.raises(UserError, match="which is gone"):
        MemeRanker.load(there / "run")
    assert USES["task2"](tmp_path / "exported") == approx(scores, abs=1e-3)


def test_frozen_weights_stay_with_a_hubs_model_and_never_with_a_folder(tiny_bert, tmp_path, monkeypatch):
    frozen = ["train.freeze_layers=1", *SHORT]
    train_tiny("task2", tiny_bert, tmp_path / "folder", *frozen)
    assert not (tmp_path / "folder/model/base.json").exists()

    on_the_hub = replace(open_checkpoint(tiny_bert), hub_name="some/bert", revision="abc")
    for module in ("plato2.tasks.task2", "plato2.checkpoints"):
        monkeypatch.setattr(f"{module}.open_checkpoint", lambda *_: on_the_hub)
    train_tiny("task2", "some/bert", tmp_path / "hub", *frozen)
    stored = Arrays(tmp_path / "hub/model/weights.safetensors")
    assert {name[:17] for name in stored if name.startswith("backbone")} == {"backbone.layers.1"}
    assert USES["task2"](tmp_path / "hub") == USES["task2"](tmp_path / "folder")
    assert "base_model: some/bert" in (tmp_path / "hub/model/README.md").read_text()


def test_the_card_has_the_scores_and_no_path(cli, ranker_run, tiny_bert, tmp_path):
    assert cli("export", ranker_run, tmp_path / "exported").status == 0
    score = json.loads((ranker_run / "metrics.json").read_text())["e_val_task2"]["R10@1"]
    for folder in (ranker_run / "model", tmp_path / "exported"):
        card = (folder / "README.md").read_text(encoding="utf-8")
        assert f"| `e_val_task2.R10@1` | `{score:.4g}` |" in card
        assert ("ONNX Runtime" in card) == (folder.name == "exported")
        assert str(tiny_bert.parent) not in card and str(FOLDER) not in card
