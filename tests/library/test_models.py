import shutil
from pathlib import Path

import numpy as np
import pytest

from plato2 import UserError
from plato2.embeddings import sentences
from plato2.embeddings.descriptors import Descriptor
from plato2.embeddings.joint import JointEmbedding, JointSettings, fit_projection
from plato2.library import Filter, Library
from plato2.memes.annotations import read_annotations
from plato2.memes.labels import LABELS, read_labels
from plato2.recognizer import Recognizer
from tests.fixtures.library import STICKERS, draw


def train_encoder(path, folder, things):
    """A model that sees each of `things` in one of the stickers."""
    descriptors = Descriptor("hog").describe([folder / name for name in STICKERS])
    projection = fit_projection(descriptors, sentences.TextEncoder.load().encode(things))
    settings = JointSettings(
        method="ridge", descriptor="hog", dimension=64, text_source=sentences.DEFAULT, text_identity=sentences.DEFAULT
    )
    JointEmbedding.create(path, settings, projection.arrays())
    return path


THINGS = ["apple", "boat", "castle", "drum", "eagle", "forest", "guitar", "harbour"]


def best(library, queries):
    return [Path(hit.meme.image).name for [hit] in library.search(queries, top_k=1)]


@pytest.mark.parametrize("text_encoder", [None, "another/encoder"])
def test_an_encoder_finds_what_pictures_show(small_library, sticker_folder, tmp_path, text_encoder):
    model = train_encoder(tmp_path / "model", sticker_folder, THINGS)
    small_library.index(sticker_folder, encoder=model, text_encoder=text_encoder)
    assert best(small_library, THINGS) == [Path(name).name for name in STICKERS]
    assert best(small_library, ["dinner"]) == ["IMG_0042.png"]
    [hit] = small_library.search_image(draw("crying.png", size=(70, 70)), top_k=1)
    assert hit.meme.title == "crying"


def test_a_retrained_moved_or_dropped_encoder_is_noticed(small_library, sticker_folder, tmp_path, stand_ins):
    small_library.index(sticker_folder, encoder="none")
    untrained = small_library.search("apple")
    small_library.index(sticker_folder, encoder=train_encoder(tmp_path / "model", sticker_folder, THINGS))
    shutil.rmtree(tmp_path / "model")
    with pytest.raises(UserError, match="give --encoder"):
        small_library.index(sticker_folder)
    assert best(small_library, ["apple"]) == ["happy cat.png"]
    train_encoder(tmp_path / "model", sticker_folder, THINGS[::-1])
    stand_ins.clear()
    small_library.index(sticker_folder)
    assert (stand_ins["read"], stand_ins["encoded"]) == (0, 0)
    assert best(small_library, ["apple"]) == ["DSC01234.png"]
    small_library.index(sticker_folder, encoder="none")
    assert small_library.search("apple") == untrained


def test_a_text_encoder_that_does_not_load_changes_nothing(small_library, sticker_folder, monkeypatch):
    def refuse(source):
        raise UserError(f"{source}: no such folder")

    stored = small_library.path.read_bytes()
    monkeypatch.setattr(sentences.TextEncoder, "load", refuse)
    with pytest.raises(UserError, match="no such folder"):
        small_library.index(sticker_folder, text_encoder="./misspelt")
    assert small_library.path.read_bytes() == stored


@pytest.fixture
def recognizer(monkeypatch, sticker_folder):
    """Sure by its looks that the dog is no meme, and the less sure of a meme the longer its caption is."""
    dog = (sticker_folder / "animals/sleepy dog.png").read_bytes()

    def scores(self, images):
        doubt = len(self._ocr.read(*images).text) / 50
        return np.array([[0, 0, 1] if images == [dog] else [1 - doubt, doubt, 0]])

    monkeypatch.setattr(Recognizer, "sure_non_meme", lambda _, image: image == dog)
    monkeypatch.setattr(Recognizer, "_scores", scores)


def test_the_builtin_recognizer_labels_every_image_until_it_is_dropped(small_library, sticker_folder):
    small_library.index(sticker_folder, recognizer="builtin")
    assert sum(small_library.facets()["label"].values()) == len(STICKERS)
    assert small_library.add(draw("upload")).label in LABELS
    small_library.index(sticker_folder, recognizer="none")
    assert small_library.facets()["label"] == {}


@pytest.mark.parametrize("undo", ["read_all", "correction"])
def test_ocr_can_pass_over_sure_non_memes_and_read_them_later(stand_ins, recognizer, sticker_folder, tmp_path, undo):
    with Library.load(tmp_path / "library", create=True) as library:
        library.index(sticker_folder, recognizer="builtin", read_all=False)
        library.index(sticker_folder)
        [dog] = library.entries(Filter(label="Non Meme"))
        assert (dog.title, dog.text) == ("sleepy dog", "")
        if undo == "correction":
            library.correct(dog.id, label="sticker")
        library.index(sticker_folder, read_all=undo == "read_all")
        assert library.get(dog.id).text == "good night"


def test_doubtful_images_go_out_as_a_table_and_come_back_as_training_labels(
    small_library, recognizer, sticker_folder, tmp_path, cli
):
    table = tmp_path / "round.csv"
    cli("index", sticker_folder, small_library.path, "--recognizer", "builtin")
    cli("library", small_library.path, "doubtful", table, "-k", 2)
    assert table.read_text(encoding="utf-8-sig").splitlines() == [
        "image,label,predicted_label",
        "stickers/animals/IMG_0042.png,,meme",
        "stickers/spanish/9f2b7c41.png,,meme",
    ]
    table.write_bytes(table.read_bytes().replace(b",,", b",Sticker,", 1))
    assert cli("library", small_library.path, "doubtful", table).status == 2
    cli("index", sticker_folder, small_library.path, "--table", table)
    [next_up] = small_library.doubtful(1)
    assert Path(next_up.image).name == "9f2b7c41.png"
    small_library.correct(next_up.id, description="a question")
    small_library.export(table := tmp_path / "labels.csv")
    assert [(item.image.name, item.label) for item in read_labels(table)] == [("IMG_0042.png", "sticker")]
    assert [item.texts for item in read_annotations(table)] == [{"description": ["a question"]}]
