import pytest
from hypothesis import given
from hypothesis import strategies as st

from plato2.ocr.reading import Line, in_order_with_columns


def column(text, left, top=0.2):
    return Line(text, 1.0, (left, top, left + 0.08, top + 0.08 * len(text)))


def row(text, top, left=0.1):
    return Line(text, 1.0, (left, top, left + 0.08 * len(text), top + 0.08))


LAYOUTS = {
    "a caption above and below": [row("今天", 0.02), column("明天再说", 0.7), column("好不好", 0.6), row("拜拜", 0.9)],
    "on both sides of a face": [column("生活不易", 0.9), column("猫猫叹气", 0.02)],
    "each starting lower": [column("我想", 0.8, 0.1), column("我不想", 0.7, 0.18), column("算了吧", 0.6, 0.3)],
    "a last column of one character": [column("你说得都", 0.5), column("对", 0.4)],
    "a space within a column": [column("不行", 0.8, 0.1), column("真的", 0.81, 0.35), column("完全不可以呀", 0.7, 0.1)],
    "two panels, one above the other": [
        *(column("上面右", 0.5, 0.05), column("上面左", 0.4, 0.05)),
        *(column("下面右", 0.9, 0.6), column("下面左", 0.8, 0.6)),
    ],
    "rows side by side": [row("左边", 0.4), row("右边", 0.4, 0.6)],
    "English on its side": [column("left", 0.1), column("right", 0.8)],
}


@pytest.mark.parametrize("layout", LAYOUTS)
@given(st.data())
def test_columns_are_read_from_the_right_and_rows_from_the_left(layout, data):
    assert in_order_with_columns(data.draw(st.permutations(LAYOUTS[layout])), 1.0) == LAYOUTS[layout]
