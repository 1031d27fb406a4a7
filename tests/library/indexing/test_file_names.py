import random
import string

import pytest

from plato2.library.indexing.file_names import usable_title


@pytest.mark.parametrize("name", ["ikksi8.jpg", "skouf7.jpg", "ikksi.png", "skouf.png", "yofbiu.jpg", "yovxa2.jpg"])
def test_a_short_id_that_can_be_pronounced_is_no_title(name):
    assert usable_title(name) == ""


@pytest.mark.parametrize(
    "word", ["thanks", "sleepy", "shrug", "gracias", "bonjour", "danke", "kaixin", "jiayou", "kawaii", "hmmmm", "yyds"]
)
def test_a_short_word_is_a_title_also_with_a_variants_digit(word):
    assert usable_title(f"{word}.png") == usable_title(f"{word}2.png") == word


@pytest.mark.parametrize(
    "name",
    ["upload", "blob", "unknown.png", "AnimatedSticker (3).tgs", "VID-20240131-WA0001.mp4", "video_2024-01-31.mp4"],
)
def test_a_name_that_a_client_or_an_app_gives_every_file_is_no_title(name):
    assert usable_title(name) == ""


def test_few_random_ids_of_six_characters_become_titles():
    draw = random.Random(1)
    names = ["".join(draw.choices(string.ascii_lowercase + string.digits, k=6)) + ".jpg" for _ in range(3000)]
    assert sum(bool(usable_title(name)) for name in names) < 0.015 * len(names)
