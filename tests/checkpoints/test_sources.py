import subprocess
import sys

import numpy as np
import pytest

from plato2.checkpoints import open_checkpoint


def test_a_converted_bert_is_the_same_backbone(cli, tiny_bert, tmp_path):
    assert cli("convert", tiny_bert, tmp_path / "run" / "model").out.endswith(": backbone\n")
    before, after = open_checkpoint(tiny_bert), open_checkpoint(tmp_path / "run")
    assert after.architecture == before.architecture
    assert after.tokenizer.encode(["thank you"]) == before.tokenizer.encode(["thank you"])
    np.testing.assert_equal(dict(after.weights), dict(before.weights))


def test_more_positions_leave_the_old_ones_alone(tiny_unified):
    name, checkpoint = "backbone.embeddings.position_embeddings.weight", open_checkpoint(tiny_unified)
    longer = checkpoint.with_positions(384)
    assert longer.architecture.positions == len(longer.weights[name]) == 384
    np.testing.assert_array_equal(longer.weights[name][:256], checkpoint.weights[name])


@pytest.mark.parametrize(
    ("file", "content", "source", "message"),
    [
        ("24L.tar", "", "24L.tar", "unpacking"),
        ("notes.txt", "", ".", "neither Knover's variable files nor a config.json"),
        ("config.json", '{"model_type": "mamba"}', ".", '"mamba"'),
        ("config.json", "[]", ".", "model type"),
        ("config.json", '{"model_type": "gpt2"}', ".", "tokenizer.json is missing"),
        ("model.json", "{}", ".", "a plato2 model already"),
        ("notes.txt", "", "24L.pdparams", "No such file"),
        ("notes.txt", "", "24L", "no such folder"),
    ],
)
def test_what_is_no_checkpoint_is_refused(cli, tmp_path, file, content, source, message):
    (tmp_path / file).write_text(content)
    outcome = cli("convert", tmp_path / source, tmp_path / "out")
    assert outcome.status == 2
    assert message in outcome.err


def test_converting_never_replaces_a_folder(cli, tiny_bert, tmp_path):
    (tmp_path / "mine.txt").write_text("kept")
    assert "already exists" in cli("convert", tiny_bert, tmp_path).err
    assert [file.name for file in tmp_path.iterdir()] == ["mine.txt"]


def test_knovers_options_are_not_silently_dropped(cli, tiny_bert, tmp_path):
    assert "not a Knover checkpoint" in cli("convert", tiny_bert, tmp_path, "--lower-case").err


def test_converting_loads_no_paddle(knover_release, tmp_path):
    program = (
        "import sys, pathlib; from plato2.checkpoints import *;"
        "convert(sys.argv[1], pathlib.Path(sys.argv[2]), Companions()); assert 'paddle' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program, knover_release, tmp_path], check=True)
