"""SigLIP 2 in `transformers`, running in the peers' own environment."""

import json
import subprocess
from pathlib import Path

import numpy as np


class TransformersProcess(subprocess.Popen):
    def __init__(self, peer_python: str) -> None:
        command = [peer_python, str(Path(__file__).with_name("sight_peer.py"))]
        super().__init__(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def embed(self, side: str, given: str) -> tuple[float, np.ndarray]:
        """The processor's seconds and the vector, for the side "image" and a path, or "text" and a text."""
        assert self.stdin and self.stdout
        print(json.dumps([side, given]), file=self.stdin, flush=True)
        seconds, vector = json.loads(self.stdout.readline())
        return seconds, np.array(vector, np.float32)
