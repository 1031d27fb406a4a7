"""PP-OCR's two networks: one finds the lines of text, and the other reads each.

The ONNX form runs in the same way in both installs. PaddleOCR or RapidOCR, whichever is there, outlines the lines.
"""

import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from PIL import Image

from plato2.errors import UserError
from plato2.ocr.weights import DEFAULT_MODEL, Network, has_paddleocr, import_paddleocr

Detector = Callable[[Image.Image], np.ndarray]  # sides in multiples of 32, to [lines, 4, 2] corners, clockwise
Reader = Callable[[Sequence[Image.Image]], list[tuple[str, float]]]  # straight lines, to their texts and scores

LONGEST_SIDE = 4000
LINE_HEIGHT = 48
_OUTLINES = {"thresh": 0.3, "box_thresh": 0.6, "unclip_ratio": 1.5}  # PaddleOCR's defaults
_IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
_LINES_AT_ONCE = 8  # on Paddle. The chances of the alphabet's 18,000 letters take 30 MB for the widest line
_MARGIN = 16  # blank pixels after a line. PaddleOCR pads it to 320, and each pixel costs the same


def detector(network: Network, threads: int) -> Detector:
    if not network.onnx:
        finder = _on_paddle(
            "TextDetection", network, threads, limit_type="max", limit_side_len=LONGEST_SIDE, **_OUTLINES
        )
        return lambda image: np.reshape(finder.predict(_bgr(image))[0]["dt_polys"], (-1, 4, 2))
    run, outline = _on_onnx_runtime(network, threads), _outliner()
    steps = network.settings.get("PreProcess", {}).get("transform_ops", [])
    scaling = _IMAGENET | next((step["NormalizeImage"] for step in steps if step.get("NormalizeImage")), {})
    mean, deviation = (255 * np.array(scaling[name], np.float32)[:, None, None] for name in _IMAGENET)
    return lambda image: np.reshape(outline(run((_planes(image) - mean) / deviation)), (-1, 4, 2))


def reader(network: Network, threads: int) -> Reader:
    if not network.onnx:
        recogniser = _on_paddle("TextRecognition", network, threads)
        return lambda strips: [
            (found["rec_text"], found["rec_score"])
            for found in recogniser.predict(list(map(_bgr, strips)), batch_size=_LINES_AT_ONCE)
        ]
    run = _on_onnx_runtime(network, threads)
    alphabet = np.array(["", *map(str, network.settings["PostProcess"]["character_dict"]), " "])  # blank comes first
    leftwards = "arabic" in network.name

    def read(strip: Image.Image) -> tuple[str, float]:
        # One line at a time: on a CPU a batch is no quicker for each pixel, and is padded to its longest line.
        [chances] = run(np.pad(_planes(strip) / 127.5 - 1, ((0, 0), (0, 0), (0, _MARGIN))))  # [steps, alphabet]
        best = chances.argmax(axis=1)
        [steps] = np.nonzero((best != 0) & (np.diff(best, prepend=0) != 0))  # a letter lasts until the next differs
        text = "".join(alphabet[best[steps]])
        return _in_logical_order(text) if leftwards else text, float(chances[steps, best[steps]].mean()) if text else 0

    return lambda strips: list(map(read, strips))


def _on_onnx_runtime(network: Network, threads: int) -> Callable[[np.ndarray], np.ndarray]:
    import onnxruntime

    from plato2.ocr.int8 import quantised

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4  # faults come as exceptions
    options.enable_cpu_mem_arena = False  # it keeps what the largest picture needed, for each core
    options.enable_mem_pattern = False  # it keeps a plan for every size of input
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # or one network's threads slow the other
    assert network.onnx
    measured = network.name.startswith(DEFAULT_MODEL)  # others may not bear 8 bits
    session = onnxruntime.InferenceSession(
        quantised(network.onnx) if measured else network.onnx, options, ["CPUExecutionProvider"]
    )
    name = session.get_inputs()[0].name
    return lambda planes: session.run(None, {name: planes[None]})[0]


def _outliner() -> Callable[[np.ndarray], np.ndarray]:
    """From the detector's [1, 1, height, width] chances of text to each line's corners."""
    if has_paddleocr():
        import_paddleocr()
        from paddlex.inference.models.text_detection.processors import DBPostProcess

        paddle = DBPostProcess(**_OUTLINES)
        return lambda chances: paddle([chances], [(*chances.shape[2:], 1, 1)])[0][0]
    from rapidocr.ch_ppocr_det.utils import DBPostProcess

    rapid = DBPostProcess(**_OUTLINES)

    def outline(chances: np.ndarray) -> np.ndarray:
        # Its `__call__` would also reorder and clip the corners, and the two installs would read differently.
        height, width = chances.shape[2:]
        return rapid.boxes_from_bitmap(chances[0, 0], chances[0, 0] > rapid.thresh, width, height)[0]

    return outline


def _in_logical_order(text: str) -> str:
    from bidi.algorithm import get_display

    return str(get_display(text))


def _on_paddle(kind: str, network: Network, threads: int, **options: Any) -> Any:
    if not has_paddleocr():
        raise UserError("it needs inference.onnx, as Paddle's form runs only in the full install")
    return getattr(import_paddleocr(), kind)(
        model_name=network.name,
        model_dir=str(network.folder),
        enable_mkldnn=False,  # oneDNN crashes on Paddle 3.3
        cpu_threads=threads,
        device=_device(),
        **options,
    )


def _device() -> str:
    """PaddleX takes the first GPU, where Paddle's launcher has given each worker its own."""
    from paddlex.utils.device import get_default_device

    device, selected = get_default_device(), os.environ.get("FLAGS_selected_gpus", "").partition(",")[0]  # noqa: SIM112
    return f"gpu:{selected}" if device.startswith("gpu") and selected.isdecimal() else device


def _bgr(image: Image.Image) -> np.ndarray:
    return np.ascontiguousarray(np.asarray(image)[..., ::-1])


def _planes(image: Image.Image) -> np.ndarray:
    """[blue, green and red, height, width]"""
    return np.array(image.split()[::-1], np.float32)
