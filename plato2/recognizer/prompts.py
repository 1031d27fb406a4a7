"""What each label looks like, in words. The builtin recognizer compares an image with these, and knows nothing else."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from plato2.embeddings.siglip import BUILTIN, Siglip
from plato2.errors import UserError
from plato2.images.decoding import ImageSource
from plato2.memes.labels import LABELS, MEME, NON_MEME, STICKER, label_of
from plato2.models.prompt_classifier import PromptClassifier
from plato2.storage.cache import ImageCache, key_of

MAX_LABELS = 1000
# Added to the logit of a user's phrase. Otherwise "a movie poster" loses to non-meme, whose phrases cover posters.
_OWN_LABEL_LEAD = 2.0

PROMPTS: dict[str, tuple[str, ...]] = {
    MEME: (
        "an internet meme with a caption",
        "a funny picture with a joke written on it",
        "a meme with large text at the top and bottom",
        "a meme with several panels",
        "a meme with labels on the people in it",
        "a funny comic strip",
        "a joke about work, school or computers",
        "a funny social media post with a picture",
    ),
    STICKER: (
        "a chat sticker",
        "a cute cartoon sticker",
        "an emoji",
        "a reaction sticker with a few words",
        "a reaction gif",
        "a cut-out of a funny face on a plain background",
        "a chinese chat sticker",
        "微信表情包",
    ),
    NON_MEME: (
        "a photo",
        "a photo of an animal",
        "a photo of people",
        "a photo of an object",
        "a photo of a place",
        "a photo of food",
        "a selfie",
        "a poster",
        "a film poster",
        "an advertisement",
        "a book or album cover",
        "a screenshot of an application",
        "a window of a computer program, with menus and buttons",
        "a screenshot of a web page",
        "a screenshot of a video game",
        "a scanned document",
        "a chart or diagram",
        "a map",
        "a logo",
        "a painting",
    ),
}


def prompts_for(labels: str | Sequence[str]) -> dict[str, tuple[str, ...]]:
    """Each of a user's labels is its own phrase, but for the three above. A lone label competes with those three."""
    given = [labels] if isinstance(labels, str) else list(labels)
    if not given or not all(isinstance(label, str) and label.strip() for label in given):
        raise UserError('a label is blank or missing; give each as a phrase, such as "a screenshot of a tweet"')
    if len(given) > MAX_LABELS:
        raise UserError(f"{len(given):,} labels are too many; give at most {MAX_LABELS:,}")
    prompts: dict[str, tuple[str, ...]] = {}
    for label in map(str.strip, given):
        if (known := label_of(label)) in PROMPTS:
            prompts[str(known)] = PROMPTS[str(known)]
        elif label.casefold() not in map(str.casefold, prompts):
            prompts[label] = (label,)
    return prompts if len(prompts) > 1 else prompts | PROMPTS


class Prompted:
    """SigLIP, with some phrases for each label. An image's vector is the one that a library searches by."""

    def __init__(self, prompts: Mapping[str, Sequence[str]]) -> None:
        self.labels, self.siglip = tuple(prompts), Siglip.load()
        self._phrases = [(number, phrase) for number, label in enumerate(prompts) for phrase in prompts[label]]

    def identity(self) -> str:
        return f"{BUILTIN}-2-{key_of(ascii((self.siglip.identity, self._phrases)).encode())[:16]}"

    def describe(self, images: Sequence[ImageSource]) -> np.ndarray:
        return self.siglip.embed_images(images)

    @cached_property
    def classifier(self) -> PromptClassifier:
        scale, vectors = self.siglip.logit_scale, []
        cache = ImageCache(f"{self.siglip.identity}-phrases")  # so that later runs need no text tower
        for _, phrase in self._phrases:
            if not (stored := cache.get(key := key_of(ascii(phrase).encode()))):
                cache.put(key, stored := self.siglip.embed_texts([phrase]).astype("<f4").tobytes())
            vectors.append(np.frombuffer(stored, "<f4"))
        owners = np.array([number for number, _ in self._phrases])
        leads = np.where(np.isin(self.labels, LABELS), 0, _OWN_LABEL_LEAD)
        return PromptClassifier(scale * np.stack(vectors), owners, np.zeros((len(vectors[0]), len(leads))), leads)
