import json
import re
import shutil

import numpy as np
import pytest

from plato2 import Meme, MemeRanker, Turn, UserError
from plato2.dialogue.candidates import histories
from plato2.dialogue.mod import Reader
from plato2.sample import FOLDER
from tests.fixtures.runs import train_tiny

CHAT = [Turn("A", "I got the job"), Turn("B", "Great news, well done!")]
LONG = [Turn("A", "so tired today " * 500)] * 9


@pytest.fixture(scope="module")
def ranker(ranker_run):
    return MemeRanker.load(ranker_run / "model")


@pytest.fixture(scope="module")
def full_ranker(tiny_bert, tmp_path_factory):
    out = tmp_path_factory.mktemp("full")
    train_tiny("task2", tiny_bert, out, "language=en", "interaction=full", "train.max_steps=2")
    return MemeRanker.load(out)


@pytest.fixture(scope="module")
def shared_ranker(tiny_bert, tmp_path_factory):
    out = tmp_path_factory.mktemp("shared")
    train_tiny("task2", tiny_bert, out, "language=en", "interaction=shared", "train.max_steps=2")
    return MemeRanker.load(out)


@pytest.fixture(scope="module")
def dual_ranker(tiny_bert, tmp_path_factory):
    out = tmp_path_factory.mktemp("dual")
    train_tiny("task2", tiny_bert, out, "language=en", "interaction=dual", "train.max_steps=2")
    return MemeRanker.load(out)


def scores(ranking):
    return {ranked.meme.id: ranked.score for ranked in ranking}


def test_it_ranks_its_whole_catalogue_best_first(ranker):
    ranking = ranker.rank(CHAT)
    assert sorted(scores(ranking)) == sorted(json.loads((FOLDER / "img2id.json").read_bytes()).values())
    assert [one.score for one in ranking] == sorted(scores(ranking).values(), reverse=True)
    assert ranker.rank(CHAT, top_k=3) == ranking[:3]


@pytest.mark.parametrize("model", ["ranker", "dual_ranker", "shared_ranker", "full_ranker"])
def test_a_score_depends_neither_on_the_batch_nor_on_the_other_candidates(model, request):
    ranker = request.getfixturevalue(model)
    together = scores(ranker.rank([LONG, CHAT, CHAT[:1]])[1])
    assert np.std(list(together.values())) > 0.01
    for id in ["000", "017", "031"]:
        assert ranker.rank(CHAT, [id])[0].score == pytest.approx(together[id], abs=1e-5)
    crowd = [Meme(f"new {n}", "good " * (n % 9) + "night " * (n // 9 % 5) + "ok " * (n // 45)) for n in range(400)]
    assert scores(ranker.rank(CHAT, [*crowd, "017"]))["017"] == pytest.approx(together["017"], abs=1e-5)


def test_the_default_reads_each_meme_once_and_scores_as_a_whole_pass_does(ranker_run):
    ranker = MemeRanker.load(ranker_run)
    scorer, offered = ranker._scorer, [*ranker.memes, Meme("new", "good night")]
    [whole] = scorer.answer([scorer.question(CHAT, offered)])
    ranker.rank(LONG, offered)
    network, sizes = scorer.network, []
    scorer.network = lambda pack, *arrays: sizes.append(len(pack.ids)) or network(pack, *arrays)
    for step in (1, -1, 5):
        assert scorer.read([(CHAT, offered[::step])])[0].logits == pytest.approx(whole.logits[::step], abs=1e-4)
    assert sizes == [len(scorer.question(CHAT, []).dialogue.tokens)] * 3


def test_only_the_last_turn_goes_through_a_funnels_upper_half_yet_the_earlier_ones_count(ranker, monkeypatch):
    scorer, sizes = ranker._scorer, []
    backbone, dialogue = scorer.network.layer.backbone, scorer.question(CHAT, []).dialogue
    layer = backbone._layer
    monkeypatch.setattr(backbone, "_layer", lambda *given: sizes.append(len(given[-1])) or layer(*given))
    one, other = (scorer.encode(turns).output.direction for turns in (CHAT, [Turn("A", "I got the night"), CHAT[1]]))
    assert sizes[:2] == [len(dialogue.tokens), len(dialogue.tokens) - dialogue.response]
    assert np.abs(one - other).max() > 1e-6


def test_ties_go_to_the_lower_id_wherever_it_stands(ranker):
    twins = [Meme(id, "good night") for id in ("100", "99", "250")]
    for offered in (twins, twins[::-1]):
        assert list(scores(ranker.rank(CHAT, offered))) == ["99", "100", "250"]


def test_a_shortlist_scores_as_the_whole_ranking_does_and_keeps_room_for_new_memes(ranker):
    offered = [*ranker.memes, *(Meme(f"new {n}", "ok " * n) for n in range(1, 6))]
    exact, short = scores(ranker.rank(CHAT, offered)), scores(ranker.rank(CHAT, offered, shortlist=8))
    assert (len(exact), len(short), sum(id.startswith("new") for id in short)) == (37, 8, 2)
    assert short == pytest.approx({id: exact[id] for id in short}, abs=1e-4)


def test_a_score_is_the_sum_of_its_signals(ranker):
    for one in ranker.rank(CHAT, ["000", Meme("new", "hello")]):
        assert sum(one.signals.values()) == pytest.approx(one.score)
        assert (one.signals["new"] > 0, one.signals["prior"] > 0) == (one.meme.id == "new", one.meme.id == "000")


def test_a_renamed_file_scores_as_it_did_and_another_under_its_name_is_new(ranker, tmp_path):
    known = ranker.memes.find("017", "")
    renamed = Meme("a", "zork", image=str(shutil.copy(FOLDER / "meme_set" / known.image, tmp_path / "zork.png")))
    (tmp_path / known.image).write_bytes(b"another picture")
    impostor = Meme("b", known.title, image=str(tmp_path / known.image))
    found = {one.meme.id: one for one in ranker.rank(CHAT, [known, renamed, impostor])}
    assert found["a"].score == found["017"].score
    assert found["b"].signals["new"] > found["b"].signals["prior"] == 0
    after = [ranker.rank([Turn("A", "hello", meme), *CHAT]) for meme in (known, renamed)]
    assert after[0] == after[1]


def test_descriptions_and_tags_are_read_even_after_a_long_caption(ranker):
    said = [{}, {"description": "well done"}, {"description": "so tired"}, {"tags": ("sorry",)}]
    ranking = ranker.rank(CHAT, [Meme(str(n), text="ok " * 50, **more) for n, more in enumerate(said)])
    assert ranking[0].meme.description == "well done"
    assert len({one.signals["network"] for one in ranking}) == 4


def test_the_last_turns_meme_is_not_looked_at(ranker):
    assert ranker.rank([CHAT[0], Turn("B", CHAT[1].text, ranker.memes.find("005", ""))]) == ranker.rank(CHAT)


@pytest.mark.parametrize("earlier_memes", [True, False])
def test_usage_is_a_share_of_turns(ranker, earlier_memes):
    files = FOLDER.glob("?_val.json")  # in both languages, as it was trained
    conversations = [turns for file in files for turns in histories(Reader(ranker.memes).dialogues(file))]
    assert np.mean(np.array(ranker.usage(conversations, earlier_memes)) >= 0.7) == pytest.approx(0.3, abs=0.08)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((CHAT, ["411"]), 'meme "411" is not in the model'),
        (([[]],), "one or more turns"),
        (("hello",), "one or more turns"),
        ((CHAT, None, 0), "at least 1"),
        (([CHAT, CHAT], [["000"]]), "1 lists of candidates were given for 2"),
    ],
)
def test_a_wrong_call_says_why(ranker, arguments, message):
    with pytest.raises(UserError, match=message):
        ranker.rank(*arguments)


def test_the_folder_is_movable_and_holds_no_path_or_pickle(ranker, ranker_run, tmp_path):
    moved = shutil.copytree(ranker_run / "model", tmp_path / "模型 copy")
    assert MemeRanker.load(moved).rank(CHAT) == ranker.rank(CHAT)
    assert {file.suffix for file in moved.iterdir()} == {".json", ".md", ".safetensors"}
    assert not any(str(FOLDER).encode() in file.read_bytes() for file in moved.iterdir())


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("model.json", lambda data: re.sub(rb'"format": \d+', b'"format": 99', data), "upgrade plato2"),
        ("model.json", lambda data: data.replace(b'"ranker"', b'"emotion"'), '"ranker" is needed here'),
        ("weights.safetensors", lambda data: data[:1000], "weights.safetensors: missing or damaged"),
    ],
)
def test_a_folder_that_cannot_be_used_is_refused(ranker_run, tmp_path, name, change, message):
    copy = shutil.copytree(ranker_run / "model", tmp_path / "copy")
    (copy / name).write_bytes(change((copy / name).read_bytes()))
    with pytest.raises(UserError, match=message):
        MemeRanker.load(copy)
