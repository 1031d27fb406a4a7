import pytest

from plato2.system import gpu
from plato2.system.framework import paddle


@pytest.mark.parametrize(
    ("installed", "visible", "cards", "expected"),
    [(True, "1", 1, True), (True, "", 1, False), (True, "1", 0, False), (False, "1", 1, False)],
)
def test_a_gpu_needs_paddles_build_for_it_and_a_visible_card(monkeypatch, installed, visible, cards, expected):
    monkeypatch.setattr(gpu, "distributions", lambda name: [name] * installed)
    monkeypatch.setattr(paddle, "is_compiled_with_cuda", lambda: True)
    monkeypatch.setattr(paddle.device.cuda, "device_count", lambda: cards)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert gpu.has_gpu.__wrapped__() is expected
