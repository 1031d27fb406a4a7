"""The recipe and the commands of docs/training.md, as they stand there, and `compare`."""

import json
import re
import shutil
from pathlib import Path

import pytest

from plato2.cli import main
from plato2.sample import FOLDER
from plato2.storage.yaml_files import read_yaml
from tests.fixtures.runs import QUICK

SECTION = (
    (Path(__file__).parents[2] / "docs/training.md").read_text(encoding="utf-8").split("## A recipe of your own")[1]
)
RECIPE, COMMANDS = re.findall(r"```\w*\n(.*?)```", SECTION, re.DOTALL)[:2]
STORED = Path(__file__).parents[1] / "stored/runs-1"


def read(path):
    return json.loads(path.read_bytes())


@pytest.fixture(scope="module")
def trained(tiny_bert, tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    (folder / "focal.py").write_text(RECIPE)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for command in COMMANDS.splitlines()[:2]:
            arguments = [str(FOLDER) if word == "DATA" else word for word in command.split()[1:]]
            with pytest.raises(SystemExit) as stop:
                main([*arguments, f"backbone={tiny_bert}", *QUICK, "language=en", "train.max_steps=3"])
            assert stop.value.code == 0
    return folder


def test_the_documented_loss_is_used_and_recorded(trained):
    focal, softmax = (read(trained / "runs" / name / "curves.json")["losses"][0] for name in ("focal", "softmax"))
    assert 0.8 * softmax < focal < 0.97 * softmax  # among eight memes, 1 - p starts near 7/8
    settings = read_yaml(trained / "runs/focal/settings.yaml")
    assert (settings["recipe"], settings["loss"], settings["gamma"]) == ("recipe.py", "focal", 1)
    assert (trained / "runs/focal/recipe.py").read_text() == RECIPE
    assert len(RECIPE.splitlines()) <= 20


def test_the_runs_settings_are_a_conf_that_names_its_recipe(cli, trained, tmp_path):
    run = shutil.copytree(trained / "runs/focal", tmp_path / "moved")
    assert "already finished" in cli("train", run / "settings.yaml", FOLDER, run).err
    (tmp_path / "edited.py").write_text(RECIPE.replace("1 - log_p", "2 - log_p"))
    outcome = cli("train", run / "settings.yaml", FOLDER, run, f"recipe={tmp_path / 'edited.py'}")
    assert "holds a run of another recipe" in outcome.err
    assert "did you mean gamma?" in cli("train", run / "settings.yaml", FOLDER, tmp_path / "new", "gama=3").err


@pytest.mark.parametrize(("source", "message"), [(None, "No such file"), ("x = 1", "needs a class Settings")])
def test_what_is_no_recipe_is_refused(cli, tmp_path, source, message):
    if source:
        (tmp_path / "mine.py").write_text(source)
    outcome = cli("train", "cpu/task2", FOLDER, tmp_path / "out", f"recipe={tmp_path / 'mine.py'}")
    assert (outcome.status, message in outcome.err) == (2, True)


def figures(text, *landmarks):
    for landmark in landmarks:
        text = text[text.index(landmark) + len(landmark) :]
    return [float(number) for number in re.findall(r"[-+]?[\d.]+", text.replace("−", "-"))[:3]]


def test_compare_shows_what_differs_and_the_paired_difference(cli, trained, monkeypatch):
    monkeypatch.chdir(trained)
    outcome = cli(*COMMANDS.splitlines()[2].split()[1:])
    differing = [line.split()[:3] for line in outcome.out.split("\n\n")[0].splitlines()[1:]]
    assert differing == [["loss", "softmax", "focal"], ["recipe", "–", "focal.py"], ["gamma", "–", "1.0"]]
    before, after = (read(trained / "runs" / name / "metrics.json")["e_val_task2"] for name in ("softmax", "focal"))
    assert figures(outcome.out, "e_val_task2,", "\nsoftmax")[0] == pytest.approx(before["R10@1"], abs=0.051)
    value, low, high = figures(outcome.out, "e_val_task2,", "focal − softmax")
    assert low <= value == pytest.approx(after["R10@1"] - before["R10@1"], abs=0.06)
    assert value <= high


def test_compare_pairs_each_case_with_itself_and_never_other_cases(cli, trained, tmp_path):
    """A run that gains on two cases and loses on none cannot be worse, however wide its own interval is."""
    runs = [shutil.copytree(trained / "runs/softmax", tmp_path / name) for name in ("a", "b", "c")]
    for run, right, cases in zip(runs, (20, 22, 22), ("same", "same", "other"), strict=True):
        scores = {"R10@1": [100] * right + [0] * (40 - right)}
        (run / "cases/e_val_task2.json").write_text(json.dumps({"cases": cases, "scores": scores}))
    text = cli("compare", *runs).out.split("e_val_task2, network alone")[0]
    assert figures(text, "b − a")[:2] == [5, 0]
    assert "c − a" not in text


def test_compare_takes_runs_of_format_1_and_of_other_tasks(cli, emotion_run, tmp_path):
    copy = shutil.copytree(STORED / "finished", tmp_path / "copy")
    assert "give its data with --data" in cli("compare", STORED / "finished", copy, emotion_run).out
    text = cli("compare", STORED / "finished", copy, emotion_run, "--data", STORED / "data").out
    assert figures(text, "copy − finished") == [0, 0, 0]
    assert "accuracy@1" in text
    assert "holds no finished run" in cli("compare", copy, STORED / "unfinished").err
    assert "none of these runs was made on this data" in cli("compare", copy, "--data", FOLDER).err


def test_the_report_shows_a_users_runs_without_running_their_recipe(cli, trained, tmp_path):
    shutil.copytree(trained / "runs/softmax", tmp_path / "runs/task2-seed0")
    shutil.copytree(trained / "runs/focal", tmp_path / "runs/focal")
    (tmp_path / "runs/focal/recipe.py").write_text("raise SystemExit(9)")
    assert cli("reproduce", "cpu", FOLDER, tmp_path, "--report-only").status == 0
    own = (tmp_path / "report.md").read_text(encoding="utf-8").split("## Your own runs")[1]
    assert "| focal − task2 |" in own
    assert re.search(r"focal differs from task2 in recipe=focal.py \(\w{8}\), loss=focal", own)
