"""Set on the validation faces: how far the answers lean to the young and the old, and the interval."""

import itertools
from collections.abc import Iterable

import numpy as np

from training.age.learning.faces import FAIRFACE_BANDS
from training.age.study import Judged
from zoo.tasks.age.labels.groups import MEMBERSHIP, PAPER_GROUPS, Groups
from zoo.tasks.age.model import AgeModel
from zoo.tasks.age.pipeline import describe_faces

RECALLS = (0.95, 0.9, 0.82)  # aimed at: UTKFace's 0-10, FairFace's 0-9 and UTKFace's 55+
MOST_LOST = 0.01  # of accuracy in either set
COVERAGE = 0.8
_WEIGHTS = (1.0, 1.25, 1.5, 2.0, 2.5, 3.0, 4.0)


def _scores(utkface: Judged, fairface: Judged, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The two accuracies, and the three recalls."""

    def right(faces: Judged, groups: Groups) -> np.ndarray:
        answers = (faces.weighted(MEMBERSHIP @ weights).years @ groups.membership).argmax(axis=1)
        return faces.found & (answers == groups.index(faces.spans[:, 0]))

    in_group, ages = right(utkface, PAPER_GROUPS), utkface.spans[:, 0]
    recalls = (
        in_group[ages <= 10],
        right(fairface, PAPER_GROUPS)[fairface.spans[:, 1] <= 10],
        in_group[ages >= 55],
    )
    accuracies = in_group.mean(), right(fairface, FAIRFACE_BANDS).mean()
    return np.array(accuracies), np.array([hits.sum() / max(len(hits), 1) for hits in recalls])


def group_weights(utkface: Judged, fairface: Judged) -> np.ndarray:
    """The least weights of the first and the last group that come nearest to `RECALLS`."""
    plain = _scores(utkface, fairface, np.ones(len(PAPER_GROUPS.names)))[0]

    def shortfall(weights: np.ndarray) -> tuple[bool, float, float]:
        accuracies, recalls = _scores(utkface, fairface, weights)
        return bool((accuracies < plain - MOST_LOST).any()), (RECALLS - recalls).clip(0).sum(), weights.prod()

    return min(
        (np.array([young, 1, 1, 1, old]) for young, old in itertools.product(_WEIGHTS, repeat=2)),
        key=shortfall,
    )


def coverage(faces: Judged, tail: float) -> np.ndarray:
    """For each face that was found, whether its interval holds its age.

    A band's face is given one of the band's years, the same one in every run.
    """
    low, high = describe_faces(faces.years, PAPER_GROUPS, tail)["intervals"].numpy().T
    youngest, oldest = faces.spans.astype(int).T
    ages = np.random.default_rng(0).integers(youngest, np.minimum(oldest, youngest + 14) + 1)
    return ((low <= ages) & (ages <= high))[faces.found]


def interval_tail(sets: Iterable[Judged]) -> float:
    """The tail whose intervals come nearest to `COVERAGE` in the set where they are furthest from it."""
    sets = list(sets)
    return min(
        np.arange(0.02, 0.25, 0.005).round(3).tolist(),
        key=lambda tail: max(abs(coverage(faces, tail).mean() - COVERAGE) for faces in sets),
    )


def tune(model: AgeModel, utkface: Judged, fairface: Judged) -> str:
    """Change the model's last bias and its interval to suit these validation faces, and say so."""
    weights, names = group_weights(utkface, fairface), {layer.name for layer in model.network.layers}
    head, logs = (
        ("head", np.log(MEMBERSHIP @ weights)) if "head" in names else ("head-groups", np.log(weights))
    )
    model.network.get_layer(head).bias.assign_add(np.float32(logs))
    model.store_weights()
    tail = interval_tail(faces.weighted(MEMBERSHIP @ weights) for faces in (utkface, fairface))
    model.revise(settings=model.manifest.settings | {"interval_tail": tail})
    return (
        f"On {len(utkface.examples) + len(fairface.examples):,} validation faces, the ages 0-10 were made "
        f"{weights[0]:g} times as likely and 55+ {weights[-1]:g} times, to find more of both for at most "
        f"{MOST_LOST * 100:g} point of accuracy. The 80% interval leaves out {tail:.1%} of a face's "
        "distribution on either side."
    )
