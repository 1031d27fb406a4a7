import numpy as np
import pytest

from plato2.acts.heads import fitted, stored
from plato2.acts.names import ACTS
from plato2.acts.stickers import SCRIPT, Sticker, StickerJudge, caption_script, scripts_of

SIGLIP = fitted("pictures")["weights_hash"]


def judge(sticker, picture_identity=None):
    """By words alone, as with any encoder but the default."""
    return StickerJudge(lambda texts: np.ones((len(texts), 1, 8)), picture_identity).judge([sticker])[0]


@pytest.mark.parametrize("field", [{"title": "thank you"}, {"text": "谢谢"}, {"description": "says thanks"}])
def test_any_field_tells_the_act(field):
    assert judge(Sticker(**field))[:2] == (("thanks",), "clean")


def test_an_emoji_counts_by_its_meaning():
    assert judge(Sticker(tags=("😂",))).acts[0] == "laugh"


@pytest.mark.parametrize("before", ["", "have a lovely day. " * 20])
def test_one_offensive_part_is_enough(before):
    assert judge(Sticker("thank you", before + "fuck you, asshole")).content_rating == "rude"


def test_a_sticker_of_which_nothing_is_known_does_no_act():
    assert judge(Sticker())[:2] == (("other",), "clean")


def test_given_acts_shape_the_vector_but_not_the_verdict():
    judged = judge(Sticker("thank you", acts=("bye", "sad")))
    chances = {act: chance for act, chance in zip(ACTS, judged.vector, strict=False) if chance}
    assert (judged.acts[0], chances) == ("thanks", pytest.approx({"bye": 2 / 3, "sad": 1 / 3}))


def test_only_the_default_sights_pictures_are_read():
    picture = stored("pictures")["directions"][list(ACTS).index("sad")]
    assert judge(Sticker(picture=picture), f"siglip-1-{SIGLIP}").acts[0] == "sad"
    assert judge(Sticker(picture=picture[:5]), "another model").acts == ("other",)


def test_a_captions_script_survives_being_stored_in_16_bits():
    vector = judge(Sticker(text="спасибо большое")).vector
    assert [vector.astype(np.float16)[SCRIPT]] == list(scripts_of("привет"))
    assert caption_script("OK") == caption_script("") == caption_script("666") == 0
    assert [caption_script("好的 OK")] == list(scripts_of("你好"))
