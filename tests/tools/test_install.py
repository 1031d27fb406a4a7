"""The set-up, in a small copy of the checkout whose pip only writes down what it is asked."""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from plato2.errors import UserError
from plato2.system import machine
from tools.install import set_up

ROOT = Path(__file__).parents[2]
V100 = "Tesla V100-SXM2-32GB, 535.104.05, 7.0"
PYTHON = """#!/bin/sh
shift 3
echo "$PLATO2_PADDLE: $*" >> pip.log
eval "$BEFORE_PIP"
if [ "$1" = download ]; then touch "$8/paddlepaddle_gpu.whl"; fi
"""


def create(folder, **_):
    (folder / "bin").mkdir(parents=True)
    (folder / "bin" / "python").write_text(PYTHON)
    (folder / "bin" / "python").chmod(0o755)


@pytest.fixture
def root(tmp_path, gpus, monkeypatch):
    root = tmp_path / "my checkout"
    modules = [
        f"plato2/{name}.py"
        for name in ("__init__", "errors", "storage/__init__", "storage/files", "system/__init__", "system/machine")
    ]
    for name in [
        "setup.py",
        "constraints.txt",
        "constraints-serve.txt",
        "tools/setup.sh",
        "tools/install.py",
        *modules,
    ]:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, root / name)
    create(root / ".venv")
    monkeypatch.setattr(venv, "create", create)
    monkeypatch.setattr(machine, "missing_libraries", list)
    monkeypatch.delenv("PLATO2_DEV", raising=False)
    monkeypatch.setenv("PLATO2_PYTHON", sys.executable)
    return root


def asked(root):
    """What pip is asked in one set-up."""
    (root / "pip.log").write_text("")
    set_up(root)
    return (root / "pip.log").read_text().splitlines()


def verbs(lines):
    return [line.split()[1] for line in lines]


def test_pip_runs_only_when_something_has_changed(root, monkeypatch):
    assert asked(root)[-1] == "cpu: install --constraint constraints.txt --editable ."
    assert asked(root) == []
    monkeypatch.setenv("PLATO2_DEV", "1")
    assert asked(root) == ["cpu: install --constraint constraints.txt --editable .[dev]"]
    monkeypatch.delenv("PLATO2_DEV")
    assert asked(root) == []
    (root / "constraints.txt").write_text("rich==15.0.0")
    assert verbs(asked(root)) == ["install"]


def test_the_serving_install_has_a_folder_and_pins_of_its_own_and_keeps_its_extras(root, monkeypatch):
    set_up(root)
    monkeypatch.setenv("PLATO2_PADDLE", "none")
    for extra, project in {"telegram": ".[telegram]", "qq": ".[qq,telegram]"}.items():
        monkeypatch.setenv("PLATO2_EXTRAS", extra)
        assert asked(root) == [f"none: install --no-compile --constraint constraints-serve.txt --editable {project}"]
    assert asked(root) == [] and (root / ".venv-serve" / "setup.json").exists()
    monkeypatch.delenv("PLATO2_PADDLE")
    monkeypatch.delenv("PLATO2_EXTRAS")
    assert asked(root) == []


def test_a_gpu_build_replaces_the_cpu_one_and_stays(root, gpus):
    set_up(root)
    gpus(V100)
    download, removal, wheel, project = asked(root)
    assert "/cu118/" in download
    assert removal.endswith("paddlepaddle paddlepaddle-gpu")
    assert wheel.endswith("paddlepaddle_gpu.whl")
    assert project.startswith("cu118: install")
    assert asked(root) == []
    (root / "constraints.txt").write_text("rich==15.0.0")
    assert asked(root) == [project]


def test_the_cpu_build_serves_until_the_gpu_one_can_be_had(root, gpus, monkeypatch, capsys):
    gpus(V100)
    monkeypatch.setenv("BEFORE_PIP", '[ "$1" != download ] || exit 1')
    assert asked(root)[-1].startswith("cpu: install")
    assert "the cpu build serves" in capsys.readouterr().err
    assert verbs(asked(root)) == ["download"]
    monkeypatch.delenv("BEFORE_PIP")
    assert asked(root)[-1].startswith("cu118: install")


@pytest.mark.parametrize(("failure", "kept"), [("exit 1", True), ("kill -9 $$", False)])
def test_a_rerun_finishes_the_job_and_starts_anew_only_if_pip_was_killed(root, monkeypatch, failure, kept):
    (root / ".venv" / "lib").mkdir()
    monkeypatch.setenv("BEFORE_PIP", f'[ "$1" != install ] || {failure}')
    with pytest.raises(UserError, match="run this again"):
        set_up(root)
    monkeypatch.delenv("BEFORE_PIP")
    assert verbs(asked(root))[-1] == "install"
    assert (root / ".venv" / "lib").exists() == kept


def test_a_moved_checkout_gets_a_new_environment(root):
    set_up(root)
    (root / ".venv" / "lib").mkdir()
    moved = root.rename(root.with_name("moved"))
    assert verbs(asked(moved))[-1] == "install"
    assert not (moved / ".venv" / "lib").exists()


@pytest.mark.parametrize("allowed", [True, False])
def test_a_missing_library_is_installed_or_its_command_is_printed(root, program, monkeypatch, capfd, allowed):
    monkeypatch.setattr(machine, "missing_libraries", lambda: ["libGL.so.1"])
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    program("apt-get", 'echo "apt did $*"')
    program("sudo", '[ "$1" = -n ] || exec "$@"' if allowed else "exit 1")
    set_up(root)
    out, err = capfd.readouterr()
    assert ("apt did install -y --no-install-recommends libgl1" in out) == allowed
    assert ("run: sudo apt-get update && sudo apt-get install" in err) != allowed


def source(root):
    script = ["bash", "-euc", 'source "my checkout/tools/setup.sh"; pwd; command -v python']
    return subprocess.Popen(script, cwd=root.parent, text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def test_two_scripts_at_once_install_once_and_keep_their_folder(root, monkeypatch):
    monkeypatch.setenv("BEFORE_PIP", "sleep 0.2")
    for shell in [source(root), source(root)]:
        assert shell.communicate()[0].splitlines() == [str(root.parent), str(root / ".venv/bin/python")]
    assert verbs((root / "pip.log").read_text().splitlines()) == ["uninstall", "install"]


def test_without_a_suitable_python_the_calling_script_stops(root, monkeypatch):
    monkeypatch.setenv("PLATO2_PYTHON", "false")
    out, err = (shell := source(root)).communicate()
    assert (shell.returncode, out) == (2, "")
    assert "needs Python 3.10, 3.11 or 3.12" in err


def test_paddles_version_is_the_same_everywhere():
    assert f"\npaddlepaddle=={machine.PADDLE_VERSION}\n" in (ROOT / "constraints.txt").read_text()
    assert (ROOT / "setup.py").read_text().count(f'=={machine.PADDLE_VERSION}"') == 2
