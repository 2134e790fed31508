"""How good a set of verification scores is. A pair with no score, marked NaN, counts as wrong."""

from typing import Any

import numpy as np

from zoo.metrics.intervals import auc, balanced_threshold, bootstrap, share
from zoo.store.manifest import Figure
from zoo.tasks.face.data import PairSet


def worst_if_missing(same: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The scores, with each missing one wrong at every threshold."""
    return np.where(np.isnan(scores), np.where(same, -1e30, 1e30), scores)


def right_at(same: np.ndarray, scores: np.ndarray, threshold: float | np.ndarray) -> np.ndarray:
    """Which pairs a threshold calls correctly."""
    return (worst_if_missing(same, scores) >= threshold) == same


def right_over_folds(same: np.ndarray, scores: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """LFW's protocol: each fold is called at the balanced threshold of the others."""
    thresholds = np.array(
        [balanced_threshold(same[folds != f], scores[folds != f]) for f in range(folds.max() + 1)]
    )
    return right_at(same, scores, thresholds[folds])


def pair_figures(
    same: np.ndarray,
    scores: np.ndarray,
    threshold: float | None,
    part: str = "all",
    people: np.ndarray | None = None,
) -> list[Figure]:
    """Accuracy, true and false accepts and precision at the threshold, if there is one, and the AUC.

    `people` (n, 2) are whose the pairs are, for the intervals.
    """
    people = np.arange(len(same)) if people is None else people
    area = bootstrap("AUC", auc, same, worst_if_missing(same, scores), unit="", part=part, groups=people)
    if threshold is None:
        return area
    right = right_at(same, scores, threshold)
    return [
        *share("accuracy", right, part, people),
        *share("true accepts", right[same], part, people[same]),
        *share("false accepts", ~right[~same], part, people[~same]),
        *share("precision", same[right == same], part, people[right == same]),
        *area,
    ]


def pair_answers(listed: PairSet, scores: np.ndarray, threshold: float | None) -> list[dict[str, Any]]:
    """A flat row for each pair, with its label and its call, or with an error."""
    answers = []
    for rows, same, score in zip(*(part.tolist() for part in (*listed.pairs, scores)), strict=True):
        a, b = (str(listed.photos[row].source) for row in rows)
        call = {"same": None if threshold is None else score >= threshold, "score": round(score, 5)}
        outcome = {"error": "A photo was refused."} if np.isnan(score) else call
        answers.append({"a": a, "b": b, "true_label": same, **outcome})
    return answers
