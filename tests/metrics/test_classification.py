import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from sklearn.metrics import precision_recall_fscore_support

from plato2.metrics.classification import calibration_error, confusion, macro_scores, precision_and_recall


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2)), min_size=1))
def test_macro_scores_agree_with_scikit_learn(cases):
    truth, predicted = np.array(cases).T
    expected = precision_recall_fscore_support(truth, predicted, labels=range(3), average="macro", zero_division=0)
    scores = macro_scores([confusion(truth, predicted, 3)])
    assert [scores[name] / 100 for name in ("precision", "recall", "f1")] == approx(expected[:3], abs=1e-4)


def test_one_mistake_among_common_images_outweighs_the_rare_ones_found():
    wanted, taken = np.array([[1, 1, 0, 0], [1, 0, 1, 0]], bool)
    assert precision_and_recall(wanted, taken, np.array([1, 1, 9, 9])) == {"precision": 10, "recall": 50}


def test_calibration_error_is_the_gap_between_score_and_truth():
    scores = np.tile([0.75, 0.25], (4, 1))
    assert calibration_error(np.array([0, 0, 0, 1]), scores, np.ones(4)) == 0
    assert calibration_error(np.array([0, 0, 1, 1]), scores, np.ones(4)) == 25
