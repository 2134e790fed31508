"""Pictures of age answers."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.patches import Rectangle

from zoo.age.groups import GROUPS
from zoo.age.results import AgeResult
from zoo.age.scoring import answered, labelled_groups
from zoo.examples import Example
from zoo.plots import draw_confusion, image_axes
from zoo.vision.preview import preview

_COLOURS = dict(zip(GROUPS, ("#f0e442", "#e69f00", "#56b4e9", "#3cc9a0", "#e79ac5"), strict=True))


def draw_faces(source: object, result: AgeResult, file: Path) -> None:
    """The photo with a labelled box on each face."""
    figure, axes = image_axes(*preview(source))
    for face in result.faces:
        x0, y0, x1, y1 = face.box
        colour = _COLOURS[face.group]
        axes.add_patch(Rectangle((x0, y0), x1 - x0, y1 - y0, fill=False, edgecolor=colour, linewidth=2))
        at_top = y0 < 0.04 * axes.get_ylim()[0]
        label = {"facecolor": colour, "edgecolor": "none", "pad": 1.5}
        axes.text(
            x0,
            y0,
            f"{face.age:.0f} ({face.group})",
            va="top" if at_top else "bottom",
            size=9,
            bbox=label,
        )
    figure.savefig(file)


def draw_groups(examples: Sequence[Example], results: Sequence[AgeResult | None], file: Path) -> None:
    """The normalised confusion matrix, with a column for photos that got no answer."""
    counts = np.zeros((len(GROUPS), len(GROUPS) + 1), int)
    np.add.at(counts, (labelled_groups(examples), answered(results)[0]), 1)
    draw_confusion(counts, GROUPS, (*GROUPS, "no answer"), file)
