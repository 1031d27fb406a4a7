"""The recipes of docs/extending.md, as they stand there."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

from plato2 import EmotionClassifier, MemeRanker, Responder, Turn, UserError
from plato2.sample import FOLDER
from plato2.storage.model_folder import Arrays
from tests.fixtures.runs import train_tiny

PAGE = (Path(__file__).parents[2] / "docs/extending.md").read_text(encoding="utf-8")
RECIPES = dict(re.findall(r"```python\n# (\w+\.py)\n(.*?)```", PAGE, re.DOTALL))
TALK = [Turn("A", "I got the job!"), Turn("B", "Well done")]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """The sample, in which each turn has a topic."""

    def with_topic(record):
        return record | {"topic": ("work", "home")[len(record["txt"]) % 2]} if "txt" in record else record

    folder = shutil.copytree(FOLDER, tmp_path_factory.mktemp("topics") / "data")
    for file in folder.glob("e_*.json"):
        file.write_text(json.dumps(json.loads(file.read_bytes(), object_hook=with_topic)))
    return folder


@pytest.fixture
def train(data, tiny_bert, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(task, name, *settings, source=None, backbone=tiny_bert):
        if name:
            Path(name).write_text(source or RECIPES[name])
        out = tmp_path / f"run-{len(list(tmp_path.glob('run-*')))}"
        settings = ["language=en", "train.max_steps=2", *([f"recipe={name}"] if name else []), *settings]
        train_tiny(task, backbone, out, *settings, data=data)
        return out

    return run


def first_loss(run):
    return json.loads((run / "curves.json").read_text())["losses"][0]


def scores(model, **options):
    return [one.score for one in MemeRanker.load(model, **options).rank(TALK)]


def test_a_loss_and_a_further_head_count_and_their_models_load_as_any_other(cli, train, tmp_path):
    plain, focal = first_loss(train("task2", None)), first_loss(train("task2", "focal.py", "loss=focal", "gamma=1"))
    assert 0.8 * plain < focal < 0.97 * plain  # among eight memes, 1 - p starts near 7/8
    run = train("task2", "topic_head.py")
    assert first_loss(run) - plain == approx(0.5 * np.log(2), abs=0.1)
    assert Arrays(run / "model/training_heads.safetensors")["topic_head.bias"].any()  # it started at zero
    assert cli("export", run, tmp_path / "exported").status == 0
    assert scores(tmp_path / "exported") == approx(scores(run), abs=1e-3)


def test_a_network_of_ones_own_is_run_only_when_named_and_exports(cli, train, tmp_path):
    run = train("task2", "deeper_score.py", "width=5")
    assert Arrays(run / "model/weights.safetensors")["judge.0.weight"].shape == (32, 5)
    (run / "model/recipe.py").write_text("raise SystemExit(9)")
    with pytest.raises(UserError, match=r"needs Network from the recipe deeper_score\.py"):
        MemeRanker.load(run)
    assert cli("export", run, "exported").status == 2
    assert cli("export", run, "exported", "--recipe", "deeper_score.py").status == 0
    own = scores(run, recipe="deeper_score.py")
    assert scores("exported") == approx(own, abs=1e-3)
    Path("edited.py").write_text(RECIPES["deeper_score.py"].replace("+ self.judge", "- self.judge"))
    assert scores(run, recipe="edited.py") != approx(own, abs=1e-3)


def test_inputs_of_ones_own_are_read_in_training_and_in_use(cli, train, data):
    run = train("task3", "with_topic.py", "blend=0")
    assert cli("export", run, "exported", "--recipe", "with_topic.py").status == 0
    with pytest.raises(UserError, match="needs turn_text"):
        EmotionClassifier.load("exported")
    classifier = EmotionClassifier.load("exported", recipe="with_topic.py")
    asked = [Turn("A", "well done", extra={"topic": "work"})], [Turn("A", "work well done")], [Turn("A", "well done")]
    by_field, by_text, without = (classifier.classify(turns) for turns in asked)
    assert by_field == by_text != without
    predicted = cli("predict", run, data / "e_val_task3.json", "-o", "answers.json", "--recipe", "with_topic.py")
    assert predicted.status == 0, predicted.err
    assert Path("answers.json").read_bytes() == (run / "predictions/e_val_task3.json").read_bytes()


ALL_IN_TASK_1 = """
from plato2.models.generation import GenerationModel
from plato2.tasks.task1 import Responses, Settings, run as built_in

class Network(GenerationModel):
    def logits(self, states, words=None):
        return super().logits(states, words) * 0

class Objective(Responses):
    def token_loss(self, logits, targets):
        return 2 * super().token_loss(logits, targets)

def turn_text(turn, settings):
    return turn.text.upper()

def run(settings, data, out):
    return built_in(settings, data, out, Objective)
"""


def test_task_1_takes_the_same_changes(train, tiny_gpt2):
    run = train("task1", "all.py", "decode.beams=1", "decode.max_tokens=2", source=ALL_IN_TASK_1, backbone=tiny_gpt2)
    assert first_loss(run) == approx(2 * np.log(257), abs=1e-3)
    responder = Responder.load(run, recipe="all.py")
    assert responder.log_probabilities([TALK], ["a"])[0] == approx([-np.log(257)] * 2)
    assert responder.tokenizer.decode(responder.prompter.prompt(TALK[1:]).tokens.ids) == "WELL DONE\n"


def test_a_change_that_could_not_be_loaded_is_refused_before_training(train, tmp_path):
    source = RECIPES["topic_head.py"].replace("self.network.topic_head =", "self.network.usage_head =")
    with pytest.raises(UserError, match=r"replaces usage_head\.weight"):
        train("task2", "replacing.py", source=source)
    assert not list(tmp_path.glob("run-*/checkpoints"))
