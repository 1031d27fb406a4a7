"""Record what `transformers` makes of a fixed picture, for tests/checkpoints/test_vision.py.

Run it where PyTorch and transformers are installed, which plato2's own environment is not.
"""

from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import save_file
from transformers import AutoModel

FOLDER = Path(__file__).parents[2] / "tests" / "checkpoints" / "recorded"


def main() -> None:
    colours = np.random.default_rng(0).integers(256, size=(7, 14, 3), dtype=np.uint8)
    pixels = (colours.repeat(32, axis=0).repeat(16, axis=1) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    batch = torch.tensor(pixels, dtype=torch.float32).permute(2, 0, 1)[None]
    with torch.no_grad():
        tokens = AutoModel.from_pretrained("facebook/dinov2-small")(batch).last_hidden_state[0]
        pooled = AutoModel.from_pretrained("microsoft/resnet-50")(batch).pooler_output
    outputs = {
        "colours": colours,
        "facebook/dinov2-small": torch.cat([tokens[0], tokens[1:].mean(dim=0)]).numpy(),
        "microsoft/resnet-50": pooled.flatten().numpy(),
    }
    save_file(outputs, FOLDER / "vision.safetensors")


if __name__ == "__main__":
    main()
