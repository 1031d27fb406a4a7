"""Fits what search ships with.

usage: python tools/fit_search.py map
       python tools/fit_search.py thresholds DATA NOTO_COLOR_EMOJI.ttf

`map` fits plato2/embeddings/heads/picture_words.safetensors. Its words are those of search_examples/pictures.tsv and
of plato2/embeddings/reactions.tsv, which are model-written, and Unicode's English and Chinese names of emoji (CLDR,
under the Unicode licence), from the `emoji` package. SigLIP's vectors are cached, so only the first run takes minutes.

`thresholds` then fits match_thresholds.json beside it: for each script and size of library, from the evidence
that the best filler has in searches for something absent. The pictures are Noto Color Emoji (SIL Open Font License).
The captions are the written reactions, and short lines of CPED (Chen et al. 2022) and GoEmotions (Demszky et al. 2020),
both Apache-2.0. The absent things are other emoji.
"""

import io
import json
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import emoji
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from safetensors.numpy import save_file

from plato2.embeddings import picture_words, reactions
from plato2.embeddings.image_text import ImageTextModel
from plato2.embeddings.sentences import DEFAULT, TextEncoder
from plato2.embeddings.siglip import Siglip
from plato2.library.models import Chosen, Models, choose
from plato2.library.search.blends import SIZES, THRESHOLDS, PictureOrWording
from plato2.library.search.matrix import quantised
from plato2.library.search.queries import QueryMaker, Statistics
from plato2.library.store import Kind
from plato2.library.word_matching import for_encoder, spelling
from plato2.storage.cache import ImageCache, key_of
from plato2.storage.tables import read_table

EXAMPLES = Path(__file__).with_name("search_examples")
KINDS = ("a picture", "a cartoon sticker", "a reaction meme", "an emoji")  # together they find more than any alone
PENALTY = 0.3
DIRECTIONS = 192  # of SigLIP's 768, to keep the file small
LANGUAGES = {"spaced": "english", "unspaced": "chinese"}
ABSENT = 200
RELATED = 0.3  # a cosine between names, or an overlap of words
# Of the best filler's evidence. Hundreds of emoji of different things come nearer to any query than a real library's
# pictures do, so these are low. They were chosen on the sets of `library_quality.py tune`.
QUANTILES = {"wording": 0.8, "picture": 0.4}


class Concept(NamedTuple):
    picture: str
    english: list[str]
    chinese: list[str]


def named_emoji() -> dict[str, Concept]:
    """Those that show a thing or a face, not a sign."""
    emoji.config.load_language("zh")
    found = {}
    for symbol, known in emoji.EMOJI_DATA.items():
        single = len(symbol.rstrip("\ufe0f")) == 1 and known["status"] == emoji.STATUS["fully_qualified"]
        if (
            single
            and symbol >= "\U0001f300"
            and not re.search("button|clock|thirty|skin|arrow|square|circle", known["en"])
        ):
            english, chinese = (known[language].strip(":").replace("_", " ").lower() for language in ("en", "zh"))
            found[symbol] = Concept(english, [english], [chinese])
    return found


def written_reactions() -> list[Concept]:
    rows = read_table(Path(reactions.__file__).with_suffix(".tsv"), ["picture", "english", "chinese"])
    return [
        Concept(f"someone {cells['picture']}", cells["english"].lower().split(", "), cells["chinese"].split(", "))
        for cells in (row.cells for row in rows)
    ]


def written_pictures() -> list[Concept]:
    return [
        Concept(picture, [re.sub("^(an?|the|someone|something) ", "", picture.lower())], chinese.split(", "))
        for row in read_table(EXAMPLES / "pictures.tsv", ["picture", "chinese"])
        for picture, chinese in [(row.cells["picture"], row.cells["chinese"])]
    ]


def seen_by(sight: ImageTextModel, texts: Sequence[str]) -> np.ndarray:
    store, vectors = ImageCache(f"texts of {sight.identity}"), []
    for text in texts:
        if not (stored := store.get(key := key_of(text.encode()))):
            store.put(key, stored := sight.embed_texts([text]).astype("<f4").tobytes())
        vectors.append(np.frombuffer(stored, "<f4"))
    return np.stack(vectors)


def fit_map() -> None:
    """Kernel ridge regression from each word to its concept's centred vector."""
    sight, concepts = Siglip.load(), [*written_pictures(), *written_reactions(), *named_emoji().values()]
    targets = np.mean([seen_by(sight, [f"{kind} of {one.picture}" for one in concepts]) for kind in KINDS], axis=0)
    targets -= targets.mean(axis=0)
    owners: dict[str, list[int]] = {}
    for number, concept in enumerate(concepts):
        for word in concept.english + concept.chinese:
            owners.setdefault(word, []).append(number)
    words, directions = list(owners), np.linalg.svd(targets, full_matrices=False)[2][:DIRECTIONS]
    wanted = np.stack([targets[numbers].mean(axis=0) for numbers in owners.values()]) @ directions.T

    meanings = TextEncoder.load(DEFAULT).encode(words)
    kernel = picture_words.Resemblance(words, meanings)(words, meanings)
    inverse = np.linalg.inv(kernel + PENALTY * np.eye(len(words), dtype=np.float32))
    weights = inverse @ wanted
    left_out = weights / inverse.diagonal()[:, None]  # each word's error, had it not been among them
    print(f"{len(words)} words; variance explained for a word left out: {1 - left_out.var() / wanted.var():.2f}")

    arrays = {"directions": directions.astype(np.float16)}
    for name, text in {"words": "\n".join(words), "sight": sight.identity}.items():
        arrays[name] = np.frombuffer(text.encode(), np.uint8)
    for name, rows in {"meanings": meanings, "weights": weights}.items():
        arrays[name], arrays[f"{name}_steps"] = quantised(rows)
    save_file({name: np.ascontiguousarray(array) for name, array in arrays.items()}, picture_words.FILE)


def drawn(symbol: str, font: ImageFont.FreeTypeFont) -> bytes:
    image, content = Image.new("RGB", (160, 160), "white"), io.BytesIO()
    ImageDraw.Draw(image).text((80, 80), symbol, font=font, anchor="mm", embedded_color=True)
    image.save(content, "PNG")
    return content.getvalue()


def captions(data: Path, random: np.random.Generator) -> dict[str, list[str]]:
    """By script, lines as short as a sticker's."""
    talks = json.loads((data / "cped/c_train.json").read_bytes()).values()
    comments = (data / "goemotions/train.tsv").read_text(encoding="utf-8").splitlines()
    lines = {
        "unspaced": [text for talk in talks for turn in talk if 1 < len(text := turn["txt"].replace(" ", "")) <= 10],
        "spaced": [text for comment in comments if len((text := comment.split("\t")[0]).split()) <= 7],
    }
    for script, language in LANGUAGES.items():
        said = [word for reaction in written_reactions() for word in getattr(reaction, language)]
        lines[script] = [*random.choice(sorted(set(lines[script])), 400, replace=False).tolist(), *said[::2]]
    return lines


def fit_thresholds(data: Path, font: Path) -> None:
    random, named, models = np.random.default_rng(0), named_emoji(), Models(choose(Chosen()))
    symbols = random.permutation([symbol for symbol in named if symbol < "\U0001fa70"]).tolist()  # older fonts end here
    shown, others = symbols[: SIZES[1]], [named[symbol] for symbol in symbols[SIZES[1] :]]
    taken = {word for symbol in shown for word in named[symbol].picture.split()}
    absent = [one for one in others if taken.isdisjoint(one.picture.split())][:ABSENT]
    pictures = models.image_text.embed_images([drawn(symbol, ImageFont.truetype(font, 109)) for symbol in shown])
    sight, maker = models.image_text, QueryMaker(models)
    known = {text: seen_by(sight, [text])[0] for one in absent for text in map(for_encoder, one.english + one.chinese)}
    assert maker.reactions
    maker.reactions.prepare()
    # An absent train has a locomotive that is present, and finding it is no mistake.
    things, names = (models.meanings([one.picture for one in some]) for some in (absent, map(named.__getitem__, shown)))
    unrelated = things @ names.T < RELATED

    fitted: dict[str, dict[str, list[float]]] = {"wording": {}, "picture": {}}
    for script, lines in captions(data, random).items():
        texts = [getattr(one, LANGUAGES[script])[0] for one in absent]
        meanings, spelt = models.meanings(list(map(for_encoder, lines))), np.array(list(map(spelling, lines)))
        for size in SIZES:
            best: dict[str, list[float]] = {signal: [] for signal in fitted}
            for _ in range(3):
                said, seen = (random.permutation(len(some))[:size] for some in (lines, pictures))
                vectors: dict[Kind, np.ndarray] = {"meaning": meanings[said], "picture": pictures[seen]}
                statistics = Statistics(size, spelt[said].tolist, vectors.__getitem__)
                with patch.object(sight, "embed_texts", lambda texts: np.stack([known[text] for text in texts])):
                    queries = list(maker.for_texts(texts, statistics))
                for query, strangers in zip(queries, unrelated[:, seen], strict=True):
                    assert isinstance(query.blend, PictureOrWording)
                    signals: dict[str, np.ndarray] = {kind: vectors[kind] @ query.vectors[kind][0] for kind in vectors}
                    best["picture"].append(query.blend.evidence({"picture": signals.pop("picture")})[strangers].max())
                    signals["words"] = statistics.grams.overlaps(query.spelt, spelt[said].tolist())
                    best["wording"].append(query.blend.wording.evidence(signals)[signals["words"] < RELATED].max())
            for signal, values in best.items():
                fitted[signal].setdefault(script, []).append(round(float(np.quantile(values, QUANTILES[signal])), 4))
    THRESHOLDS.write_text(json.dumps(fitted, indent=2) + "\n", encoding="utf-8")
    print(f"{len(absent)} absent things: {fitted}")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["map"]:
            fit_map()
        case ["thresholds", data, font]:
            fit_thresholds(Path(data), Path(font))
        case _:
            sys.exit(__doc__)
