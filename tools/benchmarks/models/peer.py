"""The PyTorch side of speed.py, which starts it in the peers' own environment.

Each line on standard input names a job and its texts. The answer is its processor seconds and the peak memory.
"""

import json
import resource
import sys
import time

import torch
from sentence_transformers import CrossEncoder


def main(backbone: str, threads: int) -> None:
    torch.set_num_threads(threads)
    encoder = CrossEncoder(backbone, num_labels=1, max_length=160, device="cpu")
    model = encoder.model
    model.base_model.embeddings.word_embeddings.weight.requires_grad = False
    optimizer = torch.optim.AdamW([parameter for parameter in model.parameters() if parameter.requires_grad], lr=1e-5)
    model.eval()  # no dropout, as on our side
    for line in sys.stdin:
        job, examples = json.loads(line)
        started = time.process_time()
        if job == "rank":
            encoder.rank(*examples[0], show_progress_bar=False)
        else:
            dialogues, memes = zip(*[(dialogue, meme) for dialogue, memes in examples for meme in memes], strict=True)
            batch = encoder.tokenizer(list(dialogues), list(memes), padding=True, return_tensors="pt")
            logits = model(**batch).logits.reshape(len(examples), -1)
            (-logits.log_softmax(dim=1)[:, 0].mean()).backward()
            optimizer.step()
            optimizer.zero_grad()
        print(
            json.dumps([time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss]), flush=True
        )


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
