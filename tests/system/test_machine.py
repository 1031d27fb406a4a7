import os
import shutil

import pytest

from plato2.system import machine

V100, A100 = "Tesla V100-SXM2-32GB, 570.86.15, 7.0", "NVIDIA A100-SXM4-80GB, 570.86.15, 8.0"


@pytest.mark.parametrize(
    ("cards", "build"),
    [
        ([], "cpu"),
        (["Tesla K80, 510.47.03, 3.7"], "cpu"),
        (["NVIDIA GeForce GTX 1080, 575.57.08, 6.1"], "cu118"),
        ([V100] * 4, "cu118"),
        ([A100, V100], "cu118"),
        ([A100], "cu126"),
        (["Tesla T4, 535.104.05, 7.5"], "cu118"),
        (["NVIDIA H100 PCIe, 535.104.05, 9.0"], "cu126"),
        (["NVIDIA GeForce RTX 5090, 575.57.08, 12.0"], "cu129"),
    ],
)
def test_the_build_suits_the_cards(gpus, cards, build):
    gpus(*cards)
    assert machine.paddle_build(machine.nvidia_cards()) == build


@pytest.mark.parametrize(("driver", "build"), [("470.82.01", "cu118"), ("418.67", "cpu")])
def test_an_old_driver_need_not_know_the_capability(gpus, program, driver, build):
    program("nvidia-smi", f"case $1 in *compute_cap*) exit 2;; esac; echo 'Tesla V100-PCIE-32GB, {driver}'")
    assert machine.paddle_build(machine.nvidia_cards()) == build


@pytest.mark.parametrize(
    ("manager", "user", "command"),
    [
        ("apt-get", 1000, "sudo apt-get update && sudo apt-get install -y --no-install-recommends libgl1"),
        ("dnf", 0, "dnf install -y mesa-libGL"),
        ("apk", 0, None),
    ],
)
def test_the_command_for_a_library_suits_the_system(monkeypatch, manager, user, command):
    monkeypatch.setattr(shutil, "which", lambda name: name == manager)
    monkeypatch.setattr(os, "geteuid", lambda: user)
    assert machine.install_command(["libGL.so.1"]) == command
