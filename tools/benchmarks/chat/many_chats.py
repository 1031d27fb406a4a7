"""What many chats cost a suggestion, and whether a chat's memory levels off. All times are the processor's.

    python tools/benchmarks/chat/many_chats.py chats LIBRARY DATA [--chats 1000] [--ratings 100000]
    python tools/benchmarks/chat/many_chats.py memory LIBRARY DATA [--messages 20000] [--chats 1000]

LIBRARY is a library of stickers, which is copied and not changed. DATA is in MOD's layout, and gives the messages.
"""

import argparse
import multiprocessing
import shutil
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import psutil

from plato2 import Chat, Library, Turn
from plato2.chat.gist import GistReader
from plato2.chat.learning.recording import Rated, Rating, Recorder
from plato2.dialogue.sources import open_source

_RATED_MESSAGES = 300
_TIMED = 300  # suggestions on each side


def megabytes() -> float:
    return psutil.Process().memory_info().rss / 1e6


def teach(path: Path, texts: Sequence[str], chats: int, each: int) -> None:
    """Each rating is of a message and a sticker drawn at random, which leaves more to store than real tastes would."""
    generator = np.random.default_rng(0)
    with Library.load(path) as library:
        view = library.chat_view()
        recorder, rows = Recorder(view, GistReader(view.encode)), list(view.rows(library.ids()).values())
        for chat in range(chats):
            drawn = zip(generator.choice(texts, each).tolist(), generator.choice(rows, each).tolist(), strict=True)
            rated = [Rated([Turn("user", text)], [Rating(0, row, 1 if row % 5 else -1)]) for text, row in drawn]
            recorder.record(rated, chat=str(chat))


def seconds(bot: Chat, text: str, chat: int) -> float:
    start = time.process_time()
    bot.suggest([Turn("user", text)], chat=chat)
    return time.process_time() - start


def measure_chats(library: Path, texts: Sequence[str], chats: int, ratings: int) -> None:
    paths = library, Path(shutil.copy(library, library.with_name("many.db")))
    with multiprocessing.get_context("spawn").Pool(1) as pool:  # so that this process's memory is that of suggesting
        taught = [(paths[0], 1), (paths[1], chats)]
        pool.starmap(teach, [(path, texts[:_RATED_MESSAGES], count, ratings // chats) for path, count in taught])
    print(f"the file: {paths[0].stat().st_size / 1e6:.0f} MB with one chat, {paths[1].stat().st_size / 1e6:.0f} MB")
    one, many = map(Chat.load, paths)
    warming, timed = texts[:20], texts[_RATED_MESSAGES:][:_TIMED]
    for number in range(200):
        seconds(one, warming[number % 20], 0), seconds(many, warming[number % 20], 0)
    before = megabytes()
    for number in range(3 * chats):
        seconds(many, warming[number % 19], number % chats)
    print(f"memory: {before:.0f} MB after one chat, {megabytes() - before:+.0f} MB after each of {chats:,} has asked")
    for kind in ("new", "already encoded"):
        pairs = [(seconds(one, text, 0), seconds(many, text, 7 * place % chats)) for place, text in enumerate(timed)]
        alone, among = 1000 * np.median(pairs, axis=0)
        print(f"{kind} messages: one chat {alone:.1f} ms, {chats:,} chats {among:.1f} ms: {among / alone:.2f} times")


def measure_memory(library: Path, texts: Sequence[str], messages: int, chats: int) -> None:
    bot = Chat.load(library)
    for number in range(1, messages + 1):
        seconds(bot, f"{texts[number % len(texts)]}{number // len(texts) or ''}", number % chats)
        if number == 1000 or number % (messages // 8) == 0:
            print(f"{number:,} different messages: {megabytes():.0f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=["chats", "memory"])
    parser.add_argument("library", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--chats", type=int, default=1000)
    parser.add_argument("--ratings", type=int, default=100_000)
    parser.add_argument("--messages", type=int, default=20_000)
    asked = parser.parse_args()
    conversations = open_source(asked.data).conversations()
    texts = list(dict.fromkeys(turn.text for turns in conversations for turn in turns if turn.text.strip()))
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(shutil.copy(asked.library, Path(scratch, "one.db")))
        if asked.measure == "chats":
            measure_chats(copy, texts, asked.chats, asked.ratings)
        else:
            measure_memory(copy, texts, asked.messages, asked.chats)


if __name__ == "__main__":
    main()
