"""`plato2 search` from the shell, against merely importing sentence-transformers. The two take turns, warm.

usage: python tools/benchmarks/models/startup.py LIBRARY PEER_PYTHON
"""

import sys

import numpy as np
from processes import measure

ROUNDS = 7


def main(library: str, peer_python: str) -> None:
    search = [sys.executable, "-m", "plato2", "search", library, "a cat that is tired of Mondays"]
    peer = [peer_python, "-c", "import sentence_transformers"]
    rounds = [[measure(command, quiet=True) for command in (search, peer)] for _ in range(1 + ROUNDS)]
    (ours, _, our_peak), (theirs, _, their_peak) = np.transpose(rounds[1:], (1, 2, 0))
    ratios = f"{theirs.sum() / ours.sum():.1f}× ({min(theirs / ours):.1f} to {max(theirs / ours):.1f})"
    peaks = f"{our_peak.max() / 1e9:.1f} GB against {their_peak.max() / 1e9:.1f} GB"
    print(f"{ours.mean():.2f} s against {theirs.mean():.2f} s, {ratios}; {peaks}")


if __name__ == "__main__":
    main(*sys.argv[1:])
