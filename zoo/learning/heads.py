"""A dense layer fitted in closed form, on the features of a frozen network."""

import numpy as np
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression

PENALTIES = (0.003, 0.01, 0.03, 0.1, 0.3)  # scikit-learn's C, for standardised features
_MAX_ROWS = 30_000  # the fit is in memory, on an even sample of at most this many
_ABSENT = -20.0  # the logit of a class with no example

Rows = tuple[np.ndarray, np.ndarray]  # training, validation


def sample(rows: np.ndarray) -> np.ndarray:
    """The rows that a head is fitted on."""
    return rows[:: len(rows) // _MAX_ROWS + 1]


def _logistic(seen: np.ndarray, classes: np.ndarray, count: int, penalty: float) -> list[np.ndarray]:
    kernel, bias = np.zeros((seen.shape[1], count), np.float32), np.full(count, _ABSENT)
    bias[present := np.unique(classes)] = 0
    if len(present) > 1:
        fit = LogisticRegression(C=penalty, max_iter=500).fit(seen, classes)
        columns = present[-len(fit.coef_) :]  # two classes have one row of weights
        kernel[:, columns], bias[columns] = fit.coef_.T, fit.intercept_
    return [kernel, bias]


def best_logistic(
    seen: tuple[np.ndarray, np.ndarray],
    held: tuple[np.ndarray, np.ndarray],
    count: int,
    penalties: tuple[float, ...],
) -> list[np.ndarray]:
    """The kernel and bias for `count` classes on (features, classes), with the penalty that suits `held`."""
    features, classes = held
    if not len(classes):
        return _logistic(*seen, count, penalties[(len(penalties) - 1) // 2])

    def loss(weights: list[np.ndarray]) -> float:
        return -log_softmax(features @ weights[0] + weights[1], axis=1)[
            np.arange(len(classes)), classes
        ].sum()

    return min((_logistic(*seen, count, penalty) for penalty in penalties), key=loss)


def logistic_head(table: np.ndarray, classes: np.ndarray, rows: Rows, units: int) -> list[np.ndarray]:
    """A dense layer's kernel and bias, by logistic regression. One unit stands for two classes."""
    training, validation = map(sample, rows)
    mean, deviation = table[training].mean(axis=0), table[training].std(axis=0)
    scale = deviation + 0.05 * deviation.mean() + 1e-6  # a channel that rarely fires must not shout
    seen, held = (((table[part] - mean) / scale, classes[part]) for part in (training, validation))
    kernel, bias = best_logistic(seen, held, max(units, 2), PENALTIES)
    if units == 1:
        kernel, bias = np.diff(kernel), np.diff(bias)
    return [kernel / scale[:, None], bias - mean / scale @ kernel]
