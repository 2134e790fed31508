"""Pictures of age answers."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from zoo.data.examples import Example
from zoo.metrics.plots import draw_boxes, draw_confusion
from zoo.tasks.age.evaluate import NO_GROUP, answered, labelled_groups
from zoo.tasks.age.labels.groups import Groups
from zoo.tasks.age.results import AgeResult
from zoo.vision.preview import preview


def draw_faces(source: object, result: AgeResult, groups: Groups, file: Path) -> None:
    """The photo with a labelled box on each face."""
    boxes = [(face.box, f"{face.age:.0f} ({face.group})", groups.colour(face.group)) for face in result.faces]
    draw_boxes(*preview(source), boxes, file)


def draw_groups(
    examples: Sequence[Example], results: Sequence[AgeResult | None], groups: Groups, file: Path
) -> None:
    """The normalised confusion matrix, with a column for photos that got no answer."""
    counts = np.zeros((len(groups.names), len(groups.names) + 1), int)
    truth, given = labelled_groups(examples, groups), answered(results, groups)[0]
    np.add.at(counts, (truth[truth != NO_GROUP], given[truth != NO_GROUP]), 1)
    draw_confusion(counts, groups.names, (*groups.names, "no answer"), file)
