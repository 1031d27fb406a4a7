import numpy as np

from plato2 import Meme, Turn
from plato2.models.emotion_signals import Signals
from plato2.training.emotion_fitting import fit_signals

CLASSES = {"calm": 0, "cross": 1, "rare": 2}
LASTING = [[Turn("A", "so", emotion=mood), Turn("A", "so", emotion=mood)] for mood in ["calm", "cross"] * 40]


def logits(model, *turns):
    return model.logits(Signals.of([turns], model.known, CLASSES))[0]


def test_an_emotion_that_training_never_saw_is_expected_to_last_like_the_others():
    model = fit_signals(LASTING, CLASSES, with_flow=True)
    gain = logits(model, Turn("A", "so", emotion="rare"), Turn("A", "so")) - logits(model, Turn("A", "so"))
    assert gain[2] > gain[:2].max() + 1


def test_without_the_flow_earlier_emotions_change_nothing():
    model = fit_signals(LASTING, CLASSES, with_flow=False)
    assert np.array_equal(logits(model, *LASTING[1]), logits(model, Turn("A", "so")))


def test_a_memes_words_are_learnt_apart_from_the_texts():
    train = [[Turn("A", "哼", emotion="calm")], [Turn("A", "", Meme("1", "哼"), "cross")]] * 20
    model = fit_signals(train, CLASSES, with_flow=True)
    assert logits(model, Turn("B", "哼")).argmax() == 0
    assert logits(model, Turn("B", "", Meme("2", "哼"), "calm")).argmax() == 1
    assert np.isfinite(logits(model, Turn("B", "\ud800" * 10**6))).all()
