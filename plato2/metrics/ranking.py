"""The official measures of Tasks 2 and 3, in percent, from where each right answer came."""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence, Sized
from functools import partial

import numpy as np

Measure = Callable[[np.ndarray], dict[str, float]]  # from ranks to scores

CUTS = (1, 3, 5)
_RECALL_CUTS = (1, 2, 3, 5)  # MOD reports 1, 3 and 5, and StickerChat 1, 2 and 5
RECALL = re.compile(r"R([\d-]*)@(?=\d+$)")  # the start of a recall's name, with its number of candidates


def ranks_of(answers: Sequence[Hashable], orders: Sequence[Sequence[Hashable]]) -> np.ndarray:
    """Each answer's place in its order, from 1, or infinity where it is absent."""
    return np.array(
        [order.index(one) + 1 if one in order else np.inf for one, order in zip(answers, orders, strict=True)]
    )


def retrieval_scores(ranks: np.ndarray, among: str = "10") -> dict[str, float]:
    """The official scorer by default counts no rank past 5, which is `MAP@5`. The paper's MAP is the uncut one."""
    recalls = {f"R{among}@{cut}": percent(ranks <= cut) for cut in _RECALL_CUTS}
    return recalls | {"MAP": percent(1 / ranks), "MAP@5": percent((ranks <= 5) / ranks)}


def retrieval_measure(candidates: Iterable[Sized]) -> Measure:
    """`retrieval_scores`, named by how many candidates the cases have: R10@1, R306@1 or, where it varies, R8-11@1."""
    sizes = set(map(len, candidates))
    return partial(retrieval_scores, among="-".join(map(str, sorted({min(sizes), max(sizes)}))))


def emotion_scores(ranks: np.ndarray) -> dict[str, float]:
    return {f"accuracy@{cut}": percent(ranks <= cut) for cut in CUTS}


def counted_scores(ranks: np.ndarray, measure: Measure) -> dict[str, float]:
    """For a part of the cases, which may be empty: their number, and their scores if there are any."""
    return {"cases": len(ranks), **(measure(ranks) if len(ranks) else {})}


def scores_by_rank(ranks: np.ndarray, measure: Measure) -> dict[str, list[float]]:
    """Each metric's value for each case."""
    of_rank = {rank: measure(np.array([rank])) for rank in np.unique(ranks)}
    return {name: [of_rank[rank][name] for rank in ranks] for name in of_rank[ranks[0]]}


def percent(values: np.ndarray | float) -> float:
    return round(100 * float(np.mean(values)), 2)
