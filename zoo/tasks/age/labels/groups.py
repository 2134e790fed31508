"""The paper's five age groups."""

import numpy as np
from numpy.typing import ArrayLike

OLDEST = 100  # the networks count everyone older as this
GROUPS = ("0-10", "11-20", "21-35", "36-54", "55+")
COLOURS = dict(zip(GROUPS, ("#f0e442", "#e69f00", "#56b4e9", "#3cc9a0", "#e79ac5"), strict=True))
SPANS = np.array([(0, 10), (11, 20), (21, 35), (36, 54), (55, OLDEST)])


def group_index(age: ArrayLike) -> np.ndarray:
    """The group of each age, in completed years: 10.9 is still 10."""
    return np.searchsorted(SPANS[1:, 0], np.asarray(age), side="right")


MEMBERSHIP = np.eye(len(GROUPS), dtype=np.float32)[group_index(np.arange(OLDEST + 1))]  # (years, groups)
