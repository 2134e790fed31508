"""How good a set of age answers is."""

from collections.abc import Sequence

import numpy as np

from zoo.data.examples import Example
from zoo.metrics.intervals import bootstrap, share, slices
from zoo.store.manifest import Figure
from zoo.tasks.age.labels.groups import GROUPS, group_index
from zoo.tasks.age.results import AgeResult

NO_ANSWER = len(GROUPS)


def labelled_groups(examples: Sequence[Example]) -> np.ndarray:
    """Each example's group number."""
    return group_index([example.label[0] for example in examples])


def answered(results: Sequence[AgeResult | None]) -> tuple[np.ndarray, np.ndarray]:
    """The dominant faces' group numbers and ages; NO_ANSWER and NaN where there is none."""
    faces = [r.faces[r.dominant_face] if r and r.dominant_face is not None else None for r in results]
    groups = [GROUPS.index(face.group) if face else NO_ANSWER for face in faces]
    return np.array(groups), np.array([face.age if face else np.nan for face in faces])


def _mean_recall(truth: np.ndarray, right: np.ndarray) -> float:
    counts = np.bincount(truth)
    return float(np.mean(np.bincount(truth, right)[counts > 0] / counts[counts > 0]))


def age_figures(examples: Sequence[Example], results: Sequence[AgeResult | None]) -> list[Figure]:
    """Accuracy and error overall, by group, and by each attribute.

    No answer is a wrong group. It has no error in years, so that figure's n can be smaller.
    """
    truth, (groups, ages) = labelled_groups(examples), answered(results)
    low, high = np.array([example.label for example in examples], float).T
    right, errors = truth == groups, np.where(low == high, np.abs(ages - low), np.nan)

    def of(rows: np.ndarray, part: str) -> list[Figure]:
        known = errors[rows & ~np.isnan(errors)]
        error = bootstrap("mean absolute error", np.mean, known, unit="years", part=part)
        return share("accuracy", right[rows], part) + error

    figures = of(np.ones(len(examples), bool), "all")
    figures += bootstrap("mean accuracy over groups", _mean_recall, truth, right)
    for index, name in enumerate(GROUPS):
        figures += of(truth == index, f"group: {name}")
    for part, rows in slices([example.attributes for example in examples]):
        figures += of(rows, part)
    return figures
