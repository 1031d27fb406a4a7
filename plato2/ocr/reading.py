"""What OCR reads in an image: its lines, put in reading order, in rows or in columns, and joined across frames."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import NamedTuple


class Line(NamedTuple):
    text: str
    score: float
    box: tuple[float, float, float, float]  # left, top, right, bottom, as shares of the image's width and height


@dataclass(frozen=True)
class Reading:
    lines: tuple[Line, ...]
    width: int
    height: int
    unread: bool = False  # it also has a caption that could not be read, as in a script that the reader lacks

    @property
    def text(self) -> str:
        return " ".join(line.text for line in self.lines)


def unread_text(count: int, example: object, option: str) -> str:
    """What to tell of `count` images whose readings were `unread`."""
    which = f"{count} images, such as {example}" if count > 1 else example
    return (
        f"Found text that could not be read in {which}. If it is in another script, pick its reader with {option} "
        "korean, cyrillic, arabic, thai, greek, devanagari, tamil or telugu"
    )


def in_reading_order(lines: Sequence[Line], aspect: float) -> list[Line]:
    """Block by block, from the top and the left, so that captions side by side are not interleaved.

    `aspect` is the image's width over its height.
    """
    blocks: list[list[Line]] = []
    for line in sorted(lines, key=lambda line: line.box[1] + line.box[3]):
        joined = [block for block in blocks if any(_adjoin(other, line, aspect) for other in block)]
        blocks = [block for block in blocks if block not in joined]
        blocks.append([other for block in joined for other in block] + [line])
    return [line for block in _by_rows(blocks) for [line] in _by_rows([[line] for line in block])]


def _adjoin(one: Line, other: Line, aspect: float) -> bool:
    a, b = one.box, other.box
    across = (max(a[0], b[0]) - min(a[2], b[2])) * aspect  # the gaps, in image heights; negative where they overlap
    down = max(a[1], b[1]) - min(a[3], b[3])
    size = min(a[3] - a[1], b[3] - b[1], (a[2] - a[0]) * aspect, (b[2] - b[0]) * aspect)
    return across < 0 and down < 0.6 * size


def _by_rows(blocks: list[list[Line]]) -> list[list[Line]]:
    """Top to bottom; left to right among blocks that share half of the shorter one's height."""
    rows: list[list[list[Line]]] = []
    for block in sorted(blocks, key=lambda block: _span(block)[0]):
        top, bottom = _span(block)
        above, below = _span(rows[-1][0]) if rows else (0, 0)
        if rows and min(bottom, below) - top > 0.5 * min(bottom - top, below - above):
            rows[-1].append(block)
        else:
            rows.append([block])
    return [block for row in rows for block in sorted(row, key=lambda block: min(line.box[0] for line in block))]


def _span(block: list[Line]) -> tuple[float, float]:
    return min(line.box[1] for line in block), max(line.box[3] for line in block)


def across_frames(frames: Iterable[Sequence[Line]]) -> list[Line]:
    """Each caption once, in order of appearance. Of a caption that grows or is misread, the fullest reading."""
    kept: list[Line] = []
    for lines in frames:
        earlier = list(range(len(kept)))
        for line in lines:
            same = next((index for index in earlier if _same_caption(kept[index], line)), None)
            if same is None:
                kept.append(line)
            else:
                earlier.remove(same)
                kept[same] = max(kept[same], line, key=lambda line: len(line.text.replace(" ", "")) * line.score**4)
    return kept


def _same_caption(one: Line, other: Line) -> bool:
    short, long = sorted(("".join(line.text.casefold().split()) for line in (one, other)), key=len)
    # Two sure readings that differ by a word are two captions; an unsure one may differ more and be a misreading.
    alike = 0.85 if min(one.score, other.score) > 0.97 else 0.5
    return short in long or SequenceMatcher(None, short, long).ratio() >= alike


def in_order_with_columns(lines: Sequence[Line], aspect: float) -> list[Line]:
    """`in_reading_order`, in which columns that stand side by side are one block. `aspect` is width over height."""
    blocks: list[list[Line]] = []
    columns = [line for line in lines if _is_column(line, aspect)]
    columns += [line for line in lines if len(line.text) == 1 and any(_follows(line, other) for other in columns)]
    for column in sorted(dict.fromkeys(columns), key=lambda line: line.box[1]):
        if blocks and column.box[1] + _width(column) * aspect / 2 < max(line.box[3] for line in blocks[-1]):
            blocks[-1].append(column)
        else:
            blocks.append([column])
    outlines = {_outline(block): _right_to_left(block) for block in blocks}
    ordered = in_reading_order([*(line for line in lines if line not in columns), *outlines], aspect)
    return [line for place in ordered for line in outlines.get(place, [place])]


def _width(line: Line) -> float:
    return line.box[2] - line.box[0]


def _is_column(line: Line, aspect: float) -> bool:
    wide_letters = sum(unicodedata.east_asian_width(letter) in ("W", "F") for letter in line.text)
    return wide_letters > 1 and line.box[3] - line.box[1] > 1.2 * _width(line) * aspect


def _follows(character: Line, column: Line) -> bool:
    """A column of one character is as wide as it is tall, so only its place beside another tells."""
    gap = max(character.box[0], column.box[0]) - min(character.box[2], column.box[2])
    return gap < _width(column) and character.box[1] < column.box[3] and column.box[1] < character.box[3]


def _outline(block: list[Line]) -> Line:
    lefts, tops, rights, bottoms = zip(*(line.box for line in block), strict=True)
    return Line("", 0, (min(lefts), min(tops), max(rights), max(bottoms)))


def _right_to_left(block: list[Line]) -> list[Line]:
    """A column that a space parts into several lines is read from its top."""
    columns: list[list[Line]] = []
    for line in sorted(block, key=lambda line: -line.box[2]):
        if columns and line.box[0] + _width(line) / 2 > columns[-1][0].box[0]:
            columns[-1].append(line)
        else:
            columns.append([line])
    return [line for column in columns for line in sorted(column, key=lambda line: line.box[1])]
