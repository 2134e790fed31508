"""A tuned model against its parent."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from zoo.examples import Example
from zoo.figures import bootstrap
from zoo.manifest import Measurement

if TYPE_CHECKING:
    from zoo.model import Model


def compare(
    parent: "Model[Any]",
    examples: Sequence[Example],
    before: Sequence[Any],
    after: Sequence[Any],
    groups: np.ndarray,
    held_out: str,
) -> tuple[str, list[Measurement]]:
    """The verdict, and the figures after, before and of the change. `held_out` describes the examples.

    It says "better" only where the whole interval of the paired difference is above zero.
    """
    gains = parent.merit(examples, after) - parent.merit(examples, before)
    (change,) = bootstrap(f"change in {parent.merit_name}", np.mean, gains, groups=groups)
    if change.low > 0:
        verdict = "better than"
    elif change.high < 0:
        verdict = "WORSE than"
    else:
        verdict = f"{'lower than, though ' if change.value < 0 else ''}not clearly different from"
    sentence = f"Result: {verdict} {parent.name}. The {change.name} is {change.text()}, on {held_out}."
    return sentence, [
        Measurement(
            title="After", method=f"This model, on {held_out}.", figures=parent.figures(examples, after)
        ),
        Measurement(
            title="Before", method=f"{parent.name}, on the same.", figures=parent.figures(examples, before)
        ),
        Measurement(title="Change", method="After less before, paired by example.", figures=[change]),
    ]
