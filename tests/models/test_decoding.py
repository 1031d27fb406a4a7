from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from plato2.models.decoding import Decoding, search

END, A, B, C = range(4)
# The next token's probabilities after nothing, and then after A, B and C.
TABLE = np.array([[0.0, 0.5, 0.4, 0.1], [0.1, 0.2, 0.3, 0.4], [0.9, 0.04, 0.03, 0.03], [0.6, 0.2, 0.1, 0.1]])


def decode(table=TABLE, prompts=1, banned=(), **settings):
    def step(responses):
        return np.log([table[ids[-1] if ids else 0] + 1e-12 for beam in responses for ids in beam], dtype=np.float32)

    generators = [np.random.default_rng(seed) for seed in range(prompts)]
    return search(step, generators, Decoding(**settings), END, banned)


def test_greedy_takes_the_likeliest_token_each_time():
    [[found]] = decode()
    assert (found.ids, found.words, found.score) == ((A, C, END), (A, C), approx(np.log(0.5 * 0.4 * 0.6) / 3))


def test_beams_find_what_greedy_misses():
    [beam] = decode(beams=2, score="sum")
    assert [(one.ids, np.exp(one.score)) for one in beam] == [((B, END), approx(0.36)), ((A, C, END), approx(0.12))]


def test_banned_tokens_leave_before_the_softmax():
    [[found]] = decode(banned=[A], max_tokens=1)
    assert (found.ids, found.ended, np.exp(found.score)) == ((B,), False, approx(0.8))


def test_more_beams_than_tokens_hold_nothing_banned():
    [beam] = decode(beams=9, banned=[A], max_tokens=1)
    assert [one.ids for one in beam] == [(B,), (C,)]


@pytest.mark.parametrize(
    ("settings", "shares"),
    [
        ({"top_k": 1}, {A: 1}),
        ({"top_k": 2}, {A: 5 / 9, B: 4 / 9}),
        ({"top_p": 0.6}, {A: 5 / 9, B: 4 / 9}),
        ({"top_p": 1}, {A: 0.5, B: 0.4, C: 0.1}),
        ({"top_p": 1, "temperature": 0.5}, {A: 25 / 42, B: 16 / 42, C: 1 / 42}),
    ],
)
def test_sampling_follows_the_truncated_distribution(settings, shares):
    counts = Counter(beam[0].ids[0] for beam in decode(prompts=1000, max_tokens=1, **settings))
    assert {token: count / 1000 for token, count in counts.items()} == approx(shares, abs=0.04)


@given(st.integers(0, 1000), st.integers(1, 3), st.integers(1, 4))
def test_no_blocked_ngram_comes_twice(seed, size, beams):
    table = np.random.default_rng(seed).dirichlet([0.1, 1, 1, 1], 4)
    for one in decode(table, beams=beams, no_repeat=size, min_tokens=8, max_tokens=12)[0]:
        grams = [one.words[at : at + size] for at in range(len(one.words) - size + 1)]
        assert len(set(grams)) == len(grams)
        assert np.isfinite(one.score)


def test_a_reply_cannot_end_before_min_tokens():
    assert all(len(one.words) >= 4 for one in decode(beams=3, min_tokens=4)[0])


def test_asking_for_one_method_sets_the_other_aside():
    assert Decoding(beams=5).changed({"top_k": "10"}) == Decoding(top_k=10)
    assert Decoding(top_p=0.9).changed({"beams": "1"}) == Decoding()


@pytest.mark.parametrize("method", [{}, {"beams": 3}, {"top_k": 2, "seed": 0}, {"max_tokens": 1}])
def test_a_bare_space_is_no_reply(method):
    end, space = 0, 1

    def step(responses):
        return np.array([[9, 8, 1, 0]] * len(responses[0]), np.float32)

    [beam] = search(step, [np.random.default_rng(0)], Decoding(**method), end, [], lambda ids: set(ids) <= {space})
    assert all(set(hypothesis.words) - {space} for hypothesis in beam)
