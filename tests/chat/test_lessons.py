"""Ratings that are changed, withdrawn, passed on, kept to a chat, and outlived by what was learnt from them."""

import json
import sqlite3
from contextlib import closing

import pytest

from plato2 import Chat, Turn, UserError
from plato2.chat.learning.recording import pass_on
from tests.fixtures.library import draw

FRIDAY, SIMILAR = [Turn("user", "it is finally friday at last")], [Turn("user", "it is finally friday")]


@pytest.fixture
def bot(small_library):
    return Chat(small_library, send_rate=0)


def scores(bot, turns=FRIDAY, **options):
    return {hit.meme.id: hit.score for hit in bot.suggest(turns, top_k=50, **options).results}


def first(bot, turns=FRIDAY, **options):
    return next(iter(scores(bot, turns, **options)))


@pytest.mark.parametrize("chat", [None, "group"])
def test_a_changed_or_withdrawn_rating_leaves_no_trace(bot, small_library, sticker_ids, chat):
    crying = sticker_ids["crying"]

    def now():
        return [pytest.approx(scores(bot, turns, chat=chat), abs=0.01) for turns in (FRIDAY, SIMILAR)]

    def after(*ratings):
        for rating in ratings:
            bot.feedback(FRIDAY, crying, rating, chat=chat)
        return [scores(bot, turns, chat=chat) for turns in (FRIDAY, SIMILAR)]

    untaught = now()
    assert after(1, 0, 0) == untaught
    assert b"friday" not in small_library.path.read_bytes()
    bot.feedback([Turn("user", "hello")], crying, chat=chat)
    before = now()
    assert after(-1) != before
    disliked = now()
    assert after(0) == before
    assert after(1, -1) == disliked


def test_one_chat_cannot_withdraw_anothers_rating_or_the_owners(bot, sticker_ids):
    *_, owners, theirs = scores(bot)
    bot.feedback(FRIDAY, owners)
    bot.feedback(FRIDAY, theirs, chat="a")
    before = scores(bot, chat="a")
    for id in (owners, theirs):
        bot.feedback(FRIDAY, id, 0, chat="b")
    assert scores(bot, chat="a") == before


def test_adopted_lessons_count_as_if_the_owner_had_taught_them(bot):
    *_, one, other = scores(bot)
    bot.feedback(FRIDAY, one)
    bot.feedback(SIMILAR, other, chat="a")
    bot.feedback(FRIDAY, one, chat="a")
    in_the_chat = scores(bot, chat="a")
    bot.chats.adopt("a")
    assert scores(bot) == scores(bot, chat="a") == pytest.approx(in_the_chat, abs=1.5)
    assert first(bot, SIMILAR, chat="b") == other


def test_a_rating_for_an_intent_counts_for_that_intent(bot):
    *_, last = scores(bot, [], intent="a warm hug")
    bot.feedback([], last, intent="a warm hug")
    assert bot.suggest([], intent="a warm hug").meme.id == last


def test_learning_passes_to_another_copy_in_every_chat(bot, small_library):
    copy, kept = (small_library.add(draw(seed), title="teapot").id for seed in "ab")
    untaught = scores(bot)
    bot.feedback(FRIDAY, copy)
    bot.feedback([Turn("user", "hello")], copy, chat="a")
    view = small_library.chat_view()
    pass_on(view, {view.row(copy): view.row(kept)})
    assert first(bot) == first(bot, [Turn("user", "hello")], chat="a") == kept
    assert scores(bot)[kept] > untaught[kept] + 1
    bot.feedback(FRIDAY, kept, 0)
    assert scores(bot) == pytest.approx(untaught)


def test_messages_expire_and_what_was_learnt_stays(bot, small_library, cli):
    def age():
        with closing(sqlite3.connect(small_library.path)) as db, db:
            db.execute("UPDATE feedback_conversations SET time = datetime('now', '-31 days')")

    *_, last = scores(bot)
    bot.feedback(FRIDAY, last, chat="a")
    cli("feedback", small_library.path, "--keep-days", 0)
    age()
    assert Chat.load(small_library).chats.get("a").counts["conversations"] == 1
    cli("feedback", small_library.path, "--keep-days", 30)
    assert (b"friday" in small_library.path.read_bytes(), first(bot, chat="a")) == (False, last)
    bot.feedback([Turn("user", "hello")], last, chat="b")
    assert list(small_library.chat_view().feedback.conversations("a")) == []
    age()
    bot.feedback(FRIDAY, last)
    assert b"hello" not in small_library.path.read_bytes()


def test_a_new_library_keeps_messages_for_30_days(bot):
    assert bot.chats.keep_days == 30


def test_a_chats_ratings_of_similar_messages_outlive_a_change_of_encoder(bot, small_library, sticker_folder):
    *_, last = scores(bot, SIMILAR)
    bot.feedback(FRIDAY, last, chat="a")
    before = scores(bot, SIMILAR, chat="a")[last] - scores(bot, SIMILAR)[last]
    small_library.index(sticker_folder, text_encoder="another/encoder")  # whose stand-in gives the same vectors
    assert 1 < before == pytest.approx(scores(bot, SIMILAR, chat="a")[last] - scores(bot, SIMILAR)[last], abs=0.01)


def test_an_export_is_learnt_counted_and_erased_for_one_chat(bot, cli, small_library, tmp_path):
    (tmp_path / "export/stickers").mkdir(parents=True)
    (tmp_path / "export/stickers/sticker.webp").write_bytes(draw(9, format="WEBP"))
    said = {"type": "message", "date": "2024-01-01T10:00:00", "from": "Ann", "from_id": "user1"}
    sticker = {"text": "", "file": "stickers/sticker.webp", "media_type": "sticker", "sticker_emoji": "🎉"}
    messages = [said | {"id": 1, "text": FRIDAY[0].text}, said | sticker | {"id": 2}]
    (tmp_path / "export/result.json").write_text(json.dumps({"type": "personal_chat", "id": 1, "messages": messages}))
    untaught = scores(bot)
    for chat in "aab":
        assert cli("learn", small_library.path, tmp_path / "export", "--chat", chat).status == 0
    assert scores(bot, chat="c") == pytest.approx(untaught)
    counts = {"conversations": 1, "suited": 1, "unsuited": 0, "unapproved": 1}
    assert json.loads(cli("feedback", small_library.path, "--chat", "a", "--erase").out) == counts
    assert ("a" in bot.chats.ids(), bot.chats.get("b").counts, len(small_library)) == (False, counts, 9)
    assert cli("feedback", small_library.path, "--chat", "", "--erase").status == 2


def test_stickers_sent_by_themselves_do_not_shorten_the_wait_for_a_repeat(bot, small_library, sticker_ids):
    crying, cat = (small_library.get(sticker_ids[name]) for name in ("crying", "happy cat"))
    rounds = [Turn("user", "hello"), Turn("assistant", "", cat)]
    talks = ([Turn("assistant", "", crying), *rounds * count, *FRIDAY] for count in (18, 19))
    assert [crying.id in scores(bot, turns) for turns in talks] == [False, True]


def test_only_clean_stickers_are_offered_unless_more_are_allowed(bot, small_library, sticker_ids):
    rude, lewd = sticker_ids["crying"], sticker_ids["happy cat"]
    small_library.correct(rude, content_rating="rude")
    small_library.correct(lewd, content_rating="lewd")
    for asked in ({}, {"intent": "crying"}):
        offered = [
            scores(bot, allow=allow, **asked).keys() & {rude, lewd} for allow in (None, "rude", ["rude", "lewd"])
        ]
        assert offered == [set(), {rude}, {rude, lewd}]
    with pytest.raises(UserError, match="did you mean exclude_tags"):
        bot.suggest(FRIDAY, exclude_tag="x")
