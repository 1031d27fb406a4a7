"""Trace the default encoders' Paddle networks into the graphs without weights that ship in plato2/backends/graphs.

Run it after a change to the backbone's or the towers' computation: python tools/trace_graphs.py
"""

import onnx
import onnx.parser

from plato2.backends.graphs import ship_graph
from plato2.backends.onnx_runtime import PRODUCT
from plato2.embeddings import sentences, siglip
from plato2.embeddings.siglip_checkpoint import SIDES, SiglipCheckpoint

PRODUCT_GRAPH = """<ir_version: 8, opset_import: ["": 17]>
product (uint8[m, k] a, int8[k, n] b) => (int32[m, n] sums) { sums = MatMulInteger(a, b) }"""

if __name__ == "__main__":
    onnx.save(onnx.parser.parse_model(PRODUCT_GRAPH), PRODUCT)
    ship_graph(sentences.KIND, *sentences.trace_encoder(sentences.DEFAULT))
    checkpoint = SiglipCheckpoint(siglip.DEFAULT)
    for side in SIDES:
        ship_graph(f"siglip-{side}", checkpoint.shape(side), checkpoint.trace(side))
