"""Splits that keep a person, and copies of one picture, on one side."""

import hashlib
from collections.abc import Hashable, Iterable, Sequence

import cv2
import numpy as np

from zoo.progress import track

_THUMBNAIL = 24
_BLOCK = 1024


def _outline(image: np.ndarray) -> np.ndarray:
    """A thumbnail's fine structure, which survives resizing, re-encoding and retouching."""
    grey = np.atleast_3d(image).mean(axis=2, dtype=np.float32)
    small = cv2.resize(grey, (_THUMBNAIL, _THUMBNAIL), interpolation=cv2.INTER_AREA)
    return small - cv2.GaussianBlur(small, (0, 0), 1.5)


def near_duplicates(images: Iterable[np.ndarray], likeness: float) -> list[tuple[int, int]]:
    """Pairs of images, mirrored or not, whose fine structure correlates above `likeness`."""
    outlines = np.stack([_outline(image) for image in track(images, "Looking for copies")])
    outlines /= np.linalg.norm(outlines, axis=(1, 2), keepdims=True) + 1e-6
    plain, mirrored = (view.reshape(len(view), -1) for view in (outlines, outlines[:, :, ::-1]))
    pairs = []
    for start in track(range(0, len(plain), _BLOCK), "Comparing pictures"):
        block = plain[start : start + _BLOCK].T
        for top in range(start, len(plain), 8 * _BLOCK):
            rows = slice(top, top + 8 * _BLOCK)
            alike = np.maximum(plain[rows] @ block, mirrored[rows] @ block) > likeness
            # A few links from a picture to each block are enough to join a run of equal frames.
            for a in np.flatnonzero(alike.any(axis=1)).tolist():
                pairs += [(top + a, start + b) for b in np.flatnonzero(alike[a])[:8] if top + a != start + b]
    return pairs


def join_groups(people: Sequence[Hashable | None], pairs: Iterable[tuple[int, int]]) -> np.ndarray:
    """For each example, the first example that it is tied to by a person or through `pairs`."""
    from scipy.cluster.hierarchy import DisjointSet  # slow to import

    sets = DisjointSet(range(len(people)))
    first: dict[Hashable, int] = {}
    for index, person in enumerate(people):
        if person is not None:
            sets.merge(first.setdefault(person, index), index)
    for a, b in pairs:
        sets.merge(int(a), int(b))
    groups = np.empty(len(people), int)
    for members in sets.subsets():
        groups[list(members)] = min(members)
    return groups


def stable_fraction(key: str) -> float:
    """A number in [0, 1) that depends on `key` alone."""
    return int.from_bytes(hashlib.sha256(key.encode()).digest()[:6]) / 2**48


def stratified_split(
    groups: np.ndarray, strata: np.ndarray, shares: Sequence[float], seed: int = 0
) -> np.ndarray:
    """Give each example a part, 0 to len(shares) - 1: whole groups, in `shares` of each stratum."""
    _, strata = np.unique(strata, return_inverse=True)
    _, groups = np.unique(groups, return_inverse=True)
    counts = np.zeros((groups.max() + 1, strata.max() + 1))
    np.add.at(counts, (groups, strata), 1)
    wanted = np.outer(shares, counts.sum(axis=0))
    order = np.random.default_rng(seed).permutation(len(counts))
    parts = np.empty(len(counts), int)
    for group in order[np.argsort(-counts[order].sum(axis=1), kind="stable")]:
        parts[group] = np.argmax(wanted @ counts[group])
        wanted[parts[group]] -= counts[group]
    return parts[groups]


def split_people(
    people: np.ndarray, usable: np.ndarray, seen: np.ndarray, shares: Sequence[float], needed: int, seed: int
) -> tuple[np.ndarray, str]:
    """Each example's part, by head count; or all 0 and what is lacking. People who were `seen` are in part 0.

    It takes `needed` unseen people with two usable examples each.
    """
    fresh = ~np.isin(people, people[seen])
    repeated = np.bincount(people, usable)[people] > 1
    parts = np.zeros(people.max() + 1, int)
    if (count := len(set(people[fresh & repeated]))) < needed:
        lack = f"{needed} people whom the parent has not seen, with two examples each; there are {count}"
        return parts[people], lack
    persons, first = np.unique(people[fresh], return_index=True)
    parts[persons] = stratified_split(persons, repeated[fresh][first], shares, seed)
    return parts[people], ""
