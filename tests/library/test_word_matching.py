import pytest
from hypothesis import given
from hypothesis import strategies as st

from plato2.library.word_matching import fold, query_spelling, spelling


@pytest.mark.parametrize(
    ("traditional", "simplified"),
    [
        ("為什麼", "为什么"),
        ("爲什麽", "为什么"),
        ("睡著了", "睡着了"),
        ("心裡", "心里"),
        ("心裏", "心里"),
        ("衞生", "卫生"),
    ],
)
def test_both_ways_of_writing_chinese_are_spelt_alike(traditional, simplified):
    assert spelling(traditional) == query_spelling(simplified)


@given(*2 * [st.text("乾隆燥著名睡後皇頭髮發")])
def test_a_character_is_folded_alike_whatever_stands_beside_it(left, right):
    assert fold(left + right) == fold(left) + fold(right)


def test_an_entry_is_spelt_with_what_its_emoji_means_and_shows_and_a_query_with_what_it_means():
    assert {"💀", "hilarious", "skull"} <= set(spelling("💀").split())
    assert {"😂", "laughing"} <= set(query_spelling("😂").split())
    assert "tears" not in query_spelling("😂")
    assert query_spelling("👍🏽") == query_spelling("👍")
