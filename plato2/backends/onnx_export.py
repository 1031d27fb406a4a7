"""A Paddle network as an ONNX file, or as a graph without its weights."""

import errno
import math
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import onnxruntime

from plato2.backends.export_cache import CannotExport
from plato2.backends.int8 import quantise
from plato2.backends.onnx_runtime import TOWER_INPUT, WORDS, Example, OnnxNetwork, input_names
from plato2.backends.paddle_network import PaddleNetwork, PaddleTower
from plato2.errors import UserError
from plato2.models.backbone import Backbone
from plato2.system.framework import InputSpec, Tensor, nn, paddle
from plato2.system.runtime import muted
from plato2.text.packing import Pack

_TOLERANCE = {False: 1e-4, True: 0.2}  # relative, for float32 and for int8
_MAX_BYTES = 2 * 1024**3 - 64 * 1024**2  # of one protocol buffer, in which the optimiser and the quantiser work
_COPIES, _GRAPHS = 4, 5_000_000  # on the disk meanwhile: copies of the weights, and further bytes


class _Flat(nn.Layer):
    """Takes its inputs as one list, and keeps Paddle from rewriting the network's source: tracing it is enough."""

    def __init__(self, layer: nn.Layer, call: Callable[[list[Tensor]], object]) -> None:
        super().__init__()
        self.layer = layer
        self._call: Callable[[list[Tensor]], object] = paddle.jit.not_to_static(call)

    def forward(self, inputs: list[Tensor]) -> object:
        return self._call(inputs)


def write_onnx(network: PaddleNetwork, examples: Sequence[Example], path: Path, int8: bool) -> None:
    """Export, and check the result on `examples`."""
    np.save(path.with_name(WORDS), _backbone_of(network).embeddings.word_embeddings.weight.numpy())
    _convert_network(network, examples[0], path, with_weights=True)
    if int8:
        quantise(path, examples)
    exported = OnnxNetwork(path)
    for example in examples:
        ours, theirs = (np.concatenate([one.ravel() for one in run(*example)]) for run in (network, exported))
        if not (error := np.linalg.norm(ours - theirs) / np.linalg.norm(ours)) <= _TOLERANCE[int8]:
            cure = "export without --int8" if int8 else "run it on Paddle"
            raise UserError(f"the exported model's output is {error:.1%} off, so nothing was written; {cure}")


def trace_network(network: PaddleNetwork, example: Example) -> onnx.ModelProto:
    """A graph for `graphs.fill`."""
    with TemporaryDirectory() as folder:
        _convert_network(network, example, path := Path(folder, "graph.onnx"), with_weights=False)
        return _with_our_names(onnx.load(path), network.layer, "")


def trace_tower(tower: PaddleTower, rows: tuple[int, int], prefix: str) -> onnx.ModelProto:
    """The same for a SigLIP tower, whose input has the shape `rows` and whose weights' names start with `prefix`."""
    flat = _Flat(tower.layer, lambda inputs: tower.layer(*inputs))
    with TemporaryDirectory() as folder:
        path = Path(folder, "graph.onnx")
        _convert(flat, [InputSpec(list(rows), "float32", TOWER_INPUT)], path, tanh_gelu=True, with_weights=False)
        return _with_our_names(onnx.load(path), tower.layer, prefix)


def _with_our_names(model: onnx.ModelProto, layer: nn.Layer, prefix: str) -> onnx.ModelProto:
    """Paddle numbers its parameters in the order in which the program happened to make them."""
    names = {parameter.name: prefix + name for name, parameter in layer.state_dict().items()}
    for given in model.graph.input:
        given.name = names.get(given.name, given.name)
    for node in model.graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]
    del model.graph.value_info[:]
    return model


def _backbone_of(network: PaddleNetwork) -> Backbone:
    return next(part for part in network.layer.sublayers(include_self=True) if isinstance(part, Backbone))


def _convert_network(network: PaddleNetwork, example: Example, path: Path, with_weights: bool) -> None:
    backbone = _backbone_of(network)
    pack, *others = example
    arrays = dict(zip(input_names(len(others)), [*pack, *others], strict=True))
    if not backbone.architecture.roles:  # Paddle refuses an input that nothing reads
        del arrays["roles"]
    arrays["ids"] = np.zeros((1, backbone.architecture.hidden), np.float32)
    inputs = [InputSpec([None] * array.ndim, str(array.dtype), name) for name, array in arrays.items()]

    def call(tensors: list[Tensor]) -> object:
        given = dict(zip(arrays, tensors, strict=True))
        return network.layer(Pack(*(given.pop(name, None) for name in Pack._fields)), *given.values())

    words, backbone.embeddings.word_embeddings = backbone.embeddings.word_embeddings, nn.Identity()
    try:
        _convert(
            _Flat(network.layer, call), inputs, path, backbone.architecture.activation == "gelu_tanh", with_weights
        )
    finally:
        backbone.embeddings.word_embeddings = words


def require_converter() -> None:
    try:
        with muted():
            import paddle2onnx  # noqa: F401
    except (ImportError, OSError, ValueError) as error:  # ValueError is its own complaint about Paddle's version
        raise CannotExport(
            f"exporting needs paddle2onnx, which does not load here ({' '.join(str(error).split())}); "
            "export on Linux or macOS and copy the folder, or run the model as it is"
        ) from None


def _convert(flat: _Flat, inputs: list[InputSpec], path: Path, tanh_gelu: bool, with_weights: bool) -> None:
    require_converter()
    if (size := 4 * sum(int(parameter.size) for parameter in flat.parameters())) > _MAX_BYTES:
        raise CannotExport("only models of under 2 GB can be exported; run this one on Paddle")
    # Asked beforehand, since paddle2onnx meets a full disk by ending the program without a word.
    if shutil.disk_usage(path.parent).free < (needed := _COPIES * size + _GRAPHS):
        raise OSError(errno.ENOSPC, f"exporting needs {math.ceil(needed / 1e6)} MB free there", str(path))
    flat.eval()
    with TemporaryDirectory(dir=path.parent) as folder, muted():
        import paddle2onnx

        traced, raw, optimised = (f"{folder}/{name}" for name in ("traced", "raw.onnx", "optimised.onnx"))
        with _plain_linear_layers():
            paddle.jit.save(paddle.jit.to_static(flat, input_spec=[inputs], full_graph=True), traced)
        opset = 20 if tanh_gelu else 17  # the first in which GELU is one operator
        paddle2onnx.export(f"{traced}.json", f"{traced}.pdiparams", raw, opset_version=opset, optimize_tool=None)
        if tanh_gelu:
            _restore_tanh_gelu(raw)
        if not with_weights:
            _make_inputs(raw, {parameter.name for parameter in flat.parameters()})
        # This turns the weights from constant nodes into initialisers. Without it the quantiser silently does nothing.
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = optimised
        onnxruntime.InferenceSession(raw, options, providers=["CPUExecutionProvider"])
        Path(optimised).replace(path)


@contextmanager
def _plain_linear_layers() -> Iterator[None]:
    """A CUDA build of Paddle otherwise traces them as `linear_v2`, on which paddle2onnx ends the program."""
    before = paddle.get_flags("FLAGS_use_legacy_linear")
    paddle.set_flags({"FLAGS_use_legacy_linear": True})
    try:
        yield
    finally:
        paddle.set_flags(before)


def _make_inputs(path: str, names: set[str]) -> None:
    """Turn these constants into inputs, before the optimiser can fold any of them into another."""
    model, nodes = onnx.load(path), []
    for node in model.graph.node:
        if node.op_type == "Constant" and node.output[0] in names:
            value = node.attribute[0].t
            model.graph.input.append(onnx.helper.make_tensor_value_info(node.output[0], value.data_type, value.dims))
        else:
            nodes.append(node)
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    onnx.save(model, path)


def _restore_tanh_gelu(path: str) -> None:
    """paddle2onnx writes the exact GELU for both kinds."""
    model = onnx.load(path)
    for node in model.graph.node:
        if node.op_type == "Gelu":
            del node.attribute[:]
            node.attribute.append(onnx.helper.make_attribute("approximate", "tanh"))
    onnx.save(model, path)
