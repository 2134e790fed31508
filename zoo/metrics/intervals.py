"""Figures with 95% intervals."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from zoo.store.manifest import Figure

_RESAMPLES = 1000


def _wilson(value: float, n: float) -> tuple[float, float]:
    """Wilson's interval. `n` may be an effective size, which is no whole number, and so not for SciPy's."""
    z = 1.959964
    centre = (value + z**2 / (2 * n)) / (1 + z**2 / n)
    half = z * np.sqrt(value * (1 - value) / n + z**2 / (4 * n**2)) / (1 + z**2 / n)
    return max(0.0, min(value, centre - half)), min(1.0, max(value, centre + half))


def _draws(count: int) -> Iterator[np.ndarray]:
    """For each seeded resample of `count` people, how often each is drawn."""
    rng = np.random.default_rng(0)
    for _ in range(_RESAMPLES):
        yield np.bincount(rng.integers(0, count, count), minlength=count)


def _members(groups: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """Each row's two people, numbered from 0, and how many people there are. A single person is both."""
    people, members = np.unique(groups, return_inverse=True)
    members = members.reshape(len(groups), -1)
    return members[:, 0], members[:, -1], len(people)


def _resampled_shares(hits: np.ndarray, groups: np.ndarray) -> np.ndarray:
    from scipy.sparse import csr_array

    a, b, count = _members(groups)
    one = a == b

    def total_of(values: np.ndarray) -> Callable[[np.ndarray], float]:
        own = np.bincount(a[one], values[one], count)
        between = csr_array((values[~one], (a[~one], b[~one])), (count, count))
        return lambda draws: draws @ (own + between @ draws)

    true, every = total_of(hits.astype(float)), total_of(np.ones(len(hits)))
    return np.array([true(draws) / total for draws in _draws(count) if (total := every(draws))])


def share(name: str, hits: np.ndarray, part: str = "all", groups: np.ndarray | None = None) -> list[Figure]:
    """The share of true values, with its interval. No figure where there are no values.

    `groups` gives each value's person, (n,), or the two people of each pair, (n, 2). People are then
    resampled, and the interval is never narrower than Wilson's, which holds for independent values. Where
    all values agree, resampling shows nothing, so each person counts as one value.
    """
    if not (n := len(hits)):
        return []
    value = float(np.mean(hits))
    low, high = _wilson(value, n)
    if groups is not None and value in (0, 1):
        low, high = _wilson(value, min(len(np.unique(groups)), n))
    elif groups is not None and len(np.unique(groups)) < np.size(groups):  # or else they are independent
        least, most = np.percentile(_resampled_shares(np.asarray(hits), np.asarray(groups)), [2.5, 97.5])
        low, high = min(low, least), max(high, most)
    return [Figure(name=name, value=value, low=low, high=high, n=n, slice=part)]


def auc(truth: np.ndarray, scores: np.ndarray) -> float:
    """The area under the ROC curve; NaN with one class."""
    from scipy.stats import rankdata

    positives = truth.sum()
    if positives in (0, len(truth)):
        return np.nan
    return (rankdata(scores)[truth == 1].mean() - (positives + 1) / 2) / (len(truth) - positives)


def mean_recall(truth: np.ndarray, right: np.ndarray) -> float:
    """The mean, over the classes present, of the share of each that is right."""
    counts = np.bincount(truth)
    return float(np.mean(np.bincount(truth, right)[counts > 0] / counts[counts > 0]))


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
    """Seeded bootstrap samples of the rows 0 to n - 1, drawn by the people in `groups`, as for `share`.

    A pair of two people comes once for each way of taking a drawn copy of each.
    """
    a, b, count = _members(np.arange(n) if groups is None else np.asarray(groups))
    for draws in _draws(count):
        if len(rows := np.repeat(np.arange(n), np.where(a == b, draws[a], draws[a] * draws[b]))):
            yield rows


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
