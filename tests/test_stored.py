"""Model and run folders that released versions wrote. Never write one again: add a folder for each new format."""

import json
import shutil
from pathlib import Path

import pytest

from plato2 import EmotionClassifier, Meme, MemeRanker, Recognizer, Responder, Turn
from plato2.embeddings.joint import JointEmbedding
from plato2.storage.model_folder import Arrays

STORED = Path(__file__).parent / "stored"
TALK = [Turn("A", "I passed the exam", emotion="glad"), Turn("B", "well done")]


def ranks(folder):
    ranker = MemeRanker.load(folder)
    return {one.meme.title: one.score for one in ranker.rank(TALK)} | {"usage": ranker.usage(TALK)}


def names_emotions(folder):
    return {one.name: one.score for one in EmotionClassifier.load(folder).classify(TALK)}


def replies(folder):
    responder = Responder.load(folder)
    return {responder.reply(TALK, min_tokens=4, max_tokens=6): float(responder.posterior(TALK, "good night")[0])}


def recognizes(folder):
    return Recognizer.load(folder).recognize(folder.parent / "image.png").scores


def embeds(folder):
    joint = JointEmbedding.load(folder)
    [image] = joint.embed_images([folder.parent / "image.png"])
    return {text: float(joint.embed_texts([text])[0] @ image) for text in ("a joke", "one face")}


USES = {
    "ranker": ranks,
    "exported": ranks,
    "emotion": names_emotions,
    "responder": replies,
    "recognizer": recognizes,
    "joint": embeds,
}


@pytest.mark.parametrize("kind", USES)
def test_a_model_of_format_1_answers_as_it_did_when_released(kind):
    released = json.loads((STORED / "models-1/answers.json").read_bytes())
    assert USES[kind](STORED / "models-1" / kind) == pytest.approx(released[kind], abs=1e-3)


def ranks_with_a_renamed_file(folder):
    ranker, renamed = MemeRanker.load(folder), Meme("copy", "renamed", image=str(folder.parent / "renamed.png"))
    ranking = ranker.rank(TALK, [*ranker.memes, renamed], shortlist=5)
    usage = {"usage": ranker.usage(TALK), "usage from text": ranker.usage(TALK, earlier_memes=False)}
    return {one.meme.title: one.score for one in ranking} | usage


USES_2 = dict.fromkeys(["ranker", "exported", "pictures"], ranks_with_a_renamed_file)


@pytest.mark.parametrize("kind", USES_2)
def test_a_model_of_format_2_answers_as_it_did_when_released(kind):
    released = json.loads((STORED / "models-2" / f"{kind}.json").read_bytes())
    assert USES_2[kind](STORED / "models-2" / kind) == pytest.approx(released, abs=1e-3)


def replies_with_a_meme(folder):
    responder = Responder.load(folder)
    reply = responder.reply_with_meme(TALK, threshold=0)
    likelihood = float(responder.log_probabilities([TALK], ["good night"])[0].sum())
    return {f"{reply.text} {reply.meme.id}": reply.meme_probability, "good night": likelihood}


def ranks_by_its_recipe(folder):
    return {one.meme.id: one.score for one in MemeRanker.load(folder, recipe=folder / "recipe.py").rank(TALK)}


# Both are LoRA's changes to `base`, a Qwen3 with a chat template.
USES_3 = {"responder": replies_with_a_meme, "ranker": ranks_by_its_recipe}


@pytest.mark.parametrize("kind", USES_3)
def test_a_model_of_format_3_answers_as_it_did_when_released(kind):
    released = json.loads((STORED / "models-3/answers.json").read_bytes())
    assert USES_3[kind](STORED / "models-3" / kind) == pytest.approx(released[kind], abs=1e-3)


@pytest.mark.parametrize("folder", ["funnel", "funnel-exported"])
def test_a_funnel_of_format_3_answers_as_it_did_when_released(folder):
    released = json.loads((STORED / "models-3/funnel.json").read_bytes())
    assert ranks(STORED / "models-3" / folder) == pytest.approx(released, abs=1e-3)


@pytest.mark.parametrize(("run", "said"), [("finished", "already finished"), ("unfinished", "Resuming at step 2 of 4")])
def test_a_run_of_format_1_gives_its_result(cli, tmp_path, monkeypatch, run, said):
    monkeypatch.chdir(shutil.copytree(STORED / "runs-1", tmp_path / "copy"))
    outcome = cli("train", f"{run}/settings.yaml", "data", run)
    assert said in outcome.err
    assert json.loads(outcome.out)["e_val_task2"]["MAP"] == 100
    released = Arrays(STORED / "runs-1/finished/model/weights.safetensors")
    for name, array in Arrays(Path(run, "model/weights.safetensors")).items():
        assert array == pytest.approx(released[name], abs=2e-4), name
