"""Accuracy and speed of `plato2 ocr` beside stock PaddleOCR, with the same weights and threads.

    python tools/benchmarks/library/ocr.py DATA/ocr [MODELS] [--images DATA/stickers] [--every N] [--no-stock]

DATA/ocr has an annotations.jsonl of {"image", "text"}. MODELS has det/ and rec/ in ONNX form. The two sides take
turns on each image, warm, from the file to the text, and ours starts with an empty cache. Without MODELS, ours uses its
install's own weights, so `--no-stock` alone measures the serving install.
"""

import os
import time
from collections.abc import Callable
from difflib import SequenceMatcher
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import numpy as np
import typer
from PIL import Image

from plato2.images.decoding import find_images
from plato2.ocr.reader import Ocr
from plato2.storage.files import read_json_lines
from plato2.storage.yaml_files import read_yaml
from plato2.system.runtime import threads

Reader = Callable[[Path], str]


def stock_reader(models: Path) -> Reader:
    from paddleocr import PaddleOCR

    pipeline = PaddleOCR(
        text_detection_model_name=read_yaml(models / "det/inference.yml")["Global"]["model_name"],
        text_detection_model_dir=str(models / "det"),
        text_recognition_model_name=read_yaml(models / "rec/inference.yml")["Global"]["model_name"],
        text_recognition_model_dir=str(models / "rec"),
        use_doc_orientation_classify=False,
        use_doc_unwarping=False,
        use_textline_orientation=False,
        engine="onnxruntime",
        engine_config={"intra_op_num_threads": threads()},
        device="cpu",
    )

    def read(path: Path) -> str:
        with Image.open(path) as image:
            [result] = pipeline.predict(np.array(image.convert("RGB"))[..., ::-1])
        return " ".join(result["rec_texts"])

    return read


def race(readers: dict[str, Reader], warm_up: Path, images: list[Path]) -> dict[str, list[str]]:
    texts: dict[str, list[str]] = {name: [] for name in readers}
    seconds: dict[str, list[float]] = {name: [] for name in readers}
    for read in readers.values():
        read(warm_up)
    for image in images:
        for name, read in readers.items():
            started = time.process_time()
            texts[name].append(read(image))
            seconds[name].append(time.process_time() - started)
    if "stock" not in readers:
        print(f"{len(images)} images, {threads()} threads: {np.mean(seconds['plato2']):.3f} CPU seconds each")
        return texts
    stock, ours = np.array(seconds["stock"]), np.array(seconds["plato2"])
    low, high = np.percentile(stock / ours, [10, 90])
    print(
        f"{len(images)} images, {threads()} threads: stock {stock.mean():.3f} and plato2 {ours.mean():.3f} CPU seconds "
        f"each, {stock.sum() / ours.sum():.2f}× ({low:.2f}–{high:.2f} between deciles)"
    )
    return texts


def character_scores(texts: list[str], truths: list[str]) -> str:
    """Over letters and digits matched in order, whatever their case."""
    counts = np.zeros(3)
    for pair in zip(texts, truths, strict=True):
        text, truth = ("".join(filter(str.isalnum, one.casefold())) for one in pair)
        blocks = SequenceMatcher(None, truth, text, autojunk=False).get_matching_blocks()
        counts += sum(block.size for block in blocks), len(text), len(truth)
    matched, read, wanted = counts
    return f"precision {matched / read:.1%}, recall {matched / wanted:.1%}, F1 {2 * matched / (read + wanted):.1%}"


def is_still_and_opaque(path: Path) -> bool:
    with Image.open(path) as image:
        return getattr(image, "n_frames", 1) == 1 and not image.has_transparency_data


def main(
    data: Path,
    models: Annotated[Path | None, typer.Argument()] = None,
    images: Path | None = None,
    every: int = 1,
    stock: bool = True,
) -> None:
    if stock and not models:
        raise typer.BadParameter("stock PaddleOCR needs MODELS")
    records = [record for _, record in read_json_lines(data / "annotations.jsonl")]
    truths = [record["text"] for record in records]
    with TemporaryDirectory() as scratch:
        os.environ["PLATO2_CACHE"] = scratch
        warm_up = Path(scratch, "warm-up.png")
        with Image.open(data / records[0]["image"]) as first:
            first.convert("L").save(warm_up)
        ocr = Ocr(models)
        readers: dict[str, Reader] = {"stock": stock_reader(models)} if stock and models else {}
        readers["plato2"] = lambda path: ocr.read(path).text
        for name, texts in race(readers, warm_up, [data / record["image"] for record in records]).items():
            for part, chosen in {"all": slice(None), "even": slice(0, None, 2), "odd": slice(1, None, 2)}.items():
                print(f"{name}, {part} records: {character_scores(texts[chosen], truths[chosen])}")
        if images:
            race(readers, warm_up, list(filter(is_still_and_opaque, find_images([images])))[::every])


if __name__ == "__main__":
    typer.run(main)
