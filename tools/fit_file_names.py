"""Fit the table of letters by which a word in a file's name is told from a short random id.

    python tools/fit_file_names.py GOEMOTIONS/train.tsv

The words are those of GoEmotions (Demszky et al. 2020, Apache-2.0), each counted once.
"""

import re
import sys
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from plato2.library.indexing.file_names import LETTERS_FILE, letter_codes

PSEUDO_COUNT = 20  # how strongly a rare pair of letters falls back on its last letter alone


def fit(words: set[str]) -> np.ndarray:
    """[27, 27, 27]: the surprise, in tenths of a bit, of each letter or the word's end after each pair."""
    counts = np.zeros((27, 27, 27))
    for codes in map(letter_codes, words):
        np.add.at(counts, (codes[:-2], codes[1:-1], codes[2:]), 1)
    chances = np.full(27, 1 / 27)
    for seen in (counts.sum(axis=(0, 1)), counts.sum(axis=0), counts):
        chances = (seen + PSEUDO_COUNT * chances) / (seen.sum(axis=-1, keepdims=True) + PSEUDO_COUNT)
    return np.minimum(-10 * np.log2(chances), 255).round().astype(np.uint8)


if __name__ == "__main__":
    comments = (line.partition("\t")[0] for line in Path(sys.argv[1]).read_text(encoding="utf-8").splitlines())
    save_file({"surprise": fit(set(re.findall("[a-z]{3,12}", " ".join(comments).lower())))}, LETTERS_FILE)
