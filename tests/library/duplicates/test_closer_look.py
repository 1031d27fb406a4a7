import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from plato2.library import Filter, Library
from plato2.library.duplicates.listing import DuplicateListing
from tests.library.duplicates.test_copies import names, on, shapes

WAYS = [Image.Resampling.LANCZOS, Image.Resampling.BICUBIC, Image.Resampling.BILINEAR, Image.Resampling.BOX]


@pytest.fixture
def folder(stand_ins, tmp_path):
    (tmp_path / "images").mkdir()
    return tmp_path / "images"


@pytest.fixture
def library(folder):
    with Library.load(folder.with_name("library"), create=True) as library:
        yield library


def captioned(caption, seed=1):
    image = on("white", shapes(seed), (300, 340))
    ImageDraw.Draw(image).text((60, 305), caption, "black", ImageFont.load_default(20))
    return image


def read_as(text):
    exif = Image.Exif()
    exif[270] = text.encode().hex()
    return exif


@pytest.mark.parametrize(("scale", "way"), list(zip([1.7, 0.55, 0.8, 0.4], WAYS, strict=True)))
def test_a_resized_copy_is_a_duplicate_however_it_was_read_and_another_letter_is_not(folder, library, scale, way):
    size = round(300 * scale), round(340 * scale)
    captioned("ok").save(folder / "a.png", exif=read_as("ok"))
    captioned("ok").resize(size, way).save(folder / "b.jpg", quality=60, exif=read_as("0lc"))
    captioned("oh").resize(size, way).save(folder / "c.jpg", quality=60, exif=read_as("oh"))
    library.index(folder)
    assert names(library.groups()) == [["a.png", "b.jpg"]]
    assert [len(library.duplicates(entry.id)) for entry in library.entries()] == [1, 1, 0]


def face(mouth=(20, 160), shift=(0, 0)):
    image = Image.new("RGB", (200, 200), "white")
    pen, (x, y) = ImageDraw.Draw(image), shift
    pen.ellipse((20, 20, 180, 180), "gold", "black", 4)
    for left in (65, 120):
        pen.ellipse((left + x, 70 + y, left + 15 + x, 90 + y), "black")
    pen.arc((60 + x, 100 + y, 140 + x, 150 + y), *mouth, "black", 5)
    return image


def save_gesture(path, direction, step=1, side=200):
    """Every gesture has the same first frame, and the same middle one."""
    swings = 12 * np.sin(np.linspace(0, 2 * np.pi, 16, endpoint=False))[::step]
    first, *others = (face(shift=np.rint(swing * np.array(direction))).resize((side, side)) for swing in swings)
    first.save(path, save_all=True, append_images=others, duration=50 * step)


def test_animations_are_duplicates_only_if_they_move_alike(folder, library):
    face().save(folder / "a still.png")
    save_gesture(folder / "nod.gif", (0, 1))
    save_gesture(folder / "nod, lighter.webp", (0, 1), step=2, side=120)
    save_gesture(folder / "shake.gif", (1, 0))
    library.index(folder)
    assert names(library.groups()) == [["a still.png", "nod, lighter.webp", "nod.gif"]]
    [shake] = (entry for entry in library.entries() if entry.file_name == "shake.gif")
    assert names([library.duplicates(shake.id)]) == [["a still.png"]]


def test_one_outline_with_another_face_is_no_template(folder, library):
    for name, image in {"glad": face(), "glad too": face(), "sad": face((200, 340), (0, 12))}.items():
        canvas = Image.new("RGB", (200, 250), "white")
        canvas.paste(image)
        ImageDraw.Draw(canvas).text((30, 205), name, "black", ImageFont.load_default(24))
        canvas.save(folder / f"{name}.png", exif=read_as(name))
    library.index(folder)
    assert names(library.groups(templates=True)) == [["glad too.png", "glad.png"]]


def kept(library):
    listing = DuplicateListing(library)
    [rows] = listing.groups(Filter())
    return listing.best_first(rows)[0].file_name


@pytest.mark.parametrize("way", [*WAYS[:3], Image.Resampling.NEAREST])
@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_the_original_stays_and_not_an_enlarged_or_a_reduced_copy(folder, library, way, suffix):
    captioned("ok").save(folder / f"original.{suffix}", quality=90)
    captioned("ok").resize((600, 680), way).save(folder / "enlarged.jpg", quality=75)
    captioned("ok").resize((150, 170), WAYS[0]).save(folder / "less.png")
    library.index(folder)
    assert kept(library) == f"original.{suffix}"


def test_of_copies_that_are_as_sharp_the_curated_one_stays(folder, library):
    captioned("ok").save(folder / "bare.png")
    captioned("ok").save(folder / "tagged.jpg", quality=90)
    library.index(folder)
    assert kept(library) == "bare.png"
    library.correct(library.entries()[1].id, tags="favourite")
    assert kept(library) == "tagged.jpg"
