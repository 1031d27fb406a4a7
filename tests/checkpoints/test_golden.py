"""Against what Knover itself computed for three small checkpoints."""

import json
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from scipy.special import log_softmax

from plato2 import Responder, Turn
from plato2.checkpoints import Companions, convert
from plato2.models.generation import CachedSteps
from plato2.responder.evaluator import Evaluator


@pytest.fixture(scope="module")
def converted(shared, tmp_path_factory):
    out, knover = tmp_path_factory.mktemp("golden"), shared / "knover"
    for kind in ("UnifiedTransformer", "Plato", "NSP"):
        convert(knover / "tiny" / kind, out / kind, Companions(vocab=knover / "vocab.txt", spm=knover / "spm.model"))
    return out


@pytest.fixture(scope="module")
def cases(shared):
    cases = json.loads((shared / "knover/tiny/golden.json").read_text(encoding="utf-8"))["cases"]
    assert len(cases) == 8
    return [case | {"turns": [Turn("AB"[n % 2], text) for n, text in enumerate(case["context"])]} for case in cases]


@pytest.fixture(scope="module")
def unified(converted):
    return Responder.load(converted / "UnifiedTransformer")


@pytest.fixture(scope="module")
def plato(converted):
    return Responder.load(converted / "Plato")


def arrays(recorded):
    return [recorded["token_ids"], recorded["type_ids"], recorded["pos_ids"]]


def assert_decoded(responder, found, recorded, tolerance=1e-4):
    assert [list(hypothesis.ids) for hypothesis in found] == [one["ids"] for one in recorded]
    assert [hypothesis.score for hypothesis in found] == approx([one["score"] for one in recorded], abs=tolerance)
    assert [responder.tokenizer.decode(hypothesis.words) for hypothesis in found] == [one["text"] for one in recorded]


def assert_first_step(responder, turns, latent, recorded):
    prompt = replace(responder.prompter.prompt(turns), latent=latent)
    scores = log_softmax(CachedSteps(responder.model, [prompt])([[()]])[0])
    assert np.argsort(-scores)[:5].tolist() == recorded["ids"]
    assert scores[recorded["ids"]] == approx(recorded["logprobs"], abs=1e-4)


def test_inputs(unified, cases):
    for case in cases:
        prompt, recorded = unified.prompter.prompt(case["turns"]), case["generation_input"]
        start = [recorded["first_decoder_token"], 1, recorded["first_decoder_pos"]]
        expected = [[*context, first] for context, first in zip(arrays(recorded), start, strict=True)]
        assert [prompt.tokens.ids, prompt.tokens.types, prompt.tokens.positions] == expected
        pair = unified.prompter.pair(prompt, unified.prompter.ids(case["response"]))
        assert [pair.ids, pair.types, pair.positions] == arrays(case["scoring_input"])


def test_log_probabilities(unified, cases):
    found = unified.log_probabilities([case["turns"] for case in cases], [case["response"] for case in cases])
    for case, scores in zip(cases, found, strict=True):
        assert [*unified.prompter.ids(case["response"]), 2] == case["unified"]["gold_ids"]
        assert scores == approx(case["unified"]["gold_logprobs"], abs=1e-4)
        assert_first_step(unified, case["turns"], None, case["unified"]["first_top5"])


@pytest.mark.parametrize(
    ("name", "decode", "tolerance"),
    [("greedy", {"beams": 1}, 1e-4), ("beam5", {}, 1e-4), ("beam5_sum", {"score": "sum"}, 2e-4)],
)
def test_decoding(unified, cases, name, decode, tolerance):
    batch = [case["turns"] for case in cases]
    recorded = [[case["unified"][name]] if name == "greedy" else case["unified"][name] for case in cases]
    for found, beam in zip(unified.candidates(batch, max_tokens=24, **decode), recorded, strict=True):
        assert_decoded(unified, found, beam, tolerance)
    assert unified.reply(batch, max_tokens=24, **decode) == [beam[0]["text"] for beam in recorded]


@pytest.mark.parametrize("latent", ["0", "7", "19"])
def test_latents(plato, cases, latent):
    found = plato.candidates([case["turns"] for case in cases], max_tokens=24, latent=latent)
    for case, beam in zip(cases, found, strict=True):
        assert_decoded(plato, beam, [case["plato"][latent]["greedy"]])
        assert_first_step(plato, case["turns"], int(latent), case["plato"][latent]["first_top5"])


def test_posterior(plato, cases):
    for case in cases:
        assert plato.posterior(case["turns"], case["response"]) == approx(case["plato_posterior_logits"], abs=1e-4)


def test_evaluation_model(converted, cases):
    evaluator = Evaluator(converted / "NSP")
    for case in cases:
        prompt, responses = evaluator.prompter.prompt(case["turns"]), [one["response"] for one in case["nsp"]]
        pairs = [evaluator.prompter.pair(prompt, evaluator.prompter.ids(response)) for response in responses]
        assert [[pair.ids, pair.types, pair.positions] for pair in pairs] == [arrays(one) for one in case["nsp"]]
        assert evaluator.model(pairs).numpy() == approx(np.array([one["logits"] for one in case["nsp"]]), abs=1e-4)
        probabilities = evaluator.probabilities(case["turns"], responses)
        assert probabilities == approx([one["prob"] for one in case["nsp"]], abs=1e-4)
