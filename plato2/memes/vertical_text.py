"""Reading order for Chinese and Japanese that is written in columns, which follow each other from right to left."""

import unicodedata
from collections.abc import Sequence

from plato2.memes.reading import Line, in_reading_order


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
