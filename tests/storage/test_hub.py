import hashlib

import huggingface_hub
import pytest
import requests

from plato2 import UserError
from plato2.embeddings.siglip import DEFAULT
from plato2.storage.hub import HUB_WEIGHTS, PINS, Pin, pretrained_folder, weights_hash


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """An empty cache, and a hub that gives the bytes or raises the error kept for a revision. It lists those asked."""
    answers, asked = {}, []

    def download(name, file, revision):
        asked.append(revision)
        if isinstance(answers[revision], Exception):
            raise answers[revision]
        (tmp_path / revision).mkdir(exist_ok=True)
        (tmp_path / revision / file).write_bytes(answers[revision])
        return cached(name, file, revision)

    def cached(name, file, revision):
        return str(path) if (path := tmp_path / revision / file).exists() else None

    monkeypatch.setitem(PINS, DEFAULT, Pin("pinned", hashlib.sha256(b"right").hexdigest()[:16], "5 B"))
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", cached)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    return answers, asked


def answered(status):
    response = requests.Response()
    response.status_code = status
    return requests.HTTPError(response=response)


def test_a_mirror_that_lacks_the_revision_may_serve_the_same_weights_as_main(hub, tmp_path):
    answers, asked = hub
    answers.update(pinned=answered(404), main=b"right")
    assert pretrained_folder(DEFAULT, [HUB_WEIGHTS]) == pretrained_folder(DEFAULT, [HUB_WEIGHTS]) == tmp_path / "main"
    assert asked == ["pinned", "main"]


@pytest.mark.parametrize("error", [OSError("no route"), answered(500), answered(429)])
def test_no_other_error_leads_to_main(hub, error):
    answers, asked = hub
    answers.update(pinned=error, main=b"right")
    with pytest.raises(UserError, match="did not supply"):
        pretrained_folder(DEFAULT, [HUB_WEIGHTS])
    assert asked == ["pinned"]


@pytest.mark.parametrize("served", [{"pinned": b"others"}, {"pinned": answered(404), "main": b"others"}])
def test_other_weights_are_refused_also_once_they_are_in_the_cache(hub, served):
    hub[0].update(served)
    for _ in range(2):
        with pytest.raises(UserError, match="does not have the pinned hash"):
            pretrained_folder(DEFAULT, [HUB_WEIGHTS])
    hub[0]["pinned"] = b"right"
    assert (pretrained_folder(DEFAULT, [HUB_WEIGHTS]) / HUB_WEIGHTS).read_bytes() == b"right"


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


def test_a_revision_that_is_asked_for_comes_before_main(hub, tmp_path):
    hub[0].update(main=b"new", abc=b"old", gone=answered(404), unreachable=OSError("no route"))
    folders = [pretrained_folder("some/model", [HUB_WEIGHTS], one) for one in (None, "abc", "gone", "unreachable")]
    assert [folder.name for folder in folders] == ["main", "abc", "main", "main"]
