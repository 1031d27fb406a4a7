"""The official measures of Tasks 2 and 3, in percent, from where each right answer came."""

from collections.abc import Callable, Hashable, Sequence

import numpy as np

CUTS = (1, 3, 5)


def ranks_of(answers: Sequence[Hashable], orders: Sequence[Sequence[Hashable]]) -> np.ndarray:
    """Each answer's place in its order, from 1, or infinity where it is absent."""
    return np.array(
        [order.index(one) + 1 if one in order else np.inf for one, order in zip(answers, orders, strict=True)]
    )


def retrieval_scores(ranks: np.ndarray) -> dict[str, float]:
    """The official scorer by default counts no rank past 5, which is `MAP@5`. The paper's MAP is the uncut one."""
    recalls = {f"R10@{cut}": percent(ranks <= cut) for cut in CUTS}
    return recalls | {"MAP": percent(1 / ranks), "MAP@5": percent((ranks <= 5) / ranks)}


def emotion_scores(ranks: np.ndarray) -> dict[str, float]:
    return {f"accuracy@{cut}": percent(ranks <= cut) for cut in CUTS}


def counted_scores(ranks: np.ndarray, measure: Callable[[np.ndarray], dict[str, float]]) -> dict[str, float]:
    """For a part of the cases, which may be empty: their number, and their scores if there are any."""
    return {"cases": len(ranks), **(measure(ranks) if len(ranks) else {})}


def percent(values: np.ndarray | float) -> float:
    return round(100 * float(np.mean(values)), 2)
