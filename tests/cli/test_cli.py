import json
import os
import subprocess
import sys

from plato2 import __version__


def test_results_are_utf8_whatever_the_consoles_encoding(tmp_path):
    (tmp_path / "表情.png").touch()
    command = [sys.executable, "-m", "plato2", "ocr", tmp_path]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert json.loads(printed.decode()) == {"image": str(tmp_path / "表情.png"), "error": "the file is empty"}


def test_an_error_is_one_line_that_cannot_steer_the_terminal(cli):
    assert cli("ocr", "no\nsuch\x1b[2J") == (2, "", "plato2: no such [2J: no such file or folder\n")


def test_the_version(cli):
    assert cli("--version") == (0, f"{__version__}\n", "")
