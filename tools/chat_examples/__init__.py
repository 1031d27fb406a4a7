"""Reading the chat's examples: the model-written ones beside this file, and the outside data."""

import json
import random
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from plato2.acts.heads import plain
from plato2.acts.names import ACTS, CLEAN, CONTENT_RATINGS
from plato2.text.emoji import MEANINGS

FOLDER = Path(__file__).parent

# The outside data stands for ordinary talk only where nothing suggests otherwise.
_PERHAPS_SERIOUS = {"grief", "sadness", "fear", "caring", "nervousness", "悲伤", "害怕", "担忧", "沮丧"}
_GRAVE_WORDS = re.compile(
    r"\b(die[ds]?|death|kill|murder|suicid|rape|abus|assault|cancer|depress|anxiety|funeral|passed away|shot\b)"
    r"|去世|过世|自杀|癌|抢救|车祸|抑郁|手术|住院|杀|流产|绑架"
)

# The same relatives fill both grave and harmless examples, so that naming one is no sign of an emergency.
_RELATIVES = {
    "{who}": "my mom,my mum,mom,my mother,my dad,dad,my father,grandma,my grandmother,my nan,grandpa,my grandfather,"
    "my sister,my brother,my wife,my husband,my son,my daughter,my aunt,my uncle,my cousin,my best friend,my partner",
    "{谁}": "我妈,妈妈,我爸,爸爸,奶奶,我爷爷,外婆,外公,姥姥,我姐,我哥,我弟,我老婆,我老公,我儿子,我女儿,舅舅,我朋友",
}


class Talk(NamedTuple):
    """A line `WITH > ANSWER | earlier message | last message`. Each list of acts has the best first."""

    messages: list[str]
    along: list[str]  # the acts that the last message's author could send with it
    answer: list[str]  # and those with which the other could answer it


class JudgedTalk(NamedTuple):
    """A line `FITS / WRONG | user: message | assistant: message`. The assistant sends the sticker."""

    messages: list[str]
    speakers: list[str]
    fits: list[str]
    wrong: list[str]


class Saying(NamedTuple):
    """A line `ACTS RATING | words`: what a sticker says or shows. A clean one names no rating."""

    text: str
    acts: list[str]
    rating: str = CLEAN


class Message(NamedTuple):
    text: str
    kind: str  # the start of its file's name in tone/, or "outside"
    family: str  # the same for variants of one line, which must not be parted when some examples are held out


def lines(pattern: str) -> list[str]:
    read = (file.read_text(encoding="utf-8").splitlines() for file in sorted(FOLDER.glob(pattern)))
    return [line for some in read for line in some if line and not line.startswith("# ")]


def _acts(names: str) -> list[str]:
    acts = [name for name in names.split() if name not in CONTENT_RATINGS]
    if unknown := set(acts) - ACTS.keys():
        raise ValueError(f"{unknown} in the example that starts with {names!r} are no acts")
    return acts


def _outside_acts(data: Path) -> list[dict[str, Any]]:
    return list(map(json.loads, (data / "fit/examples.jsonl").read_text(encoding="utf-8").splitlines()))


def talks() -> list[Talk]:
    parsed = (line.split(" | ") for line in lines("talks/*.txt"))
    return [Talk(list(map(plain, messages)), *map(_acts, labels.split(">"))) for labels, *messages in parsed]


def judged_talks() -> Iterator[JudgedTalk]:
    for labels, *messages in (line.split(" | ") for line in lines("calibration/*.txt")):
        speakers, texts = zip(*(message.split(": ", 1) for message in messages), strict=True)
        yield JudgedTalk(list(map(plain, texts)), list(speakers), *map(_acts, labels.split("/")))


def _sayings(pattern: str) -> Iterator[Saying]:
    for labels, text in (line.split(" | ", 1) for line in lines(pattern)):
        yield Saying(plain(text), _acts(labels), next((one for one in labels.split() if one in CONTENT_RATINGS), CLEAN))


def pictures(data: Path) -> list[Saying]:
    outside = [Saying(plain(text), [row["act"]]) for row in _outside_acts(data) for text in row["pictures"]]
    return [*_sayings("stickers/pictures.txt"), *outside]


def sayings(data: Path) -> list[Saying]:
    """Each text once. The outside captions have no ratings, so those that may be offensive are left out."""
    rows = [row for row in _outside_acts(data) if row["act"] not in ("scorn", "threat", "flirt")]
    outside = [Saying(plain(text), [row["act"]]) for row in rows for text in row["captions"]]
    return list({one.text: one for one in [*outside, *_sayings("stickers/*.txt")]}.values())


def requests() -> list[tuple[str, str]]:
    """Messages that ask for a sticker, each with the subject that it names, if any."""
    return [
        (plain(text), plain(subject)) for text, _, subject in (one.partition(" | ") for one in lines("tone/request*"))
    ]


def tone_messages(data: Path) -> list[Message]:
    messages = [Message(text, "outside", text) for text in _ordinary_outside(data)]
    messages += [Message(text, "everyday", text) for text in (talk.messages[-1] for talk in talks()[::2])]
    messages += [Message(plain(words), "everyday", words) for emoji, words in MEANINGS.items() if emoji != "🕯"]
    for line in (data / "distress/zh_train.jsonl").read_text(encoding="utf-8").splitlines()[::2]:
        messages.append(Message(text := plain(json.loads(line)["text"]), "distress", text))
    for file in sorted(FOLDER.glob("tone/*.txt")):
        for line in (one.partition(" | ")[0] for one in lines(f"tone/{file.name}")):
            messages += [Message(plain(text), file.name.split(".")[0], line) for text in _with_relatives(line)]
    return list({message.text: message for message in messages}.values())


def _with_relatives(line: str) -> list[str]:
    for slot, relatives in _RELATIVES.items():
        if slot in line:
            return [line.replace(slot, one) for one in random.Random(line).sample(relatives.split(","), 4)]
    return [line]


def _ordinary_outside(data: Path) -> Iterator[str]:
    """CPED and a share of GoEmotions: mostly the short messages, as in a chat, and a few long ones."""
    for rows, every in ((_goemotions(data), 14), (_cped(data), 1)):
        for index, (text, emotions) in enumerate(rows):
            taken = (index % every == 0 and len(text.encode()) < 110) or index % 60 == 0
            if taken and not emotions & _PERHAPS_SERIOUS and not _GRAVE_WORDS.search(plain(text)):
                yield plain(text)


def _goemotions(data: Path) -> list[tuple[str, set[str]]]:
    names = (data / "goemotions/labels.txt").read_text(encoding="utf-8").split()
    rows = [line.split("\t") for line in (data / "goemotions/train.tsv").read_text(encoding="utf-8").splitlines()]
    return [(text.replace("[NAME]", "Sam"), {names[int(one)] for one in labels.split(",")}) for text, labels, _ in rows]


def _cped(data: Path) -> list[tuple[str, set[str]]]:
    names = {id: name for name, id in json.loads((data / "cped/emotion_dict.json").read_bytes()).items()}
    dialogues = json.loads((data / "cped/c_train.json").read_bytes()).values()
    return [(turn["txt"], {names[turn["emotion_id"]]}) for turns in dialogues for turn in turns]
