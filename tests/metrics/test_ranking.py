from hypothesis import given
from hypothesis import strategies as st

from plato2.metrics.ranking import emotion_scores, ranks_of, retrieval_measure, retrieval_scores


def test_a_worked_example():
    ranks = ranks_of(["a", "b", "h", "z"], [list("abcdefgh")] * 4)  # first, second, eighth, absent
    assert retrieval_scores(ranks) == {"R10@1": 25, "R10@2": 50, "R10@3": 50, "R10@5": 50, "MAP": 40.62, "MAP@5": 37.5}
    assert emotion_scores(ranks) == {"accuracy@1": 25, "accuracy@3": 50, "accuracy@5": 50}


@given(st.lists(st.permutations(range(10)), min_size=1))
def test_the_measures_keep_their_order(orders):
    scores = retrieval_scores(ranks_of([0] * len(orders), orders))
    assert scores["R10@1"] <= scores["MAP@5"] <= scores["R10@5"]
    assert scores["MAP@5"] <= scores["MAP"] <= scores["MAP@5"] + (100 - scores["R10@5"]) / 6 + 0.02


def test_recall_is_named_by_the_true_number_of_candidates():
    ranks = ranks_of("a", ["ab"])
    assert next(iter(retrieval_measure(["abc", "def"])(ranks))) == "R3@1"
    assert next(iter(retrieval_measure(["abcd", "de", "abc"])(ranks))) == "R2-4@1"
