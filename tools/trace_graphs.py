"""Trace the default encoders' Paddle networks into the graphs without weights that ship in plato2/backends/graphs.

Run it after a change to the backbone's or the towers' computation: python tools/trace_graphs.py
"""

from plato2.backends.graphs import ship_graph
from plato2.embeddings import sentences, siglip
from plato2.embeddings.siglip_checkpoint import SIDES, SiglipCheckpoint

if __name__ == "__main__":
    ship_graph(sentences.KIND, *sentences.trace_encoder(sentences.DEFAULT))
    checkpoint = SiglipCheckpoint(siglip.DEFAULT)
    for side in SIDES:
        ship_graph(f"siglip-{side}", checkpoint.shape(side), checkpoint.trace(side))
