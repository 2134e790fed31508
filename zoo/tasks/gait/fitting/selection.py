"""Ranking the joint points by OLS, and searching the paper's grid for k, the kernel and C."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple, Self

import numpy as np
from sklearn import config_context
from sklearn.svm import SVC

from zoo.gallery.metric import within_person
from zoo.gallery.people import turns
from zoo.ops.kernels import Kernel
from zoo.ops.ols import error_reduction
from zoo.progress import track
from zoo.tasks.gait.skeletons.features import PHASES
from zoo.tasks.gait.skeletons.joints import POINTS

COUNTS = (2, 4, 6, 8, 12, 16, 20, 28, 36, 44, 52, 60)
INNER_FOLDS = 3
SEARCH_PEOPLE = 30  # the search's cost grows with the square of this
MACHINES = [
    *((Kernel(), penalty) for penalty in (0.001, 0.01, 0.1, 1, 10)),
    *((Kernel(kind="poly", degree=d), penalty) for d in (2, 3) for penalty in (1e-5, 1e-2)),
    *((Kernel(kind="rbf", gamma=0.5 / sigma**2), p) for sigma in (10, 50, 200) for p in (10, 100)),
]


class Choice(NamedTuple):
    """One point of the grid."""

    k: int
    kernel: Kernel
    penalty: float

    def __str__(self) -> str:
        shape = {
            "poly": f" of degree {self.kernel.degree}",
            "rbf": f" of sigma {(0.5 / self.kernel.gamma) ** 0.5:g}",
        }
        return (
            f"{self.k} points, {self.kernel.kind} kernel{shape.get(self.kernel.kind, '')}, C {self.penalty:g}"
        )


PLAIN = Choice(len(POINTS), Kernel(), 0.001)  # all points, and a linear kernel


@dataclass(frozen=True)
class Selection:
    """What was learnt from some walks, each a row of 60 points x 26 frames."""

    mean: np.ndarray
    variance: np.ndarray
    ratios: np.ndarray  # each point's error reduction ratio, averaged over the frames
    accuracies: dict[Choice, float]  # on held-out walks

    @classmethod
    def unranked(cls, table: np.ndarray, people: np.ndarray) -> Self:
        """Only the scaling: each column by its variation within a person."""
        variance = within_person(table, people).var(axis=0)
        return cls(table.mean(axis=0), variance + 0.01 * variance.mean(), np.zeros(len(POINTS)), {})

    @property
    def ranking(self) -> list[int]:
        """The points, best first."""
        return np.argsort(-self.ratios, kind="stable").tolist()

    def best(self, choices: Iterable[Choice]) -> Choice:
        """The most accurate of these; of equals, the first that keeps the most points."""
        return max(choices, key=lambda choice: (self.accuracies[choice], choice.k))

    def right(
        self, table: np.ndarray, people: np.ndarray, choices: Sequence[Choice], tests: Sequence[np.ndarray]
    ) -> Iterator[np.ndarray]:
        """For each choice, which test walks a machine fitted on the other walks names rightly."""
        scaled = ((table - self.mean) / np.sqrt(self.variance + 1e-8)).reshape(len(table), -1, PHASES)
        for (k, kernel), alike in groupby(choices, lambda choice: choice[:2]):
            kept = scaled[:, self.ranking[:k]].reshape(len(table), -1).astype(float)
            gram = np.asarray(kernel(kept, kept))
            for choice in alike:
                machine, hits = SVC(C=choice.penalty, kernel="precomputed", max_iter=10**6), []
                with config_context(assume_finite=True, skip_parameter_validation=True):
                    for test in tests:
                        machine.fit(gram[~test][:, ~test], people[~test])
                        hits.append(machine.predict(gram[test][:, ~test]) == people[test])
                yield np.concatenate(hits)


def rank_points(table: np.ndarray, people: np.ndarray) -> np.ndarray:
    """Each point's error reduction ratio against one-hot people, averaged over the frames of the cycle."""
    by_frame = table.reshape(len(table), len(POINTS), PHASES).transpose(2, 0, 1)
    return np.mean(error_reduction(by_frame, people[:, None] == np.unique(people))[0], axis=0)


def fit(table: np.ndarray, people: np.ndarray) -> Selection:
    """Rank the points, and try the grid on held-out walks of the first people who have several."""
    selection = replace(Selection.unranked(table, people), ratios=rank_points(table, people))
    rows = np.isin(people, np.flatnonzero(np.bincount(people) > 1)[:SEARCH_PEOPLE]) & (turns(people) < 20)
    tests = [test for fold in range(INNER_FOLDS) if (test := turns(people[rows]) % INNER_FOLDS == fold).any()]
    grid = [Choice(k, *machine) for k in COUNTS for machine in MACHINES]
    tried = track(selection.right(table[rows], people[rows], grid, tests), "Searching", len(grid))
    selection.accuracies.update(
        {choice: float(right.mean()) for choice, right in zip(grid, tried, strict=True)}
    )
    return selection
