from datetime import datetime, timedelta
from pathlib import Path

import pytest

from plato2.dialogue.exports import read_export
from plato2.errors import UserError
from tests.fixtures.library import draw
from tests.fixtures.media import lottie, write_files, zipped

STICKER = draw(1, format="WEBP")


def said(path):
    conversations = read_export(path).conversations
    return [[(turn.speaker, turn.text or "(sticker)") for turn in turns] for turns in conversations]


def clock(time, morning, afternoon, form):
    return form.format(f"{time.hour % 12 or 12}:{time:%M}", afternoon if time.hour >= 12 else morning)


ARABIC = str.maketrans("0123456789", "٠١٢٣٤٥٦٧٨٩")
STAMPS = {
    "Android, US": lambda t: f"{t.month}/{t.day}/{t:%y}, " + clock(t, "AM", "PM", "{}\u202f{} - "),
    "Android, UK": lambda t: f"{t:%d/%m/%Y, %H:%M} - ",
    "Android, Germany": lambda t: f"{t:%d.%m.%y, %H:%M} - ",
    "Android, Netherlands": lambda t: f"{t:%d-%m-%Y %H:%M} - ",
    "Android, Finland": lambda t: f"{t.day}.{t.month}.{t.year} klo {t.hour}.{t:%M} - ",
    "Android, Mexico": lambda t: f"{t:%d/%m/%y} " + clock(t, "a.\xa0m.", "p.\xa0m.", "{} {} - "),
    "Android, Quebec": lambda t: f"{t:%Y-%m-%d, %H h %M} - ",
    "Android, Korea": lambda t: f"{t.year}. {t.month}. {t.day}. " + clock(t, "오전", "오후", "{1} {0} - "),
    "Android, Egypt": lambda t: (
        f"{t.day}\u200f/{t.month}\u200f/{t.year}، " + clock(t, "ص", "م", "{} {} - ")
    ).translate(ARABIC),
    "iPhone, US": lambda t: f"[{t.month}/{t.day}/{t:%y}, " + clock(t, "AM", "PM", "{}:07\u202f{}] "),
    "iPhone, France": lambda t: f"[{t:%d/%m/%Y %H:%M:%S}] ",
    "iPhone, China": lambda t: f"[{t.year}/{t.month}/{t.day} " + clock(t, "上午", "下午", "{1}{0}:07] "),
    "iPhone, Thailand": lambda t: f"[{t.day}/{t.month}/{t.year + 543} BE, {t:%H:%M:%S}] ",
    "iPhone, year first": lambda t: f"[{t:%y-%m-%d %H:%M:%S}] ",
    "Android, Vietnam": lambda t: f"{t:%H:%M, %d/%m/%Y} - ",
    "iPhone, time first": lambda t: f"[{t:%H:%M:%S %d/%m/%y}] ",
    "iPhone, half-day first": lambda t: clock(t, "上午", "下午", "[{1}{0}, ") + f"{t:%Y/%m/%d}] ",
    "copied from the web": lambda t: clock(t, "AM", "PM", "[{} {}, ") + f"{t.month}/{t.day}/{t.year}] ",
    "older iPhone": lambda t: f"{t:%d/%m/%y, %H:%M:%S}: ",
}


@pytest.mark.parametrize("region", STAMPS)
def test_every_form_of_date_gives_the_same_conversations(tmp_path, region):
    # Across noon, twelve hours on, across midnight, then a day on. No day is past 12, so only the order tells.
    minutes = [0, 15, 75, 12 * 60, 12 * 60 + 20, 36 * 60 + 25]
    times = [datetime(2024, 3, 4, 11, 50) + timedelta(minutes=minute) for minute in minutes]
    write_files(tmp_path, {"chat.txt": "".join(f"{STAMPS[region](t)}Ann: {n}\r\n" for n, t in enumerate(times))})
    assert ["".join(text for _, text in turns) for turns in said(tmp_path / "chat.txt")] == ["012", "34", "5"]


ANDROID = """\
1/31/24, 9:00 AM - Messages and calls are end-to-end encrypted. Tap to learn more.
1/31/24, 9:00 AM - Ann created group "Trip: Rome"
1/31/24, 9:01 AM - Ann: Plan: fly

then walk <This message was edited>
1/31/24, 9:02 AM - Bo "B" Li: STK-20240131-WA0001.webp (file attached)
1/31/24, 9:03 AM - Ann: IMG-20240131-WA0002.jpg (Datei angehängt)
the hotel
1/31/24, 9:04 AM - Ann: This message was deleted
1/31/24, 9:04 AM - Ann: null
1/31/24, 9:05 AM - +1 555 0100: bbc.com (news)
1/31/24, 9:06 AM - Ann: <3 you>
1/31/24, 9:07 AM - Ann: \u200eSTK-20240131-WA0001.webp (arquivo anexado)
"""
IPHONE = """\
[31/01/2024, 09:00:00] Trip: \u200eMessages and calls are end-to-end encrypted.
[31/01/2024, 09:00:01] Ann: \u200eAnn added you
[31/01/2024, 09:01:00] Ann: Plan: fly

then walk \u200e<This message was edited>
\u200e[31/01/2024, 09:02:00] ~\u202fBo "B" Li: \u200e<attached: 00000003-STICKER-2024-01-31-09-02-00.webp>
\u200e[31/01/2024, 09:03:00] Ann: the hotel \u200e<Anhang: 00000004-PHOTO-2024-01-31-09-03-00.jpg>
[31/01/2024, 09:04:00] Ann: \u200eDiese Nachricht wurde gelöscht.
\u200e[31/01/2024, 09:04:30] Ann: Plan.pdf • \u200e2 pages \u200e<attached: 00000005-Plan.pdf>
[31/01/2024, 09:05:00] \u202a+1\xa0555\xa00100\u202c: bbc.com (news)
[31/01/2024, 09:06:00] Ann: <3 you>
\u200e[31/01/2024, 09:07:00] Ann: \u200e<附件：00000009-STICKER-2024-01-31-09-07-00.webp>
"""
EXPORTS = {
    "android": {
        "WhatsApp Chat with Trip.txt": ANDROID.replace("\n", " \r\n"),
        "STK-20240131-WA0001.webp": STICKER,
        "IMG-20240131-WA0002.jpg": "x",
    },
    "iphone": {
        "_chat.txt": IPHONE,
        "00000003-STICKER-2024-01-31-09-02-00.webp": STICKER,
        "00000009-STICKER-2024-01-31-09-07-00.webp": STICKER,
    },
}


@pytest.mark.parametrize("phone", EXPORTS)
@pytest.mark.parametrize("form", ["zip", "folder", "text"])
def test_what_people_said_and_their_stickers_are_kept_and_the_app_s_notices_are_not(tmp_path, phone, form):
    files = EXPORTS[phone]
    write_files(tmp_path, {"chat.zip": zipped(files)} if form == "zip" else files)
    path = tmp_path / {"zip": "chat.zip", "folder": "", "text": next(iter(files))}[form]
    assert said(path) == [
        [
            ("Ann", "Plan: fly\n\nthen walk"),
            ('Bo "B" Li', "(sticker)"),
            ("Ann", "the hotel"),
            ("+1 555 0100", "bbc.com (news)"),
            ("Ann", "<3 you>"),
            ("Ann", "(sticker)"),
        ]
    ]
    export = read_export(path)
    [meme] = export.memes
    assert (Path(meme.image).read_bytes(), export.missing) == (STICKER, 0)


@pytest.mark.parametrize(
    "text",
    ["<Media omitted>", "<Multimedia omitido>", "<省略影音内容>", "\u200esticker omitted", "\u200eSticker weggelassen"],
)
def test_an_export_without_media_says_how_to_export_again(tmp_path, text):
    write_files(tmp_path, {"chat.txt": f"1/2/24, 09:00 - Ann: hello\n1/2/24, 09:01 - Bo: {text}\n"})
    assert said(tmp_path) == [[("Ann", "hello")]]
    with pytest.raises(UserError, match=r"exported without its media.*Include media"):
        read_export(tmp_path).require_stickers()


@pytest.mark.parametrize(
    "form", ["\u200e‹\xa0pièce jointe\xa0: {}\xa0>", "< pièce jointe : {} >", "\u200f<מצורף: {}>", "{} (file attached)"]
)
@pytest.mark.parametrize("name", ["00000012-STICKER.webp", "00000012-STICKER.was"])
def test_a_sticker_is_found_however_it_is_named(tmp_path, form, name):
    content = STICKER if name.endswith("webp") else zipped({"animation/animation.json": lottie()})
    chat = f"[03/04/2023 10:01:00] Ann: late\n\u200e[03/04/2023 10:02:00] Bo\xa0: {form.format(name)}\n"
    write_files(tmp_path, {"chat.zip": zipped({"_chat.txt": chat, name: content})})
    assert said(tmp_path / "chat.zip") == [[("Ann", "late"), ("Bo", "(sticker)")]]


def test_hebrew_notices_are_not_speech_though_speech_may_start_with_their_mark(tmp_path):
    notices = ["ההודעות והשיחות מוצפנות מקצה לקצה.", "דנה הוסיף/ה את רון", "התמונה הושמטה", "הודעה זו נמחקה."]
    bodies = [*(f"\u200f{notice}" for notice in notices), "מחקת את ההודעה הזו", "<המדיה לא נכללה>"]
    bodies += ["\u200fבוקר טוב", "מה שלום הקבוצה \u200f<ההודעה נערכה>", "תראו \u200fהתמונה הושמטה"]
    write_files(tmp_path, {"_chat.txt": "".join(f"[3.4.2023, 10:01:00] דנה: {body}\n" for body in bodies)})
    assert [text for _, text in said(tmp_path)[0]] == ["בוקר טוב", "מה שלום הקבוצה", "תראו"]
