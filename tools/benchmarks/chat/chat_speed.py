"""The part of chat.py's benchmark that is about time. All times are the processor's."""

import shutil
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from plato2 import Chat, Library, Turn
from plato2.chat.learning.recording import Rated, Rating, Recorder
from plato2.embeddings.sentences import DEFAULT, TextEncoder, export_encoder
from plato2.library.store import Kind, Record

_CALLS = 12
_KINDS: tuple[Kind, ...] = ("meaning", "picture", "fingerprint")


def milliseconds(chat: Chat, questions: Sequence[Sequence[Turn]], **options: Any) -> float:
    """The median of calls whose messages the chat has not met before."""
    times = []
    for turns in questions:
        start = time.process_time()
        chat.suggest(turns, **options)
        times.append(time.process_time() - start)
    return 1000 * float(np.median(times))


def in_turns(chats: Sequence[Chat], questions: Sequence[Sequence[Turn]]) -> np.ndarray:
    """Each chat's median milliseconds, as they take turns. The first quarter of the questions warms them up."""
    times = [[milliseconds(chat, [turns]) for chat in chats] for turns in questions]
    return np.median(times[len(times) // 4 :], axis=0)


def enlarge(library: Library, size: int) -> None:
    """With made-up entries in ten collections, whose vectors are those of the real ones with noise added."""
    store, generator = library._store, np.random.default_rng(0)
    library.rate()
    rows = np.arange(1, len(library) + 1)
    acts = store.vectors("acts", rows)
    records, vectors = store.records(rows), {kind: store.vectors(kind, rows) for kind in _KINDS}
    with store.transaction():
        for number in range(size - len(rows)):
            model, id = records[number % len(rows)], f"{number:016x}"
            found = model.found | {"title": f"{model['title']} {number}", "collection": f"pack {number % 10}"}
            row = store.save(Record(id, model.path, id, "", todo=0, found=found, media=model.media))
            store.put_vector("acts", row, acts[number % len(rows)])
            for kind in (kind for kind in _KINDS if vectors[kind].size):
                noise = generator.standard_normal(vectors[kind].shape[1], np.float32)
                vector = (
                    vectors[kind][number % len(rows)]
                    + noise * (2 if kind == "fingerprint" else 0.7) / len(noise) ** 0.5
                )
                store.put_vector(kind, row, vector / np.linalg.norm(vector))
        store.sql("UPDATE entries SET todo = 0")  # or a chat would first rate them all


def beside_encoding(chats: Sequence[Chat], questions: Sequence[Sequence[Turn]], scratch: Path) -> np.ndarray:
    """Median milliseconds of encoding the last message alone in float32, and then of each chat's whole suggestion.

    As in a running conversation, a chat has met the earlier messages before.
    """
    export_encoder(DEFAULT, scratch / "float32")
    encoder, times = TextEncoder.load(scratch / "float32"), []
    for turns in (one for one in questions if len(one) > 1 and one[-1].text):
        for chat in chats:
            chat.suggest(turns[:-1])
        start = time.process_time()
        encoder.encode([turns[-1].text])
        times.append([1000 * (time.process_time() - start), *(milliseconds(chat, [turns]) for chat in chats)])
    return np.median(times[len(times) // 4 :], axis=0)


def measure_speed(chat: Chat, questions: Sequence[Sequence[Turn]], size: int, scratch: Path) -> None:
    step = len(questions) // (4 * _CALLS)
    other, third = (questions[start::step] for start in (1, 2))
    large = Library.load(shutil.copy(chat.library.path, scratch / "large.db"))
    enlarge(large, size)
    one = Chat(large, chat.ranker)
    print(f"among {size}: start-up and first call {milliseconds(one, other[-1:]):.0f} ms")
    alone, few, many = beside_encoding([Chat(chat.library, chat.ranker), one], questions[3 :: step // 3], scratch)
    print(f"encoding the message alone {alone:.1f} ms")
    for count, taken in ((len(chat.library), few), (size, many)):
        print(f"a suggestion among {count} {taken:.1f} ms: {alone / taken:.2f} times as fast")
    first, later = (milliseconds(one, some, collection="pack 3") for some in (other[:1], other[1:_CALLS]))
    print(f"a collection's first call {first:.0f} ms, {first / later:.1f} times a later one")
    ids = [entry.id for entry in large.entries(limit=1001)]
    edited = ids.pop()
    first, later = (milliseconds(one, some, exclude=ids) for some in (third[:1], third[1:6]))
    large.correct(edited, tags="edited")
    after = milliseconds(one, third[6:7], exclude=ids)
    print(f"1,000 ids in exclude: first {first:.0f} ms, later {later:.0f} ms, after an edit {after:.0f} ms", flush=True)


def measure_events(library: Library, questions: Sequence[Sequence[Turn]], scratch: Path) -> None:
    """The same few hundred turns are rated again and again, each time with another meme."""
    generator, chats = np.random.default_rng(0), []
    for events in (1000, 100_000):
        own = Library.load(shutil.copy(library.path, scratch / f"{events}.db"))
        recorder = Recorder(own.chat_view(), Chat(own)._current()[0].reader)
        for recorded in range(0, events, 1000):
            rows = generator.integers(1, len(library) + 1, (100, 10)).tolist()
            rated = [
                Rated(turns, [Rating(len(turns) - 1, row, 1) for row in some])
                for turns, some in zip(questions[recorded // 10 % 300 :], rows, strict=False)
            ]
            recorder.record(rated)
        chats.append(Chat(own))
    few, many = in_turns(chats, questions[: 8 * _CALLS])
    print(f"a suggestion after 1,000 events {few:.1f} ms, and after 100,000 {many:.1f} ms: {many / few:.2f} times")
