import huggingface_hub
import pytest

from plato2 import UserError
from plato2.embeddings.siglip import DEFAULT
from plato2.storage.hub import HUB_WEIGHTS, PINS, pretrained_folder, weights_hash


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """An empty cache, and a hub that raises the error kept for a revision. It lists the revisions asked for."""
    errors, asked = {}, []

    def download(name, file, revision):
        asked.append(revision)
        if revision in errors:
            raise errors[revision]
        (tmp_path / file).touch()
        return str(tmp_path / file)

    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    return errors, asked


def test_a_default_model_is_pinned_unless_a_mirror_lacks_the_revision(hub, tmp_path):
    errors, asked = hub
    pin = PINS[DEFAULT]
    assert weights_hash(DEFAULT) == pin.weights
    assert pretrained_folder(DEFAULT, [HUB_WEIGHTS]) == tmp_path
    errors[pin.revision] = OSError("404")
    assert pretrained_folder(DEFAULT, [HUB_WEIGHTS]) == tmp_path
    assert asked == [pin.revision, pin.revision, "main"]


@pytest.mark.parametrize(
    ("error", "cure"),
    [
        (OSError("no route"), "HF_ENDPOINT"),
        (RuntimeError("Data processing error:\nCAS service error"), "HF_HUB_DISABLE_XET"),
        (ImportError("Using SOCKS proxy, but the 'socksio' package is not installed"), "SOCKS proxy needs"),
    ],
)
def test_a_failed_download_is_one_line_with_its_cure(hub, error, cure):
    hub[0]["main"] = error
    with pytest.raises(UserError, match=f"^some/model: [^\n]*{cure}[^\n]*$"):
        pretrained_folder("some/model", ["config.json"])


def test_weights_are_known_by_their_content(tmp_path):
    hashes = []
    for content in (b"first", b"second!", b"first"):
        (tmp_path / HUB_WEIGHTS).write_bytes(content)
        hashes.append(weights_hash(tmp_path))
    assert hashes[0] == hashes[2] != hashes[1]
