import json
import shutil

import numpy as np
import pytest

from plato2.arrays import unit
from plato2.embeddings.joint import JointEmbedding, fit_projection, fit_text_map
from plato2.embeddings.sentences import TextEncoder
from plato2.memes.labels import LABELS
from tests.fixtures.vision import drawn

WORDS = {"meme": "a joke about work", "sticker": "one round face", "non-meme": "some plain stripes"}


@pytest.fixture(scope="module")
def annotations(labelled_folder, tmp_path_factory):
    """Each label's last image is held out, so the three can be told apart and chance is 61%."""
    records = [
        {"image": str(labelled_folder / label / f"{n}.png"), "description": text, "split": "val" if n == 7 else "train"}
        for label, text in WORDS.items()
        for n in range(8)
    ]
    path = tmp_path_factory.mktemp("annotated") / "annotations.jsonl"
    path.write_text("\n".join(map(json.dumps, records)))
    return path


def finds_each_unseen_image(model, folder):
    folder.mkdir(exist_ok=True)
    for label in LABELS:
        drawn(label, seed=99).save(folder / f"{label}.png")
    images = model.embed_images([folder / f"{label}.png" for label in LABELS])
    assert images.dtype == np.float32
    assert np.linalg.norm(images, axis=1) == pytest.approx(1, abs=1e-5)
    return (model.embed_texts(list(WORDS.values())) @ images.T).argmax(axis=1).tolist() == [0, 1, 2]


def test_ridge_leaves_the_sentence_encoders_vectors_as_they_are(cli, annotations, tiny_bert, tmp_path):
    outcome = cli("train", "cpu/search", annotations, tmp_path / "out", "descriptor=hog", f"text_encoder={tiny_bert}")
    expected = {"text_to_meme_map": 100, "meme_to_text_map": 100, "chance_map": 61.11}
    assert json.loads(outcome.out)["description"] == expected
    model, sentences = JointEmbedding.load(tmp_path / "out"), TextEncoder.load(tiny_bert)
    assert model.text_encoder == sentences.identity
    assert np.array_equal(model.embed_texts(["a joke"]), sentences.encode(["a joke"]))
    assert finds_each_unseen_image(model, tmp_path)


def test_training_from_siglip_gains_on_it_and_a_library_can_use_the_result(cli, annotations, stand_ins, tmp_path):
    """The stand-in's texts know nothing of these pictures."""
    scores = json.loads(cli("train", "cpu/search", annotations, tmp_path / "out").out)["description"]
    assert scores["text_to_meme_map"] == 100 > scores["untrained_text_to_meme_map"]
    assert finds_each_unseen_image(JointEmbedding.load(tmp_path / "out"), folder := tmp_path / "images")
    assert cli("index", folder, tmp_path / "library", "--encoder", tmp_path / "out").status == 0
    assert "sticker.png" in cli("search", tmp_path / "library", WORDS["sticker"], "-k", 1).out


def test_a_text_map_of_no_strength_changes_nothing():
    images, texts = unit(np.random.default_rng(0).normal(size=(2, 20, 8)))
    fitted = fit_text_map(images, texts, np.arange(20), 0, 0, 0)
    assert fitted["length"] * (texts @ fitted["text.weight"] + fitted["text.bias"]) == pytest.approx(texts, abs=1e-5)


def test_the_papers_model_learns_and_moves(cli, annotations, tmp_path):
    outcome = cli("train", "paper/search", annotations, tmp_path / "out", "descriptor=hog", "train.epochs=4")
    assert json.loads(outcome.out)["description"]["meme_to_text_map"] == 100
    assert (tmp_path / "out/curves.png").is_file()
    model = JointEmbedding.load(shutil.move(tmp_path / "out/model", tmp_path / "moved"))
    assert model.text_encoder is None
    assert finds_each_unseen_image(model, tmp_path)


def test_the_triplet_loss_is_the_papers():
    import paddle

    from plato2.training.triplets import triplet_loss

    anchor, positive, negative = paddle.to_tensor([[[0.0, 0], [0, 0]], [[3, 4], [1, 0]], [[0, 2], [0, 9]]])
    assert triplet_loss(anchor, positive, negative, margin=1).item() == pytest.approx((5 - 2 + 1) + 0, abs=1e-4)


def test_no_image_is_drawn_to_what_all_texts_share():
    generator = np.random.default_rng(0)
    descriptors, texts = generator.normal(size=(30, 8)), unit(generator.normal(size=(30, 6)) + 2)
    projected = unit(fit_projection(descriptors, texts)(generator.normal(size=(5, 8))))
    assert projected @ texts.mean(axis=0) == pytest.approx(0, abs=1e-4)
