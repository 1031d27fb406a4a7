"""The PyTorch side of sight_speed.py and library_quality.py, which start it in the peers' own environment.

Each line on standard input names an image or gives a text, and is answered with the processor's seconds and its vector.
"""

import json
import sys
import time

import torch
from PIL import Image
from transformers import AutoImageProcessor, AutoModel, AutoTokenizer

NAME = "google/siglip2-base-patch16-224"


def main() -> None:
    torch.set_num_threads(1)
    model, tokenizer = AutoModel.from_pretrained(NAME), AutoTokenizer.from_pretrained(NAME)
    processor = AutoImageProcessor.from_pretrained(NAME)
    for line in sys.stdin:
        side, given = json.loads(line)
        started = time.process_time()
        with torch.inference_mode():
            if side == "image":
                frame = Image.open(given).convert("RGBA")
                image = Image.alpha_composite(Image.new("RGBA", frame.size, "white"), frame).convert("RGB")
                output = model.vision_model(**processor(image, return_tensors="pt"))
            else:
                ids = tokenizer(given.lower(), padding="max_length", max_length=64, truncation=True).input_ids
                output = model.text_model(torch.tensor([ids]))
        vector = torch.nn.functional.normalize(output.pooler_output)[0]
        print(json.dumps([time.process_time() - started, vector.tolist()]), flush=True)


if __name__ == "__main__":
    main()
