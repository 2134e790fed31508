"""The loss of a distribution over years, for exact ages and for ranges."""

from typing import Any

import numpy as np
from keras import ops

from zoo.tasks.age.labels.groups import MEMBERSHIP, OLDEST

_YEARS = np.arange(OLDEST + 1, dtype=np.float32)


def middle_ages(spans: np.ndarray) -> np.ndarray:
    """One age for each label (n, 2). A range stands for its middle; an open one is taken to end at 90."""
    low, high = spans.clip(max=OLDEST).T
    return (low + np.maximum(low, high.clip(max=90))) / 2


def age_loss(spans: Any, years: Any) -> Any:
    """The loss of distributions over years against labels (n, 2): youngest and oldest possible age.

    Every label gives cross-entropy on its range or group. An exact age adds label distribution learning
    with an error on the expected age (Gao et al., IJCAI 2018).
    """
    age, exact = ops.minimum(spans[:, :1], OLDEST), ops.cast(spans[:, 0] == spans[:, 1], "float32")
    group = ops.take(MEMBERSHIP @ MEMBERSHIP.T, ops.cast(age[:, 0], "int32"), axis=0)
    in_range = ops.cast((ops.floor(age) <= _YEARS) & (spans[:, 1:] >= _YEARS), "float32")
    allowed = ops.where(exact[:, None] > 0, group, in_range)
    on_group = -ops.log(ops.sum(years * allowed, 1) + 1e-7)
    bell = ops.softmax(-0.5 * ((age - _YEARS) / (0.8 + 0.04 * age)) ** 2)
    divergence = ops.sum(bell * (ops.log(bell + 1e-7) - ops.log(years + 1e-7)), 1)
    error = ops.abs(ops.sum(years * _YEARS, 1) - age[:, 0])
    return 0.5 * on_group + exact * (divergence + 0.15 * error)
