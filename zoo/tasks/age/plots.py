"""Pictures of age answers."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from zoo.data.examples import Example
from zoo.metrics.plots import draw_boxes, draw_confusion
from zoo.tasks.age.evaluate import answered, labelled_groups
from zoo.tasks.age.labels.groups import COLOURS, GROUPS
from zoo.tasks.age.results import AgeResult
from zoo.vision.preview import preview


def draw_faces(source: object, result: AgeResult, file: Path) -> None:
    """The photo with a labelled box on each face."""
    boxes = [(face.box, f"{face.age:.0f} ({face.group})", COLOURS[face.group]) for face in result.faces]
    draw_boxes(*preview(source), boxes, file)


def draw_groups(examples: Sequence[Example], results: Sequence[AgeResult | None], file: Path) -> None:
    """The normalised confusion matrix, with a column for photos that got no answer."""
    counts = np.zeros((len(GROUPS), len(GROUPS) + 1), int)
    np.add.at(counts, (labelled_groups(examples), answered(results)[0]), 1)
    draw_confusion(counts, GROUPS, (*GROUPS, "no answer"), file)
