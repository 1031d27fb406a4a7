"""The walk of docs/training.md, from a recipe to a table, as it stands there; and the rest of `compare`."""

import csv
import io
import json
import re
import shutil
from pathlib import Path
from statistics import fmean, stdev

import pytest

from plato2.cli import main
from plato2.sample import FOLDER
from plato2.storage.yaml_files import read_yaml
from tests.fixtures.endpoint import endpoint
from tests.fixtures.runs import QUICK
from tests.fixtures.stickerchat import write_stickerchat

DOC, EXTENDING = (
    (Path(__file__).parents[2] / f"docs/{name}.md").read_text("utf-8") for name in ("training", "extending")
)
[RECIPE] = re.findall(r"```python\n(# focal.py.*?)```", EXTENDING, re.DOTALL)
STEPS = re.findall(r"```\w+\n(.*?)```", DOC.split("## From an idea")[1].split("\n## ")[0], re.DOTALL)
STORED = Path(__file__).parents[1] / "stored/runs-1"
SET = "e_val_task2"


def read(path):
    return json.loads(path.read_bytes())


def commands(step):
    """As a shell would expand its loop and its patterns."""
    loop = re.match(r"for seed in (.*); do", step)
    for seed in loop[1].split() if loop else [""]:
        for line in re.findall(r"plato2 (.*)", step.replace("$seed", seed)):
            yield [str(one) for word in line.split() for one in (sorted(Path().glob(word)) if "*" in word else [word])]


@pytest.fixture(scope="module")
def trained(tiny_bert, tmp_path_factory):
    folder = tmp_path_factory.mktemp("walk")
    (folder / "focal.py").write_text(RECIPE)
    quick = [f"backbone={tiny_bert}", *QUICK[1:], "train.max_steps=3"]
    with pytest.MonkeyPatch.context() as patch, endpoint(lambda request: "[2, 1]") as (url, _):
        patch.chdir(folder)
        for words in (words for step in STEPS for words in commands(step)):
            arguments = [word.replace("DATA", str(FOLDER)).replace("URL", url) for word in words]
            with pytest.raises(SystemExit) as stop:
                main(arguments + quick * (words[0] == "train"))
            assert stop.value.code == 0
    return folder


def first_choices_right(predictions):
    pairs = zip(read(predictions), read(FOLDER / f"{SET}.json"), strict=True)
    return [100 * (ours["answer"]["img_id"][0] == case["answer"]["img_id"]) for ours, case in pairs]


def test_the_walk_ends_in_a_latex_table_of_three_seeds_and_an_outside_baseline(trained):
    text = (trained / "table.tex").read_text()
    body = re.sub(r"\\textbf\{(.*?)\}", r"\1", text.split("\\toprule\n")[1].split("\\bottomrule")[0])
    head, *rows = [line.removesuffix(" \\\\").split(" & ") for line in body.splitlines() if line != "\\midrule"]
    assert head == ["", "R10@1", "MAP"]
    assert [row[0] for row in rows] == [
        *("softmax (3 seeds)", "focal (3 seeds)", "llm", "Popularity"),
        *("focal $-$ softmax", "95\\% interval", "corrected p", "llm $-$ softmax", "95\\% interval", "corrected p"),
    ]
    focal = [read(trained / f"runs/focal-seed{seed}/metrics.json")[SET]["R10@1"] for seed in range(3)]
    assert rows[1][1] == f"{fmean(focal):.1f} $\\pm$ {stdev(focal):.1f}"
    assert rows[2][1] == f"{fmean(first_choices_right(trained / 'llm.json')):.1f}"
    assert text.isascii()
    assert "e\\_val\\_task2" in text


def test_the_page_lists_the_cases_that_each_wins_with_their_pictures(trained):
    page = (trained / "cases.html").read_text(encoding="utf-8")
    ours = [first_choices_right(trained / f"runs/softmax-seed{seed}/predictions/{SET}.json") for seed in range(3)]
    theirs = first_choices_right(trained / "llm.json")
    won = [number for number, (one, *seeds) in enumerate(zip(theirs, *ours, strict=True), 1) if one < fmean(seeds)]
    listed = page.split(f"softmax wins and llm loses, on {SET}")[1].split("</details>")[0]
    assert list(map(int, re.findall(r"<small>case (\d+)", listed))) == won != []
    assert listed.count("<img") == 3 * len(won)
    by_length = page.split("By the length of the context")[1].split("</tbody>")[0]
    assert sum(map(int, re.findall(r"\((\d+)\)</th>", by_length))) == len(theirs)


def test_each_case_is_kept_with_its_text_and_the_whole_catalogue_is_named_by_its_size(trained):
    run = trained / "runs/softmax-seed0"
    rows = list(csv.DictReader(io.StringIO((run / f"cases/{SET}.csv").read_text(encoding="utf-8-sig"))))
    assert [float(row["R10@1"]) for row in rows] == first_choices_right(run / f"predictions/{SET}.json")
    asked = read(FOLDER / f"{SET}.json")[3]
    assert (rows[3]["case"], rows[3]["answer"]) == ("4", asked["answer"]["img_id"])
    assert rows[3]["context"].endswith(asked["history"][-1]["txt"])
    scores, memes = read(run / "metrics.json")[SET], len(read(FOLDER / "img2id.json"))
    assert scores["whole catalogue"][f"R{memes}@5"] < scores["R10@5"]


def test_csv_and_markdown_have_the_same_figures_and_p_is_corrected_within_a_table(cli, trained):
    given = [*sorted(trained.glob("runs/*")), "--set", SET, "--metric", "MAP", "--metric", "R10@5"]
    rows = list(csv.DictReader(io.StringIO(cli("compare", *given, "--format", "csv").out.lstrip("\ufeff"))))
    least = min((row for row in rows if row["kind"] == "difference"), key=lambda row: float(row["p"]))
    assert float(least["p_holm"]) == pytest.approx(min(1, 2 * float(least["p"])))
    markdown = cli("compare", *given, "--format", "markdown").out.replace("**", "")
    assert f"| focal (3 seeds) | {float(rows[0]['value']):.1f} ± {float(rows[0]['sd']):.1f} |" in markdown
    assert "MAPP: no system has it" in cli("compare", *given, "--metric", "MAPP").err


def test_two_seeds_of_the_same_settings_are_one_system_and_never_a_gain(cli, trained):
    text = cli("compare", trained / "runs/softmax-seed0", trained / "runs/softmax-seed1").out
    assert "softmax (2 seeds)" in text
    assert "−" not in text


def test_predictions_must_answer_known_cases(cli, trained, tmp_path):
    bare = [{"answer": case["answer"]} for case in read(trained / "llm.json")]
    (tmp_path / "bare.json").write_text(json.dumps(bare))
    text = cli("compare", trained / "llm.json", tmp_path / "bare.json", "--data", FOLDER / f"{SET}.json").out
    assert figures(text, "bare − llm") == [0, 0, 0]
    assert "give the task file" in cli("compare", tmp_path / "bare.json").err
    (tmp_path / "bare.json").write_text(json.dumps(bare[1:]))
    assert f"has {len(bare) - 1} cases" in cli("compare", trained / "runs/focal-seed0", tmp_path / "bare.json").err


def test_the_documented_loss_is_used_and_recorded(trained):
    focal, softmax = (
        read(trained / f"runs/{name}-seed0" / "curves.json")["losses"][0] for name in ("focal", "softmax")
    )
    assert 0.8 * softmax < focal < 0.97 * softmax  # among eight memes, 1 - p starts near 7/8
    settings = read_yaml(trained / "runs/focal-seed0/settings.yaml")
    assert (settings["recipe"], settings["loss"], settings["gamma"]) == ("recipe.py", "focal", 1)
    assert (trained / "runs/focal-seed0/recipe.py").read_text() == RECIPE
    assert len(RECIPE.splitlines()) <= 20


def test_the_runs_settings_are_a_conf_that_names_its_recipe(cli, trained, tmp_path):
    run = shutil.copytree(trained / "runs/focal-seed0", tmp_path / "moved")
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
    outcome = cli("compare", "runs/softmax-seed0", "runs/focal-seed0")
    differing = [line.split()[:3] for line in outcome.out.split("\n\n")[0].splitlines()[1:]]
    assert differing == [["loss", "softmax", "focal"], ["recipe", "–", "focal.py"], ["gamma", "–", "1.0"]]
    before, after = (
        read(trained / f"runs/{name}-seed0" / "metrics.json")["e_val_task2"] for name in ("softmax", "focal")
    )
    assert figures(outcome.out, "e_val_task2,", "\nsoftmax-seed0")[0] == pytest.approx(before["R10@1"], abs=0.051)
    value, low, high = figures(outcome.out, "e_val_task2,", "focal-seed0 − softmax-seed0")
    assert low <= value == pytest.approx(after["R10@1"] - before["R10@1"], abs=0.06)
    assert value <= high
    assert "corrected p" not in outcome.out


def test_compare_pairs_each_case_with_itself_and_never_other_cases(cli, trained, tmp_path):
    """A run that gains on two cases and loses on none cannot be worse, however wide its own interval is."""
    runs = [shutil.copytree(trained / "runs/softmax-seed0", tmp_path / name) for name in ("a", "b", "c")]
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
    shutil.copytree(trained / "runs/softmax-seed0", tmp_path / "runs/task2-seed0")
    shutil.copytree(trained / "runs/focal-seed0", tmp_path / "runs/focal")
    (tmp_path / "runs/focal/recipe.py").write_text("raise SystemExit(9)")
    (tmp_path / "baselines").mkdir()
    shutil.copy(trained / "llm.json", tmp_path / "baselines")
    assert cli("reproduce", "cpu", FOLDER, tmp_path, "--report-only").status == 0
    own = (tmp_path / "report.md").read_text(encoding="utf-8").split("## Your own runs")[1]
    assert "| focal − task2 |" in own
    assert "| baselines/llm − task2 |" in own
    assert re.search(r"focal differs from task2 in recipe=focal.py \(\w{8}\), loss=focal", own)


def test_stickerchat_trains_from_pictures_and_is_scored_on_its_own_candidates(cli, tiny_bert, tiny_siglip, tmp_path):
    documented = (Path(__file__).parents[2] / "docs/data.md").read_text("utf-8").split("## StickerChat")[1]
    data, out = write_stickerchat(tmp_path / "data"), tmp_path / "out"
    for path in data.glob("release_*"):  # in words that the tiny backbone knows
        path.write_text(re.sub(r'"text": "[^"]*"', '"text": "good morning"', path.read_text()))
    settings = re.search(r"plato2 train cpu/task2 DATA OUT (.*)", documented)[1].split()
    settings += [f"backbone={tiny_bert}", f"picture_model={tiny_siglip}", *QUICK, "train.max_steps=2"]
    metrics = json.loads(cli("train", "cpu/task2", data, out, *settings).out)
    assert list(metrics) == ["validation", "validation_popular", "test", "test_popular"]
    assert "R24@1" in metrics["test"]["whole catalogue"]
    again = json.loads(cli("score", out / "predictions/test.json", out / "task_files/test.json").out)
    assert all(again[name] == metrics["test"][name] for name in ("cases", "R10@1", "R10@2", "R10@5", "MAP"))
