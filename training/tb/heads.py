"""`tb-fast`'s two last layers, fitted to the features that each of its networks gives."""

from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

from training.accelerated.plan import TEST, Plan
from training.tb.learning.fast import OTHER_SITES, PNEUMONIA_SITES
from training.tb.learning.films import SITES, balanced

PENALTY = 0.001  # scikit-learn's C, for standardised features
OTHER_WEIGHTS = (0.0, 0.03, 0.1, 0.3, 1.0)


class Head(NamedTuple):
    """A dense layer with one output."""

    kernel: np.ndarray
    bias: float

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return features @ self.kernel + self.bias

    @property
    def weights(self) -> list[np.ndarray]:
        """As Keras takes them."""
        return [self.kernel[:, None], np.array([self.bias])]


def _fitted(features: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> Head:
    rows = weights > 0
    mean, scale = features[rows].mean(axis=0), features[rows].std(axis=0) + 1e-3
    fit = LogisticRegression(C=PENALTY, max_iter=300).fit(
        (features[rows] - mean) / scale, truth[rows], 1000 * weights[rows]
    )
    return Head(kernel := fit.coef_[0] / scale, float(fit.intercept_[0] - mean @ kernel))


def tb_head(plan: Plan, features: np.ndarray, without: str, others: float) -> Head:
    """TB against not TB. The films of the other sources, pneumonias included, weigh `others` times as much.

    Its zero is the median normal film of the sites that it learnt, which puts all the networks on one scale.
    """
    free, own = plan["part"] != TEST, [site for site in SITES if site != without]
    weights = balanced(plan, free, own) + others * balanced(plan, free, OTHER_SITES)
    head = _fitted(features, plan["label"] == "tb", weights)
    normal = free & np.isin(plan["site"], own) & (plan["label"] == "normal")
    return Head(head.kernel, head.bias - float(np.median(head(features[normal]))))


def abnormal_head(plan: Plan, features: np.ndarray, without: str) -> Head:
    """Any disease against none, from the sources that have both."""
    sites = [site for site in (*SITES, *PNEUMONIA_SITES) if site != without]
    return _fitted(features, plan["label"] != "normal", balanced(plan, plan["part"] != TEST, sites))
