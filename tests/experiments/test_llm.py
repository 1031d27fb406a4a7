"""`predict` with a stand-in for a language model's server."""

import json
import re
from dataclasses import replace

import pytest

from plato2.dialogue.corpus import load_corpus
from plato2.dialogue.tokens import meme_words
from plato2.experiments.llm import endpoint as client
from plato2.experiments.llm.prompts import Prompter
from plato2.sample import FOLDER
from tests.fixtures.endpoint import endpoint


@pytest.fixture
def predict(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(client, "RETRY", client.RETRY.new(backoff_factor=0))
    monkeypatch.setenv("PLATO2_LLM_KEY", "sk-secret")

    def run(url, task, *settings, cases=slice(6)):
        asked = json.loads((FOLDER / f"e_val_task{task}.json").read_bytes())[cases]
        (tmp_path / "asked.json").write_text(json.dumps(asked))
        model = f"model={tmp_path.name}"  # so that no other test's answers are in the cache
        return cli(
            "predict", url, tmp_path / "asked.json", "-o", tmp_path / "out.json", model, f"data={FOLDER}", *settings
        )

    return run


def question(request):
    return request["messages"][-1]["content"]


@pytest.mark.parametrize(("task", "metric"), [(1, "BLEU-2"), (2, "R10@1"), (3, "accuracy@1")])
def test_a_model_that_knows_the_answers_scores_100_and_is_asked_once(predict, cli, tmp_path, task, metric):
    corpus = load_corpus(FOLDER, task, "en")
    cases = corpus.task_files[FOLDER / f"e_val_task{task}.json"][:6]

    def oracle(request):
        asked = question(request)
        case = max(
            (one for one in cases if one.history[-1].text in asked), key=lambda one: asked.index(one.history[-1].text)
        )
        if task == 1:
            return case.answer
        right = meme_words(corpus.memes.find(case.answer, "")) if task == 2 else case.answer
        [number] = re.findall(rf"^(\d+)\. {re.escape(right)}$", asked, re.MULTILINE)
        return f"<think>Perhaps [1, 2].</think>```json\n[{number}]\n```"

    with endpoint(oracle) as (url, seen):
        assert json.loads(predict(url, task, "shots=2").out) == {"cases": 6, "cached": 0, "unparsed": 0}
        assert json.loads(predict(url, task, "shots=2").out)["cached"] == len(seen) == 6
    assert json.loads(cli("score", tmp_path / "out.json", tmp_path / "asked.json").out)[metric] == 100
    assert [message["role"] for message in seen[0]["messages"]] == ["system", *["user", "assistant"] * 2, "user"]
    assert (seen[0]["path"], seen[0]["key"], seen[0]["temperature"]) == ("/v1/chat/completions", "Bearer sk-secret", 0)


@pytest.mark.parametrize("task", [2, 3])
def test_the_question_does_not_depend_on_the_answer(task):
    corpus = load_corpus(FOLDER, task, "en")
    [case, *_], prompter = corpus.task_files[FOLDER / f"e_val_task{task}.json"], Prompter(task, corpus, "text", 0, 0)
    told = {"meme": case.candidates[0]} if task == 2 else {"emotion": case.answer}
    history = [*case.history[:-1], replace(case.history[-1], **told)]
    other = replace(case, history=history, candidates=case.candidates[::-1], answer=None)
    assert prompter.messages(other) == prompter.messages(case)


@pytest.mark.parametrize(
    ("reply", "numbers"),
    [
        ("[3, 1, 3, 99]", [3, 1]),
        ('Not [9]. My answer: ["2", "4"]', [2, 4]),
        ("4, 2.", [4, 2]),
        ("1. joy\n2. anger", []),
        ("I would pick 1 of the 2", []),
        ("[0]", []),
        ("[" + "1 " * 5000, []),
    ],
)
def test_only_a_list_of_offered_numbers_is_an_answer(reply, numbers):
    corpus = load_corpus(FOLDER, 3, "en")
    [case, *_], ids = corpus.task_files[FOLDER / "e_val_task3.json"], list(corpus.emotions)
    answer, parsed = Prompter(3, corpus, "text", 0, 0).read(case, reply)
    assert (answer[: len(numbers)], parsed, len(set(answer))) == ([ids[n - 1] for n in numbers], bool(numbers), 5)


def test_busy_servers_are_retried_and_bad_answers_are_counted(predict, cli, tmp_path):
    replies = iter([429, 503, "[1]", "no idea", 400, None, "[2]", "[3]"])
    with endpoint(lambda request: next(replies)) as (url, _):
        assert json.loads(predict(url, 2, "parallel=1").out) == {"cases": 6, "cached": 0, "unparsed": 3}
    cases = json.loads((tmp_path / "out.json").read_bytes())
    assert ["unparsed" in case for case in cases] == [False, True, True, True, False, False]
    assert all(sorted(case["answer"]["img_id"]) == sorted(case["candidate"]["set"]) for case in cases)
    assert "3 of out's answers unparsed" in cli("compare", tmp_path / "out.json", "--data", tmp_path / "asked.json").out


@pytest.mark.parametrize(("status", "message"), [(401, "check PLATO2_LLM_KEY"), (400, "check model"), (500, "log")])
def test_a_failing_server_stops_the_command_early_and_the_key_is_not_shown(predict, tmp_path, status, message):
    with endpoint(lambda request: status) as (url, seen):
        outcome = predict(url, 2, cases=slice(None))
    assert (outcome.status, message in outcome.err, "sk-secret" in outcome.err) == (2, True, False)
    assert len(set(map(question, seen))) <= 4
    assert not (tmp_path / "out.json").exists()


def test_pictures_take_the_place_of_titles(predict):
    with endpoint(lambda request: "[1]") as (url, seen):
        assert predict(url, 2, "meme_input=picture", "request.temperature=null", cases=slice(1)).status == 0
    offered = question(seen[0])[-19:]
    assert [part["text"] for part in offered[1::2]] == [f"\n{number}. " for number in range(2, 11)]
    assert len({part["image_url"]["url"] for part in offered[::2]}) == 10
    assert "temperature" not in seen[0]
