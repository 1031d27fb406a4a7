"""Descriptions from a vision model at an OpenAI-compatible address."""

import base64
import io
import os
from dataclasses import dataclass

from PIL import Image

from plato2.errors import UserError
from plato2.library.entry import MAX_FIELD_CHARACTERS, storable

KEY_VARIABLE = "PLATO2_VISION_KEY"
_PROMPT = (
    "Describe this meme or sticker for a search index, in two plain sentences: what it shows, and what someone who "
    "sends it means. Write in the language of its text, or in English if it has none."
)
_LONGEST_SIDE = 768
_REFUSED_IMAGE = (400, 413, 415, 422)
_SECONDS_TO_ANSWER = 900  # on a busy CPU, even the smallest model takes minutes for an image
_TO_CHECK = {401: KEY_VARIABLE, 404: "that the address ends in /v1, and the model's name", 429: "your quota"}
_ANY_CAUSE = f"the model's name, the server's log and {KEY_VARIABLE}"  # transformers gives 500 for an unknown name


class Undescribed(UserError):
    """The model gave no description of one image; it may well describe the next."""


@dataclass(frozen=True)
class VisionModel:
    url: str  # such as http://localhost:11434/v1
    name: str

    def describe(self, image: Image.Image) -> str:
        import httpx

        address = self.url.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
        content = [{"type": "text", "text": _PROMPT}, {"type": "image_url", "image_url": {"url": _data_url(image)}}]
        key = os.environ.get(KEY_VARIABLE, "").strip()
        try:
            response = httpx.post(
                address,
                json={"model": self.name, "messages": [{"role": "user", "content": content}]},
                headers={"Authorization": f"Bearer {key}"} if key else {},
                timeout=httpx.Timeout(_SECONDS_TO_ANSWER, connect=10),
            )
        except httpx.UnsupportedProtocol:
            raise UserError(f"{self.url}: must start with http:// or https://") from None
        except httpx.ReadTimeout:
            raise UserError(
                f"{address}: took over {_SECONDS_TO_ANSWER} seconds for one image; use a smaller model or a GPU, then "
                "run this again to go on"
            ) from None
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            raise UserError(f"{address}: no answer ({type(error).__name__}); check it, then run this again") from None
        said = " ".join((response.text.replace(key, "…") if key else response.text).split())[:200]
        if response.status_code in _REFUSED_IMAGE:
            raise Undescribed(f"the vision model answered {response.status_code}: {said}")
        if not response.is_success:
            raise UserError(
                f"{address}: answered {response.status_code} ({said or response.reason_phrase}); check "
                f"{_TO_CHECK.get(response.status_code, _ANY_CAUSE)}, then run this again to go on"
            )
        try:
            answer = response.json()["choices"][0]["message"]["content"]
        except (ValueError, LookupError, TypeError):
            raise UserError(f"{address}: the answer is not a chat completion; check the address") from None
        if not isinstance(answer, str) or not answer.strip():
            raise Undescribed("the vision model gave no text")
        return storable(answer).strip()[:MAX_FIELD_CHARACTERS]


def _data_url(image: Image.Image) -> str:
    small = image.convert("RGB")
    small.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    encoded = io.BytesIO()
    small.save(encoded, "JPEG", quality=85)
    return "data:image/jpeg;base64," + base64.b64encode(encoded.getvalue()).decode()
