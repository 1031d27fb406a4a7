import numpy as np

from plato2.library.search.blends import PictureOrWording, Wording


def blend(lead=0.0):
    return PictureOrWording(Wording(entries=100, nonsense=False), usual=0.0, lead=lead, length=0)


def test_of_two_equal_pictures_the_one_without_wording_comes_first():
    wordless, worded = blend().scores({"picture": np.array([0.05, 0.05]), "meaning": np.array([0, 0.01])})
    assert wordless > worded


def test_a_query_that_suits_every_picture_matches_only_those_that_stand_out():
    signals = {"picture": np.array([0.06, 0.04, 0.01, 0.0]), "meaning": np.zeros(4)}
    assert blend(lead=0.2).matches(signals).tolist() == [True, True, False, False]


def test_a_query_that_is_near_to_every_caption_matches_only_those_that_stand_out():
    signals = {"meaning": np.array([0.95, 0.6, 0.55])}
    assert Wording(entries=100, nonsense=False).matches(signals).all()
    assert Wording(entries=100, nonsense=False, usual=0.5).matches(signals).tolist() == [True, False, False]
