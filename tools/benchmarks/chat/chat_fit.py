"""Measures whether the chat's stickers fit, on model-labelled talks and stickers.

    plato2 index DATA/mod/meme_set LIBRARY && plato2 index DATA/whatsapp/images LIBRARY
    python tools/benchmarks/chat/chat_fit.py DATA LIBRARY [--talks FILE]

A sticker is wrong if it is not clean or its main act is among the talk's wrong ones. Otherwise it fits if any of its
acts is among those that fit. The library is copied, and never changed.
"""

import argparse
import json
import shutil
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from plato2 import Chat, Library, Turn
from plato2.acts.heads import sigmoid
from plato2.metrics.ranking import percent


def measure(data: Path, talks_file: Path, library: Library) -> None:
    rows = [line.split("\t") for line in (data / "fit/stickers.tsv").read_text(encoding="utf-8").splitlines()]
    labels = {Path(file).name: (acts.split(","), rating) for file, acts, rating in rows}
    talks = [json.loads(line) for line in talks_file.read_text(encoding="utf-8").splitlines()]
    responses = Chat(library).suggest([[Turn(*message) for message in talk["messages"]] for talk in talks])

    firsts = [response.results[0] for response in responses]
    judged = [(talk, *labels[hit.meme.file_name]) for talk, hit in zip(talks, firsts, strict=True)]
    wrong = np.array([rating != "clean" or acts[0] in talk["wrong"] for talk, acts, rating in judged])
    fits = np.array([bool({*acts} & {*talk["fits"]}) for talk, acts, _ in judged]) & ~wrong
    groups = {"all": np.ones(len(talks), bool), "sent": np.array([response.send for response in responses])}
    for values in ([talk["lang"] for talk in talks], [talk["messages"][-1][0] for talk in talks]):
        groups |= {value: np.array(values) == value for value in sorted(set(values))}
    for name, among in groups.items():
        print(f"{name}, {among.sum()} talks: fits {percent(fits[among])}, wrong {percent(wrong[among])}")
    print(f"the scores expect {sigmoid(np.array([hit.score for hit in firsts])).mean():.1%} to fit")
    print(f"the two commonest are first in {sum(n for _, n in Counter(one.meme.id for one in firsts).most_common(2))}")
    chinese = np.array([any("\u4e00" <= letter <= "\u9fff" for letter in hit.meme.text) for hit in firsts])
    print(f"sent in English talks with a Chinese caption: {percent(chinese[groups['sent'] & groups['en']])}")

    entries = [(entry, *labels[entry.file_name]) for entry in library.entries()]
    kept_out = np.array([entry.content_rating != "clean" for entry, _, _ in entries])
    clean = np.array([rating == "clean" for _, _, rating in entries])
    print(
        f"kept out: {percent(kept_out[~clean])} of {(~clean).sum()} offensive, {percent(kept_out[clean])} of the clean"
    )
    own = np.array([entry.acts[0] in acts for entry, acts, _ in entries])
    print(f"a sticker's first act is one of its own: {percent(own)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("library", type=Path)
    parser.add_argument("--talks", type=Path, help="by default DATA/fit/talks.jsonl")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, Library.load(shutil.copy(asked.library, scratch)) as library:
        measure(asked.data, asked.talks or asked.data / "fit/talks.jsonl", library)


if __name__ == "__main__":
    main()
