"""A tuned model against its parent."""

from typing import NamedTuple

import numpy as np

from zoo.metrics.intervals import bootstrap
from zoo.store.manifest import Figure, Measurement


class Scores(NamedTuple):
    """How a model did on the test part."""

    figures: list[Figure]
    merits: np.ndarray  # one value a test case, higher being better, by which two models are compared
    groups: np.ndarray  # each case's person, or each pair's two
    about: str  # the cases, in words


def compare(
    parent: str, merit_name: str, before: Scores | None, after: Scores
) -> tuple[str, list[Measurement]]:
    """The result in words, and the figures after, before and of the change.

    It says "better" only where the whole interval of the change is above zero.
    """
    measured = Measurement(title="After", method=f"This model, on {after.about}.", figures=after.figures)
    if before is None:
        return f"Result: {after.figures[0].name} {after.figures[0].text()}, on {after.about}.", [measured]
    (change,) = bootstrap(
        f"change in {merit_name}", np.mean, after.merits - before.merits, groups=after.groups
    )
    if change.low > 0:
        word = "better than"
    elif change.high < 0:
        word = "WORSE than"
    else:
        word = f"{'lower than, though ' if change.value < 0 else ''}not clearly different from"
    return f"Result: {word} {parent}. The {change.name} is {change.text()}, on {after.about}.", [
        measured,
        Measurement(title="Before", method=f"{parent}, on the same.", figures=before.figures),
        Measurement(title="Change", method="After less before, paired by example.", figures=[change]),
    ]


def not_measured(parent: str, lack: str) -> str:
    """The result in words, where the data `lack` something."""
    return f"Result: not measured, so it may be no better than {parent}. Measuring takes {lack}."
