import pytest

from plato2.text.emoji import emoji_to_words


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("😂😂🤣", "haha, laughing, so funny"),
        ("made it🎉", "made it hooray, congratulations, celebrating"),
        ("👍🏽", "great, thumbs up"),
        ("🤦🏻‍♀️", "facepalm, speechless"),
        ("❤️", "love you"),
        ("我的🐱", "我的 cat"),
        ("🏃🏾", "person running"),
    ],
)
def test_an_emoji_becomes_what_people_mean_by_it(text, words):
    assert emoji_to_words(text) == words


@pytest.mark.parametrize("text", ["", "two  spaces\n", "★ 1 #", "你好，世界"])
def test_other_text_is_untouched(text):
    assert emoji_to_words(text) == text
