import numpy as np

from plato2.library.search.blends import PictureOrWording, Wording


def blend(lead=0.0):
    return PictureOrWording(Wording(entries=100, nonsense=False), usual=0.0, lead=lead, words=1)


def test_of_two_equal_pictures_the_one_without_wording_comes_first():
    wordless, worded = blend().scores({"picture": np.array([0.05, 0.05]), "meaning": np.array([0, 0.01])})
    assert wordless > worded


def test_a_query_that_suits_every_picture_matches_only_those_that_stand_out():
    signals = {"picture": np.array([0.06, 0.04, 0.01, 0.0]), "meaning": np.zeros(4)}
    assert blend(lead=0.1).matches(signals).tolist() == [True, True, False, False]
