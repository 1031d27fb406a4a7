"""WhatsApp's "Export chat", from Android or an iPhone, in any of the app's languages."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from plato2.dialogue.exports.history import Attachment, ChatMessage, file_within
from plato2.dialogue.exports.whatsapp_times import Stamp, form_of, stamp_from, times_of
from plato2.storage.files import read_text

WITH_MEDIA = 'in WhatsApp, choose "Export chat" again, then "Include media" or "Attach media", and give the whole zip'

_APP_WORDS = "\u200e"  # an iPhone puts this mark before whatever the app wrote, and not the sender
_DIRECTION_MARKS = dict.fromkeys(map(ord, "\u200f\u061c\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069\ufeff"))
_PLAIN = str.maketrans({**_DIRECTION_MARKS, 0xA0: " ", 0x202F: " "})
# In Hebrew and Arabic the mark is the right-to-left one. People's own texts start with that too, so it counts only
# before words that notices have: a verb for either sex, a group, a call, a message, something left out.
_RIGHT_TO_LEFT_NOTICE = re.compile(
    r"(?<= )\u200f(?=.{0,200}(\w/ת?ה\b|הקבוצה|[למ]קבוצה|מהקבוצה|צורפת|צירפת|הצטרפת|הושמט|לא נכלל|שיחה קולית|שיחת וידאו|"
    r"קוד האבטחה|מוצפנות|הודעות זמניות|ההודעות הזמניות|لم يتم إدراج|تم استبعاد|مشفرة|مكالمة|المجموعة))"
)
_SPEAKER = re.compile(r"(?:~ )?([^\n]{1,100}?)(?:: |:\n|：)")
_ATTACHED = re.compile(
    r"[<‹][^<>‹›:：\n]{1,30}[:：] ?([^<>\n]{1,255}\.\w{2,5})\u200e? ?[>›]"  # <attached: 00000012-STICKER-….webp>
    r"|[<‹] ?([^<>\n]{1,255}\.\w{2,5}) [^<>\n]{1,30}[>›]"  # <00000012-STICKER-2024-01-31-15-04-05.webp eklendi>
    r"|^\u200e?([^\n]{1,255}?\.\w{2,5}) ?[(（<]([^\d()（）<>\n]{2,30})[)）>]$",  # STK-…-WA0001.webp (file attached)
    re.MULTILINE,
)
_MEDIA_NAME = re.compile(r"[A-Z]{3}-\d{8}-WA\d+|\.(webp|was|vcf|pdf)$")
_DOCUMENT = re.compile(r"^[^\n]{1,255}\.\w{2,5} • [^\n]*")  # Plan.pdf • 2 pages
_EDITED = re.compile(
    r"(?<=\S) \u200e?[<‹] ?[^\W\d][^<>\n]*(edit|bearbeitet|modifi|bewerkt|изменено|编辑|編輯|נערכה)[^<>\n]*[>›]$"
)
_OMITTED = re.compile(r"<(?=[^<>]*[^!-~])[^\W\d][^<>\n]{1,40}>|sticker omitted")  # <Media omitted>, in any language
_NOT_SPOKEN = re.compile(
    r"null|(image|video|audio|GIF|document|Contact card) omitted|Missed (group )?(voice|video) call|POLL:\n.*"
    r"|\w+: https://maps\.google\.com/\S+|live location shared|Waiting for this message.*"
    r"|Messages and calls are end-to-end encrypted.*"
    r"|(This message was deleted|You deleted this message|Diese Nachricht wurde gelöscht|Du hast diese Nachricht "
    r"gelöscht|Se eliminó este mensaje|Eliminaste este mensaje|Mensagem apagada|Ce message a été supprimé|Vous avez "
    r"supprimé ce message|Questo messaggio è stato eliminato|Pesan ini dihapus|Данное сообщение удалено|"
    r"הודעה זו נמחקה|ההודעה (הזו )?נמחקה( על ידי .*)?|מחקת (את ההודעה( הזו)?|הודעה זו)|تم حذف هذه الرسالة)\.?"
    r"|ההודעות והשיחות .{0,20}מוצפנות.*|בהמתנה להודעה.*|\S+ הושמטה?|שיח[הת] (\S+ ){0,2}שלא נענתה.*",
    re.DOTALL,
)


def recognises(start: str) -> bool:
    return any(form_of(_plain(line)) for line in start.strip().splitlines()[:5])


def read_chats(files: Sequence[Path]) -> Iterator[list[ChatMessage]]:
    for file in files:
        stamps, bodies = _entries(read_text(file))
        messages = (_message(*parts, file.parent) for parts in zip(stamps, times_of(stamps), bodies, strict=True))
        yield list(filter(None, messages))


def _plain(line: str) -> str:
    return _RIGHT_TO_LEFT_NOTICE.sub(_APP_WORDS, line).translate(_PLAIN).lstrip(f"{_APP_WORDS} ")


def _entries(text: str) -> tuple[list[Stamp], list[str]]:
    """A line that does not start as the first message does goes on with the message before it."""
    stamps: list[Stamp] = []
    bodies: list[list[str]] = []
    form = None
    for line in map(_plain, text.split("\n")):
        form = form or form_of(line)
        if form and (match := form.match(line)):
            stamps.append(stamp_from(match))
            bodies.append([line[match.end() :]])
        elif bodies:
            bodies[-1].append(line)
    return stamps, ["\n".join(map(str.rstrip, lines)).rstrip() for lines in bodies]


def _message(stamp: Stamp, time: float | None, body: str, folder: Path) -> ChatMessage | None:
    # A notice has no speaker. Its colon, if any, is inside quotes: Ann created group "Trip: Rome".
    if not (named := _SPEAKER.match(body)) or len(re.findall('["“”„«»]', named[1])) % 2:
        return None
    text, sticker = _EDITED.sub("", body[named.end() :]), None
    if attached := _ATTACHED.search(text):
        name = (attached[1] or attached[2] or attached[3]).strip(f"{_APP_WORDS} ")
        file = file_within(folder, name)
        if file or not attached[3] or "attached" in attached[4] or _MEDIA_NAME.search(name):  # not "bbc.com (news)"
            text = _DOCUMENT.sub("", text.replace(attached[0], "").replace(name, ""))
            sticker = Attachment(file) if name.lower().endswith((".webp", ".was")) else None
    elif _OMITTED.fullmatch(text.lstrip(_APP_WORDS)) or re.match(
        f"{_APP_WORDS}.*(?i:sticker|贴图|貼圖|figurinha|autocollant|מדבקה|סטיקר|ملصق)", text
    ):
        text, sticker = "", Attachment(None)
    # The mark ends a caption, as in "Look! image omitted". Elsewhere in a text it only sets the direction.
    text = "" if text.startswith(_APP_WORDS) else re.sub(f" {_APP_WORDS}[^\\W\\d]+ [^\\W\\d]+$", "", text)
    text = text.replace(_APP_WORDS, "").strip()
    speaker = named[1].replace(_APP_WORDS, "").strip()
    return ChatMessage(stamp.id, time, speaker, "" if _NOT_SPOKEN.fullmatch(text) else text, sticker, local_time=True)
