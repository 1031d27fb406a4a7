import pytest

from plato2.metrics.agreement import krippendorff_alpha, percent_agreement

# The worked example of Krippendorff, "Computing Krippendorff's Alpha-Reliability" (2011): four people, twelve items.
EXAMPLE = {"A": "123321412...", "B": "1233224125.3", "C": ".3332342251.", "D": "12332441251."}


@pytest.mark.parametrize(("scale", "alpha"), [("nominal", 0.743), ("interval", 0.849)])
def test_the_published_example_with_missing_values(scale, alpha):
    judged = {who: {str(n): int(mark) for n, mark in enumerate(row) if mark != "."} for who, row in EXAMPLE.items()}
    assert krippendorff_alpha(judged, scale) == alpha


@pytest.mark.parametrize("judged", [{"A": {"x": 1, "y": 2}}, {"A": {"x": 1, "y": 2}, "B": {"x": 1}}, {}])
def test_it_has_no_value_without_overlap_or_variation(judged):
    assert krippendorff_alpha(judged, "interval") is None


def test_the_percentage_counts_pairs_of_people_within_each_item():
    judgements = {"a": {"x": 1, "y": 1, "z": 1}, "b": {"x": 1, "y": 1}, "c": {"y": 2}}
    assert percent_agreement(judgements) == 66.7  # all of x's one pair, and one of y's three
    assert percent_agreement({"a": {"x": 1}}) is None
