"""The other side of speed.py, which starts it in the peers' own environment, once for each job.

Each line on standard input has dialogues and their memes. The answer is the processor seconds and the peak memory.
"""

import json
import resource
import sys
import time
from collections.abc import Callable
from functools import cache
from tempfile import TemporaryDirectory

import torch
from sentence_transformers import CrossEncoder, SentenceTransformer

Examples = list[tuple[str, list[str]]]
Work = Callable[[Examples], object]


def cross_encoder(backbone: str) -> Work:
    encoder = CrossEncoder(backbone, num_labels=1, max_length=160, device="cpu")
    return lambda examples: encoder.rank(*examples[0], top_k=10, show_progress_bar=False)


def bi_encoder(backbone: str) -> Work:
    """The memes' vectors are computed in the first call, which is not timed."""
    encoder = SentenceTransformer(backbone, device="cpu")
    options = {"convert_to_tensor": True, "normalize_embeddings": True, "show_progress_bar": False}
    kept = cache(lambda memes: encoder.encode(list(memes), **options))
    return lambda examples: (kept(tuple(examples[0][1])) @ encoder.encode(examples[0][0], **options)).topk(10)


def bi_encoder_int8(backbone: str) -> Work:
    """What sentence-transformers' ONNX int8 back end runs, called directly, which spares it that library's overhead."""
    import onnxruntime
    from onnxruntime.quantization import QuantType, quantize_dynamic
    from transformers import AutoModel, AutoTokenizer

    class Vector(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = AutoModel.from_pretrained(backbone, attn_implementation="eager")

        def forward(self, ids: torch.Tensor) -> torch.Tensor:
            return torch.nn.functional.normalize(self.model(ids).last_hidden_state.mean(dim=1))[0]

    tokenizer = AutoTokenizer.from_pretrained(backbone).backend_tokenizer
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    with TemporaryDirectory() as folder:
        free = {"input_names": ["ids"], "dynamic_axes": {"ids": {1: "tokens"}}}
        torch.onnx.export(Vector().eval(), (torch.tensor([[0, 5, 2]]),), f"{folder}/exact.onnx", dynamo=False, **free)
        quantize_dynamic(f"{folder}/exact.onnx", f"{folder}/int8.onnx", ["MatMul"], weight_type=QuantType.QInt8)
        session = onnxruntime.InferenceSession(f"{folder}/int8.onnx", options)

    def encode(text: str) -> torch.Tensor:
        return torch.from_numpy(session.run(None, {"ids": [tokenizer.encode(text).ids]})[0])

    kept = cache(lambda memes: torch.stack(list(map(encode, memes))))
    return lambda examples: (kept(tuple(examples[0][1])) @ encode(examples[0][0])).topk(10)


def training_step(backbone: str) -> Work:
    encoder = CrossEncoder(backbone, num_labels=1, max_length=160, device="cpu")
    model = encoder.model
    model.base_model.embeddings.word_embeddings.weight.requires_grad = False
    optimizer = torch.optim.AdamW([parameter for parameter in model.parameters() if parameter.requires_grad], lr=1e-5)
    model.eval()  # no dropout, as on our side

    def step(examples: Examples) -> None:
        dialogues, memes = zip(*[(dialogue, meme) for dialogue, memes in examples for meme in memes], strict=True)
        batch = encoder.tokenizer(list(dialogues), list(memes), padding=True, return_tensors="pt")
        logits = model(**batch).logits.reshape(len(examples), -1)
        (-logits.log_softmax(dim=1)[:, 0].mean()).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)  # as on our side
        optimizer.step()
        optimizer.zero_grad()

    return step


def main(job: str, backbone: str, threads: int) -> None:
    torch.set_num_threads(threads)
    work = {"cross": cross_encoder, "bi": bi_encoder, "bi-int8": bi_encoder_int8, "train": training_step}[job](backbone)
    for line in sys.stdin:
        examples = json.loads(line)
        started = time.process_time()
        work(examples)
        seconds = time.process_time() - started
        print(json.dumps([seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss]), flush=True)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
