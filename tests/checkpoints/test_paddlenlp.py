"""Against PaddleNLP itself, on random weights."""

import json
import shutil
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import numpy as np
import paddle
import pytest
from pytest import approx

from plato2 import Responder, Turn, UserError
from plato2.checkpoints import open_checkpoint
from plato2.system.runtime import prepare_paddlenlp

HISTORY = ["我今天好累，想睡觉", "那你早点休息吧 OK？", "好的，谢谢你"]
TURNS = [Turn("AB"[n % 2], text) for n, text in enumerate(HISTORY)]


@pytest.fixture(scope="module")
def library():
    prepare_paddlenlp()
    import paddlenlp.transformers

    return paddlenlp.transformers


@pytest.fixture(scope="module")
def tokenizer(library, knover_release):
    return library.UnifiedTransformerTokenizer(str(knover_release / "vocab.txt"), str(knover_release / "spm.model"))


def saved(library, tokenizer, folder, roles=None, **options):
    shape = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 48}
    config = library.UnifiedTransformerConfig(vocab_size=len(tokenizer.vocab), role_type_size=roles, **shape)
    model = library.UnifiedTransformerLMHeadModel(config)
    generator = np.random.default_rng(0)
    for parameter in model.parameters():
        parameter.set_value(generator.normal(0, 0.4, parameter.shape).astype(np.float32))
    model.eval()
    model.save_pretrained(str(folder), **options)
    tokenizer.save_pretrained(str(folder))
    return model


@pytest.mark.parametrize(("roles", "options"), [(None, {}), (None, {"safe_serialization": True}), (4, {})])
def test_ids_and_logits_are_paddlenlps_own(library, tokenizer, cli, tmp_path, roles, options):
    model = saved(library, tokenizer, tmp_path / "theirs", roles, **options)
    inputs = tokenizer.dialogue_encode(
        list(HISTORY),
        "晚安，明天见",
        is_split_into_words=False,
        return_tensors=True,
        return_role_ids=bool(roles),
        position_style="relative" if roles else "continuous",
    )
    if roles:
        inputs["role_ids"] = paddle.to_tensor([inputs["role_ids"]])
    assert cli("convert", tmp_path / "theirs", tmp_path / "ours").status == 0
    responder = Responder.load(tmp_path / "ours")
    example = responder.prompter.example(responder.prompter.prompt(TURNS), responder.prompter.ids("晚安，明天见"))
    assert [*example.prompt.tokens.ids, 2] == inputs["input_ids"][0].tolist()
    expected = model(**inputs).numpy()[0, -1 - len(example.targets) : -1]
    assert responder.model.logits(responder.model([example])).numpy() == approx(expected, abs=1e-4)


def test_a_folder_of_paddlenlp_2_opens(library, tokenizer, tmp_path):
    saved(library, tokenizer, tmp_path)
    config = json.loads((tmp_path / "config.json").read_text())
    (tmp_path / "config.json").unlink()
    (tmp_path / "model_config.json").write_text(json.dumps({"init_args": [config], "init_class": "LMHeadModel"}))
    assert open_checkpoint(tmp_path).architecture.intermediate == 48


def test_a_name_is_downloaded_once(library, tokenizer, tmp_path, monkeypatch):
    model = saved(library, tokenizer, tmp_path / "site")
    weights = shutil.move(tmp_path / "site" / "model_state.pdparams", tmp_path)
    monkeypatch.setenv("PLATO2_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setitem(model.pretrained_init_configuration, "plato-mini", model.config.to_dict())
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")) as site:
        Thread(target=site.serve_forever, args=[0.01]).start()
        addresses = model.pretrained_resource_files_map | tokenizer.pretrained_resource_files_map
        for resource, file in (tokenizer.resource_files_names | {"model_state": "model_state.pdparams"}).items():
            monkeypatch.setitem(addresses[resource], "plato-mini", f"http://127.0.0.1:{site.server_port}/{file}")
        try:
            with pytest.raises(UserError, match=r"plato-mini: could not download .*pdparams"):
                open_checkpoint("plato-mini")
            shutil.move(weights, tmp_path / "site")
            open_checkpoint("plato-mini")
        finally:
            site.shutdown()
    bias = open_checkpoint("plato-mini").weights["lm_head.bias"]
    assert paddle.equal_all(paddle.to_tensor(bias), model.lm_head.decoder_bias)
