"""From raw points to the neutral shape in the same pose, in TensorFlow ops."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from zoo.ops.batches import map_concat
from zoo.ops.kernels import squared_distances
from zoo.ops.procrustes import Pose, align
from zoo.ops.refusals import first_refusal
from zoo.tasks.expression.architecture import NEUTRAL, OTHER, Settings, ShapeModel

Outputs = dict[str, tf.Tensor]

CORRESPONDENCE = (
    "The model needs point correspondence: the same points in the same order as its training shapes. "
    "Register the scan to that mesh, or fine-tune on shapes like yours"
)
_STRAY = 0.45  # sizes between a point and its place on the nearest shape that the model knows


class Reading(NamedTuple):
    """One shape, as the model sees it."""

    status: tf.Tensor
    repaired: tf.Tensor  # the input, with its missing points filled in
    missing: tf.Tensor  # how many those were
    whole: tf.Tensor  # (1, the model's points, dimensions), in the input's frame
    pose: Pose
    reduced: tf.Tensor  # (1, axes)


@dataclass(frozen=True)
class Shapes:
    """The steps around a shape model."""

    model: ShapeModel
    settings: Settings
    labels: Sequence[str]

    def _as_points(self, flat: tf.Tensor) -> tf.Tensor:
        return tf.reshape(flat, [-1, self.settings.points, self.settings.dimensions])

    def _pose(self, whole: tf.Tensor, known: tf.Tensor = 1.0) -> Pose:
        weights = self._as_points(self.model["steadiness"])[..., :1] * known
        return align(whole, self._as_points(self.model["mean"]), weights)

    def _is_landmarks(self, points: tf.Tensor) -> tf.Tensor:
        return tf.shape(points)[0] == (len(self.settings.landmarks) or -1)

    def _pose_axes(self) -> tf.Tensor:
        """The directions in which a small shift, turn or change of size moves the mean shape."""
        mean, eye = self._as_points(self.model["mean"])[0], np.eye(self.settings.dimensions, dtype=np.float32)
        turns = [mean @ (np.outer(a, b) - np.outer(b, a)) for a, b in itertools.combinations(eye, 2)]
        return tf.stack(
            [tf.reshape(part, [-1]) for part in (mean, *turns, *(0 * mean + axis for axis in eye))], 1
        )

    def _completed(self, whole: tf.Tensor, known: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The likeliest shape that has the known points, and how far the farthest of them lies from it."""
        pose, poses = self._pose(whole, known), self._pose_axes()
        offsets = tf.reshape(pose.apply(whole), [-1]) - self.model["mean"]
        seen = tf.reshape(tf.tile(known, [1, 1, self.settings.dimensions]), [-1])
        axes = tf.concat([self.model["axes"] * self.model["spread"], poses], 1)
        rows = tf.cast(axes[seen > 0], tf.float64)
        normal = tf.matmul(rows, rows, transpose_a=True) + self.settings.noise**2 * tf.eye(
            axes.shape[1], dtype=tf.float64
        )
        given = tf.matmul(rows, tf.cast(offsets[seen > 0], tf.float64)[:, None], transpose_a=True)
        gap = self._as_points((axes @ tf.cast(tf.linalg.solve(normal, given), tf.float32))[:, 0] - offsets)
        return whole + pose.unturn(gap) * (1 - known), tf.reduce_max(tf.norm(gap * known, axis=2))

    def read(self, points: tf.Tensor) -> Reading:
        """One shape. A point is missing if not finite, or one of several at the origin."""
        count, points = self.settings.points, tf.reshape(points, [-1, self.settings.dimensions])
        sizes = tf.reduce_sum(tf.abs(points), 1, keepdims=True)
        present = (sizes < 1e15) & ((sizes > 0) | (tf.math.count_nonzero(sizes == 0) < 2))
        marked = tf.where(present, tf.concat([points, tf.ones_like(sizes)], 1), 0.0)
        # Gathers, not branches: Grappler would take one branch's shapes for the input's.
        places = np.full(count, len(self.settings.landmarks), np.int32)
        places[self.settings.landmarks] = np.arange(len(self.settings.landmarks))
        rows = tf.where(self._is_landmarks(points), places, tf.range(count))
        marked = tf.reshape(
            tf.gather(tf.pad(marked, [[0, 1], [0, 0]]), rows), [1, count, self.settings.dimensions + 1]
        )
        whole, known = tf.split(marked, [self.settings.dimensions, 1], 2)
        missing = tf.math.count_nonzero(~present, dtype=tf.int32)
        too_few = (2 * missing > tf.shape(points)[0]) | (tf.reduce_sum(known) < 4)
        whole, stray = tf.cond(
            too_few | (tf.reduce_min(known) > 0), lambda: (whole, 0.0), lambda: self._completed(whole, known)
        )
        pose = self._pose(whole)
        flat = tf.reshape(pose.apply(whole), [1, -1])
        offsets, reduced = flat - self.model["mean"], self.model.reduce(flat)
        stray = tf.maximum(
            stray, tf.reduce_max(tf.norm(self._as_points(offsets - self.model.expand(reduced)), axis=2))
        )
        distance = tf.norm(offsets) / count**0.5
        status = first_refusal(
            (too_few, "over half of the points are missing"),
            (
                ~((distance < self.settings.farthest) & (stray < _STRAY)),
                f"the points do not lie as a face's do: they may be in another order. {CORRESPONDENCE}",
            ),
        )
        return Reading(
            status,
            tf.where(present, points, self._like(points, whole[0], 0 * points)),
            missing,
            whole,
            pose,
            reduced,
        )

    def _like(self, points: tf.Tensor, values: tf.Tensor, rest: tf.Tensor) -> tf.Tensor:
        """A value for each of the input's points: the model's `values`, and past them those of `rest`."""
        rows = tf.range(tf.shape(points)[0])
        landmarks = tf.gather([*self.settings.landmarks, 0], tf.minimum(rows, len(self.settings.landmarks)))
        joined = tf.concat([values, rest[self.settings.points :]], 0)
        return tf.gather(joined, tf.where(self._is_landmarks(points), landmarks, rows))

    def moved(self, reading: Reading, reduced: tf.Tensor) -> tf.Tensor:
        """The input displaced by (1, axes). A full mesh's other points follow the face points near them."""
        points, offsets = (
            reading.repaired,
            reading.pose.unturn(self._as_points(self.model.expand(reduced)))[0],
        )

        def carried() -> tf.Tensor:
            aligned = reading.pose.apply(points[None])[0]
            distances = squared_distances(aligned, aligned[: self.settings.points : 6])
            nearest = tf.reduce_min(distances, 1, keepdims=True)
            weights = ((nearest + 1e-4) / (distances + 1e-4)) ** 3
            return weights @ offsets[::6] / tf.reduce_sum(weights, 1, keepdims=True) * tf.exp(-nearest / 0.25)

        rest = tf.cond(tf.shape(points)[0] > self.settings.points, carried, lambda: points)
        return points + self._like(points, offsets, rest)

    def named(self, displacement: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The number of the label whose mean displacement (1, axes) is likest, and the expression's name."""
        cosines = tf.linalg.matvec(
            *(tf.math.l2_normalize(v, -1) for v in (self.model["expressions"], displacement[0]))
        )
        cosines = tf.where([label not in (NEUTRAL, OTHER) for label in self.labels], cosines, -2.0)
        likest = tf.argmax(cosines, 0, tf.int32)
        name = tf.where(
            cosines[likest] >= self.settings.least_likeness, tf.gather(self.labels, likest), OTHER
        )
        return likest, tf.where(tf.norm(displacement) < self.settings.least_expression, NEUTRAL, name)

    def paper_change(self, reading: Reading, label: tf.Tensor) -> tf.Tensor:
        """The paper's P b: the shape's weight on its expression's first kernel component, times that mode."""
        gram = self.settings.paper_kernel(reading.reduced, self.model["points"])
        weights = gram @ self.model["paper_duals"] + self.model["paper_offset"]
        return weights[:, label, None] * self.model["paper_modes"][label]

    def each(self, points: tf.Tensor, function: Callable[[tf.Tensor], Outputs], blank: Outputs) -> Outputs:
        """`function` of each row's number, stacked. A refused row gets `blank`, and zero `points`."""
        counts = [
            count
            for count in (self.settings.points, len(self.settings.landmarks), self.settings.full_points)
            if count
        ]
        _, count, dimensions = tf.unstack(tf.shape(points), 3)
        fits = tf.reduce_any(count == counts) & (dimensions == self.settings.dimensions)
        wanted = f"{' or '.join(f'{count:,}' for count in counts)} points in {self.settings.dimensions}D"
        misfit = tf.strings.join(
            [
                "the shape has ",
                tf.as_string(count),
                " points in ",
                tf.as_string(dimensions),
                f"D, not {wanted}. {CORRESPONDENCE}",
            ]
        )
        blank = {**blank, "points": tf.zeros([count, dimensions])}

        def row(i: tf.Tensor) -> Outputs:
            outputs = tf.cond(fits, lambda: function(i), lambda: {**blank, "status": misfit})
            ok = outputs["status"] == "ok"
            kept = {name: tf.where(ok, outputs[name], blank[name]) for name in blank}
            kept["points"] = tf.reshape(kept["points"], [-1])
            return {
                "status": outputs["status"][None],
                **{k: v if k == "points" else v[None] for k, v in kept.items()},
            }

        empty = {
            name: tf.zeros([0, *value.shape], value.dtype)
            for name, value in blank.items()
            if name != "points"
        }
        outputs = map_concat(
            row, tf.shape(points)[0], {**empty, "points": tf.zeros([0]), "status": tf.zeros([0], tf.string)}
        )
        return {**outputs, "points": tf.reshape(outputs["points"], tf.shape(points))}
