"""Record what `transformers` makes of a fixed picture and fixed texts, for tests/embeddings/test_siglip.py.

    python tools/recording/record_siglip_outputs.py TINY

Run it where PyTorch and transformers are installed, which plato2's own environment is not. TINY is the folder that
`python tests/fixtures/siglip.py TINY` writes.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from safetensors.numpy import save_file
from transformers import AutoImageProcessor, AutoModel, AutoTokenizer

FOLDER = Path(__file__).parents[2] / "tests" / "checkpoints" / "recorded"
REAL = "google/siglip2-base-patch16-224"
TEXTS = ["a happy cat", "谢 谢 你"]
TINY_IDS = [[3, 6, 4, 1, 0, 0, 0, 0], [8, 8, 9, 1, 0, 0, 0, 0]]


def outputs(source: str, image: Image.Image, ids: torch.Tensor) -> dict[str, np.ndarray]:
    pixels = AutoImageProcessor.from_pretrained(source, backend="pil")(image, return_tensors="pt")["pixel_values"]
    with torch.no_grad():
        result = AutoModel.from_pretrained(source)(input_ids=ids, pixel_values=pixels)
    found = {"ids": ids, "image": result.image_embeds, "text": result.text_embeds, "logits": result.logits_per_image}
    return {name: tensor.contiguous().numpy() for name, tensor in found.items()}


def main(tiny: str) -> None:
    colours = np.random.default_rng(0).integers(256, size=(5, 7, 3), dtype=np.uint8)
    image = Image.fromarray(colours.repeat(12, axis=0).repeat(12, axis=1))
    ids = AutoTokenizer.from_pretrained(REAL)(TEXTS, padding="max_length", max_length=64, return_tensors="pt").input_ids
    models = {"tiny": outputs(tiny, image, torch.tensor(TINY_IDS)), "real": outputs(REAL, image, ids)}
    arrays = {f"{model}.{name}": array for model, found in models.items() for name, array in found.items()}
    save_file(arrays | {"colours": colours}, FOLDER / "siglip.safetensors")


if __name__ == "__main__":
    main(sys.argv[1])
