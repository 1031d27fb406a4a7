"""Truncation and masks, on a tokenizer whose ids are the characters' own."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plato2 import Meme, Turn, UserError
from plato2.dialogue.emotion_prompts import EmotionInput, EmotionPrompter
from plato2.dialogue.tokens import Layout, Lengths
from plato2.ranker.pairs import Candidate, Question, lay_out
from plato2.text.architecture import Architecture
from plato2.text.tokenizer import SpecialIds, Tokenizer, refuse_unknown


class Characters(Tokenizer):
    special = SpecialIds(bos=ord("<"), eos=ord(">"), unknown=ord("?"), mask=ord("_"))

    def encode(self, texts):
        return [list(text.encode("ascii", "replace")) for text in texts]

    def decode(self, ids):
        return bytes(ids).decode()

    def save(self, folder):
        raise NotImplementedError


SHAPE = Architecture(dialect="plato", vocabulary=128, hidden=4, layers=1, heads=1, intermediate=4, positions=64)
LAYOUT = Layout(Characters(), SHAPE)
LENGTHS = Lengths(dialogue=16, meme=4)
EMOTIONS = ["joy", "anger"]
texts = st.text("abc", max_size=30)
turns = st.builds(
    Turn, st.sampled_from("AB"), texts, st.none() | st.builds(Meme, texts, texts), st.sampled_from([None, *EMOTIONS])
)
conversations = st.lists(turns, min_size=1, max_size=6)


def dialogue(conversation):
    return LAYOUT.dialogue(conversation, LENGTHS, lambda turn: LAYOUT.text_and_meme(turn, LENGTHS))


def test_the_oldest_turns_go_first():
    tokens, response, _ = dialogue([Turn("A", "old"), Turn("B", "new", Meme("1", "lol")), Turn("A", "last")])
    assert bytes(tokens.ids) == b"<newlol><last>"
    assert (response, tokens.types, tokens.positions) == (8, [0] * 8 + [1] * 6, list(range(14)))


@given(conversations)
def test_a_dialogue_fits_and_keeps_its_response(conversation):
    tokens, response, _ = dialogue(conversation)
    assert len(tokens) <= 16
    assert bytes(tokens.ids[response:]).decode() == f"<{conversation[-1].text[:13]}>"


@given(conversations, st.lists(st.text("xyz", max_size=9), min_size=1, max_size=30))
def test_a_shared_meme_sees_the_dialogue_and_itself_and_the_dialogue_sees_no_meme(conversation, titles):
    memes = [Candidate(LAYOUT.meme(Meme("", title), LENGTHS)) for title in titles]
    question = Question(dialogue(conversation), memes)
    pairs = lay_out([question], LAYOUT, "shared")
    pack, size = pairs.pack, len(question.dialogue.tokens)

    def seen_by(token):
        group, query = divmod(pack.slots[token], pack.queries.shape[1])
        assert pack.queries[group, query] == token
        return pack.keys[group][pack.visible[group, query]].tolist()

    assert all(seen_by(token) == list(range(size)) for token in range(size))
    for title, span in zip(titles, pairs.candidates[0], strict=True):
        own = pack.read[pairs.spans[span] > 0].tolist()
        assert (bytes(pack.ids[own].tolist()).decode(), pack.positions[own[0]]) == (f"{title[:3]}>", size)
        assert all(seen_by(token) == [*range(size), *own] for token in own)


@pytest.mark.parametrize(
    ("flow", "description", "expected"),
    [(False, False, b"<hi><yo>lol>"), (True, False, b"<hijoy><yo>lol>"), (True, True, b"<hijoy><yo>lol>_____")],
)
def test_emotion_flow_and_description_prediction_are_separate(flow, description, expected):
    prompter = EmotionPrompter(LAYOUT, EmotionInput(emotion_flow=flow, description_prediction=description), EMOTIONS)
    prompt = prompter.prompt([Turn("A", "hi", emotion="joy"), Turn("B", "yo", Meme("1", "lol"), "joy")])
    assert bytes(prompt.dialogue.tokens.ids) == expected
    laid = prompter.lay_out([prompt])
    assert bytes(laid.pack.ids[laid.pack.read[laid.masks[0]]].tolist()) == b"_____" * description
    assert [bytes(row.tolist()) for row in prompter.descriptions] == (
        [b"joy>>", b"anger"] if description else [b"", b""]
    )


@given(conversations)
def test_the_true_emotion_cannot_change_the_input(conversation):
    prompter = EmotionPrompter(LAYOUT, EmotionInput(lengths=LENGTHS, flow_head=True), EMOTIONS)
    first, *others = (
        prompter.prompt([*conversation[:-1], replace(conversation[-1], emotion=name)]) for name in [None, *EMOTIONS]
    )
    assert all(first.dialogue[:2] == other.dialogue[:2] and np.array_equal(first.flow, other.flow) for other in others)


def test_text_that_is_mostly_unknown_is_refused():
    refuse_unknown(Characters(), ["hello", "a café", "你好"], "titles", "translate them")
    with pytest.raises(UserError, match=r"titles: 67% of the text is unknown.*translate them"):
        refuse_unknown(Characters(), ["hello", "漂亮", "你好"], "titles", "translate them")
