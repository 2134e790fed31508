"""How good a set of age answers is."""

from collections.abc import Sequence

import numpy as np

from zoo.data.examples import Example
from zoo.data.splits import join_groups
from zoo.metrics.intervals import bootstrap, mean_recall, share, slices
from zoo.store.manifest import Figure
from zoo.tasks.age.labels.groups import PAPER_GROUPS, Groups
from zoo.tasks.age.results import AgeResult

NO_ANSWER, NO_GROUP = -1, -2


def labelled_groups(examples: Sequence[Example], groups: Groups) -> np.ndarray:
    """Each example's group number; NO_GROUP where its label is a range that lies in more than one."""
    first, last = groups.index([example.label for example in examples]).T
    return np.where(first == last, first, NO_GROUP)


def answered(
    results: Sequence[AgeResult | None], groups: Groups = PAPER_GROUPS
) -> tuple[np.ndarray, np.ndarray]:
    """The dominant faces' group numbers and ages; NO_ANSWER and NaN where there is none."""
    faces = [r.faces[r.dominant_face] if r and r.dominant_face is not None else None for r in results]
    numbers = [groups.names.index(face.group) if face else NO_ANSWER for face in faces]
    return np.array(numbers), np.array([face.age if face else np.nan for face in faces])


def is_right(examples: Sequence[Example], results: Sequence[AgeResult | None], groups: Groups) -> np.ndarray:
    """Which results have the label's group or, where the label is in no one group, an age in its range."""
    truth, (numbers, ages) = labelled_groups(examples, groups), answered(results, groups)
    low, high = np.array([example.label for example in examples], float).T
    return np.where(truth == NO_GROUP, (low - 0.5 <= ages) & (ages < high + 0.5), truth == numbers)


def age_figures(
    examples: Sequence[Example], results: Sequence[AgeResult | None], groups: Groups
) -> list[Figure]:
    """Accuracy and error overall, by group, and by each attribute.

    No answer is a wrong group. It has no error in years, so that figure's n can be smaller. A label that
    lies in two groups cannot say which is right, so it has a figure of its own.
    """
    truth, right, ages = (
        labelled_groups(examples, groups),
        is_right(examples, results, groups),
        answered(results, groups)[1],
    )
    low, high = np.array([example.label for example in examples], float).T
    errors, grouped = np.where(low == high, np.abs(ages - low), np.nan), truth != NO_GROUP
    people = join_groups([example.person for example in examples], [])

    def of(rows: np.ndarray, part: str) -> list[Figure]:
        inside, across, exact = rows & grouped, rows & ~grouped, rows & ~np.isnan(errors)
        return [
            *share("accuracy", right[inside], part, people[inside]),
            *bootstrap(
                "mean absolute error", np.mean, errors[exact], unit="years", part=part, groups=people[exact]
            ),
            *share("age in a labelled range across groups", right[across], part, people[across]),
        ]

    figures = of(np.ones(len(examples), bool), "all")
    figures += bootstrap(
        "mean accuracy over groups", mean_recall, truth[grouped], right[grouped], groups=people[grouped]
    )
    for index, name in enumerate(groups.names):
        figures += of(truth == index, f"group: {name}")
    for part, rows in slices([example.attributes for example in examples]):
        figures += of(rows, part)
    return figures
