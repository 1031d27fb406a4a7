"""Fitting the linear model that is blended with the emotion network."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_matrix
from scipy.special import log_softmax

from plato2.dialogue.turn import Turn
from plato2.models.emotion_signals import SignalModel, Signals, ngrams_of

_FEWEST_TURNS = 3  # that an n-gram must occur in
_MOST_NGRAMS = 30_000
_STEPS = 80
# How far the weights of the n-grams, the flow, the recurrence and the bias are expected to stray from zero.
_DEVIATIONS = (1.0, 0.15, 0.5, 1.0)


def fit_signals(conversations: Sequence[Sequence[Turn]], classes: Mapping[str, int], with_flow: bool) -> SignalModel:
    """Logistic regression, to the emotion of each conversation's last turn."""
    emotions, labels = len(classes), [classes[str(turns[-1].emotion)] for turns in conversations]
    hashes, counts = np.unique(np.concatenate([ngrams_of(turns[-1]) for turns in conversations]), return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[:_MOST_NGRAMS]
    known = np.sort(hashes[commonest[counts[commonest] >= _FEWEST_TURNS]])
    signals = Signals.of([turns if with_flow else turns[-1:] for turns in conversations], known, classes)
    values, rows, columns, height = signals.ngrams
    ngrams = csr_matrix((values, (rows, columns)), (height, len(known)))  # multiplies far quicker
    signals = signals._replace(ngrams=ngrams)
    shapes = [(len(known), emotions), (signals.flow.shape[1], emotions), signals.recurrence.shape[2:], (emotions,)]
    sizes = [int(np.prod(shape)) for shape in shapes]
    deviations, wanted = np.repeat(_DEVIATIONS, sizes), np.eye(emotions, dtype=np.float32)[labels]

    def model_of(flat: np.ndarray) -> SignalModel:
        parts = np.split((flat * deviations).astype(np.float32), np.cumsum(sizes)[:-1])
        return SignalModel(known, *(part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)))

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(model_of(flat).logits(signals), axis=1)
        errors = np.exp(logs) - wanted
        by_recurrence = np.einsum("cef,ce->f", signals.recurrence, errors)
        parts = [ngrams.T @ errors, signals.flow.T @ errors, by_recurrence, errors.sum(axis=0)]
        gradient = np.concatenate([part.ravel() for part in parts]) * deviations
        return flat @ flat / 2 - (wanted * logs).sum(dtype=float), flat + gradient

    options = {"maxiter": _STEPS, "maxcor": 5, "ftol": 1e-6}
    return model_of(minimize(loss_and_gradient, np.zeros(sum(sizes)), jac=True, method="L-BFGS-B", options=options).x)
