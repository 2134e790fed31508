"""Average-linkage clustering in bounded memory, for scores that are dot products.

The mean score between two clusters is the product of their mean vectors. So a large set is clustered in
blocks of neighbours, and then the clusters' means are clustered in the same way, until nothing joins.
"""

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from sklearn.cluster import AgglomerativeClustering

from zoo.gallery.metric import person_means
from zoo.progress import track

BLOCK = 5000  # rows that are clustered at once, in about 600 MB
_SCORES_AT_ONCE = 20_000_000
_NEIGHBOURS = 4


def _agglomerate(queries: np.ndarray, keys: np.ndarray, threshold: float) -> np.ndarray:
    if len(queries) < 2:
        return np.zeros(len(queries), int)
    scores = queries @ keys.T
    top = max(float(scores.max()), threshold) + 1
    clusterer = AgglomerativeClustering(
        None, metric="precomputed", linkage="average", distance_threshold=top - threshold
    )
    return clusterer.fit_predict(top - scores)


def _links(queries: np.ndarray, keys: np.ndarray, threshold: float) -> np.ndarray:
    """Pairs (m, 2) of each row and its few nearest, where their score passes, from the highest down."""
    pairs, strengths = [], []
    step = max(_SCORES_AT_ONCE // len(keys), 1)
    for start in track(range(0, len(queries), step), "Comparing"):
        scores = queries[start : start + step] @ keys.T
        rows = np.arange(len(scores))
        scores[rows, start + rows] = -np.inf
        for _ in range(_NEIGHBOURS):
            nearest = scores.argmax(1)
            best, scores[rows, nearest] = scores[rows, nearest], -np.inf
            pairs.append(np.stack([start + rows, nearest], 1)[best > threshold])
            strengths.append(best[best > threshold])
    return np.concatenate(pairs)[np.argsort(-np.concatenate(strengths), kind="stable")]


def _neighbourhoods(queries: np.ndarray, keys: np.ndarray, threshold: float, block: int) -> list[list[int]]:
    """Batches of rows, none larger than a block. Linked rows stay together, but for the weakest links."""
    if len(queries) <= block:
        return [list(range(len(queries)))]
    sets = DisjointSet(range(len(queries)))
    for a, b in _links(queries, keys, threshold).tolist():
        if sets.subset_size(a) + sets.subset_size(b) <= block:
            sets.merge(a, b)
    batches: list[list[int]] = [[]]  # a call to scikit-learn costs as much as clustering a few hundred rows
    for rows in sets.subsets():
        if batches[-1] and len(batches[-1]) + len(rows) > block // 16:
            batches.append([])
        batches[-1] += sorted(rows)
    return batches


def average_linkage(
    queries: np.ndarray, keys: np.ndarray, threshold: float, block: int = BLOCK
) -> np.ndarray:
    """Join rows into clusters for as long as the mean score between two is above a threshold.

    Args:
        queries: (n, width). The score of rows i and j is `queries[i] @ keys[j]`, and is symmetric.
        keys: (n, width).
        threshold: The mean score above which two clusters join.
        block: Up to this many rows, the result is exactly average linkage. Memory grows with its square.

    Returns:
        Each row's cluster (n,), numbered from 0 by falling size, and then by first row.
    """
    labels = np.arange(len(queries))
    while len(labels):
        means = person_means(queries, labels), person_means(keys, labels)
        joined, count = np.zeros(len(means[0]), int), 0
        for rows in _neighbourhoods(*means, threshold, block):
            joined[rows] = count + _agglomerate(means[0][rows], means[1][rows], threshold)
            count = joined[rows].max() + 1
        labels = joined[labels]
        if count == len(joined) or len(joined) <= block:
            break
    _, first, sizes = np.unique(labels, return_index=True, return_counts=True)
    return np.argsort(np.lexsort([first, -sizes]))[labels]
