import pytest

from plato2.memes.meme import title_of


@pytest.mark.parametrize(
    ("name", "title"),
    [
        ("漂亮0.gif", "漂亮"),
        ("OK1.gif", "OK"),
        ("666.gif", "666"),
        ("1002.jpeg", "1002"),
        ("6.gif", "6"),
        ("top10.PNG", "top10"),
        ("so tired 2.webp", "so tired"),
        ("pack/no-extension", "no-extension"),
        ("Mr. Bean", "Mr. Bean"),
        ("man\u0303ana.png", "ma\u00f1ana"),
    ],
)
def test_a_title_is_the_stem_less_its_variant_digit(name, title):
    assert title_of(name) == title
