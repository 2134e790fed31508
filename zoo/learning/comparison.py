"""A tuned model against its parent."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from zoo.data.examples import Example
from zoo.metrics.intervals import bootstrap
from zoo.store.manifest import Figure, Measurement

if TYPE_CHECKING:
    from zoo.learning.supervised import Supervised


def verdict(
    parent: str, change: Figure, before: list[Figure], after: list[Figure], held_out: str
) -> tuple[str, list[Measurement]]:
    """The result in words, and the figures after, before and of the change, on the `held_out` examples.

    It says "better" only where the whole interval of the change is above zero.
    """
    if change.low > 0:
        word = "better than"
    elif change.high < 0:
        word = "WORSE than"
    else:
        word = f"{'lower than, though ' if change.value < 0 else ''}not clearly different from"
    return f"Result: {word} {parent}. The {change.name} is {change.text()}, on {held_out}.", [
        Measurement(title="After", method=f"This model, on {held_out}.", figures=after),
        Measurement(title="Before", method=f"{parent}, on the same.", figures=before),
        Measurement(title="Change", method="After less before, paired by example.", figures=[change]),
    ]


def not_measured(parent: str, lack: str) -> str:
    """The result in words, where the data `lack` something."""
    return f"Result: not measured, so it may be no better than {parent}. Measuring takes {lack}."


def compare(
    parent: "Supervised[Any]",
    examples: Sequence[Example],
    before: Sequence[Any],
    after: Sequence[Any],
    groups: np.ndarray,
    held_out: str,
) -> tuple[str, list[Measurement]]:
    """The `verdict` on two models' results for the same examples."""
    gains = parent.merit(examples, after) - parent.merit(examples, before)
    (change,) = bootstrap(f"change in {parent.merit_name}", np.mean, gains, groups=groups)
    figures = (parent.figures(examples, results) for results in (before, after))
    return verdict(parent.name, change, next(figures), next(figures), held_out)
