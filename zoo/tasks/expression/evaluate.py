"""How well a model neutralises and recognises labelled shapes. A refused shape counts as wrong."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import tensorflow as tf

from zoo.gallery.model import Enrolling
from zoo.metrics.intervals import bootstrap, share
from zoo.ops.kernel_pca import KernelPca
from zoo.ops.kernels import Kernel, squared_distances
from zoo.ops.procrustes import align
from zoo.progress import track
from zoo.store.manifest import Figure
from zoo.tasks.expression.architecture import NEUTRAL
from zoo.tasks.expression.fitting.kernel_model import Labelled


class Neighbours:
    """The paper's recogniser: Gaussian kernel PCA of the gallery, then the nearest neighbour."""

    def __init__(self, gallery: np.ndarray) -> None:
        points = tf.constant(gallery, tf.float64)
        kernel = Kernel(kind="rbf", gamma=0.1 / (float(np.var(gallery, axis=0).sum()) + 1e-12))
        self._pca = KernelPca.fit(kernel, points, len(gallery))
        self._gallery = self._pca.project(points)

    def __call__(self, probes: tf.Tensor) -> tf.Tensor:
        """Each probe's row in the gallery."""
        return tf.argmin(
            squared_distances(self._pca.project(tf.cast(probes, tf.float64)), self._gallery), 1, tf.int32
        )


def on_target(shape: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The shape, aligned to the target."""
    points = tf.constant(shape[None], tf.float32)
    return (
        align(points, target[None].astype(np.float32), tf.ones([1, len(shape), 1])).apply(points)[0].numpy()
    )


def gap_in_place(shape: np.ndarray, truth: np.ndarray) -> float:
    """The root mean square distance between shapes where they lie, as a share of the true one's size."""
    return float(np.sqrt(np.mean((shape - truth) ** 2) / truth.var(axis=0).mean()))


def gap(shape: np.ndarray, truth: np.ndarray) -> float:
    """The same, once they are aligned."""
    return gap_in_place(on_target(shape, truth), truth)


def recognised(vectors: np.ndarray, data: Labelled, gallery: np.ndarray | None = None) -> np.ndarray:
    """Which vectors are nearest to their own person's neutral. Neutrals come from `gallery` if given."""
    rows = np.unique(data.neutrals)
    neighbours = Neighbours((vectors if gallery is None else gallery)[rows])
    return (
        np.concatenate([rows[neighbours(part)] for part in np.array_split(vectors, 1 + len(vectors) // 200)])
        == data.neutrals
    )


def captured(data: Labelled) -> np.ndarray:
    """The shapes as flat vectors in one frame, with their expressions."""
    return np.stack([on_target(shape, data.shapes[0]).ravel() for shape in data.shapes])


def _cut(before: np.ndarray, after: np.ndarray) -> float:
    return float(1 - after.sum() / before.sum())


@dataclass(frozen=True)
class Assessment:
    """Each shape's distance to the true neutral before and after; whether it is recognised and named."""

    data: Labelled
    before: np.ndarray
    after: np.ndarray
    right_before: np.ndarray
    right: np.ndarray
    named: np.ndarray
    refused: np.ndarray

    @classmethod
    def of(cls, model: Enrolling[Any], data: Labelled, truths: np.ndarray | None = None) -> "Assessment":
        """Each person's first neutral shape is the gallery, and their truth once it is aligned.

        `truths` gives each shape's true neutral in that shape's own pose. Nothing is then aligned.
        """
        distance = gap if truths is None else gap_in_place
        run, neutrals = model.runner(model.template_graph), data.neutrals
        gaps, templates, names, width = [], [], [], model.networks()[0].get_layer("model")["metric"].shape[1]
        for place, row in enumerate(track(model.rows(data.shapes, run), "Neutralising", len(data.shapes))):
            shape = data.shapes[place]
            truth = data.shapes[neutrals[place]] if truths is None else truths[place]
            blank: dict[str, Any] = {"points": shape, "template": np.zeros(width), "expression": b""}
            found = blank if isinstance(row, str) else row
            gaps.append((distance(shape, truth), distance(found["points"], truth)))
            templates.append(found["template"])
            names.append(found["expression"].decode())
        refused = np.array(names) == ""
        right = recognised(np.array(templates), data) & ~refused
        before, after = np.transpose(gaps)
        return cls(
            data,
            before,
            after,
            recognised(captured(data), data),
            right,
            np.array(names) == data.labels,
            refused,
        )

    def without_a_model(self) -> "Assessment":
        """The same shapes, left as captured."""
        return replace(self, after=self.before, right=self.right_before, named=np.zeros_like(self.named))

    def _of(self, rows: np.ndarray, part: str) -> list[Figure]:
        cut = bootstrap(
            "distance cut",
            _cut,
            self.before[rows],
            self.after[rows],
            part=part,
            groups=self.data.people[rows],
        )
        return [
            *share("rank-1", self.right[rows], part, self.data.people[rows]),
            *share("rank-1 as captured", self.right_before[rows], part, self.data.people[rows]),
            *cut,
            *share("expression named", self.named[rows], part, self.data.people[rows]),
        ]

    def figures(self) -> list[Figure]:
        """For all shapes with an expression, for the neutral ones, and for each expression."""
        labels = self.data.labels
        figures = self._of(labels != NEUTRAL, "all")
        after, people = self.after[labels == NEUTRAL], self.data.people[labels == NEUTRAL]
        figures += bootstrap(
            "neutral shapes' distance after, in sizes", np.mean, after, unit="", groups=people
        )
        for label in sorted(set(labels) - {NEUTRAL}):
            figures += self._of(labels == label, label)
        return figures
