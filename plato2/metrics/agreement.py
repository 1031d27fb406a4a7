"""How well people agree."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping
from itertools import combinations
from statistics import fmean
from typing import Literal

from nltk.metrics import binary_distance, interval_distance
from nltk.metrics.agreement import AnnotationTask


def krippendorff_alpha(
    judgements: Mapping[str, Mapping[str, Hashable]], scale: Literal["nominal", "interval"]
) -> float | None:
    """`judgements` is each person's value for each item that they judged.

    None where α has no value: no item was judged twice, or all such items have one and the same value.
    """
    times = Counter(item for values in judgements.values() for item in values)
    triples = [(who, item, values[item]) for who, values in judgements.items() for item in values if times[item] > 1]
    if len({value for _, _, value in triples}) < 2:
        return None
    return round(AnnotationTask(triples, binary_distance if scale == "nominal" else interval_distance).alpha(), 3)


def percent_agreement(judgements: Mapping[str, Mapping[str, Hashable]]) -> float | None:
    """Of the pairs of people who judged an item, the share who agree, as a mean over the items. Chance counts too."""
    by_item = defaultdict(list)
    for values in judgements.values():
        for item, value in values.items():
            by_item[item].append(value)
    shares = [fmean(a == b for a, b in combinations(values, 2)) for values in by_item.values() if len(values) > 1]
    return round(100 * fmean(shares), 1) if shares else None
