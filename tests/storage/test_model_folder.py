import json
import subprocess
import sys

import numpy as np
import pytest

from plato2 import MemeRanker, UserError
from plato2.config import Strict
from plato2.storage.model_folder import Arrays, new_model, write_arrays

KILLED_WHILE_WRITING = """
import os, pathlib, sys
from plato2.config import Strict
from plato2.storage.model_folder import new_model
with new_model(pathlib.Path(sys.argv[1]), "any", Strict()) as folder:
    (folder / "weights").write_text("half")
    os.kill(os.getpid(), 9)
"""


def names(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*"))


def test_a_killed_writer_leaves_no_model_and_the_next_one_clears_up(tmp_path):
    subprocess.run([sys.executable, "-c", KILLED_WHILE_WRITING, tmp_path / "model"])
    assert [path.name[0] for path in tmp_path.iterdir()] == ["."]
    with new_model(tmp_path / "model", "any", Strict()):
        pass
    assert names(tmp_path) == ["model", "model/README.md", "model/model.json"]


def test_of_two_writers_the_first_to_finish_stands(tmp_path):
    with pytest.raises(UserError, match="already exists"), new_model(tmp_path / "model", "slow", Strict()) as slow:
        with new_model(tmp_path / "model", "quick", Strict()):
            pass
        assert slow.exists()
    assert names(tmp_path) == ["model", "model/README.md", "model/model.json"]
    assert json.loads((tmp_path / "model/model.json").read_text())["kind"] == "quick"


def test_a_full_disk_is_blamed_on_the_folder_that_was_asked_for(tmp_path):
    with pytest.raises(OSError) as caught, new_model(tmp_path / "model", "any", Strict()):
        raise OSError(28, "No space left on device")
    assert (caught.value.filename, names(tmp_path)) == (str(tmp_path / "model"), [])


def test_weights_cut_short_are_named_as_damaged(tmp_path):
    write_arrays(file := tmp_path / "weights.safetensors", {"a": np.zeros(99)})
    file.write_bytes(file.read_bytes()[:-1])
    with pytest.raises(UserError, match="damaged"):
        Arrays(file)


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "model.json").write_text('{"format": 99, "kind": "ranker"}')
    with pytest.raises(UserError, match="upgrade plato2"):
        MemeRanker.load(tmp_path)
