"""One JSON line for each image, as `ocr` and `recognize` write them."""

import json
import logging
import sys
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path

from plato2.errors import UserError
from plato2.images.decoding import BrokenImage, find_images
from plato2.storage.files import atomic
from plato2.system.progress import track

log = logging.getLogger(__name__)


def report_each(
    paths: list[Path], output: Path | None, label: str, examine: Callable[[Path], Mapping[str, object]]
) -> None:
    images = list(find_images(paths))
    if not images:
        raise UserError(f"{', '.join(map(str, paths))}: found no images there")
    if output and output.exists() and (output.is_dir() or any(map(output.samefile, filter(Path.exists, images)))):
        raise UserError(f"{output}: is a folder or one of the images; name another file to write")
    broken = 0
    with ExitStack() as stack:
        stream = sys.stdout
        if output:
            stream = stack.enter_context(stack.enter_context(atomic(output)).open("w", encoding="utf-8"))
        for path in track(images, label):
            try:
                result = examine(path)
            except BrokenImage as error:
                result = {"error": error.reason}
                broken += 1
            line = json.dumps({"image": str(path), **result}, ensure_ascii=False)
            # A name that is not UTF-8 holds lone surrogates, which this turns into JSON's own escapes.
            print(line.encode(errors="backslashreplace").decode(), file=stream, flush=True)
    if broken:
        log.warning('%d of %d images could not be read; their lines have an "error"', broken, len(images))
