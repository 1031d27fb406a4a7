from importlib import metadata
from types import SimpleNamespace

import pytest

from plato2.system import doctor, machine

PACKAGES = {"plato2": "0.1.0", "paddlepaddle": "3.3.1", "numpy": "1.26.4", "opencv-contrib-python": "4.10.0.84"}


def test_this_environment_is_healthy(cli):
    status, out, _ = cli("doctor")
    assert status == 0, out
    assert f"paddlenlp {metadata.version('paddlenlp')}" in out


@pytest.fixture
def faults(cli, gpus, monkeypatch):
    """The doctor's complaints about a sound environment with some packages changed, or removed by None."""
    monkeypatch.setattr(doctor, "_TRIAL", "print('cpu')")
    monkeypatch.setattr(machine, "missing_libraries", list)
    monkeypatch.setattr(metadata, "requires", lambda _: ["paddlepaddle==3.3.1", "numpy<2", 'ruff; extra == "dev"'])
    monkeypatch.delenv("PLATO2_OCR_MODELS", raising=False)

    def run(changes=None):
        packages = PACKAGES | (changes or {})
        found = [SimpleNamespace(name=name, version=version) for name, version in packages.items() if version]
        monkeypatch.setattr(metadata, "distributions", lambda: found)
        status, out, _ = cli("doctor")
        lines = [line for line in out.splitlines() if line.startswith("FAULT")]
        assert status == (1 if lines else 0)
        return "\n".join(lines)

    return run


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"numpy": "2.1.0"}, "needs numpy<2, found 2.1.0"),
        ({"paddlepaddle": None}, "found none"),
        ({"opencv_python_headless": "4.12"}, "pip uninstall -y opencv-python-headless"),
        ({"paddlepaddle-gpu": "3.3.1"}, "uninstall both"),
    ],
)
def test_wrong_packages_are_named(faults, changes, message):
    assert message in faults(changes)


def test_an_idle_gpu_is_a_fault_unless_it_is_meant(faults, gpus, monkeypatch):
    gpus("Tesla V100-SXM2-32GB, 535.104.05, 7.0")
    assert "cu118" in faults()
    assert not faults({"paddlepaddle": None, "paddlepaddle-gpu": "3.3.1"})
    monkeypatch.setenv("PLATO2_PADDLE", "cpu")
    assert not faults()


def test_every_fault_of_the_machine_is_reported_at_once(faults, monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("PLATO2_CACHE", str(tmp_path / "file" / "cache"))
    monkeypatch.setenv("PLATO2_OCR_MODELS", str(tmp_path))
    monkeypatch.setattr(machine, "missing_libraries", lambda: ["libGL.so.1"])
    monkeypatch.setattr(doctor, "_TRIAL", "import os; os._exit(132)")
    report = faults()
    for message in ("libGL.so.1 missing", "exit status 132", "inference.yml", "set PLATO2_CACHE"):
        assert message in report
