import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from plato2 import UserError
from plato2.library import Filter, Library
from plato2.library.search import matrix, searcher
from tests.fixtures.library import STICKERS, draw, write_stickers


def names(hits):
    return [Path(hit.meme.image).name for hit in hits]


@pytest.mark.parametrize(
    ("query", "name"),
    [
        ("sleepy dog", "sleepy dog.png"),
        ("dinner", "IMG_0042.png"),
        ("dinners", "IMG_0042.png"),
        ("joyful kitten", "happy cat.png"),
        ("加油", "a81f3c0e77d2.png"),
        ("老板", "谢谢.png"),
        ("manana", "9f2b7c41.png"),
        ("MAN\u0303ANA", "9f2b7c41.png"),
        ('"good" AND NOT (night* OR', "sleepy dog.png"),
        ("ｄｉｎｎｅｒ", "IMG_0042.png"),
    ],
)
def test_an_image_is_found_by_title_caption_or_meaning(small_library, query, name):
    assert names(small_library.search(query))[0] == name


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text(st.one_of(st.characters(), st.sampled_from("\"'*^:()-+{}\0\ud800 "))))
def test_any_text_is_a_query_and_gets_every_result_asked_for(small_library, query):
    scores = [hit.score for hit in small_library.search(query, top_k=5)]
    assert len(scores) == 5
    assert scores == sorted(scores, reverse=True)


def test_a_batch_and_scores_agree_with_single_searches(small_library):
    queries = ["good night", "谢谢"]
    for query, hits in zip(queries, small_library.search(queries, top_k=99), strict=True):
        assert len(hits) == len(STICKERS)
        assert names(hits) == names(small_library.search(query, top_k=99))
        scores = small_library.scores(query, [hit.meme.id for hit in hits])
        assert scores == pytest.approx([hit.score for hit in hits], abs=1e-6)


@pytest.mark.parametrize("query", ["manana", "dinners", "加油"])
def test_words_alone_bring_an_entry_onto_a_short_shortlist(small_library, monkeypatch, query):
    best = small_library.search(query, top_k=1)
    monkeypatch.setattr(searcher, "_SHORTLIST", 1)
    monkeypatch.setattr(matrix.Matrix, "products", lambda _, queries, count: np.linspace(0, 0.1, count))
    assert names(small_library.search(query, top_k=1)) == names(best)


def test_entries_that_share_a_word_do_not_crowd_the_best_picture_off_the_shortlist(small_library, monkeypatch):
    shown = small_library.add(draw("shown", shows="tall giraffe"))
    for number in range(3):
        small_library.add(draw(number, f"tall stories about fishermen and their boats, volume {number}"))
    assert small_library.search("tall giraffe", top_k=1)[0].meme == shown
    monkeypatch.setattr(searcher, "_SHORTLIST", 1)
    assert small_library.search("tall giraffe", top_k=1)[0].meme == shown


def test_meaning_alone_does_too_and_follows_changes(small_library, monkeypatch):
    monkeypatch.setattr(searcher, "_SHORTLIST", 1)
    [cat] = small_library.search("joyful kitten", top_k=1)
    assert names([cat]) == ["happy cat.png"]
    small_library.correct(cat.meme.id, title="", text="")
    added = small_library.add(draw("new", "happy cat"))
    assert small_library.search("joyful kitten", top_k=1)[0].meme == added


def test_a_textless_image_is_found_by_what_it_shows(small_library, monkeypatch):
    added = small_library.add(draw("new", shows="giraffe"))
    for shortlist in (300, 1):
        monkeypatch.setattr(searcher, "_SHORTLIST", shortlist)
        [hit] = small_library.search("giraffe", top_k=1)
        assert (hit.meme, hit.match) == (added, True)


def test_neither_picture_nor_wording_hides_the_other(small_library):
    shown, said = small_library.add(draw("one", shows="giraffe")), small_library.add(draw("other", "giraffe"))
    hits = small_library.search("giraffe", top_k=4)
    assert {hit.meme for hit in hits[:2]} == {shown, said}
    assert [hit.match for hit in hits] == [True, True, False, False]


@pytest.mark.parametrize("query", ["zzqxjkw", "submarine", "?!"])
def test_a_query_that_nothing_matches_gets_only_filler(small_library, query):
    assert [hit.match for hit in small_library.search(query, top_k=3)] == [False] * 3


@pytest.mark.parametrize("query", ["謝謝老闆", "🐱", "😭"])
def test_traditional_characters_and_emoji_match(small_library, query):
    [hit] = small_library.search(query, top_k=1)
    assert hit.match
    assert names([hit]) == [{"謝謝老闆": "谢谢.png", "🐱": "happy cat.png", "😭": "crying.png"}[query]]


@pytest.mark.parametrize("query", ["公共资源", "狗头", "taxes", "火锅"])
def test_words_that_stand_in_a_caption_come_first_however_long_it_is(small_library, monkeypatch, query):
    caption = "请勿占用公共 资源，否则打爆你的狗头。" + " ".join(f"word{n}" for n in range(80)) + " taxes 火锅真香"
    added = small_library.add(draw("long", caption))
    for near in ("资源", "头狗", "taxe", "锅火"):
        small_library.add(draw(near, near, shows=query))
    for shortlist in (100, 1):
        monkeypatch.setattr(searcher, "_SHORTLIST", shortlist)
        [hit] = small_library.search(query, top_k=1)
        assert (hit.meme, hit.match) == (added, True)


def matching(library, query, **where):
    return set(names(hit for hit in library.search(query, 99, Filter(**where)) if hit.match))


def test_the_name_of_a_collection_or_a_folder_finds_its_images(small_library, sticker_folder, monkeypatch):
    assert matching(small_library, "Spanish") == {"9f2b7c41.png"}
    (deep := sticker_folder / "2024/Office party/小刘鸭").mkdir(parents=True)
    (deep / "0001.png").write_bytes(draw("deep"))
    small_library.index(sticker_folder)
    small_library.correct(small_library.search("crying")[0].meme.id, collection="Monday blues")
    monkeypatch.setattr(searcher, "_SHORTLIST", 1)
    for query, name in {"office party": "0001.png", "小劉鴨": "0001.png", "monday": "crying.png"}.items():
        [hit] = small_library.search(query, top_k=1)
        assert (names([hit]), hit.match) == ([name], True)


def test_a_folder_above_all_the_images_finds_none(stand_ins, tmp_path):
    folder = write_stickers(tmp_path / "robin/stickers")
    with Library.load(tmp_path / "elsewhere/library", create=True) as library:
        library.index(folder)
        assert matching(library, "robin") == set()


@pytest.mark.parametrize(
    ("query", "face", "glasses"),
    [
        ("a face without glasses", "a face", "glasses"),
        ("Face, with no glasses", "face", "glasses"),
        ("没戴眼镜的脸", "脸", "眼镜"),
    ],
)
def test_what_a_query_rules_out_is_no_match(small_library, query, face, glasses):
    bare = small_library.add(draw("bare", shows=face))
    small_library.add(draw("shown", shows=f"{face} {glasses}"))
    small_library.add(draw("said", f"{face} with {glasses}"))
    assert [hit.meme for hit in small_library.search(query) if hit.match] == [bare]
    quoted = small_library.add(draw("quoted", query))
    assert small_library.search(query)[0].meme == quoted


def test_removed_images_can_be_searched(small_library, cli):
    small_library.remove(small_library.search("dinner")[0].meme.id)
    assert matching(small_library, "dinner") == set()
    assert (
        matching(small_library, "dinner", removed=True)
        == matching(small_library, "animals", removed=True)
        == {"IMG_0042.png"}
    )
    assert "IMG_0042.png" in cli("search", small_library.path, "dinner", "--removed").out


def test_the_encoder_gets_a_query_folded_as_the_entries_were(small_library, monkeypatch):
    models, asked = small_library._current().models, []
    small_library.search("warm up")
    encode = models.meanings
    monkeypatch.setattr(models, "meanings", lambda texts: asked.extend(texts) or encode(texts))
    small_library.search("I Am Broke")
    assert asked == ["i am broke"]


def test_filters_apply_before_the_cut(small_library):
    [cat] = small_library.search("happy cat", top_k=1)
    assert set(names(small_library.search("happy cat", 2, Filter(collection="Chinese")))) == {
        "谢谢.png",
        "a81f3c0e77d2.png",
    }
    others = small_library.search("happy cat", 99, Filter(exclude=[cat.meme.id, "unknown"]))
    assert len(others) == len(STICKERS) - 1
    assert "happy cat.png" not in names(others)
    assert small_library.search("happy cat", where=Filter(tag="unused")) == []


def test_a_smaller_recompressed_copy_finds_its_original(small_library):
    copy = draw("crying.png", size=(50, 40), format="JPEG")
    first, second = small_library.search_image(copy, top_k=2)
    assert names([first]) == ["crying.png"]
    assert first.score > 0.9 > second.score


def test_duplicates_are_folded_only_on_request(small_library, sticker_folder):
    (sticker_folder / "night.jpg").write_bytes(draw("animals/sleepy dog.png", "good night!", (64, 64), "JPEG"))
    (sticker_folder / "variant.png").write_bytes(draw("animals/sleepy dog.png", "good grief, a tax bill"))
    small_library.index(sticker_folder)
    hits = small_library.search("good night", top_k=3)
    assert set(names(hits)) == {"night.jpg", "sleepy dog.png", "variant.png"}
    folded = small_library.search("good night", top_k=3, fold_duplicates=True)
    assert names(folded)[:2] == [names(hits)[0], "variant.png"]
    assert len(folded) == 3
    assert small_library.duplicates(hits[0].meme.id) == [hits[1].meme]
    assert [[Path(each.image).name for each in group] for group in small_library.groups()] == [
        ["sleepy dog.png", "night.jpg"]
    ]
    assert [len(group) for group in small_library.groups(templates=True)] == [3]


def test_requests_past_the_limits_are_refused(small_library):
    with pytest.raises(UserError, match="longer than the limit"):
        small_library.search("a" * 10_001)
    with pytest.raises(UserError, match="one or more"):
        small_library.search("cat", top_k=0)
    with pytest.raises(UserError, match="year first"):
        small_library.search("cat", where=Filter(since="01/02/2024"))


def test_the_command_gives_a_json_line_for_each_query(small_library, cli, tmp_path):
    queries = tmp_path / "queries.txt"
    queries.write_bytes("\ufeffgood night \r\n\r\n加油\r\n".encode())
    lines = cli("search", small_library.path, "--queries", queries, "-k", 3, "--json").out.splitlines()
    answers = [json.loads(line) for line in lines]
    assert [(answer["query"], len(answer["results"])) for answer in answers] == [("good night", 3), ("加油", 3)]
    best = answers[0]["results"][0]
    assert best["image"] == small_library.get(best["id"]).image
    assert (best["title"], best["text"]) == ("sleepy dog", "good night")


def test_the_command_searches_by_image_and_names_mistakes(small_library, sticker_folder, cli, tmp_path):
    assert "crying.png" in cli("search", small_library.path, "--image", sticker_folder / "crying.png", "-k", 1).out
    for arguments, cause in [
        ([small_library.path, " "], "give one of"),
        ([small_library.path, "--image", tmp_path / "none.png"], "none.png: No such file"),
        ([tmp_path / "none.db", "cat"], "no such library"),
        ([sticker_folder, "cat"], "is a folder"),
        ([sticker_folder / "crying.png", "cat"], "give a file made by"),
    ]:
        status, _, err = cli("search", *arguments)
        assert status == 2
        assert cause in err


def test_what_a_chat_collects_does_not_change_the_scores_of_the_rest(small_library):
    before = small_library.search("good night", where=Filter(approved=True))
    for number in range(5):
        small_library.add(draw(number, f"good night {number}", shows="night"), chat="one")
    after = small_library.search("good night", where=Filter(approved=True))
    assert [hit.score for hit in after] == pytest.approx([hit.score for hit in before], abs=1e-6)


def test_a_library_with_nothing_approved_is_searched_by_words_and_pictures(stand_ins, tmp_path):
    with Library.load(tmp_path / "library", create=True) as library:
        added = [library.add(image, chat="one") for image in (draw(1, "good night"), draw(2, shows="giraffe"))]
        assert [hits[0].meme for hits in library.search(["good night", "giraffe"])] == added
