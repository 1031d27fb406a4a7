"""What a message denies. To a sentence encoder, "I'm not hungry" is very like "hungry"."""

import re

_ENGLISH = re.compile(
    r"(?:\bnot|\bnever|n't|\bdont|\bno longer)"
    r"(?: (?:so|very|really|that|too|even|at all|an?|be|feel|feeling|want|wanna|need|to|going))* ([a-z]{3,})"
)
# 要不要 and 好不好 are questions, and 特别 or 别人 deny nothing.
_CHINESE = re.compile(
    r"(?<![特分告区])(?:(.)[不没]\1|[不没别](?![人的错过])[太很想要是有再会用那么怎]*([^\W了啊呀啦吧呢吗哦的a-z0-9]{1,2}))"
)
_STEM = 5  # letters


def denied_words(text: str) -> list[str]:
    """The start of each word that directly follows a negation, in a lower-case text."""
    return [word[:_STEM] for word in _ENGLISH.findall(text)] + [word for _, word in _CHINESE.findall(text) if word]


def affirms(text: str, denied: list[str]) -> bool:
    """Whether `text` has one of the words, and does not deny it too."""
    for word in denied:
        if word in text and (not word.isascii() or re.search(rf"\b{word}", text)) and word not in denied_words(text):
            return True
    return False
