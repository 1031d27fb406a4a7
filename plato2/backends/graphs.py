"""ONNX graphs without weights, and filling them from a checkpoint a tensor at a time.

Such a graph takes each weight as an input, under its name in the Paddle network. Those of the default models ship in
graphs/, so that their first use needs neither Paddle nor memory for a whole model. tools/trace_graphs.py makes them.
"""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from pydantic import BaseModel
from safetensors import safe_open

from plato2.backends.onnx_runtime import WORDS
from plato2.errors import UserError

FOLDER = Path(__file__).with_name("graphs")

_INLINE_BYTES = 64  # axes and shapes, which ONNX Runtime must find in the graph itself
_ALIGNMENT = 64  # bytes; a mapped tensor is used where it lies
_WORD_ROWS = 8192  # copied at once: 25 MB of SigLIP's table of 786 MB


def shipped_graph(name: str, shape: BaseModel) -> onnx.ModelProto | None:
    """The graph of that name, if it was traced from a network of this shape."""
    model = onnx.load(FOLDER / f"{name}.onnx")
    return model if type(shape).model_validate_json(model.doc_string) == shape else None


def ship_graph(name: str, shape: BaseModel, model: onnx.ModelProto) -> None:
    model.doc_string = shape.model_dump_json()
    onnx.save(model, FOLDER / f"{name}.onnx")


def fill(graph: onnx.ModelProto, weights: Mapping[str, np.ndarray], path: Path) -> Path:
    """Write a network that runs: the graph at `path`, and beside it the weights, which ONNX Runtime maps.

    Gives the weights' file.
    """
    model, data = onnx.ModelProto(), path.with_suffix(".weights")
    model.CopyFrom(graph)
    del model.graph.input[:]
    model.graph.input.extend(given for given in graph.graph.input if given.name not in weights)
    with data.open("wb") as file:
        for name in dict.fromkeys(name for node in model.graph.node for name in node.input if name in weights):
            array = weights[name]
            array = np.asarray(array, np.float32 if array.dtype.kind not in "iu" else None, order="C")
            if array.nbytes <= _INLINE_BYTES:
                model.graph.initializer.append(numpy_helper.from_array(array, name))
                continue
            file.write(bytes(-file.tell() % _ALIGNMENT))
            tensor = model.graph.initializer.add(name=name, dims=array.shape, data_location=onnx.TensorProto.EXTERNAL)
            tensor.data_type = helper.np_dtype_to_tensor_dtype(array.dtype)
            for key, value in {"location": data.name, "offset": file.tell(), "length": array.nbytes}.items():
                tensor.external_data.add(key=key, value=str(value))
            file.write(array.data)
    path.write_bytes(model.SerializeToString())
    return data


def copy_words(checkpoint: Path, ending: str, shape: tuple[int, int], folder: Path, dtype: type) -> None:
    """Copy the word table, whose name has that ending, from a safetensors file into an export."""
    with safe_open(checkpoint, framework="numpy") as stored:
        [name] = (name for name in stored.keys() if name.endswith(ending))  # noqa: SIM118 - it is no dictionary
        if (found := tuple(stored.get_slice(name).get_shape())) != shape:
            raise UserError(f"{checkpoint}: the weight {name} has shape {list(found)}, not {list(shape)}")
    with (folder / WORDS).open("wb") as file:
        header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        for start in range(0, shape[0], _WORD_ROWS):
            # Opened anew, as the pages that a mapping has touched count as memory.
            with safe_open(checkpoint, framework="numpy") as stored:
                file.write(stored.get_slice(name)[start : min(start + _WORD_ROWS, shape[0])].astype(dtype).data)
