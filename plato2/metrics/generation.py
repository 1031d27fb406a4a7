"""Task 1's metrics, as the challenge's scorer defines them."""

from collections.abc import Sequence
from statistics import fmean

from nltk.translate.bleu_score import SmoothingFunction, sentence_bleu
from nltk.util import ngrams

from plato2.text.chinese import words


def generation_scores(replies: Sequence[str], references: Sequence[str], language: str) -> dict[str, float]:
    """In percent. BLEU is the mean over sentences. DIST-n is the distinct n-grams per token of all replies joined."""
    by_reply = bleu_scores(replies, references, language)
    scores = {name: fmean(one[name] for one in by_reply) for name in ("BLEU-2", "BLEU-4")}
    joined = [token for reply in replies for token in _tokens(reply, language)]
    for n in (1, 2):
        scores[f"DIST-{n}"] = 100 * len(set(ngrams(joined, n))) / max(1, len(joined))
    return scores


def bleu_scores(replies: Sequence[str], references: Sequence[str], language: str) -> list[dict[str, float]]:
    """Each reply's own."""
    smoothing = SmoothingFunction().method1
    said, expected = ([_tokens(text, language) for text in texts] for texts in (replies, references))
    return [
        {f"BLEU-{n}": 100 * sentence_bleu([truth], reply, [1 / n] * n, smoothing) for n in (2, 4)}
        for reply, truth in zip(said, expected, strict=True)
    ]


def _tokens(text: str, language: str) -> list[str]:
    """Characters in Chinese and words in English. In a mixture, Chinese characters and other words."""
    if language == "zh":
        return list("".join(text.split()))
    return text.split() if language == "en" else words(text)
