"""The commands as they are without the full install's packages. .ci/serving tries the real thing."""

import subprocess
import sys

import pytest

WITHOUT_THE_FULL_INSTALL = """
import sys
absent = "paddle paddlenlp paddleocr paddlex paddle2onnx scipy sklearn skimage gensim nltk jinja2 matplotlib jieba"
sys.modules.update(dict.fromkeys([*absent.split(), "numkong", "pandas", "tweepy", "visualdl", "distributed"]))
"""
SERVING = """
import pkgutil, plato2
for package in "acts bots chat dialogue.exports images library ocr packs recognizer serve".split():
    for module in pkgutil.walk_packages(pkgutil.resolve_name(f"plato2.{package}").__path__, f"plato2.{package}."):
        pkgutil.resolve_name(module.name)
plato2.MemeRanker, plato2.EmotionClassifier
import plato2.checkpoints, plato2.backends.tower_int8, plato2.embeddings.siglip, plato2.system.doctor
"""
MAIN = "from plato2.cli import main; main()"


def run(program, *arguments):
    command = [sys.executable, "-c", WITHOUT_THE_FULL_INSTALL + program, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def test_all_that_serves_can_be_imported():
    ended = run(SERVING)
    assert ended.returncode == 0, ended.stderr


@pytest.mark.parametrize("arguments", ["train cpu/task2 data out --fleet", "export --help", "demo"])
def test_any_other_command_says_in_one_line_what_to_install(arguments):
    ended = run(MAIN, *arguments.split())
    assert (ended.returncode, ended.stdout, ended.stderr.count("\n")) == (2, "", 1)
    assert f"`plato2 {arguments.split()[0]}` needs the full install" in ended.stderr


def test_an_encoder_of_another_shape_says_that_it_must_be_exported(tiny_bert, tmp_path, monkeypatch):
    monkeypatch.setenv("PLATO2_CACHE", str(tmp_path))
    ended = run(MAIN, "index", tmp_path, tmp_path / "library.db", "--encoder", "none", "--text-encoder", tiny_bert)
    assert ended.returncode == 2 and "plato2 export" in ended.stderr


def test_a_log_on_a_full_disk_stops_nothing():
    program = "from plato2.cli import logging, _StandardError as h; (log := logging.getLogger()).addHandler(h());"
    with open("/dev/full", "w") as full:  # noqa: PTH123
        command = [sys.executable, "-c", f"{program} log.error('lost'); print('done')"]
        assert subprocess.run(command, stderr=full, stdout=subprocess.PIPE).stdout == b"done\n"
