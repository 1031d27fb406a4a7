import pytest
from hypothesis import given
from hypothesis import strategies as st

from plato2 import Meme, Turn
from plato2.checkpoints import open_checkpoint
from plato2.dialogue.reply_prompts import UNLEARNT, Prompting, ReplyLengths, ReplyPrompter


@pytest.fixture(scope="module")
def bytewise(tiny_gpt2):
    return open_checkpoint(tiny_gpt2)


def prompter(checkpoint, style, context=10, response=6):
    prompting = Prompting(style=style, lengths=ReplyLengths(context=context, response=response))
    return ReplyPrompter(checkpoint.tokenizer, checkpoint.architecture, prompting)


@pytest.mark.parametrize(
    ("texts", "kept"),
    [
        (["a", "bcd", "efg"], "bcd\nefg\n"),
        (["a", "far too long", "b"], "b\n"),
        (["a", "0123456789", ""], "23456789\n"),
        (["a\nb"], "a b\n"),
        ([""], ""),
    ],
)
def test_the_newest_turns_are_kept_whole_or_else_the_end_of_the_last(bytewise, texts, kept):
    prompt = prompter(bytewise, "causal").prompt([Turn("A", text) for text in texts])
    assert bytewise.tokenizer.decode(prompt.tokens.ids) == kept


def test_a_long_response_loses_its_end_token(bytewise):
    own = prompter(bytewise, "causal")
    spelt = [
        bytewise.tokenizer.decode(own.example(own.prompt([]), own.ids(text)).targets) for text in ("abcd", "abcde")
    ]
    assert spelt == ["abcd\n", "abcde"]


@given(st.lists(st.text(max_size=14), min_size=1, max_size=6), st.sampled_from(["prefix", "relative", "causal"]))
def test_every_example_fits_the_positions(bytewise, texts, style):
    own, turns = prompter(bytewise, style), [Turn("A", text) for text in texts]
    prompt, response = own.prompt(turns[:-1]), own.ids(texts[-1])
    passages = [passage.prompt.tokens for passage in own.passages(turns)]
    for tokens in [own.example(prompt, response).prompt.tokens, own.pair(prompt, response), *passages]:
        assert len(set(tokens.positions)) == len(tokens)
        assert max(tokens.positions) < 16


def test_passages_hold_each_turn_once(bytewise):
    passages = prompter(bytewise, "causal").passages([Turn("A", text) for text in ["abcd", "", "efgh", "ijkl", "mn"]])
    assert [bytewise.tokenizer.decode(passage.targets) for passage in passages] == ["abcd\nefgh\nijkl\n", "mn\n"]


def test_memes_may_be_read_and_are_never_learnt(bytewise):
    own = ReplyPrompter(bytewise.tokenizer, bytewise.architecture, Prompting(style="causal", memes=True))
    turns = [Turn("A", "hi", Meme("1", "hug")), Turn("B", "", Meme("2", "no")), Turn("A", "ok")]
    decode = bytewise.tokenizer.decode
    assert decode(own.prompt(turns[:2]).tokens.ids) == "hi hug\n no\n"
    [passage] = own.passages(turns)
    assert decode(passage.prompt.tokens.ids) == "hi hug\n no\nok"
    assert "".join("-" if id == UNLEARNT else decode([id]) for id in passage.targets) == "hi\n--------ok\n"
