import json
import math
import random
from collections import Counter

import pytest

from plato2 import Meme, MemeRanker, Turn
from plato2.experiments.recipes import load_experiment
from plato2.experiments.run import train
from plato2.sample import FOLDER
from plato2.storage.model_folder import Arrays
from tests.fixtures.backbones import write_bert
from tests.fixtures.ocr import captioned
from tests.fixtures.runs import train_tiny

PAPER = ["interaction=full", "loss=hinge", "negatives=uniform", "prior_weight=0", "evidence=false", "usage_head=false"]


@pytest.fixture(scope="module")
def riddle(tmp_path_factory):
    """Each of four words calls for a meme that shares no word with it, among noise. A fifth calls for none."""
    folder, generator = tmp_path_factory.mktemp("riddle"), random.Random(0)

    def turn():
        topic = generator.randrange(5)
        words = [f"cue{topic}", f"noise{generator.randrange(9)}"]
        return {"speaker_id": "A", "txt": " ".join(generator.sample(words, 2)), "img_id": topic if topic < 4 else ""}

    files = {name: {str(n): [turn()] for n in range(count)} for name, count in {"e_train": 300, "e_val": 60}.items()}
    files["img2id"] = {f"{title}.png": id for id, title in enumerate(["red", "green", "blue", "grey"])}
    for name, value in files.items():
        (folder / f"{name}.json").write_text(json.dumps(value))
    return folder, write_bert(tmp_path_factory.mktemp("bert"), [json.dumps(files)], deviation=0.1)


def test_losses_on_a_worked_example():
    import paddle

    from plato2.tasks.task2 import hinge_loss, softmax_loss

    logits = paddle.to_tensor([[0, math.log(3), -math.log(9)]])  # probabilities 0.5, 0.75 and 0.1
    assert hinge_loss(logits, 0.2).item() == pytest.approx((0.45 + 0) / 2)
    assert softmax_loss(logits).item() == pytest.approx(math.log(1 + 3 + 1 / 9))


@pytest.mark.parametrize("method", [[], PAPER], ids=["ours", "paper"])
def test_a_tiny_network_learns_what_popularity_cannot(riddle, tmp_path, method):
    data, bert = riddle
    metrics = train_tiny("task2", bert, tmp_path, "language=en", "train.epochs=12", *method, data=data)
    assert metrics["validation"]["network alone"]["R4@1"] > 90 > 50 > metrics["validation"]["popularity"]["R4@1"]
    assert metrics["validation"]["R4@1"] > 90
    ranker = MemeRanker.load(tmp_path)
    assert ranker.rank([Turn("A", "noise1 cue2")])[0].meme.title == "blue"
    if method:
        assert ranker.usage([Turn("A", "cue4")]) is None
    else:
        assert metrics["usage"]["AUC"] > 90 > metrics["usage"]["length and position"]["AUC"]


def test_the_head_start_lets_a_new_meme_win_where_it_fits_with_no_word_in_common(riddle, tmp_path):
    """Training teaches that `cue2` calls for blue. The prior is heavy, as it is where a few memes are favourites."""
    data, bert = riddle
    wins = {}
    for start in (0, 0.85):
        out = tmp_path / str(start)
        settings = "train.epochs=4", "prior_weight=30", f"head_start={start}", "usage_head=false"
        train_tiny("task2", bert, out, "language=en", *settings, data=data)
        ranker, new = MemeRanker.load(out), Meme("new", "blue noise0")
        firsts = [ranker.rank([Turn("A", f"noise1 cue{cue}")], [new, "0", "1", "3"])[0].meme for cue in range(4)]
        wins[start] = [first == new for first in firsts]
    assert wins == {0: [False] * 4, 0.85: [False, False, True, False]}


@pytest.mark.parametrize("setting", ["interaction=shared", "hard_negatives=1"])
def test_other_ways_to_train_learn_it_too(riddle, tmp_path, setting):
    data, bert = riddle
    metrics = train_tiny(
        "task2", bert, tmp_path, "language=en", "train.epochs=4", "negative_count=2", setting, data=data
    )
    assert metrics["validation"]["network alone"]["R4@1"] > 90


def test_memes_without_words_are_told_apart_by_their_pictures(tiny_bert, tiny_siglip, tmp_path):
    from plato2.export import export

    settings = "language=en", "meme_input=picture", f"picture_model={tiny_siglip}", "train.max_steps=2"
    train_tiny("task2", tiny_bert, tmp_path / "run", *settings)
    export(tmp_path / "run", tmp_path / "onnx")
    trained, exported = (
        {one.meme.id: one.signals["network"] for one in MemeRanker.load(tmp_path / name).rank([Turn("A", "hi")])}
        for name in ("run", "onnx")
    )
    assert len(set(trained.values())) == 32
    assert exported == pytest.approx(trained, abs=1e-3)


def test_withheld_memes_reach_training_in_no_role(tiny_bert, tmp_path, monkeypatch):
    from plato2.dialogue.tokens import Layout
    from plato2.tasks import task2

    seen, spell = Counter(), Layout.meme
    monkeypatch.setattr(
        Layout, "meme", lambda self, meme, lengths: seen.update([meme.id]) or spell(self, meme, lengths)
    )
    fit, in_training = task2.fit, set()
    monkeypatch.setattr(task2, "fit", lambda *arguments: (fit(*arguments), in_training.update(seen)))
    metrics = train_tiny("task2", tiny_bert, tmp_path, "withhold=5", "train.max_steps=1")
    assert (len(metrics["withheld"]), len(in_training)) == (5, 27)
    assert not in_training & set(metrics["withheld"])
    assert metrics["validation_popular"]["unseen memes"]["cases"] > 0
    ranking = MemeRanker.load(tmp_path).rank([Turn("A", "hello")])
    assert sorted(one.meme.id for one in ranking if one.signals["new"] > 0) == metrics["withheld"]


@pytest.mark.parametrize("task", ["task2", "task3"])
def test_the_papers_settings_take_a_step_on_knovers_format_at_the_greatest_length(tiny_nsp, tmp_path, task):
    data = tmp_path / "data"
    data.mkdir()
    for name in ("img2id.json", "emotion_dict.json"):
        (data / name).write_bytes((FOLDER / name).read_bytes())
    (data / "memes.csv").write_text(f"id,text\n000,{'good night ' * 99}\n")
    turns = [{"speaker_id": "A", "txt": "hello there " * 300, "img_id": n, "emotion_id": n} for n in (0, 1, 0)]
    (data / "e_train.json").write_text(json.dumps({"1": turns}))
    experiment = load_experiment(f"paper/{task}", [f"backbone={tiny_nsp}", "train.max_steps=1"])
    train(experiment, data, tmp_path / "run")
    [loss] = json.loads((tmp_path / "run/curves.json").read_text())["losses"]
    assert loss > 0
    start, end = (Arrays(folder / "weights.safetensors") for folder in (tiny_nsp, tmp_path / "run/model"))
    pooler = "nsp_head.pooler.weight" if task == "task2" else "pooler.weight"
    assert end[pooler] == pytest.approx(start["nsp_head.pooler.weight"], abs=1e-6)


def test_a_bots_logs_beside_a_folder_of_images_train_a_ranker(tiny_bert, tmp_path, ocr_models):
    (data := tmp_path / "my bot").mkdir()
    captions = {"1.png": "good night", "2.png": "thank you"}
    with (data / "log.jsonl").open("w", encoding="utf-8") as log:
        for name, caption in captions.items():
            captioned(caption).save(data / name)
            for number in range(15):
                said = [
                    {"role": "user", "content": str(number)},
                    {"role": "assistant", "content": caption, "meme": name},
                ]
                print(json.dumps({"messages": said}), file=log)
    assert train_tiny("task2", tiny_bert, tmp_path / "run", data=data)["validation"]["cases"] == 3
    ranker = MemeRanker.load(tmp_path / "run")
    assert {caption: ranker.rank([Turn("A", caption)])[0].meme.id for caption in captions.values()} == {
        "good night": "1.png",
        "thank you": "2.png",
    }
