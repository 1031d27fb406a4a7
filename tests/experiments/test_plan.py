import json
import re
import shutil

import pytest

from plato2.errors import UserError
from plato2.experiments.cost import estimate
from plato2.experiments.plan import make_plan
from plato2.sample import FOLDER


def plan(*overrides, profile="cpu", data=FOLDER, only=(), seeds=1):
    return make_plan(profile, data, data / "never-written", overrides, only, seeds)


def settings(*overrides, **options):
    return {run.name: run.settings for run in plan(*overrides, **options).runs}


def test_a_setting_reaches_every_recipe_that_has_it_and_a_prefix_wins():
    runs = settings("task2.backbone=mine", "backbone=shared", "negative_count=3")
    assert {(name[:5], run.backbone) for name, run in runs.items()} == {
        ("task1", "shared"),
        ("task2", "mine"),
        ("task3", "shared"),
    }
    assert runs["task2"].negative_count == 3
    assert len(runs) == 12


def test_overrides_leave_the_ablations_what_they_are():
    runs = settings("withhold=5", "description_prediction=true")
    assert (runs["task2"].withhold, runs["task2-unseen"].withhold) == (0, 5)
    switches = [
        (runs[name].emotion_flow, runs[name].description_prediction) for name in ("task3-base", "task3-ef", "task3")
    ]
    assert switches == [(False, False), (True, False), (True, True)]


@pytest.mark.parametrize(
    ("profile", "main", "others"), [("cpu", "funnel", "full shared dual"), ("paper", "full", "shared dual funnel")]
)
def test_an_ablation_changes_one_setting_and_never_repeats_the_main_run(profile, main, others):
    runs = {name: run.model_dump() for name, run in settings("backbone=any", profile=profile).items()}
    changes = {f"task2-{value}": {"interaction": value} for value in others.split()}
    changes |= {f"task2-{value}": {"meme_input": value} for value in ("picture", "both")}
    assert {name for name in runs if name.startswith("task2-")} == {*changes, "task2-unseen"}
    assert all(runs[name] == runs["task2"] | change for name, change in changes.items())
    assert runs["task1-memes"] == runs["task1"] | {"context_memes": True} != runs["task1"]
    assert list(settings("backbone=any", profile=profile, only=[f"task2-{main}"])) == ["task2"]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("backbone=./absent/model", "no such folder"),
        ("backbone=someone/mamba", 'its model type is "mamba"'),
        ("backbone=someone/absent", "did not supply"),
        ("picture_model=./absent/model", "no such folder"),
        ("train.freeze_layers=13", "more than the backbone's 12 layers"),
        ("lengths.dialogue=600", "the backbone has 512"),
    ],
)
def test_a_dry_run_refuses_what_the_run_would_refuse_of_a_backbone(cli, tmp_path, monkeypatch, setting, message):
    def download(name, file, **_):
        if name != "someone/mamba":
            raise FileNotFoundError(name)
        (tmp_path / file).write_text('{"model_type": "mamba"}')
        return str(tmp_path / file)

    if "someone" in setting:
        monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    outcome = cli("reproduce", "cpu", FOLDER, tmp_path / "out", "--only", "task2", "--dry-run", setting)
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err


def test_seeds_count_on_from_the_one_given():
    names = [run.folder.name for run in plan("seed=4", only=["task1", "task3"], seeds=2).runs]
    assert names == ["task1-seed4", "task3-seed4", "task1-seed5", "task3-seed5"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["epochs=2"], "no recipe has the setting epochs; did you mean train.epochs?"),
        (["task1.negative_count=2"], "no recipe has the setting task1.negative_count; did you mean task2."),
        (["train.epochs=many"], "train.epochs=many"),
        (["backbone"], "write key=value"),
        (["--only", "task4"], "no such run"),
        (["language=fr"], "language=fr"),
        (["--only", "search"], "search: the data has no annotations"),
    ],
)
def test_a_mistake_is_refused_before_anything_runs(cli, tmp_path, arguments, message):
    outcome = cli("reproduce", "cpu", FOLDER, tmp_path / "out", *arguments)
    assert (outcome.status, outcome.err.count("\n")) == (2, 1)
    assert message in outcome.err
    assert not (tmp_path / "out").exists()


def test_a_paper_task_without_a_backbone_is_skipped(cli, tmp_path, tiny_nsp):
    outcome = cli("reproduce", "paper", FOLDER, tmp_path / "out", f"task3.backbone={tiny_nsp}", "--dry-run")
    assert outcome.status == 0
    assert re.search(r"Not running task2, task2-unseen.*: no backbone was given; add task2.backbone=", outcome.out)
    assert "paper/task3" in outcome.out
    assert not (tmp_path / "out").exists()
    with pytest.raises(UserError, match="did you mean paper"):
        plan(profile="papers")


def test_only_what_the_data_allows_is_planned(tmp_path):
    for name in ("e_train.json", "img2id.json"):
        shutil.copy(FOLDER / name, tmp_path)
    planned = plan(data=tmp_path)
    names = ["task1", "task1-memes", "task2", "task2-full", "task2-shared", "task2-dual"]
    assert [run.name for run in planned.runs] == names
    assert planned.skipped["task2-picture"] == "the memes have no images"
    assert "no Task 2 file with answers" in planned.skipped["task2-unseen"]
    assert "no emotion_dict.json" in planned.skipped["task3"]
    assert "no c_train.json" in plan("language=zh", data=tmp_path).skipped["task1"]


def test_annotations_are_not_taken_for_conversations(tmp_path):
    (tmp_path / "annotations.jsonl").write_text('{"image": "a.png", "description": "a cat"}')
    (tmp_path / "Stickers").mkdir()
    assert list(settings(data=tmp_path)) == ["search"]
    (tmp_path / "Non-memes").mkdir()
    messages = [{"role": "user", "content": "hi", "emotion": emotion} for emotion in ("glad", "sad")]
    (tmp_path / "chats.jsonl").write_text(json.dumps({"messages": messages}))
    assert list(settings(data=tmp_path)) == ["task1", "task3", "task3-base", "task3-ef", "recognition", "search"]


def test_the_estimate_follows_the_work():
    def cost(*overrides):
        return estimate(plan("train.epochs=1", *overrides, only=["task2"]).runs[0])

    assert cost("train.epochs=3").seconds == pytest.approx(3 * cost().seconds)
    assert cost("train.max_steps=1").seconds < cost().seconds < cost("interaction=full").seconds
    assert cost().kept == pytest.approx(470e6, rel=0.02)  # the size of the MiniLM's weights
