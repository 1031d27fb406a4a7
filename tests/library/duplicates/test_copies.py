import numpy as np
import pytest
from PIL import Image, ImageDraw

from plato2.library import Library
from plato2.library.duplicates import copies
from tests.fixtures.library import draw


def shapes(seed, side=300):
    """A picture with corners to recognise, transparent between its shapes."""
    random, image = np.random.default_rng(seed), Image.new("RGBA", (side, side))
    for _ in range(40):
        points = random.uniform(0.15, 0.85, 2) * side + random.uniform(-0.15, 0.15, (3, 2)) * side
        ImageDraw.Draw(image).polygon(points.ravel().tolist(), tuple(random.integers(0, 256, 3)))
    return image


def on(colour, image, size=None, place=(0, 0)):
    canvas = Image.new("RGB", size or image.size, colour)
    canvas.paste(image, place, image)
    return canvas


@pytest.fixture
def indexed(stand_ins, tmp_path):
    def index(images):
        for name, image in images.items():
            image.save(tmp_path / "images" / name)
        library.index(tmp_path / "images")
        return library

    (tmp_path / "images").mkdir()
    with Library.load(tmp_path / "library", create=True) as library:
        yield index


def names(groups):
    return [sorted(entry.file_name for entry in group) for group in groups]


def test_a_sticker_and_its_copies_on_white_and_on_black_are_duplicates(indexed, tmp_path):
    sticker = shapes(1)
    forms = {"black.jpg": on("black", sticker), "sticker.png": sticker, "white.jpg": on("white", sticker)}
    library = indexed(forms | {"other.png": shapes(2), "other on black.jpg": on("black", shapes(3))})
    assert names(library.groups()) == [list(forms)]
    for entry in library.entries():
        others = sorted(set(forms) - {entry.file_name}) if entry.file_name in forms else []
        assert names([library.duplicates(entry.id)]) == [others]
    for name in forms:
        assert {hit.meme.file_name for hit in library.search_image(tmp_path / "images" / name, 2)} >= {"sticker.png"}


def test_a_picture_laid_out_differently_is_one_template_but_no_duplicate(indexed, monkeypatch):
    monkeypatch.setattr("plato2.library.duplicates.templates._LEAST_COSINE", -1)  # the stand-in sees only layouts
    picture = shapes(1)
    library = indexed(
        {
            "beside.png": on("white", picture.resize((200, 200)), (420, 240), (210, 20)),
            "plain.png": on("white", picture),
            "under.png": on("white", picture, (300, 480), (0, 180)),
            "other.png": on("white", shapes(2), (300, 480), (0, 180)),
        }
    )
    assert names(library.groups(templates=True)) == [["beside.png", "plain.png", "under.png"]]
    assert names(library.groups()) == []


def test_many_captions_of_one_picture_are_told_apart(indexed, tmp_path):
    random = np.random.default_rng(0)
    captions = ["".join(random.choice(list("abcdefghijklmnop "), 30)) for _ in range(150)]
    for number, caption in enumerate([*captions, captions[3].upper() + "!"]):
        (tmp_path / "images" / f"{number:03}.png").write_bytes(draw("one", caption))
    library = indexed({})
    assert names(library.groups()) == [["003.png", "150.png"]]
    assert [len(group) for group in library.groups(templates=True)] == [151]


@pytest.mark.parametrize("seed", range(3))
def test_duplicates_after_each_change_are_those_that_a_fresh_look_finds(indexed, tmp_path, seed):
    forms = {}
    for number in range(2):
        sticker = shapes(number, 96)
        forms |= {f"{number} {colour}.png": on(colour, sticker) for colour in ("white", "black")}
        forms[f"{number} clear.png"] = sticker
    library = indexed({f"other {number}.png": shapes(10 + number, 96) for number in range(4)})
    random, sizes = np.random.default_rng(seed), set()
    for name in random.choice(list(forms), 14):
        if (path := tmp_path / "images" / name).exists():
            path.unlink()
            indexed({})
        else:
            indexed({name: forms[name]})
        with Library.load(library.path) as fresh:
            for entry in library.entries():
                assert library.duplicates(entry.id) == fresh.duplicates(entry.id)
                sizes.add(len(fresh.duplicates(entry.id)))
    assert len(sizes) > 1


def test_an_edit_does_not_have_every_entry_s_duplicates_looked_up_again(indexed, monkeypatch):
    library = indexed({f"{number}.png": shapes(number, 96) for number in range(6)})
    edited, *others = library.entries()
    for entry in others:
        library.duplicates(entry.id)
    library.correct(edited.id, tags="edited")
    asked, find = [], copies.duplicates_of
    monkeypatch.setattr(copies, "duplicates_of", lambda *arguments: asked.extend(arguments[2]) or find(*arguments))
    assert [library.duplicates(entry.id) for entry in others] == [[]] * 5
    assert asked == [library._store.row(edited.id)]


def test_an_entry_whose_picture_is_read_anew_stops_being_a_duplicate(indexed):
    sticker = shapes(1, 96)
    library = indexed({"clear.png": sticker, "white.png": on("white", sticker), "other.png": shapes(2, 96)})
    entries, store = {entry.file_name: entry for entry in library.entries()}, library._store
    assert library.duplicates(entries["other.png"].id) == []
    assert library.duplicates(entries["clear.png"].id) == [entries["white.png"]]
    with store.transaction():
        [other] = store.vectors("fingerprint", [store.row(entries["other.png"].id)])
        store.put_vector("fingerprint", store.row(entries["white.png"].id), other)
    library.correct(entries["white.png"].id, tags="edited")
    assert library.duplicates(entries["clear.png"].id) == []
