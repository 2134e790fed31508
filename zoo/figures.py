"""Figures with 95% intervals."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from zoo.manifest import Figure

_Z = 1.959964
_RESAMPLES = 1000


def share(name: str, hits: np.ndarray, part: str = "all") -> list[Figure]:
    """The share of true values, with Wilson's interval. No figure where there are no values."""
    if not (n := len(hits)):
        return []
    value = float(np.mean(hits))
    centre = (value + _Z**2 / (2 * n)) / (1 + _Z**2 / n)
    half = _Z * np.sqrt(value * (1 - value) / n + _Z**2 / (4 * n**2)) / (1 + _Z**2 / n)
    low, high = max(0.0, min(value, centre - half)), min(1.0, max(value, centre + half))
    return [Figure(name=name, value=value, low=low, high=high, n=n, slice=part)]


def auc(truth: np.ndarray, scores: np.ndarray) -> float:
    """The area under the ROC curve; NaN with one class."""
    from scipy.stats import rankdata

    positives = truth.sum()
    if positives in (0, len(truth)):
        return np.nan
    return (rankdata(scores)[truth == 1].mean() - (positives + 1) / 2) / (len(truth) - positives)


def balanced_threshold(truth: np.ndarray, scores: np.ndarray) -> float:
    """The threshold that calls the most of these cases correctly; of equally good ones, the middle one."""
    known = np.flatnonzero(~np.isnan(scores))
    order = known[np.argsort(scores[known])]
    gains = np.cumsum(np.where(truth[order], -1, 1))[:-1]
    if not len(gains):
        return 0.0
    best = np.flatnonzero(gains == gains.max())
    return float(scores[order[best[len(best) // 2] :][:2]].mean())


def resamples(n: int, groups: np.ndarray | None = None) -> Iterator[np.ndarray]:
    """Seeded bootstrap samples of the rows 0 to n - 1. Rows of one group are drawn together."""
    rng = np.random.default_rng(0)
    member = np.arange(n) if groups is None else np.unique(groups, return_inverse=True)[1]
    count = member.max() + 1
    for _ in range(_RESAMPLES):
        draws = np.bincount(rng.integers(0, count, count), minlength=count)
        yield np.repeat(np.arange(n), draws[member])


def bootstrap(
    name: str,
    statistic: Callable[..., float],
    *columns: np.ndarray,
    unit: str = "%",
    part: str = "all",
    groups: np.ndarray | None = None,
) -> list[Figure]:
    """`statistic(*columns)` with a percentile interval. No figure where it is undefined (NaN)."""
    n = len(columns[0])
    if not n or np.isnan(value := float(statistic(*columns))):
        return []
    draws = [statistic(*(column[rows] for column in columns)) for rows in resamples(n, groups)]
    low, high = np.nanpercentile(draws, [2.5, 97.5])
    return [Figure(name=name, value=value, low=low, high=high, n=n, unit=unit, slice=part)]


def slices(attributes: Sequence[Mapping[str, str]]) -> Iterator[tuple[str, np.ndarray]]:
    """For each value of each attribute, its title and which examples have it."""
    for key in dict.fromkeys(key for row in attributes for key in row):
        values = np.array([row.get(key, "") for row in attributes])
        for value in sorted(set(values) - {""}):
            yield f"{key}: {value}", values == value
