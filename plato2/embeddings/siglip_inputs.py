"""What SigLIP's towers read: an image as patches, and a text as a fixed number of tokens."""

import string
import unicodedata
from pathlib import Path

import numpy as np
from PIL import Image
from pydantic import BaseModel, PositiveFloat

from plato2.errors import UserError
from plato2.images.decoding import ImageSource, flatten, opened
from plato2.models.siglip_shapes import ImageShape
from plato2.text.tokenizer import MAX_CHARACTERS

# SigLIP 2's, SigLIP's, and the same in another format, which takes seven times the memory and two seconds to load.
TOKENIZER_FILES = ("tokenizer.model", "spiece.model", "tokenizer.json")

_FRAMES = 3
_SAME_FRAME = 4  # the mean difference of two frames, in levels out of 255, under which one stands for both


class Preprocessing(BaseModel):
    """As in `preprocessor_config.json`."""

    image_mean: tuple[float, float, float] = (0.5, 0.5, 0.5)
    image_std: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (0.5, 0.5, 0.5)
    resample: Image.Resampling = Image.Resampling.BICUBIC


def image_inputs(image: ImageSource, shape: ImageShape, preprocessing: Preprocessing) -> list[np.ndarray]:
    """[patches, 3 × their pixels] for a still image, or for each of up to three frames spread over an animation."""
    side = shape.image_size
    with opened(image) as clip:
        indexes = sorted({(2 * part + 1) * clip.count // (2 * _FRAMES) for part in range(_FRAMES)})
        squeezed = [
            np.asarray(flatten(frame).resize((side, side), preprocessing.resample), np.float32)
            for frame in clip.decode(indexes, 3 * side)
        ]
    kept: list[np.ndarray] = []
    for pixels in [frame for frame in squeezed if np.ptp(frame, axis=(0, 1)).any()] or squeezed:  # not the blank ones
        if all(np.abs(pixels - other).mean() >= _SAME_FRAME for other in kept):
            kept.append(pixels)
    return [_patches((pixels / 255 - preprocessing.image_mean) / preprocessing.image_std, shape) for pixels in kept]


def _patches(pixels: np.ndarray, shape: ImageShape) -> np.ndarray:
    grid, patch = shape.grid, shape.patch_size
    cut = pixels[: grid * patch, : grid * patch].reshape(grid, patch, grid, patch, 3)
    return cut.transpose(0, 2, 4, 1, 3).reshape(grid**2, -1).astype(np.float32)


class SiglipTokenizer:
    def __init__(self, folder: Path, length: int) -> None:
        self._length = length
        self.file = next((folder / name for name in TOKENIZER_FILES if (folder / name).is_file()), folder)
        try:
            if self.file.suffix == ".json":
                import tokenizers

                parsed = tokenizers.Tokenizer.from_file(str(self.file))
                parsed.no_padding()
                parsed.encode_special_tokens = True
                self._encode, id_of = lambda text: parsed.encode(text, add_special_tokens=False).ids, parsed.token_to_id
                self._first_version = id_of("<eos>") is None
            else:
                from sentencepiece import SentencePieceProcessor

                pieces = SentencePieceProcessor(model_proto=self.file.read_bytes())
                self._encode, id_of = pieces.encode, pieces.piece_to_id
                self._first_version = id_of("<eos>") == pieces.unk_id()
        except Exception as error:  # the libraries raise nothing narrower
            raise UserError(f"{self.file}: not a tokenizer ({error}); copy or download it again") from None
        self._end, self._padding = map(id_of, ("</s>", "</s>") if self._first_version else ("<eos>", "<pad>"))

    def encode(self, text: str) -> list[int]:
        """Always `length` ids. The model was trained on lower case, and the first version on no punctuation."""
        text = unicodedata.normalize("NFC", text[:MAX_CHARACTERS].encode(errors="ignore").decode()).lower()
        if self._first_version:
            text = text.translate(str.maketrans("", "", string.punctuation))
        ids = [*self._encode(" ".join(text.split()))[: self._length - 1], self._end]
        return ids + [self._padding] * (self._length - len(ids))
