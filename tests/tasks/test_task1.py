import json

import numpy as np
import pytest
from pytest import approx

from plato2 import Responder, Turn
from plato2.sample import FOLDER
from plato2.system.framework import F
from plato2.tasks.task1 import SampledWords

TALK = ["Are you hungry?", "Yes, very.", "Then let us eat."]
QUICK = ["train.batch_size=4", "train.micro_batch=4", "decode.beams=2", "decode.max_tokens=20", "tuning_share=0"]


def turns(texts):
    return [{"speaker_id": f"[speaker{n % 2 + 1}]", "txt": text} for n, text in enumerate(texts)]


def write_data(folder, texts, prefix="e"):
    folder.mkdir()
    (folder / f"{prefix}_train.json").write_text(json.dumps({f"dialogue {n}": turns(texts) for n in range(4)}))
    for name, answer in {"val": texts[-1], "test_easy": ""}.items():
        cases = [{"history": turns(texts[:-1]), "answer": {"speaker_id": "[speaker1]", "txt": answer}}]
        (folder / f"{prefix}_{name}_task1.json").write_text(json.dumps(cases))
    return folder


def train(cli, *arguments):
    outcome = cli("train", *arguments)
    assert outcome.status == 0, outcome.err
    return json.loads(outcome.out), outcome.err


@pytest.mark.parametrize("backbone", ["tiny_unified", "tiny_gpt2", "tiny_bert", "tiny_qwen"])
def test_a_dialogue_is_learned_by_heart(cli, tmp_path, request, backbone):
    data, out = write_data(tmp_path / "data", TALK), tmp_path / "out"
    learning = ["train.epochs=40", "train.max_steps=40", "train.learning_rate=0.02", "train.freeze_layers=0"]
    source = f"backbone={request.getfixturevalue(backbone)}"
    metrics, _ = train(
        cli, "cpu/task1", data, out, source, "train.freeze_words=false", "sampled_words=100", *learning, *QUICK
    )

    assert metrics["e_val_task1"]["perplexity"] < 1.5
    assert metrics["e_test_easy_task1"] == {"cases": 1}
    [submitted] = json.loads((out / "predictions" / "e_test_easy_task1.json").read_text(encoding="utf-8"))
    assert submitted["answer"]["txt"].lower().replace(" .", ".") == "then let us eat."
    assert Responder.load(out).reply([Turn("A", TALK[0]), Turn("B", TALK[1])]) == submitted["answer"]["txt"]


def test_the_papers_settings_take_examples_of_the_greatest_length(cli, tiny_plato, tmp_path):
    data = write_data(tmp_path / "data", ["you " * 400] * 2)
    decode = ["decode.beams=1", "decode.min_tokens=128"]
    metrics, log = train(
        cli, "paper/task1", data, tmp_path / "out", f"backbone={tiny_plato}", "train.epochs=1", *decode
    )
    assert "Extending the backbone's 256 positions to 384" in log
    assert np.isfinite(metrics["e_val_task1"]["perplexity"])
    responder = Responder.load(tmp_path / "out")
    assert len(responder.prompter.prompt([Turn("A", "you " * 400)]).tokens) == 257


def test_the_papers_settings_need_a_backbone(cli, tmp_path):
    assert "backbone is required" in cli("train", "paper/task1", FOLDER, tmp_path).err


def test_text_that_the_tokenizer_cannot_spell_is_refused(cli, tiny_unified, tmp_path):
    data = write_data(tmp_path / "data", ["Привет, как дела", "Хорошо"])
    outcome = cli("train", "cpu/task1", data, tmp_path / "out", f"backbone={tiny_unified}")
    assert outcome.status == 2
    assert "unknown to the backbone's tokenizer" in outcome.err


def test_a_users_chats_are_scored_on_cases_drawn_from_them(cli, tiny_gpt2, tmp_path):
    chats = [[{"role": "user", "content": f"hi {n}"}, {"role": "assistant", "content": "hello you"}] for n in range(20)]
    (tmp_path / "chats.jsonl").write_text("\n".join(json.dumps({"messages": chat}) for chat in chats))
    options = [f"backbone={tiny_gpt2}", "train.max_steps=2", *QUICK, "tuning_share=0.2"]
    metrics, log = train(cli, "cpu/task1", tmp_path / "chats.jsonl", tmp_path / "out", *options)
    assert (metrics["validation"]["cases"], metrics["validation"]["baseline"]["BLEU-2"]) == (2, approx(100))
    assert "validation" in log


def test_memes_in_the_context_are_read_in_training_and_by_predict(cli, tiny_gpt2, tmp_path):
    """Only the meme tells which reply is right."""
    data, replies = tmp_path / "data", {"000": "yes", "001": "no"}
    data.mkdir()
    talks = [[turns(["look"])[0] | {"img_id": id}, turns(["", text])[1]] for id, text in replies.items()]
    (data / "e_train.json").write_text(json.dumps({f"dialogue {n}": talks[n % 2] for n in range(4)}))
    (data / "e_val_task1.json").write_text(json.dumps([{"history": [one], "answer": two} for one, two in talks]))
    (data / "img2id.json").write_text(json.dumps({"up.png": "000", "down.png": "001"}))
    learning = ["train.epochs=60", "train.learning_rate=0.02", "train.freeze_layers=0", "train.freeze_words=false"]
    train(cli, "cpu/task1", data, tmp_path / "out", f"backbone={tiny_gpt2}", "context_memes=true", *learning, *QUICK)
    assert cli("predict", tmp_path / "out", data / "e_val_task1.json", "-o", tmp_path / "said.json").status == 0
    assert [case["answer"]["txt"] for case in json.loads((tmp_path / "said.json").read_bytes())] == ["yes", "no"]


def test_sampled_words_estimate_the_full_loss(tiny_unified):
    responder = Responder.load(tiny_unified)
    prompter, size = responder.prompter, responder.settings.architecture.vocabulary
    examples = [prompter.example(prompter.prompt([Turn("A", "hi")]), prompter.ids(text)) for text in TALK]
    asked = responder.model, responder.model(examples), np.concatenate([example.targets for example in examples])
    full, sampled = (
        F.cross_entropy(*SampledWords(np.ones(size), count).logits(*asked), reduction="sum").item()
        for count in (None, 600)
    )
    assert full == approx(-np.concatenate(responder.model.log_probabilities(examples)).sum(), rel=1e-5)
    assert sampled == approx(full, rel=0.02)
    assert sampled != full


def test_perplexity_per_byte_is_that_per_token_where_tokens_are_bytes(cli, tiny_llama, tmp_path):
    data = write_data(tmp_path / "data", ["Hungry?", "A café, then."])
    metrics, _ = train(cli, "cpu/task1", data, tmp_path / "out", f"backbone={tiny_llama}", "train.epochs=0", *QUICK)
    assert metrics["e_val_task1"]["perplexity per byte"] == approx(metrics["e_val_task1"]["perplexity"])


def test_a_model_learns_to_reply_and_then_name_a_meme_or_none(cli, tiny_gpt2, tmp_path):
    data = tmp_path / "data"
    data.mkdir()
    replies = {"I won": ("Yay", "001"), "I lost": ("Oh", "002"), "When?": ("Now", None)}
    talks = [turns([said, reply]) for said, (reply, _) in replies.items()]
    for talk, (_, meme) in zip(talks, replies.values(), strict=True):
        talk[1] |= {"img_id": meme} if meme else {}
    for split, copies in {"train": 4, "val": 1}.items():
        (data / f"e_{split}.json").write_text(json.dumps({f"d{n}": talk for n, talk in enumerate(talks * copies)}))
    (data / "img2id.json").write_text(json.dumps({"party.png": "001", "tears.png": "002", "cat.png": "003"}))
    learning = ["train.epochs=60", "train.max_steps=60", "train.learning_rate=0.01", "train.head_learning_rate=0.01"]
    settings = [f"backbone={tiny_gpt2}", "train.freeze_layers=0", *learning, *QUICK]
    metrics, _ = train(cli, "cpu/task1_memes", data, tmp_path / "out", *settings)
    assert (metrics["memes"]["R3@1"], metrics["memes"]["usage AUC"]) == (100, 100)
    assert metrics["memes"]["popularity"]["R3@1"] < 100
    responder = Responder.load(tmp_path / "out")
    for said, expected in replies.items():
        text, meme, _ = responder.reply_with_meme([Turn("A", said)])
        assert (text, meme and meme.id) == expected
