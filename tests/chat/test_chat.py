import io
from pathlib import Path
from types import SimpleNamespace

import pytest

from plato2 import Chat, Library, Meme, Turn, UserError
from plato2.dialogue.candidates import histories
from plato2.dialogue.mod import Reader
from plato2.sample import FOLDER
from tests.fixtures.library import draw

NIGHT = [Turn("A", "good night")]


def names(response):
    return [Path(hit.meme.image).stem for hit in response.results]


@pytest.fixture
def chat(small_library):
    return Chat(small_library)


def test_a_meme_that_fits_is_sent_and_small_talk_gets_a_reason(chat):
    fitting, chinese, plain = chat.respond([NIGHT, [Turn("A", "谢谢老板")], [Turn("A", "the third shelf")]])
    assert (fitting.send, fitting.reason, fitting.meme.title, fitting.reply) == (True, None, "sleepy dog", None)
    assert chinese.meme.title == "谢谢"
    assert (plain.send, plain.reason, plain.meme, len(plain.results)) == (False, "no meme stands out enough", None, 5)
    assert chat.respond(NIGHT) == fitting


def test_rates_of_nought_and_one_are_never_and_always(chat):
    never = chat.respond(NIGHT, send_rate=0, top_k=1)
    assert (never.send, never.reason, names(never)) == (False, "the send rate is 0", ["sleepy dog"])
    assert chat.respond([Turn("A", "the third shelf")], send_rate=1).send


def test_unseen_dialogues_get_memes_at_about_the_rate(chat):
    dialogues = [*Reader().dialogues(FOLDER / "e_val.json"), *Reader().dialogues(FOLDER / "e_train.json")[:40]]
    turns = list(histories(dialogues))
    for rate in (0.1, 0.3):  # eight stickers fit too few of the turns for more
        sent = [response.send for response in chat.respond(turns, send_rate=rate)]
        assert sum(sent) / len(sent) == pytest.approx(rate, abs=0.05)


def test_suggestions_follow_a_library_whose_titles_change(chat, small_library, sticker_ids):
    chat.respond(NIGHT)
    small_library.correct(sticker_ids["sleepy dog"], title="lunch", text="")
    small_library.correct(sticker_ids["crying"], title="good night")
    assert names(chat.respond(NIGHT))[0] == "crying"


def test_recent_memes_and_their_near_duplicates_are_avoided(chat, small_library, sticker_ids):
    copy = small_library.add(draw("animals/sleepy dog.png", "good night", (200, 200), "JPEG"), "copy.jpg")
    both = {copy.id, sticker_ids["sleepy dog"]}
    sent = Turn("B", "bye", copy)

    def offered(turns, **options):
        return {hit.meme.id for hit in chat.respond(turns, top_k=20, **options).results} & both

    assert offered(NIGHT) == both
    assert offered([sent, *NIGHT]) == offered(NIGHT, exclude=[copy.id, "unknown"]) == set()
    assert offered([sent, *NIGHT * 20]) == both


def test_it_keeps_to_a_collection_and_says_why_there_is_nothing(chat, sticker_ids, tmp_path):
    assert sorted(names(chat.respond(NIGHT, collection="Chinese"))) == ["a81f3c0e77d2", "谢谢"]
    assert chat.respond(NIGHT, collection="plants").reason == "the collection has no memes"
    assert chat.respond(NIGHT, exclude=sticker_ids.values()).reason == "every meme was sent recently or is excluded"
    assert chat.respond([Turn("A", " ")]).reason == "the conversation has no text"
    with Library.load(tmp_path / "empty.db", create=True) as empty:
        assert Chat(empty).respond(NIGHT).reason == "the library has no memes"


def test_a_library_of_one_tells_a_match_from_none(stand_ins, tmp_path):
    with Library.load(tmp_path / "one.db", create=True) as library:
        library.add(draw(0, "good night"))
        assert [one.send for one in Chat(library).respond([NIGHT, [Turn("A", "the third shelf")]])] == [True, False]


def test_a_non_meme_is_never_offered(chat, small_library, sticker_ids):
    small_library.correct(sticker_ids["sleepy dog"], label="non-meme")
    assert "sleepy dog" not in names(chat.respond(NIGHT, top_k=20))


def test_a_turn_without_text_is_read_by_its_meme_or_else_by_the_turn_before(chat):
    assert chat.respond([*NIGHT, Turn("B")]).meme.title == "sleepy dog"
    assert chat.respond([*NIGHT, Turn("B", meme=Meme("elsewhere", "happy cat"))]).meme.title == "happy cat"


def test_of_equal_matches_the_one_without_a_caption_comes_first(chat, small_library):
    small_library.add(draw(1, "well done team"), title="")
    plain = small_library.add(draw(2), title="well done team")
    assert chat.respond([Turn("A", "well done team")]).results[0].meme == plain


def test_the_meme_goes_with_the_reply_and_the_emotion_with_both(small_library):
    asked = []
    responder = SimpleNamespace(reply=lambda batch: ["so glad today"] * len(batch))
    emotion = SimpleNamespace(classify=lambda turns, top_k: asked.append(turns[-1]) or [SimpleNamespace(name="joy")])
    response = Chat(small_library, None, responder, emotion, send_rate=1).respond([Turn("bot", "hi"), *NIGHT])
    assert (response.reply, response.meme.title, response.emotion) == ("so glad today", "happy cat", "joy")
    assert asked == [Turn("assistant", "so glad today", response.meme)]


def test_a_shortlist_bounds_what_the_ranker_reads_and_keeps_to_the_offer(small_library, sticker_ids, ranker_run):
    chat = Chat.load(small_library, ranker_run, shortlist=2)
    assert "sleepy dog" in names(chat.respond(NIGHT, top_k=2))
    assert "sleepy dog" not in names(chat.respond(NIGHT, top_k=2, exclude=[sticker_ids["sleepy dog"]]))
    assert "sleepy dog" not in names(chat.respond(NIGHT, top_k=2, collection="chinese"))


def test_trained_models_load_and_work_together(small_library, ranker_run, emotion_run):
    chat = Chat.load(small_library.path, ranker_run, emotion=emotion_run, send_rate=1)
    response = chat.respond(NIGHT, top_k=8)
    by_ranker = sorted(response.results, key=lambda hit: hit.signals.get("acts", 0) - hit.score)
    expected = chat.ranker.rank(NIGHT, small_library.entries())
    assert [hit.meme.id for hit in by_ranker] == [one.meme.id for one in expected]
    assert not any({"prior", "new", "context_affinity"} & hit.signals.keys() for hit in response.results)
    assert response.emotion == chat.emotion.classify([Turn("A", "good night", response.meme)])[0].name
    talks = [[Turn("A", text)] for text in ("good night", "so tired today", "谢谢老板")]
    least_calling = min(talks, key=lambda turns: chat.ranker.usage(turns, earlier_memes=False))
    assert chat.respond(least_calling, send_rate=0.0001).reason == "this turn does not call for a meme"


@pytest.mark.parametrize("options", [{"send_rate": 30}, {"send_rate": float("nan")}, {"top_k": 0}])
def test_impossible_options_are_refused(chat, options):
    with pytest.raises(UserError):
        chat.respond(NIGHT, **options)


def test_the_terminal_chat_answers_each_line_and_does_not_repeat_itself(cli, small_library, monkeypatch, sticker_ids):
    dog = small_library.correct(sticker_ids["sleepy dog"], title="sleepy\x1b dog")
    monkeypatch.setattr("sys.stdin", io.StringIO("good night\n\ngood night\n"))
    status, out, _ = cli("chat", small_library.path)
    assert (status, out.splitlines()) == (
        0,
        [f"[sleepy  dog] {dog.image}", "[nothing sent: no meme fits]"],
    )


@pytest.mark.parametrize("name", ["chat", "serve", "mcp"])
def test_a_wrong_path_is_refused_in_one_line(cli, small_library, tmp_path, name):
    assert cli(name, tmp_path / "none") == (2, "", f"plato2: {tmp_path / 'none'}: no such library or folder\n")
    status, _, err = cli(name, small_library.path, "--ranker", tmp_path)
    assert status == 2
    assert "no model.json here" in err
