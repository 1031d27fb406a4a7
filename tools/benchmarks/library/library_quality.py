"""How well `plato2 search` finds images, and how well it tells a match from filler. Only the pictures are indexed:
every file is renamed to its hash.

usage: python tools/benchmarks/library/library_quality.py …
    score DATA [ENCODER]          the reported sets; ENCODER is as for `plato2 index`
    pictures DATA [PEER_PYTHON]   the same by SigLIP 2's cosine alone: ours, or that of `transformers` in float32
    tune DATA                     the sets on which the numbers of blends.py were chosen

`tune` has MemeCap's training images, and stickers of `recognition` with the model-written sticker_queries.tsv. It also
has small libraries drawn from them, and the bundled sample under its own names.
"""

import random
import re
import shutil
import string
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from transformers_process import TransformersProcess

from plato2 import sample
from plato2.embeddings.siglip import Siglip
from plato2.library import Library
from plato2.library.indexing.file_names import usable_title
from plato2.memes.annotations import read_annotations
from plato2.memes.meme import title_of
from plato2.metrics.search import mean_average_precision
from plato2.ocr.reader import Ocr
from plato2.storage.files import content_hash
from plato2.storage.tables import read_table

Queries = Sequence[tuple[str, set[Path]]]  # each with the images that it should find
OPENING = re.compile("^Meme poster is trying to convey that ")  # no user would type it

# Model-written things that no image of the sets is about: the first list for `tune`, the second for `score`.
OFF_TOPIC = (
    "tractor; submarine; quarterly tax return; a violin; volcano eruption; database migration; giraffe; "
    "the Eiffel Tower at night; photosynthesis; lighthouse; snowboarding down a mountain; mortgage rates; "
    "a knitted scarf; hot air balloon; "
    "拖拉机; 潜水艇; 季度报税; 小提琴; 火山爆发; 长颈鹿; 光合作用; 灯塔; 热气球; 房贷利率; "
    "forklift; a harpsichord; glacier; crop rotation; an invoice for roof tiles; the Panama Canal; jellyfish; "
    "sewing machine; a wind farm at sunset; pension reform; canoeing through a gorge; microscope; beehive; "
    "concrete mixer; 叉车; 竖琴; 冰川; 轮作制度; 水母; 缝纫机; 风力发电; 养老金改革; 显微镜; 混凝土搅拌机",
    "a suspension bridge; trombone; coral reef; a customs declaration; windmill; the Roman senate; cactus garden; "
    "printing press; an oil rig in a storm; interest on bonds; rowing a gondola; telescope; ostrich; bulldozer; "
    "悬索桥; 长号; 珊瑚礁; 海关申报; 风车; 仙人掌; 印刷机; 钻井平台; 望远镜; 推土机",
)


def memecap(data: Path, held_out: bool) -> tuple[list[Path], dict[str, Queries]]:
    memes = [meme for meme in read_annotations(data / "memecap") if meme.held_out == held_out]
    return [meme.image for meme in memes], {
        f"{kind}s": [(OPENING.sub("", meme.texts[kind][0]), {meme.image}) for meme in memes]
        for kind in ("description", "interpretation")
    }


def by_title(titles: Mapping[Path, str]) -> Queries:
    distinct = sorted(set(filter(None, titles.values())))
    return [(title, {image for image in titles if titles[image] == title}) for title in distinct]


@contextmanager
def indexed(images: Sequence[Path], encoder: str, renamed: bool = True) -> Iterator[tuple[Library, dict[str, Path]]]:
    """A library, and the original of each file in it."""
    originals = {content_hash(image) + image.suffix if renamed else image.name: image for image in images}
    with tempfile.TemporaryDirectory() as scratch, Library.load(Path(scratch, "library"), create=True) as library:
        (folder := Path(scratch, "images")).mkdir()
        for name, image in originals.items():
            shutil.copy(image, folder / name)
        library.index(folder, encoder=encoder)
        yield library, originals


def report(name: str, library: Library, originals: Mapping[str, Path], kinds: Mapping[str, Queries], part: int) -> None:
    for kind, queries in kinds.items():
        found = library.search([text for text, _ in queries], top_k=len(library))
        scores, matches = (
            np.array([[getattr(hit, key) for hit in hits] for hits in found]) for key in ("score", "match")
        )
        right = np.array(
            [
                [originals[hit.meme.file_name] in own for hit in hits]
                for hits, (_, own) in zip(found, queries, strict=True)
            ]
        )
        figures = mean_average_precision(scores, right), (matches & right).any(axis=1).mean()
        cells = [f"{100 * figure:.1f}" for figure in figures]
        print(f"| {name}, {kind} | {len(queries)} |", " | ".join(cells), f"| {np.median(matches.sum(axis=1)):.0f} |")
    letters = random.Random(part)
    nonsense = ["".join(letters.choices(string.ascii_lowercase, k=letters.randint(5, 12))) for _ in range(24)]
    for kind, texts in {"off topic": OFF_TOPIC[part].split("; "), "random letters": nonsense}.items():
        matched = np.mean([hit.match for [hit] in library.search(texts, top_k=1)])
        print(f"| {name}, {kind} | {len(texts)} | | {100 * matched:.1f} | |", flush=True)


def reported_sets(data: Path) -> Iterator[tuple[str, list[Path], dict[str, Queries]]]:
    yield "memecap", *memecap(data, held_out=True)
    # One pack has its character's name in every file's.
    titles = {file: usable_title(file.name).removeprefix("Cuppy ") for file in data.glob("whatsapp/images/*/*.webp")}
    yield "whatsapp", list(titles), {"names": by_title(titles)}
    titles = {file: title_of(file.name).rstrip(string.digits) for file in data.glob("mod/meme_set/*")}
    ocr = Ocr()
    textless = {file: title for file, title in titles.items() if not ocr.read(file).text}
    yield "mod", list(titles), {"titles": by_title(titles), "titles of the textless": by_title(textless)}


def score(data: Path, encoder: str = "builtin") -> None:
    for name, images, kinds in reported_sets(data):
        with indexed(images, encoder) as (library, originals):
            report(name, library, originals, kinds, 1)


def score_pictures_alone(data: Path, embed: Callable[[str, str], np.ndarray]) -> None:
    for name, images, kinds in reported_sets(data):
        pictures = np.stack([embed("image", str(image)) for image in images])
        for kind, queries in kinds.items():
            scores = np.stack([embed("text", text) for text, _ in queries]) @ pictures.T
            right = np.array([[image in own for image in images] for _, own in queries])
            print(
                f"| {name}, {kind} | {len(queries)} | {100 * mean_average_precision(scores, right):.1f} | | |",
                flush=True,
            )


def tune(data: Path) -> None:
    rows = [
        row.cells for row in read_table(Path(__file__).with_name("sticker_queries.tsv"), ["image", "kind", "query"])
    ]
    stickers: dict[str, list[tuple[str, set[Path]]]] = {}
    for row in rows:
        stickers.setdefault(row["kind"], []).append((row["query"], {data / "recognition/images" / row["image"]}))
    labels = (row.cells for row in read_table(data / "recognition/labels.csv", ["image", "label", "source"]))
    images = [data / "recognition" / row["image"] for row in labels if row["source"] in ("chinesebqb", "emojipackage")]
    memes, captions = memecap(data, held_out=False)
    terse = [image for image in images if len(Ocr().read(image).text) < 4][::2]
    libraries: list[tuple[str, list[Path], Mapping[str, Queries]]] = [
        ("memecap", memes, captions),
        ("memecap", memes[::20], captions),
        ("stickers", images, stickers),
        ("stickers", images[::8], stickers),
        ("stickers with little text", terse, stickers),
    ]
    for name, files, kinds in libraries:
        within = {kind: [one for one in queries if one[1] <= set(files)] for kind, queries in kinds.items()}
        with indexed(files, "builtin") as (library, originals):
            report(f"{len(files)} {name}", library, originals, {kind: some for kind, some in within.items() if some}, 0)
    with indexed(sorted((sample.FOLDER / "meme_set").iterdir()), "builtin", renamed=False) as (library, originals):
        report("sample", library, originals, {}, 0)


def main() -> None:
    print("| Queries | Number | mAP | Called a match, % | Median of matches |\n|---|---|---|---|---|")
    match sys.argv[1:]:
        case ["score", data, *encoder]:
            score(Path(data), *encoder)
        case ["pictures", data]:
            sight = Siglip.load()
            sides: dict[str, Callable] = {"image": sight.embed_images, "text": sight.embed_texts}
            score_pictures_alone(Path(data), lambda side, given: sides[side]([given])[0])
        case ["pictures", data, peer_python]:
            with TransformersProcess(peer_python) as peer:
                score_pictures_alone(Path(data), lambda side, given: peer.embed(side, given)[1])
        case ["tune", data]:
            tune(Path(data))
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
