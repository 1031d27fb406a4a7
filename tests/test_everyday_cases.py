"""The outside cases of real sticker folders and chat exports, through the real commands and models."""

import json
from pathlib import Path

import pytest

from plato2.dialogue.exports import read_export
from plato2.library import Library


def squeezed(text):
    return "".join(text.split())


EVERYDAY = ["heic", "video-sticker", "vertical", "nas-folders", "traditional", "emoji", "flattened-copy"]
REPORTED = ["apple-png", "folder-names", "same-first-frame", "without"]


def cases_of(root, kind):
    expected = json.loads((root / "expected.json").read_text("utf-8"))
    cases = {name: case for name, case in expected.items() if name.startswith(f"{kind}/")}
    assert cases
    return cases


@pytest.mark.parametrize("kind", [*EVERYDAY, *REPORTED])
def test_a_folder_gives_its_right_values(shared, ocr_models, cli, tmp_path, request, kind):
    root = shared / "cases" / ("everyday" if kind in EVERYDAY else "reported")
    cases = cases_of(root, kind)
    if sees := kind == "without":
        request.getfixturevalue("real_sight")
    assert cli("index", root / kind, tmp_path / "lib", "--encoder", "builtin" if sees else "none").status == 0

    def name_of(image):
        return Path(image).relative_to(root.resolve()).as_posix()

    with Library.load(tmp_path / "lib") as library:
        entries = {name_of(entry.image): entry for entry in library.entries()}
        for name, case in cases.items():
            assert (name in entries) == case.get("indexed", True), name
            if "text" in case:
                assert squeezed(entries[name].text) == squeezed(case["text"])
            if "duplicate_of" in case:
                assert entries[case["duplicate_of"]] in library.duplicates(entries[name].id), name
            if "differs_from" in case:
                assert entries[case["differs_from"]] not in library.duplicates(entries[name].id), name
            if "query" in case:
                [first] = json.loads(cli("search", tmp_path / "lib", case["query"], "-k", 1, "--json").out)["results"]
                assert name_of(first["image"]) == case["finds"], case["query"]


@pytest.mark.parametrize("encoding", ["big5", "shift_jis"])
def test_a_zip_from_another_country_s_windows_gets_its_titles_by_the_option_that_is_named(
    shared, ocr_models, cli, tmp_path, encoding
):
    root = shared / "cases/reported"
    [(name, case)] = cases_of(root, f"zip-{encoding}").items()

    def index(*options):
        outcome = cli("index", (root / name).parent, tmp_path / "lib", "--encoder", "none", *options)
        with Library.load(tmp_path / "lib") as library:
            return sorted(entry.title for entry in library.entries()), "--zip-encoding" in outcome.err

    assert index() == (["", ""], True)
    assert index("--zip-encoding", encoding) == index() == (sorted(case["titles"]), False)


def test_other_tools_videos_and_lottie_are_indexed(shared, ocr_models, cli, tmp_path):
    assert cli("index", shared / "cases/public/stickers", tmp_path / "lib", "--encoder", "none").status == 0
    with Library.load(tmp_path / "lib") as library:
        assert sorted((entry.content_type, entry.width, entry.animated) for entry in library.entries()) == [
            ("application/x-tgsticker", 500, True),
            ("video/mp4", 160, True),
            ("video/webm", 160, True),
            ("video/webm", 161, True),
        ]


def counted(cli, library, export):
    outcome = cli("learn", library.path, export, "--dry-run")
    assert outcome.status == 0, outcome.err
    return {name: json.loads(outcome.out)[name] for name in ("turns", "memes")}


def test_a_telegram_account_is_counted(shared, small_library, cli):
    root, name = shared / "cases/everyday", "telegram-export/result.json"
    assert counted(cli, small_library, root / name) == json.loads((root / "expected.json").read_text("utf-8"))[name]


@pytest.mark.parametrize("kind", ["telegram-older", "whatsapp-french-iphone", "whatsapp-time-first"])
def test_a_reported_export_is_learnt_once(shared, ocr_models, cli, tmp_path, kind):
    root = shared / "cases/reported"
    [(name, case)] = cases_of(root, kind).items()
    assert cli("index", root / "apple-png", tmp_path / "lib", "--encoder", "none").status == 0
    first, again = (cli("learn", tmp_path / "lib", root / name) for _ in range(2))
    assert {count: json.loads(first.out)[count] for count in case} == case
    assert ("learnt 1 new" in first.err, "learnt 0 new" in again.err) == (True, True)


@pytest.mark.parametrize(("app", "count"), [("whatsapp", 5), ("telegram", 2)])
def test_another_tool_s_sample_exports_give_its_messages(shared, small_library, cli, app, count):
    folder = shared / "cases/public" / app
    target = sorted(json.loads((folder / "target.json").read_text("utf-8")), key=lambda message: message["timestamp"])
    exports = list(folder.glob("test_*"))
    assert len(exports) == count
    for export in exports:
        said = [(turn.speaker, squeezed(turn.text)) for turns in read_export(export).conversations for turn in turns]
        assert said == [(message["author"], squeezed(message["message"])) for message in target]
        assert counted(cli, small_library, export) == {"turns": len(target), "memes": 0}
