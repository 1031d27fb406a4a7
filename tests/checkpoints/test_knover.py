import json
import re
import shutil

import numpy as np
import paddle
import pytest
from pytest import approx
from scipy.special import erf, softmax

from plato2 import Responder, Turn
from plato2.checkpoints import open_checkpoint
from plato2.responder.evaluator import Evaluator
from tests.fixtures.knover import random_variables, write_knover, write_variable

TURNS = [Turn("A", "Are you hungry?"), Turn("B", "Yes, very.")]


class Reference:
    """Knover's forward pass in plain NumPy, over its own names."""

    def __init__(self, release, kind):
        self.w = random_variables(kind, json.loads((release / "config.json").read_text()))

    def fc(self, name, x):
        return x @ self.w[f"{name}.w_0"] + self.w[f"{name}.b_0"]

    def norm(self, name, x):
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
        return x * self.w[f"{name}_layer_norm_scale"] + self.w[f"{name}_layer_norm_bias"]

    def gelu(self, x):
        return x * (1 + erf(x / 2**0.5)) / 2

    def states(self, tokens, first=None, causal=False):
        w = self.w
        x = w["word_embedding"][tokens.ids] + w["sent_embedding"][tokens.types] + w["pos_embedding"][tokens.positions]
        x, types = (x, tokens.types) if first is None else (np.vstack([first, x]), [0, *tokens.types])
        hidden = np.triu(np.ones((len(x), len(x))), 1) * types * causal
        for layer in ("encoder_layer_0", "encoder_layer_1"):
            normal, attention = self.norm(f"{layer}_pre_att", x), f"{layer}_multi_head_att"
            heads = (np.hsplit(self.fc(f"{attention}_{part}_fc", normal), 4) for part in ("query", "key", "value"))
            mixed = [softmax(q @ k.T / 8**0.5 - 1e4 * hidden, 1) @ v for q, k, v in zip(*heads, strict=True)]
            x = x + self.fc(f"{attention}_output_fc", np.hstack(mixed))
            inner = self.gelu(self.fc(f"{layer}_ffn_fc_0", self.norm(f"{layer}_pre_ffn", x)))
            x = x + self.fc(f"{layer}_ffn_fc_1", inner)
        return self.norm("post_encoder", x)

    def logits(self, x):
        x = self.norm("mask_lm_trans", self.gelu(self.fc("mask_lm_trans_fc", x)))
        return x @ self.w["word_embedding"].T + self.w["mask_lm_out_fc.b_0"]


@pytest.fixture
def release(knover_release, tmp_path):
    return shutil.copytree(knover_release, tmp_path / "发布 24L")


def pair_of(model):
    return model.prompter.pair(model.prompter.prompt(TURNS), model.prompter.ids("Let us eat."))


def test_the_generation_model_follows_the_reference(knover_release, tiny_unified):
    reference, responder = Reference(knover_release, "UnifiedTransformer"), Responder.load(tiny_unified)
    pair = pair_of(responder)
    start = pair.types.index(1)
    probabilities = softmax(reference.logits(reference.states(pair, causal=True)[start:-1]), 1)
    expected = np.log(probabilities[np.arange(len(probabilities)), pair.ids[start + 1 :]])
    assert responder.log_probabilities([TURNS], ["Let us eat."])[0] == approx(expected, abs=1e-4)


def test_latents_and_their_posterior_follow_the_reference(knover_release, tiny_plato):
    reference, responder = Reference(knover_release, "Plato"), Responder.load(tiny_plato)
    latents = reference.w["latent_embedding"]
    logits = reference.logits(reference.states(responder.prompter.prompt(TURNS).tokens, latents[:, 7], causal=True)[-1])
    logits[[0, 2, -1]] = -np.inf
    [[first]] = responder.candidates([TURNS], latent=7, max_tokens=1)
    assert (first.ids, first.score) == ((logits.argmax(),), approx(np.log(softmax(logits).max()), abs=1e-4))

    state = reference.states(pair_of(responder), reference.w["word_embedding"][-1])[0]
    expected = np.tanh(reference.fc("recognition_fc", state)) @ latents + reference.w["recognition_bias"]
    assert responder.posterior(TURNS, "Let us eat.") == approx(expected, abs=1e-4)


def test_the_evaluation_model_follows_the_reference(knover_release, tiny_nsp):
    reference, evaluator = Reference(knover_release, "NSP"), Evaluator(tiny_nsp)
    pooled = np.tanh(reference.fc("pooled_fc", reference.states(pair_of(evaluator))[0]))
    expected = softmax(reference.fc("next_sent_fc", pooled))[1]
    assert evaluator.probabilities(TURNS, ["Let us eat."]) == approx([expected], abs=1e-4)


def test_float16_weights_give_nearly_the_same(release, tiny_unified, cli, tmp_path):
    variables = Reference(release, "UnifiedTransformer").w
    halved = {name: array if "norm" in name else array.astype(np.float16) for name, array in variables.items()}
    assert cli("convert", write_knover(release / "half", halved), tmp_path / "out").status == 0
    half, full = (
        Responder.load(path).log_probabilities([TURNS], ["yes"])[0] for path in (tmp_path / "out", tiny_unified)
    )
    assert half == approx(full, abs=0.02)


def test_training_state_and_stray_files_are_passed_over(release, cli, tmp_path):
    write_variable(release / "NSP" / "word_embedding_moment1_0", np.zeros((5, 32), np.float32))
    write_variable(release / "NSP" / "@LR_DECAY_COUNTER@", np.zeros(1, np.int64))
    write_variable(release / "NSP" / "loss_scaling_0", np.zeros(1, np.float32))
    for name in ("__model__", ".DS_Store", "notes [old].txt"):
        (release / "NSP" / name).write_text("not a tensor, however long it may go on")
    assert cli("convert", release / "NSP", tmp_path / "out") == (0, f"{tmp_path / 'out'}: evaluator\n", "")


@pytest.mark.parametrize(
    ("name", "shape", "message"),
    [
        ("encoder_layer_1_ffn_fc_0.b_0", None, "is missing"),
        ("latent_embedding", None, "is missing"),
        ("latent_embedding", (20, 32), "has shape [20, 32], not [32, 20]"),
        ("encoder_layer_2_ffn_fc_0.b_0", (128,), "has no place"),
    ],
)
def test_a_wrong_weight_is_refused_by_name(release, cli, tmp_path, name, shape, message):
    (release / "Plato" / name).unlink(missing_ok=True)
    if shape:
        write_variable(release / "Plato" / name, np.zeros(shape, np.float32))
    outcome = cli("convert", release / "Plato", tmp_path / "new" / "out")
    assert outcome.status == 2
    assert f"{name} {message}" in outcome.err
    assert not list(tmp_path.glob("new/*"))


def test_files_that_are_elsewhere_are_asked_for(release, cli, tmp_path):
    weights = shutil.copytree(release / "UnifiedTransformer", tmp_path / "apart" / "weights")
    command = ["convert", weights, tmp_path / "out"]
    for option, file in {"--config": "config.json", "--vocab": "vocab.txt", "--spm": "spm.model"}.items():
        assert option in cli(*command).err
        command += [option, release / file]
    assert cli(*command, "--lower-case").status == 0
    upper, lower = open_checkpoint(tmp_path / "out").tokenizer.encode(["THANK YOU", "thank you"])
    assert upper == lower


EXAMPLE_NAMES = {
    r"^(word|sent|pos)_embedding": r"\1_embedding_layer.weight",
    r"_layer_norm_scale|\.w_0": ".weight",
    r"_layer_norm_bias|\.b_0": ".bias",
    r"multi_head_att_(q|k|v|out)[a-z]+_fc": r"self_attn.\1_proj",
}
GENERATION_NAMES = {
    r"encoder_layer_(\d)_": r"layers.\1.",
    "pre_att": "pre_norm_layer",
    "pre_ffn": "post_norm_layer",
    "ffn_fc_0": "fc1",
    "ffn_fc_1": "fc2",
    "post_encoder": "post_encoder_layer_norm",
    "^(?!latent|mask)": "plato2_encoder.",
    "latent_embedding": "latent_weight",
    "mask_lm_trans_fc": "logits_fc_layer",
    "mask_lm_trans": "logits_layer_norm",
    "mask_lm_out_fc.bias": "logits_bias",
}
EVALUATION_NAMES = {
    r"encoder_layer_(\d)_": r"encoder.layers.\1.",
    "pre_att": "norm1",
    "pre_ffn": "norm2",
    "ffn_fc_0": "linear1",
    "ffn_fc_1": "linear2",
    "post_encoder": "encoder.norm",
    "pooled_fc": "fc1",
    "next_sent_fc": "fc2",
    "^": "nsp_predictor.",
}


def test_the_examples_pdparams_give_both_models(release, tiny_plato, cli, tmp_path):
    state = {}
    for kind, rules, absent in [("Plato", GENERATION_NAMES, ("bow", "recognition")), ("NSP", EVALUATION_NAMES, "mask")]:
        for name, array in Reference(release, kind).w.items():
            if not name.startswith(absent):
                for pattern, replacement in (EXAMPLE_NAMES | rules).items():
                    name = re.sub(pattern, replacement, name)
                state[name] = paddle.to_tensor(array)
    paddle.save(state, str(release / "24L.pdparams"), protocol=2)
    assert cli("convert", release / "24L.pdparams", tmp_path / "out").status == 0

    for part, absent in [(".", ("latent.recognition", "latent.bias")), ("evaluator", "lm_head")]:
        expected = {
            name: array
            for name, array in open_checkpoint(tiny_plato / part).weights.items()
            if not name.startswith(absent)
        }
        np.testing.assert_equal(dict(open_checkpoint(tmp_path / "out" / part).weights), expected)
    reply = Responder.load(tmp_path / "out").reply(TURNS, max_tokens=3)
    assert reply == Responder.load(tiny_plato).reply(TURNS, max_tokens=3)
