import zipfile
import zlib
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plato2.errors import UserError
from plato2.library.indexing.file_names import usable_title
from plato2.packs import archives
from plato2.packs.unpacking import describe_skipped, read_pack, unpack_pack
from tests.fixtures.library import draw
from tests.fixtures.media import zipped

WEBP, ICON, PNG = draw(1, format="WEBP"), draw(2, size=(96, 96)), draw(3, size=(120, 120))


def contents(pack, name="Download.zip"):
    return {sticker.file.name: (sticker.collection, sticker.tags) for sticker in read_pack(pack, name)}


def listing(identifier, name, **emoji):
    stickers = [{"image_file": f"{stem}.webp", "emojis": list(signs)} for stem, signs in emoji.items()]
    return {"identifier": identifier, "name": name, "tray_image_file": "front.png", "stickers": stickers}


def test_whatsapp_s_contents_name_each_pack_and_tag_each_sticker():
    packs = {"sticker_packs": [listing("1", "Cats", a="😺😻", b=""), listing("2", "Dogs", c="🐶")]}
    files = {"assets/contents.json": packs, "assets/1/front.png": PNG, "assets/2/front.png": PNG}
    files |= dict.fromkeys(["assets/1/a.webp", "assets/1/b.webp", "assets/2/C.webp"], WEBP)
    assert contents(zipped(files)) == {
        "a.webp": ("Cats", ("😺", "😻")),
        "b.webp": ("Cats", ()),
        "C.webp": ("Dogs", ("🐶",)),
    }


@pytest.mark.parametrize("document", [{"sticker_packs": [listing("x", "Cats", a="😺")]}, listing("x", "Cats", a="😺")])
def test_stickers_may_lie_beside_their_contents(document):
    assert contents(zipped({"contents.json": document, "a.webp": WEBP, "front.png": PNG})) == {
        "a.webp": ("Cats", ("😺",))
    }


@pytest.mark.parametrize("tray", ["1700000000.png", "tray.png", "cover.webp"])
def test_a_wastickers_file_is_named_by_its_title_and_its_tray_icon_is_left_out(tray):
    pack = zipped({"title.txt": "\ufeff小猫 Cats\r\n", "author.txt": "me", tray: PNG, "1.webp": WEBP})
    assert contents(pack, "x.wastickers") == {"1.webp": ("小猫 Cats", ())}


def test_a_plain_zip_is_named_after_its_file_and_says_what_it_left_out():
    files = {"tray.png": ICON, "tray of cakes.png": PNG, "a.webp": WEBP, "a.webp_thumb.jpg": PNG, "big_thumb.png": PNG}
    files |= {"read me.txt": "hi", "more.zip": zipped({}), "__MACOSX/._a.webp": "x", "empty/": ""}
    skipped = Counter()
    found = {(one.file.name, one.collection) for one in read_pack(zipped(files), r"C:\My Pack.zip", skipped)}
    assert found == {(name, "My Pack") for name in ("tray of cakes.png", "a.webp", "big_thumb.png")}
    assert describe_skipped(skipped) == "5 files (tray icon or thumbnail: 2, .txt: 1, .zip: 1, hidden: 1)"


def with_names(encoding, *titles, field=False):
    """A zip whose names are in that encoding, unmarked. With `field` it also has them in UTF-8, as WinRAR's do."""
    names = {letter: title.encode(encoding) for letter, title in zip("QRS", titles, strict=False)}
    members = [zipfile.ZipInfo(f"{letter * len(name)}.webp") for letter, name in names.items()]
    for member, title in zip(members, titles, strict=True) if field else ():
        value = b"\1" + zlib.crc32(f"{title}.webp".encode(encoding)).to_bytes(4, "little") + f"{title}.webp".encode()
        member.extra = b"up" + len(value).to_bytes(2, "little") + value
    pack = zipped(dict.fromkeys(members, WEBP))
    for letter, name in names.items():
        pack = pack.replace(letter.encode() * len(name) + b".webp", name + b".webp")
    return pack


# 谢谢 in GBK is also valid UTF-8, and the second byte of 表 and of 功 is a backslash.
@pytest.mark.parametrize(
    ("encoding", "titles"),
    [
        ("gbk", ["谢谢", "好的"]),
        ("cp932", ["表情", "了解です"]),
        ("big5", ["成功", "晚安"]),
        ("cp949", ["안녕", "고마워"]),
    ],
)
def test_names_are_read_in_the_encoding_given_and_are_never_guessed(encoding, titles):
    def stems(pack, given=None):
        return [(sticker.file.stem, sticker.unnamed) for sticker in read_pack(pack, "x.zip", encoding=given)]

    named = [(title, False) for title in sorted(titles)]
    assert stems(with_names(encoding, *titles), encoding) == stems(with_names(encoding, *titles, field=True)) == named
    assert stems(with_names("utf-8", *titles)) == stems(with_names("utf-8", *titles), encoding) == named
    unknown = stems(with_names(encoding, *titles))
    assert [(usable_title(f"{stem}.webp"), unnamed) for stem, unnamed in unknown] == [("", True)] * 2


@pytest.mark.parametrize("encoding", ["gkb", "zlib", "utf-16"])
def test_a_wrong_name_of_an_encoding_is_refused(encoding):
    with pytest.raises(UserError, match="not an encoding of file names"):
        list(read_pack(with_names("gbk", "好的"), "x.zip", encoding=encoding))


def test_nothing_is_written_outside_the_folder(tmp_path):
    link = zipfile.ZipInfo("link")
    link.external_attr = 0o120777 << 16
    names = ["../up.png", "a/../../up.png", "..\\up.png", f"{tmp_path}/whole.png", "fine.png"]
    unpack_pack(zipped({link: str(tmp_path), **dict.fromkeys(names, PNG)}), "x.zip", tmp_path / "inside/here")
    files = [path for path in tmp_path.rglob("*") if not path.is_dir() or path.is_symlink()]
    assert {path.name for path in files} == {"link", "whole.png", "fine.png"}
    assert all(path.is_relative_to(tmp_path / "inside/here") and not path.is_symlink() for path in files)


@pytest.mark.parametrize(("limit", "value"), [("MAX_UNPACKED_BYTES", 1500), ("MAX_UNPACKED_FILES", 1)])
def test_a_pack_past_a_limit_is_refused_before_anything_is_written(tmp_path, monkeypatch, limit, value):
    monkeypatch.setattr(archives, limit, value)
    with pytest.raises(UserError, match=r"big\.zip: unpacks to more than the limit"):
        unpack_pack(zipped({"a.png": bytes(1000), "b.png": bytes(1000)}), "big.zip", tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_file_that_understates_its_size_gets_no_further(tmp_path):
    pack = zipped({"a.png": bytes(1_000_000)}).replace((1_000_000).to_bytes(4, "little"), (100).to_bytes(4, "little"))
    with pytest.raises(UserError, match="damaged"):
        unpack_pack(pack, "x.zip", tmp_path)
    assert (tmp_path / "a.png").stat().st_size <= 100


@pytest.mark.parametrize(
    ("pack", "message"),
    [
        (zipped({"a.webp": WEBP})[:-30], "damaged or cut short"),
        (zipped({"a.txt": "hi"}), "holds no images"),
        (zipped({"a.webp": WEBP}, zipfile.ZIP_BZIP2), "unusual method"),
        (zipped({"d/" * 1100 + "a.webp": WEBP}), "deeper than the limit"),
        (zipped({"a.webp": WEBP}).replace(b"\x14\x00\x00\x00\x08\x00", b"\x14\x00\x01\x00\x08\x00"), "password"),
    ],
    ids=range(5),
)
def test_a_faulty_pack_gets_one_line(pack, message):
    with pytest.raises(UserError, match=rf"^Download\.zip: .*{message}"):
        contents(pack)


KEYS = st.sampled_from(
    ["sticker_packs", "stickers", "emojis", "name", "image_file", "messages", "chats", "list", "file"]
)
JSON = st.recursive(
    st.none() | st.integers() | st.just("a.png"),
    lambda one: st.lists(one, max_size=2) | st.dictionaries(KEYS, one, max_size=3),
    max_leaves=8,
)


@given(JSON)
def test_notes_of_any_shape_lose_no_sticker(document):
    assert "a.webp" in contents(zipped({"contents.json": document, "result.json": document, "a.webp": WEBP}))
