import re
import shutil
from dataclasses import replace

import numpy as np
import pytest

from plato2 import EmotionClassifier, Turn, UserError

CHAT = [Turn("A", "I got the job"), Turn("B", "Great news!"), Turn("A", "Thank you so much")]


def probabilities(ranking):
    return {emotion.name: emotion.score for emotion in ranking}


def test_probabilities_come_likeliest_first_and_alike_in_a_batch(emotion_run):
    classifier = EmotionClassifier.load(emotion_run)
    single = probabilities(classifier.classify(CHAT))
    assert list(single.values()) == sorted(single.values(), reverse=True)
    assert (sum(single.values()), set(single)) == (pytest.approx(1), set(classifier.emotions.values()))
    assert probabilities(classifier.classify([[Turn("A", "tired " * 900)], CHAT])[1]) == pytest.approx(single, abs=1e-6)


def test_missing_emotions_can_be_filled_with_the_models_own(emotion_run, tmp_path):
    manifest = shutil.copytree(emotion_run / "model", tmp_path / "model") / "model.json"
    manifest.write_bytes(manifest.read_bytes().replace(b'"omit"', b'"predict"'))
    omitting, filling = EmotionClassifier.load(emotion_run), EmotionClassifier.load(tmp_path)
    # In the sample only turns with a meme have an emotion, so the middle turn gets none.
    chat = [replace(CHAT[0], meme=next(iter(omitting.memes))), *CHAT[1:]]
    by_hand = [replace(chat[0], emotion=omitting.classify(chat[:1])[0].name), *chat[1:]]
    assert filling.classify(chat) == omitting.classify(by_hand) != omitting.classify(chat)


def test_a_blend_lies_halfway_between_the_network_and_the_linear_model(emotion_run, tmp_path):
    manifest = shutil.copytree(emotion_run / "model", tmp_path / "model") / "model.json"
    stored, logits = manifest.read_text(), {}
    for blend in (0, 0.5, 1):
        manifest.write_text(re.sub(r'"blend": [\d.]+', f'"blend": {blend}', stored))
        logs = np.log(
            [score for _, score in sorted(probabilities(EmotionClassifier.load(tmp_path).classify(CHAT)).items())]
        )
        logits[blend] = logs - logs.mean()
    assert logits[0.5] == pytest.approx((logits[0] + logits[1]) / 2, abs=1e-5)
    assert logits[0] != pytest.approx(logits[1], abs=1e-2)

    (tmp_path / "model/signals.safetensors").unlink()
    with pytest.raises(UserError, match=r"signals\.safetensors: missing"):
        EmotionClassifier.load(tmp_path)
