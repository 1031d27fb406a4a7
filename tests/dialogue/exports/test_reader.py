import hashlib
import json
from datetime import datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plato2.dialogue.exports import is_export, learnt_under_dated_keys, read_export
from plato2.errors import UserError
from plato2.memes.catalogue import Catalogue
from tests.fixtures.library import draw
from tests.fixtures.media import lottie, tgs, write_files, zipped

STICKERS = {"cat": draw(1, format="WEBP"), "dog": tgs(lottie())}
# Minutes from the start, speaker, and a text or a sticker's name.
TALK = [(0, "Ann", "I passed"), (1, "Bo", "cat"), (2, "Bo", "dinner?"), (600, "Ann", "I passed"), (601, "Bo", "cat")]
START = datetime(2024, 3, 1, 9)


def telegram(talk, numbering=0):
    messages, files = [{"id": 0, "type": "service", "action": "pin_message", "text": "pinned"}], {}
    for minutes, speaker, what in talk:
        date = (START + timedelta(minutes=minutes)).isoformat()
        message = {"id": minutes + 1, "type": "message", "date": date, "from": speaker, "text": ""}
        if what in STICKERS:
            files[file := f"stickers/sticker ({minutes + numbering}).webp"] = STICKERS[what]
            message |= {"media_type": "sticker", "file": file, "sticker_emoji": "👍"}
        else:
            message["text"] = [what[:2], {"type": "bold", "text": what[2:]}]
        messages.append(message)
    return {"result.json": {"name": "Bo", "type": "personal_chat", "id": 7, "messages": messages}, **files}


def discord(talk, numbering=0):
    messages, files = [{"id": "0", "type": "GuildMemberJoin", "content": "Joined the server."}], {}
    for minutes, speaker, what in talk:
        time = f"{(START + timedelta(minutes=minutes)).isoformat()}.12+01:00"
        message = {"id": str(minutes + 1), "type": "Default", "timestamp": time, "author": {"name": speaker}}
        if what in STICKERS:
            files[f"general.json_Files/{what}-{numbering}.png"] = STICKERS[what]
            message["stickers"] = [{"name": what, "sourceUrl": rf"general.json_Files\{what}-{numbering}.png"}]
        messages.append(message | {"content": "" if what in STICKERS else what})
    return {"general.json": {"guild": {"id": "1"}, "channel": {"id": "2"}, "messages": messages}, **files}


def whatsapp(talk, numbering=0):
    lines, files = [], {}
    for minutes, speaker, what in talk:
        if what in STICKERS:
            files[file := f"STK-20240301-WA{minutes + numbering:04}.webp"] = STICKERS[what]
            what = f"{file} (file attached)"
        lines.append(f"{START + timedelta(minutes=minutes):%d/%m/%Y, %H:%M} - {speaker}: {what}")
    return {"chat.txt": "\n".join(lines), **files}


APPS = pytest.mark.parametrize("app", [telegram, discord, whatsapp])


def outline(conversations):
    return [[(turn.speaker, turn.text, bool(turn.meme)) for turn in turns] for turns in conversations]


def keys(export):
    return [turn.key for turns in export.conversations for turn in turns if turn.meme]


@APPS
@pytest.mark.parametrize("given", ["file", "folder", "parent", "zip"])
def test_a_history_is_cut_at_its_pauses_and_a_sticker_answers_the_turn_before_it(tmp_path, app, given):
    files = app(TALK)
    folder = write_files(tmp_path / "all/export", files)
    write_files(tmp_path, {"x.zip": zipped({f"export/{name}": content for name, content in files.items()})})
    path = {"file": folder / next(iter(files)), "folder": folder, "parent": folder.parent, "zip": tmp_path / "x.zip"}[
        given
    ]
    assert is_export(path)
    export = read_export(path)
    assert outline(export.conversations) == [
        [("Ann", "I passed", False), ("Bo", "", True), ("Bo", "dinner?", False)],
        [("Ann", "I passed", False), ("Bo", "", True)],
    ]
    assert outline(export.for_training(Catalogue(export.memes, "here"))) == [
        [("Ann", "I passed", True), ("Bo", "dinner?", False)],
        [("Ann", "I passed", True)],
    ]
    assert [len(turns) for turns in export.for_training(None)] == [2, 1]
    [meme] = export.memes
    assert (meme.title, meme.tags) == {telegram: ("", ("👍",)), discord: ("cat", ()), whatsapp: ("", ())}[app]


@APPS
def test_a_later_export_names_the_same_uses_the_same(tmp_path, app):
    first = keys(read_export(write_files(tmp_path / "first", app(TALK))))
    later = keys(
        read_export(write_files(tmp_path / "later", app([*TALK[3:], (602, "Bo", "cat"), (40_000, "Ann", "dog")], 50)))
    )
    assert (len(set(first)), len(set(later))) == (2, 3)
    assert set(first) & set(later) == {first[1]} == {later[0]}


@pytest.mark.parametrize(
    ("app", "cure"), [(telegram, '"Stickers" ticked'), (discord, "--media"), (whatsapp, "Include media")]
)
def test_an_export_without_its_media_says_how_to_export_again(tmp_path, app, cure):
    name, content = next(iter(app(TALK).items()))
    export = read_export(write_files(tmp_path, {name: content}))
    assert (export.missing, sum(map(len, export.conversations))) == (2, 3)
    with pytest.raises(UserError, match=f"without its media.*{cure}"):
        export.require_stickers()


def test_a_whole_account_keeps_its_chats_apart(tmp_path):
    files = telegram(TALK[:3])
    chat = files["result.json"]
    files["result.json"] = {"about": "", "chats": {"list": [chat]}, "left_chats": {"list": [chat | {"id": 8}]}}
    export = read_export(write_files(tmp_path, files))
    assert (list(map(len, export.conversations)), len(set(keys(export)))) == ([3, 3], 2)


def test_a_sticker_that_replies_to_a_message_answers_that_one(tmp_path):
    files = telegram([(0, "Ann", "I passed"), (1, "Cy", "I failed"), (900, "Bo", "cat")])
    files["result.json"]["messages"][-1]["reply_to_message_id"] = 1
    assert outline(read_export(write_files(tmp_path, files)).conversations) == [
        [("Ann", "I passed", False), ("Bo", "", True), ("Cy", "I failed", False)]
    ]


def test_the_parts_of_a_discord_channel_are_joined_and_count_once(tmp_path):
    write_files(tmp_path, discord(TALK[1:]) | {"z [part 1].json": discord(TALK[:2])["general.json"]})
    assert list(map(len, read_export(tmp_path).conversations)) == [3, 2]


def test_a_folder_may_hold_exports_of_several_apps(tmp_path):
    assert len(set(keys(read_export(write_files(tmp_path, telegram(TALK) | discord(TALK) | whatsapp(TALK)))))) == 6


def test_dates_that_cannot_be_read_are_reported(tmp_path, caplog):
    write_files(tmp_path, {"result.json": json.dumps(telegram(TALK)["result.json"]).replace("2024-03-01", "1 March")})
    assert len(read_export(tmp_path).conversations) == 1
    assert "5 of the export's messages have no readable date" in caplog.text


def test_a_chat_that_never_pauses_is_cut_too(tmp_path):
    write_files(tmp_path, whatsapp([(minutes, "Ann", "cat" if minutes == 200 else "and") for minutes in range(300)]))
    assert list(map(len, read_export(tmp_path).conversations)) == [201, 99]


@pytest.mark.parametrize("name", ["../private.webp", "{}/private.webp", "\0", "x" * 5000])
def test_an_export_cannot_name_a_file_outside_itself(tmp_path, name):
    files = telegram(TALK[:2])
    files["result.json"]["messages"][-1]["file"] = name.format(tmp_path)
    write_files(tmp_path, {"private.webp": STICKERS["cat"]})
    export = read_export(write_files(tmp_path / "export", files))
    assert (export.memes, export.missing) == ([], 1)


def test_a_broken_sticker_is_named_and_left_out(tmp_path, caplog):
    export = read_export(write_files(tmp_path, telegram(TALK) | {"stickers/sticker (1).webp": "cut"}))
    assert len(keys(export)) == 1
    assert "sticker (1).webp: damaged" in caplog.text


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"messages.html": "<html>"}, "x.zip: is an export as HTML.*JSON as the format"),
        ({"a.png": "x"}, "x.zip: holds no export"),
        ({"result.json": json.dumps(telegram(TALK)["result.json"])[:-9]}, "x.zip.result.json, line 1.*not valid JSON"),
    ],
)
def test_a_faulty_export_is_named_as_the_user_knows_it(tmp_path, files, message):
    with pytest.raises(UserError, match=message):
        read_export(write_files(tmp_path, {"x.zip": zipped(files)}) / "x.zip")


def test_other_files_are_not_taken_for_exports(tmp_path):
    write_files(tmp_path, {"a.json": {"messages": [{"role": "user"}]}, "b.txt": "2024-01-31 notes", "c.png": draw(0)})
    assert not any(map(is_export, [tmp_path, tmp_path / "absent", *tmp_path.iterdir()]))


@pytest.mark.parametrize("app", [telegram, discord])
@given(st.data(), st.sampled_from([None, 1e300, True, "", "\ud83d", [], [None], {}, {"text": []}]))
def test_a_field_of_the_wrong_kind_spoils_only_its_message(tmp_path_factory, app, data, value):
    (name, document), *stickers = app(TALK).items()
    message = document["messages"][data.draw(st.integers(1, 2))]
    message[data.draw(st.sampled_from(sorted(message)))] = value
    folder = write_files(tmp_path_factory.mktemp("export"), {name: json.dumps(document), **dict(stickers)})
    assert outline(read_export(folder).conversations)[-1][-2:] == [("Ann", "I passed", False), ("Bo", "", True)]


def test_an_older_telegram_export_is_read_though_it_is_not_json(tmp_path):
    files = telegram([(0, "Ann", "MARK"), (1, "Bo", "cat")])
    files["result.json"]["messages"][1]["text"] = "MARK"
    faulty = rb'"a\x0Cb \\x41 c\u2028' + b'\x80\xa8d", "text": ""'
    files["result.json"] = json.dumps(files["result.json"]).encode().replace(b'"MARK"', faulty)
    assert outline(read_export(write_files(tmp_path, files)).conversations) == [
        [("Ann", "a\fb \\x41 c\u2028d", False), ("Bo", "", True)]
    ]


def with_changes(folder, talk, changes):
    """A Telegram export in which the message of each minute, whose id is one more, has these fields."""
    files = telegram([(minute, "Ann", what) for minute, what in enumerate(talk)])
    for minute, fields in changes.items():
        files["result.json"]["messages"][1 + minute] |= fields
    return [[turn.text or "cat" for turn in turns] for turns in read_export(write_files(folder, files)).conversations]


@pytest.mark.parametrize("first", [{"type": "service", "action": "topic_created"}, {"type": "service", "id": 99}])
def test_a_forum_s_topics_are_kept_apart(tmp_path, first):
    talk = ["topic", "I passed", "main", "well done", "other", "cat", "thanks"]
    replies = {minute: {"reply_to_message_id": id} for minute, id in {1: 1, 3: 2, 5: 1, 6: 1}.items()}
    assert with_changes(tmp_path, talk, {0: first, **replies}) == [
        ["I passed", "well done", "cat", "thanks"],
        ["main", "other"],
    ]


@pytest.mark.parametrize(
    "reply",
    [{"reply_to_message_id": 2}, {"reply_to_message_id": 77}, {"reply_to_message_id": 1, "reply_to_peer_id": 5}],
)
def test_a_sticker_that_replies_to_no_known_text_answers_no_other(tmp_path, reply):
    changes = {1: {"text": "", "photo": "photos/1.jpg"}, 3: reply}
    assert with_changes(tmp_path, ["hello", "photo", "I failed", "cat"], changes) == [["hello", "I failed"], ["cat"]]


def test_a_rich_message_is_a_turn_that_can_be_replied_to(tmp_path):
    words = [{"type": "plain", "text": "We "}, {"type": "bold", "text": {"type": "plain", "text": "won"}}]
    blocks = [
        {"type": "heading", "text": {"type": "concat", "text": words}},
        {"type": "list", "items": [{"text": "3:0"}]},
    ]
    changes = {0: {"text": None, "rich_message": {"blocks": blocks}}, 2: {"reply_to_message_id": 1}}
    assert with_changes(tmp_path, ["rich", "I failed", "cat"], changes) == [["We won\n3:0", "cat", "I failed"]]


@pytest.mark.parametrize("shift", [0, 60, -600, 345, 25 * 60])
@pytest.mark.parametrize("stored_by_time", [False, True])
def test_a_whatsapp_chat_from_another_time_zone_adds_only_what_is_new(tmp_path, shift, stored_by_time):
    known = set(keys(read_export(write_files(tmp_path / "first", whatsapp(TALK)))))
    if stored_by_time:  # 09:01 and 19:01 on 1 March 2024, as a library of format 2 has them
        uses = (
            f"whatsapp [1, 3, 24] {minute} {hashlib.sha256(STICKERS['cat']).hexdigest()} 1" for minute in (541, 1141)
        )
        known = {hashlib.sha256(use.encode()).hexdigest()[:32] for use in uses}
    grown = [*TALK, (1320, "Ann", "I passed"), (1321, "Bo", "cat")]
    later = read_export(write_files(tmp_path / "later", whatsapp([(at + shift, *rest) for at, *rest in grown])))
    assert learnt_under_dated_keys(later.conversations, known) == set(keys(later)[:2])


def test_the_same_sticker_an_hour_later_after_other_words_is_another_use(tmp_path):
    known = set(keys(read_export(write_files(tmp_path / "first", whatsapp(TALK)))))
    other = read_export(write_files(tmp_path / "other", whatsapp([(60, "Cy", "lunch?"), (61, "Bo", "cat")])))
    assert learnt_under_dated_keys(other.conversations, known) == set()
