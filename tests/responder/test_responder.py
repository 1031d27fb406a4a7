import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from plato2 import Meme, Responder, Turn, UserError
from plato2.dialogue.reply_prompts import after
from plato2.models.decoding import Decoding, Hypothesis, search
from plato2.responder.evaluator import Evaluator
from plato2.storage.model_folder import WEIGHTS, Arrays

TALKS = [
    [Turn("A", "I got the job!")],
    [Turn("A", "Are you hungry?"), Turn("B", "Yes, I had no lunch today."), Turn("A", "Then let us go and eat.")],
    [Turn("A", "我今天好累"), Turn("B", "早点睡吧")],
]


@pytest.fixture(scope="module")
def unified(tiny_unified):
    return Responder.load(tiny_unified)


@pytest.fixture(scope="module")
def plato(tiny_plato):
    return Responder.load(tiny_plato)


def assert_same(found, expected):
    assert [[one.ids for one in beam] for beam in found] == [[one.ids for one in beam] for beam in expected]
    assert [one.score for beam in found for one in beam] == approx(
        [x.score for beam in expected for x in beam], abs=1e-4
    )


@pytest.mark.parametrize("decode", [{"beams": 1}, {"beams": 4}, {"beams": 3, "no_repeat": 2}])
@pytest.mark.parametrize("latent", [None, 3])
def test_cached_decoding_agrees_with_computing_everything_at_each_step(unified, plato, decode, latent):
    responder = unified if latent is None else plato
    prompts = [replace(responder.prompter.prompt(turns), latent=latent) for turns in TALKS]

    def from_scratch(responses):
        whole = [
            replace(prompt, tokens=prompt.tokens + after(prompt.tokens, ids))
            for prompt, beam in zip(prompts, responses, strict=True)
            for ids in beam
        ]
        return responder.model.logits(responder.model.read(whole, [1] * len(whole))[0]).numpy()

    decode = decode | {"min_tokens": 18, "max_tokens": 24}  # long enough for the cache to grow twice
    expected = search(from_scratch, [None] * 3, Decoding(**decode), 2, responder.prompter.banned)
    assert_same(responder.candidates(TALKS, latent=latent, **decode), expected)


@pytest.mark.parametrize("decode", [{"beams": 1}, {"beams": 5}, {"top_k": 10, "top_p": 0.9, "seed": 1}])
def test_a_batch_gives_what_each_conversation_gives_alone(unified, decode):
    alone = [unified.candidates([turns], max_tokens=12, **decode)[0] for turns in TALKS]
    assert_same(unified.candidates(TALKS, max_tokens=12, **decode), alone)


def test_no_response_token_sees_a_later_one(unified):
    first, second = unified.log_probabilities([TALKS[1]] * 2, ["I am so happy today", "I am so tired of you"])
    shared = len(unified.prompter.ids("I am so"))
    assert first[:shared] == approx(second[:shared], abs=1e-5)
    assert first[shared] != approx(second[shared], abs=1e-3)


def test_memes_are_ignored(unified):
    with_memes = [replace(TALKS[0][0], meme=Meme("1", "happy")), Turn("B", meme=Meme("2", "hug"))]
    assert_same(unified.candidates([with_memes], max_tokens=4), unified.candidates([TALKS[0]], max_tokens=4))


def test_the_longest_context_and_reply_fit_the_positions(unified):
    [[reply]] = unified.candidates([[Turn("A", "a b " * 500)]], beams=1, min_tokens=128, max_tokens=128)
    assert len(reply.ids) == 128


def test_threads_share_one_responder(unified):
    expected = unified.reply(TALKS, max_tokens=6)
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda turns: unified.reply(turns, max_tokens=6), TALKS * 2)) == expected * 2


def test_settings_may_be_text(unified):
    assert unified.reply(TALKS[0], beams="2", max_tokens="5") == unified.reply(TALKS[0], beams=2, max_tokens=5)
    assert unified.reply([]) == []


@pytest.mark.parametrize(
    ("decode", "message"),
    [
        ({"beam": 2}, "did you mean beams"),
        ({"beams": "many"}, "beams=many"),
        ({"beams": 2, "top_k": 5}, "set beams=1"),
        ({"max_tokens": 129}, "128 at most"),
        ({"latent": 0}, "this model has 0"),
    ],
)
def test_wrong_settings_are_refused(unified, decode, message):
    with pytest.raises(UserError, match=message):
        unified.reply(TALKS[0], **decode)


def test_each_latent_gives_a_candidate(plato):
    [candidates] = plato.candidates([TALKS[0]], max_tokens=4)
    alone = [plato.candidates([TALKS[0]], max_tokens=4, latent=latent)[0][0] for latent in range(20)]
    assert_same([candidates], [sorted(alone, key=lambda one: -one.score)])
    assert len({one.ids for one in candidates}) > 1


def offer(responder, monkeypatch, texts, unfinished=()):
    def hypothesis(text):
        ids = responder.prompter.ids(text)
        return Hypothesis(ids) if text in unfinished else Hypothesis((*ids, 2), ended=True)

    monkeypatch.setattr(responder, "candidates", lambda batch: [list(map(hypothesis, texts))])


def test_the_evaluation_model_picks_the_reply(plato, tiny_nsp, monkeypatch):
    texts = ["good for you", "what a day", "so tired", "thank you"]
    ranked = [texts[index] for index in np.argsort(Evaluator(tiny_nsp).probabilities(TALKS[0], texts))]
    offer(plato, monkeypatch, ranked)
    assert plato.reply(TALKS[0]) == ranked[-1]


@pytest.mark.parametrize("flawed", ["so I got the", "go on now go on now", "and never"])
def test_a_candidate_that_repeats_or_never_ends_is_a_last_resort(plato, monkeypatch, flawed):
    monkeypatch.setattr(Evaluator, "choose", lambda self, turns, offered: min(offered.values(), key=flawed.__ne__))
    offer(plato, monkeypatch, [flawed, "well done"], unfinished=["and never"])
    assert plato.reply(TALKS[0]) == "well done"
    offer(plato, monkeypatch, [flawed], unfinished=["and never"])
    assert plato.reply(TALKS[0]) == flawed


def test_the_evaluation_model_scores_the_ids_that_were_generated(plato, tiny_nsp):
    evaluator, differed = Evaluator(tiny_nsp), 0
    for turns in TALKS:
        # No candidate can end in four tokens, so the evaluation model alone chooses among all twenty.
        [candidates] = plato.candidates([turns], min_tokens=4, max_tokens=4)
        pairs = [evaluator.prompter.pair(evaluator.prompter.prompt(turns), one.words) for one in candidates]
        texts = [plato.tokenizer.decode(one.words) for one in candidates]
        expected = texts[np.argmax(np.diff(evaluator.model(pairs).numpy()))]
        assert plato.reply(turns, min_tokens=4, max_tokens=4) == expected
        differed += texts[np.argmax(evaluator.probabilities(turns, texts))] != expected
    assert differed  # or this test could not tell the two ways apart


def test_an_evaluation_model_with_another_vocabulary_reads_the_text(tiny_nsp):
    evaluator, texts = Evaluator(tiny_nsp), ["good for you", "what a day", "so tired", "thank you"]
    foreign = {Hypothesis((10**6 + number,)): text for number, text in enumerate(texts)}
    assert evaluator.choose(TALKS[0], foreign) == texts[np.argmax(evaluator.probabilities(TALKS[0], texts))]


def test_only_the_turns_that_the_model_read_count_as_repeated(plato, monkeypatch):
    monkeypatch.setattr(Evaluator, "choose", lambda self, turns, offered: next(iter(offered.values())))
    offer(plato, monkeypatch, ["so I got the", "well done"])
    assert plato.reply([*TALKS[0], Turn("B", "you " * 200)]) == "so I got the"


def test_a_saved_responder_keeps_its_evaluation_model(plato, tiny_nsp, tmp_path):
    plato.save(str(tmp_path / "copy"))
    assert Responder.load(tmp_path / "copy").reply(TALKS, max_tokens=4) == plato.reply(TALKS, max_tokens=4)
    saved, original = (dict(Arrays(folder / WEIGHTS)) for folder in (tmp_path / "copy/evaluator", tiny_nsp))
    np.testing.assert_equal(saved, original)


def test_control_tokens_are_never_said(tiny_unified, tmp_path):
    folder = shutil.copytree(tiny_unified, tmp_path / "model")
    [[likeliest]] = Responder.load(folder).candidates([TALKS[0]], beams=1, max_tokens=1)
    with (folder / "vocab.txt").open("a", encoding="utf-8") as listing:
        listing.write(f"[CHAT]\t{likeliest.ids[0]}\n")
    [[other]] = Responder.load(folder).candidates([TALKS[0]], beams=1, max_tokens=1)
    assert other.ids != likeliest.ids


def test_only_a_model_with_latents_has_a_posterior(unified):
    with pytest.raises(UserError, match="has no posterior"):
        unified.posterior(TALKS[0], "well done")


def test_an_evaluation_model_is_no_responder(tiny_nsp):
    with pytest.raises(UserError, match='kind "evaluator"'):
        Responder.load(tiny_nsp)


def test_lengths_edited_past_the_positions_are_refused(tiny_unified, tmp_path):
    manifest = shutil.copytree(tiny_unified, tmp_path / "model") / "model.json"
    stored = json.loads(manifest.read_text())
    stored["settings"]["prompting"]["lengths"]["context"] = 256
    manifest.write_text(json.dumps(stored))
    with pytest.raises(UserError, match="256 positions"):
        Responder.load(tmp_path / "model")
