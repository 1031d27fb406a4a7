import json
import re
import shutil
from functools import reduce
from operator import getitem

import pytest
import yaml

from plato2.cli import main
from plato2.dialogue.mod import write_submission
from plato2.experiments import reproduce
from plato2.experiments.plan import RUNS
from plato2.experiments.recipes import load_experiment
from plato2.experiments.report.published import dialogue_group
from plato2.experiments.report.results import Finished, Seeds
from plato2.memes.labels import LABELS
from plato2.sample import FOLDER
from tests.fixtures.vision import drawn

SAME = ("task2-funnel", "task2-text")  # as task2
MARKUP = "<script>alert(1)</script>"
QUICK = ["language=en", "train.freeze_layers=0", "train.max_steps=3", "sampled_words=100", "decode.beams=1"]
QUICK += ["decode.max_tokens=4", "descriptor=hog", "ocr=false", "table=true", "folds=2", "repeats=1"]
QUICK += ["label_counts=[6]", "method=triplet", "dimension=8", "train.learning_rate=0.02"]
QUICK += ["train.head_learning_rate=0.02"]


def read(path):
    return json.loads(path.read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """The sample, with markup in its text, a test file without answers, and labelled and annotated images."""
    folder = shutil.copytree(FOLDER, tmp_path_factory.mktemp("all") / "my_data|表情")
    cases = read(folder / "e_val_task2.json")
    for case in cases:
        case["history"][-1]["txt"] += MARKUP
    (folder / "e_val_task2.json").write_text(json.dumps(cases))
    (folder / "e_val_task2_popular.json").write_text(json.dumps(cases[::2]))
    (folder / "e_test_easy_task2.json").write_text(json.dumps([cases[0] | {"answer": {"img_id": ""}}]))
    rows = ["image,label,description"]
    for label in LABELS:
        for seed in range(5):
            drawn(label, seed).save(folder / f"{label}{seed}.png")
            rows.append(f"{label}{seed}.png,{label},a {label} with the number {seed}")
    for name in ("labels.csv", "annotations.csv"):
        (folder / name).write_text("\n".join(rows))
    return folder


@pytest.fixture(scope="module")
def settings(tiny_bert, tiny_siglip):
    return [f"backbone={tiny_bert}", f"picture_model={tiny_siglip}", *QUICK]


@pytest.fixture(scope="module")
def finished(data, settings, tmp_path_factory):
    out = tmp_path_factory.mktemp("reproduced")
    with pytest.raises(SystemExit) as stop:
        main(["reproduce", "cpu", str(data), str(out), *settings])
    assert stop.value.code == 0
    return out


def copy_runs(finished, out, *names):
    for name in names:
        shutil.copytree(finished / "runs" / f"{name}-seed0", out / "runs" / f"{name}-seed0")


def markdown(out):
    return (out / "report.md").read_text(encoding="utf-8")


def first_figure(text, *landmarks):
    """The first cell of the row that the last landmark names, looking for each after the one before."""
    for landmark in landmarks:
        text = text[text.index(landmark) + len(landmark) :]
    return [float(number) for number in re.findall(r"-?[\d.]+", text.split("|")[0].replace("−", "-"))]


def test_both_papers_tables_hold_the_runs_own_figures(finished):
    text = markdown(finished)
    metrics = {name: read(finished / "runs" / f"{name}-seed0" / "metrics.json") for name in RUNS if name not in SAME}
    expected = {
        ("### Responses", "Ours |"): metrics["task1"]["e_val_task1"]["BLEU-2"],
        ("### Retrieval", "Ours |"): metrics["task2"]["e_val_task2"]["R10@1"],
        ("### Retrieval", "Popularity |"): metrics["task2"]["e_val_task2"]["popularity"]["R10@1"],
        ("### Emotions", "Ours |"): metrics["task3"]["e_val_task3"]["accuracy@1"],
        ("### Meme, sticker", "cross-validated |"): metrics["recognition"]["cross_validation"]["f1"],
    }
    for landmarks, figure in expected.items():
        value, low, high = first_figure(text, *landmarks)
        assert value == pytest.approx(figure, abs=0.051)
        assert low <= value <= high
    assert first_figure(text, "### F1 by", "HOG |") == [
        round(metrics["recognition"]["table"]["hog"]["linear_svm"]["f1"], 1)
    ]
    assert first_figure(text, "### The joint", "Ours |") == [
        round(metrics["search"]["description"]["text_to_meme_map"], 1)
    ]
    assert first_figure(text, "### Retrieval", "Easy test |") == [56.8]
    assert first_figure(text, "### Retrieval", "Chance |") == [10]
    assert text.count("**Published**") == text.count("**not comparable**") == 8
    assert "runs/task2-seed0/predictions/e_test_easy_task2.json" in text
    assert "my_data\\|表情" in text


@pytest.mark.parametrize("stem", ["e_val_task2", "e_val_task2_popular"])
@pytest.mark.parametrize(("part", "within"), [("whole model", ""), ("network alone", "network")])
def test_the_unseen_ablation_scores_only_the_withheld_answers(finished, data, stem, part, within):
    withheld = read(finished / "runs/task2-unseen-seed0/metrics.json")["withheld"]
    truth = [case["answer"]["img_id"] for case in read(data / f"{stem}.json")]
    text = markdown(finished)
    for name, row in {"task2": "Trained with them |", "task2-unseen": "Trained without |"}.items():
        answers = read(finished / "runs" / f"{name}-seed0" / "predictions" / within / f"{stem}.json")
        hits = [case["answer"]["img_id"][0] == id for case, id in zip(answers, truth, strict=True) if id in withheld]
        value, *_ = first_figure(text, f"**{stem}, {part}**, {len(hits)} cases", row)
        assert value == pytest.approx(100 * sum(hits) / len(hits), abs=0.051)
    assert len(withheld) == 4  # a quarter of the English stickers
    assert "withholds 4 memes, not the paper's 20" in text


def test_the_emotion_ablation_compares_each_case_with_itself(cli, finished, data, tmp_path):
    cases = read(data / "e_val_task3.json")
    right = {"task3-base": 10, "task3-ef": 22, "task3": 21}
    copy_runs(finished, tmp_path, *right)
    for name, count in right.items():
        folder, truth = tmp_path / f"runs/{name}-seed0", [int(case["answer"]["emotion_id"]) for case in cases]
        answers = [[(id + (number >= count)) % 10] for number, id in enumerate(truth)]
        write_submission(data / "e_val_task3.json", 3, answers, folder / "predictions/e_val_task3.json")
        shutil.rmtree(folder / "cases")
        metrics = read(folder / "metrics.json")
        metrics["e_val_task3"]["accuracy@1"] = 100 * count / len(cases)
        (folder / "metrics.json").write_text(json.dumps(metrics))

    assert cli("reproduce", "cpu", data, tmp_path, "--report-only").status == 0
    rows = {"Base": 10, "+ EF": 22, "+ EF + EDP": 21, "Gain from EF": 12, "Gain from EDP": -1}
    found = {row: first_figure(markdown(tmp_path), "### What EF", f"| {row} |") for row in rows}
    assert [found[row][0] for row in rows] == [round(100 * count / len(cases), 1) for count in rows.values()]
    assert found["Gain from EF"][1] > 0
    assert found["Gain from EDP"][2] == 0  # no case got better


@pytest.mark.parametrize(
    ("table", "row", "run", "path"),
    [
        ("Memes in the context", "With memes", "task1-memes", ["e_val_task1", "BLEU-2"]),
        ("How the dialogue", "full", "task2-full", ["e_val_task2", "network alone", "R10@1"]),
        ("How the dialogue", "shared", "task2-shared", ["e_val_task2", "network alone", "R10@1"]),
        ("How the dialogue", "dual", "task2-dual", ["e_val_task2", "network alone", "R10@1"]),
        ("How the dialogue", "funnel", "task2", ["e_val_task2", "network alone", "R10@1"]),
        ("A meme as text", "text", "task2", ["e_val_task2", "network alone", "R10@1"]),
        ("A meme as text", "picture", "task2-picture", ["e_val_task2", "network alone", "R10@1"]),
    ],
)
def test_each_row_of_an_ablation_is_its_own_run(finished, table, row, run, path):
    figure = reduce(getitem, path, read(finished / "runs" / f"{run}-seed0" / "metrics.json"))
    text = markdown(finished).split(f"### {table}")[1].split("###")[0]
    assert first_figure(text, f"| {row} |")[0] == pytest.approx(figure, abs=0.051)
    assert " − " in text
    assert "no clean ablation" not in text


def test_task_3_is_also_shown_on_memes_that_training_never_saw(cli, finished, data, tmp_path):
    copy_runs(finished, tmp_path, "task3")
    metrics = read(file := tmp_path / "runs/task3-seed0/metrics.json")
    assert metrics["e_val_task3"]["unseen memes"] == {"cases": 0}
    metrics["e_val_task3"]["unseen memes"] = {"cases": 8, "accuracy@1": 25.0}
    file.write_text(json.dumps(metrics))
    assert cli("reproduce", "cpu", data, tmp_path, "--report-only").status == 0
    assert first_figure(markdown(tmp_path), "### Emotions", "Ours on new memes (8) |") == [25]  # and no made-up range


def test_the_report_takes_in_human_ratings(cli, finished, data, tmp_path):
    copy_runs(finished, tmp_path, "task1")
    sheet, key, scores = tmp_path / "sheet.csv", tmp_path / "key.json", tmp_path / "ratings.json"
    cli("rate", "sheet", tmp_path / "runs/task1-seed0/predictions/e_val_task1.json", "-o", sheet, "--key", key)
    sheet.write_text(sheet.read_text(encoding="utf-8").replace(",,,,,\n", ",5,4,4,3,2\n"), encoding="utf-8")
    assert cli("rate", "score", sheet, "--key", key, "-o", key).status == 2
    assert cli("rate", "score", sheet, "--key", key, "-o", scores).status == 0
    assert cli("reproduce", "cpu", data, tmp_path, "--report-only").status == 0
    assert first_figure(markdown(tmp_path), "## Human ratings", "| task1-seed0 (", "replies) |") == [3.6, 3.6, 3.6]
    assert first_figure(markdown(tmp_path), "## Human ratings", "Easy test |") == [3.69]

    scores.write_text("{}")
    assert cli("reproduce", "cpu", data, tmp_path, "--report-only").status == 0
    assert "**human ratings**" in markdown(tmp_path)


def test_the_page_is_one_file_in_which_text_stays_text(finished):
    page = (finished / "report.html").read_text(encoding="utf-8")
    assert "<script" not in page
    assert "&lt;script&gt;alert(1)" in page
    addresses = {address.split(";")[0].split("task")[0] for address in re.findall(r'(?:src|href)="([^"]*)"', page)}
    assert addresses == {"data:image/svg+xml", "data:image/jpeg", "#", "#recognition", "#search"}
    assert "Wrong on e_val_task2" in page
    totals = re.findall(r'class="total">(\d+)', page.split("Confusion on e_val_task3")[1].split("</table>")[0])
    assert sum(map(int, totals)) == read(finished / "runs/task3-seed0/metrics.json")["e_val_task3"]["cases"]


def test_finished_runs_are_skipped_and_seeds_are_averaged(cli, finished, data, settings, tmp_path):
    (tmp_path / "runs").mkdir()
    (tmp_path / "runs/task3-seed0").symlink_to(finished / "runs/task3-seed0")
    written = (finished / "runs/task3-seed0/metrics.json").stat().st_mtime_ns
    arguments = ["reproduce", "cpu", data, tmp_path, *settings, "--only", "task3", "--seeds", 2]
    assert re.search(r"task3-seed0 +finished.*\ntask3-seed1 +\d+ s", cli(*arguments, "--dry-run").out)

    assert cli(*arguments).status == 0
    assert (finished / "runs/task3-seed0/metrics.json").stat().st_mtime_ns == written
    both = [read(tmp_path / f"runs/task3-seed{seed}/metrics.json")["e_val_task3"]["accuracy@1"] for seed in (0, 1)]
    assert first_figure(markdown(tmp_path), "### Emotions", "Ours |")[0] == pytest.approx(sum(both) / 2, abs=0.051)
    assert "left out by --only" in markdown(tmp_path)


def test_a_failed_run_stops_no_other_and_fails_the_command(cli, finished, data, settings, tmp_path, monkeypatch):
    def train(conf, data, out, overrides):
        if conf == "cpu/task1":
            raise MemoryError("out of memory")
        return real(conf, data, out, overrides)

    real = reproduce.train_on_fleet
    monkeypatch.setattr(reproduce, "train_on_fleet", train)
    missing = f"task2.backbone={tmp_path / 'absent'}"
    outcome = cli("reproduce", "cpu", data, tmp_path, missing, *settings, "--only", "task1,task2", "--only", "task3")

    assert outcome.status == 1
    assert "Failed: task1-seed0, task2-seed0" in outcome.err
    assert "Traceback" in (tmp_path / "runs/task1-seed0/error.log").read_text()
    text = markdown(tmp_path)
    assert "**task1-seed0**: MemoryError('out of memory')" in text
    assert re.search(r"\*\*task2-seed0\*\*: .*absent: no such folder", text)
    assert first_figure(text, "### Emotions", "Ours |") == first_figure(markdown(finished), "### Emotions", "Ours |")


def test_unlike_runs_are_never_averaged_or_passed_off_as_an_ablation(cli, finished, data, tmp_path):
    copy_runs(finished, tmp_path, "task3", "task3-base")
    shutil.copytree(tmp_path / "runs/task3-seed0", tmp_path / "runs/task3-seed1")
    for name in ("task3-seed1", "task3-base-seed0"):
        file = tmp_path / "runs" / name / "settings.yaml"
        file.write_text(yaml.safe_dump(yaml.safe_load(file.read_text()) | {"pooling": "first"}))

    assert cli("reproduce", "cpu", data, tmp_path, "--report-only").status == 0
    text = markdown(tmp_path)
    assert "**task3-seed1**: finished but left out, as it differs from task3-seed0 in pooling" in text
    assert "no clean ablation: the runs also differ in pooling" in text
    assert re.search(r"task2-seed0.*: not finished yet", text)
    assert not (tmp_path / "runs/task2-seed0").exists()

    assert cli("reproduce", "cpu", FOLDER, tmp_path, "--report-only").status == 0
    assert "left out, as it ran on other data" in markdown(tmp_path)
    assert "###" not in markdown(tmp_path)


def test_published_figures_are_comparable_only_with_the_papers_data_and_model(finished, tmp_path):
    copy_runs(finished, tmp_path, "task3")
    turn = {"speaker_id": "A", "txt": "hi"}
    (tmp_path / "e_train.json").write_text(json.dumps({number: [turn] for number in range(41_644)}))
    run = Finished.read(tmp_path / "runs/task3-seed0")
    run.settings.update(load_experiment("paper/task3", ["backbone=any"]).settings.model_dump())

    def differences(on_test=False):
        return dialogue_group({}, ["accuracy@1"], Seeds("task3", tmp_path, [run]), on_test).differences

    assert differences() == ["the model has 2 layers of 32, and is not PLATO-2 32L"]
    manifest = read(run.folder / "model/model.json")
    manifest["settings"]["architecture"] |= {"dialect": "plato", "layers": 32}
    (run.folder / "model/model.json").write_text(json.dumps(manifest))
    assert differences() == []
    assert differences(on_test=True) == ["no test file here has answers"]
