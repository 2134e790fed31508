"""From raw points to the neutral shape in the same pose, in TensorFlow ops."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from zoo.ops.batches import map_concat
from zoo.ops.kernels import squared_distances
from zoo.ops.procrustes import Pose, align, weak_perspective
from zoo.ops.refusals import first_refusal
from zoo.tasks.expression.architecture import HEAD_STEP, NEUTRAL, OTHER, Settings, ShapeModel

Outputs = dict[str, tf.Tensor]

CORRESPONDENCE = (
    "The model needs point correspondence: the same points in the same order as its training shapes. "
    "Register a raw scan to that mesh (see `zoo convert`), or fine-tune on shapes like yours"
)
_STRAY = 0.45  # sizes between a point and its place on the nearest shape that the model knows
_CAMERA_ROUNDS = 3
_MOST_COST = 9.0  # the mean squared misfit of landmarks in 2D, in their noise, with that of the face's shape
TOO_FEW = "over half of the points are missing"
DISORDER = f"the points do not lie as a face's do: they may be in another order. {CORRESPONDENCE}"


def marked(points: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Which points are present, (n, 1), and the points with a 1 after each; a missing one is all zeros.

    A point is missing if it is not finite, or is one of several at the origin.
    """
    sizes = tf.reduce_sum(tf.abs(points), 1, keepdims=True)
    present = (sizes < 1e15) & ((sizes > 0) | (tf.math.count_nonzero(sizes == 0) < 2))
    return present, tf.where(present, tf.concat([points, tf.ones_like(sizes)], 1), 0.0)


class Reading(NamedTuple):
    """One shape, as the model sees it."""

    status: tf.Tensor
    repaired: tf.Tensor  # the input, with its missing points filled in
    missing: tf.Tensor  # how many those were
    whole: tf.Tensor  # (1, the model's points, dimensions), in the input's frame
    pose: Pose
    reduced: tf.Tensor  # (1, axes)
    least_expression: tf.Tensor  # a shorter displacement is a neutral face's
    least_likeness: tf.Tensor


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
        """One shape."""
        count, points = self.settings.points, tf.reshape(points, [-1, self.settings.dimensions])
        present, given = marked(points)
        # Gathers, not branches: Grappler would take one branch's shapes for the input's.
        places = np.full(count, len(self.settings.landmarks), np.int32)
        places[self.settings.landmarks] = np.arange(len(self.settings.landmarks))
        rows = tf.where(self._is_landmarks(points), places, tf.range(count))
        given = tf.gather(tf.pad(given, [[0, 1], [0, 0]]), rows)
        whole, known = tf.split(tf.reshape(given, [1, count, -1]), [self.settings.dimensions, 1], 2)
        missing = tf.math.count_nonzero(~present, dtype=tf.int32)
        too_few = (2 * missing > tf.shape(points)[0]) | (tf.reduce_sum(known) < 4)
        whole, stray = tf.cond(
            too_few | (tf.reduce_min(known) > 0), lambda: (whole, 0.0), lambda: self._completed(whole, known)
        )
        pose = self._pose(whole)
        flat = tf.reshape(pose.apply(whole), [1, -1])
        offsets, reduced = flat - self.model["mean"], self.model.reduce(flat)
        outside = self._as_points(offsets - self.model.expand(reduced))[0]
        stray = tf.maximum(stray, tf.reduce_max(tf.norm(outside, axis=1)))
        in_order = (tf.norm(offsets) / count**0.5 < self.settings.farthest) & (stray < _STRAY)
        least = tf.constant(self.settings.least_expression)
        if self.settings.doubt:
            unusual = self.strangeness(outside) - self.settings.usual_strangeness
            least = tf.maximum(least, self.settings.doubt * unusual)
        return Reading(
            first_refusal((too_few, TOO_FEW), (~in_order, DISORDER)),
            tf.where(present, points, self._like(points, whole[0], 0 * points)),
            missing,
            whole,
            pose,
            reduced,
            least,
            tf.constant(self.settings.least_likeness),
        )

    def strangeness(self, outside: tf.Tensor) -> tf.Tensor:
        """The length of what the axes cannot follow, less noise, which neighbours do not share."""
        beside = tf.gather(outside, tf.cast(self.model["neighbours"], tf.int32))
        return tf.sqrt(tf.nn.relu(tf.reduce_sum(outside * beside)))

    def template(self, reading: Reading, displacement: tf.Tensor) -> tf.Tensor:
        """What the shape is recognised by."""
        return ((reading.reduced - displacement) @ self.model["metric"])[0]

    def _like(self, points: tf.Tensor, values: tf.Tensor, rest: tf.Tensor) -> tf.Tensor:
        """A value for each of the input's points: the model's `values`, and past them those of `rest`."""
        rows = tf.range(tf.shape(points)[0])
        landmarks = tf.gather([*self.settings.landmarks, 0], tf.minimum(rows, len(self.settings.landmarks)))
        joined = tf.concat([values, rest[self.settings.points :]], 0)
        return tf.gather(joined, tf.where(self._is_landmarks(points), landmarks, rows))

    def _steadied(self, aligned: tf.Tensor, offsets: tf.Tensor, reduced: tf.Tensor) -> tf.Tensor:
        """Offsets (1, n, dimensions) of aligned points, without their displacement's drift."""
        if "drift" not in self.model:
            return offsets
        drift = tf.reshape(reduced @ self.model["drift"], [-1, self.settings.dimensions])
        return offsets - (aligned + offsets) @ drift[:-1] - drift[-1]

    def moved(self, reading: Reading, reduced: tf.Tensor) -> tf.Tensor:
        """The input displaced by (1, axes). A whole head's other points follow the face."""
        points, offsets = reading.repaired, self._as_points(self.model.expand(reduced))
        offsets = reading.pose.unturn(self._steadied(reading.pose.apply(reading.whole), offsets, reduced))[0]

        def learnt() -> tf.Tensor:
            """Each is a weighted sum of the face's offsets, which holds in any pose and unit."""
            rest = self.model["head_weights"] @ (self.model["head_motions"] @ offsets[::HEAD_STEP])
            return tf.concat([offsets, rest], 0)

        def by_nearness() -> tf.Tensor:
            aligned = reading.pose.apply(points[None])[0]
            distances = squared_distances(aligned, aligned[: self.settings.points : 6])
            nearest = tf.reduce_min(distances, 1, keepdims=True)
            weights = ((nearest + 1e-4) / (distances + 1e-4)) ** 3
            return weights @ offsets[::6] / tf.reduce_sum(weights, 1, keepdims=True) * tf.exp(-nearest / 0.25)

        carried = learnt if "head_weights" in self.model else by_nearness
        rest = tf.cond(tf.shape(points)[0] > self.settings.points, carried, lambda: offsets)
        return points + self._like(points, offsets, rest)

    def named(self, reading: Reading, displacement: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The number of the label whose mean displacement (1, axes) is likest, and the expression's name."""
        cosines = tf.linalg.matvec(
            *(tf.math.l2_normalize(v, -1) for v in (self.model["expressions"], displacement[0]))
        )
        cosines = tf.where([label not in (NEUTRAL, OTHER) for label in self.labels], cosines, -2.0)
        likest = tf.argmax(cosines, 0, tf.int32)
        name = tf.where(cosines[likest] >= reading.least_likeness, tf.gather(self.labels, likest), OTHER)
        return likest, tf.where(tf.norm(displacement) < reading.least_expression, NEUTRAL, name)

    def paper_change(self, reading: Reading, label: tf.Tensor) -> tf.Tensor:
        """The paper's P b: the shape's weight on its expression's first kernel component, times that mode."""
        gram = self.settings.paper_kernel(reading.reduced, self.model["points"])
        weights = gram @ self.model["paper_duals"] + self.model["paper_offset"]
        return weights[:, label, None] * self.model["paper_modes"][label]


@dataclass(frozen=True)
class Projections(Shapes):
    """The same steps for landmarks in 2D, as a weak-perspective camera's view of the 3D model.

    Layouts are padded to the longest, so that one graph serves them all.
    """

    def _of_layout(self, count: tf.Tensor, values: Sequence[Any]) -> tf.Tensor:
        counts = [len(layout.vertices) for layout in self.settings.layouts]
        return tf.gather(values, tf.argmax(tf.cast(count == counts, tf.int32)))

    def _padded(self, count: tf.Tensor, name: str) -> tf.Tensor:
        lists = [getattr(layout, name) for layout in self.settings.layouts]
        longest = max(map(len, lists))
        return self._of_layout(count, [values + values[:1] * (longest - len(values)) for values in lists])

    def _at(self, rows: tf.Tensor, flat: tf.Tensor) -> tf.Tensor:
        """The landmarks' rows of an array whose first axis is flat points."""
        return tf.gather(flat, rows[:, None] * 3 + tf.range(3))

    def read(self, points: tf.Tensor) -> Reading:
        """The likeliest camera and face. `whole` is the landmarks in 3D, in the model's frame."""
        points = tf.reshape(points, [-1, 2])
        count, (present, given) = tf.shape(points)[0], marked(points)
        rows, noise = self._padded(count, "vertices"), self._padded(count, "noise")[:, None]
        seen, known = tf.split(
            tf.gather(tf.pad(given, [[0, 1], [0, 0]]), tf.minimum(tf.range(rows.shape[0]), count)), [2, 1], 1
        )
        mean, axes = self._at(rows, self.model["mean"]), self.model["spread"].shape[0]
        modes = self._at(rows, self.model["axes"]) * self.model["spread"]
        modes = tf.concat([modes, self._at(rows, self._pose_axes())], 2)
        face, trust = mean, known / noise
        for _ in range(_CAMERA_ROUNDS):
            camera = weak_perspective(seen, face, trust**2)
            lifted = camera.apply(seen)[0]
            plane = tf.math.l2_normalize(camera.matrix[0], 1, epsilon=1e-36)
            slopes = tf.reshape(plane @ modes * trust[..., None], [-1, modes.shape[2]])
            wanted = tf.reshape(tf.matmul(lifted - mean, plane, transpose_b=True) * trust, [-1, 1])
            normal = tf.matmul(slopes, slopes, transpose_a=True) + tf.eye(modes.shape[2])
            weights = tf.linalg.solve(normal, tf.matmul(slopes, wanted, transpose_a=True))
            face = mean + (modes[..., :axes] @ weights[:axes])[..., 0]
        posed = mean + (modes @ weights)[..., 0]
        left = tf.matmul(lifted - posed, plane, transpose_b=True) @ plane * known
        cost = (tf.reduce_sum((left * trust) ** 2) + tf.reduce_sum(weights**2)) / tf.reduce_sum(2 * known)
        missing = tf.math.count_nonzero(~present, dtype=tf.int32)
        # Points that coincide give a camera of no size or an overflowing one, and so no plane and no cost.
        in_order = (cost < _MOST_COST) & (tf.norm(plane) > 1.4)
        limits = [[layout.least_expression, layout.least_likeness] for layout in self.settings.layouts]
        return Reading(
            first_refusal((2 * missing > count, TOO_FEW), (~in_order, DISORDER)),
            tf.where(present, points, camera.unturn(posed - camera.shift)[0, :count]),
            missing,
            (face + left)[None],
            camera,
            tf.transpose(weights[:axes]) * self.model["spread"],
            *tf.unstack(self._of_layout(count, limits)),
        )

    def front_view(self, reading: Reading) -> tf.Tensor:
        """The landmarks as seen from the front, less the mean face's: (2 x points of the longest layout,)."""
        rows = self._padded(tf.shape(reading.repaired)[0], "vertices")
        return tf.reshape((reading.whole[0] - self._at(rows, self.model["mean"]))[:, :2], [-1])

    def template(self, reading: Reading, displacement: tf.Tensor) -> tf.Tensor:
        """The front view, in a metric that discounts expressions, head turns and misplaced landmarks."""
        metric = self._of_layout(tf.shape(reading.repaired)[0], self.model["layout_metrics"])
        return (self.front_view(reading)[None] @ metric)[0]

    def moved(self, reading: Reading, reduced: tf.Tensor) -> tf.Tensor:
        """The input displaced by (1, axes), as its camera sees that."""
        count = tf.shape(reading.repaired)[0]
        offsets = tf.gather(
            self._as_points(self.model.expand(reduced)), self._padded(count, "vertices"), axis=1
        )
        return (
            reading.repaired + reading.pose.unturn(self._steadied(reading.whole, offsets, reduced))[0, :count]
        )


def each_shape(
    shapes: Shapes, points: tf.Tensor, function: Callable[[Shapes, tf.Tensor], Outputs], blank: Outputs
) -> Outputs:
    """`function` of the steps that suit a batch and each row's number, stacked.

    A refused row gets `blank`, and zero `points`.
    """
    settings = shapes.settings
    counts = [count for count in (settings.points, len(settings.landmarks), settings.full_points) if count]
    flat_counts = [len(layout.vertices) for layout in settings.layouts]
    _, count, dimensions = tf.unstack(tf.shape(points), 3)
    fits = tf.reduce_any(count == counts) & (dimensions == settings.dimensions)
    forms = [(counts, settings.dimensions), (flat_counts, 2)]
    wanted = ", or ".join(
        f"{' or '.join(f'{n:,}' for n in some)} points in {d}D" for some, d in forms if some
    )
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

    def otherwise(i: tf.Tensor) -> Outputs:
        refused = {**blank, "status": misfit}
        if not flat_counts:
            return refused
        is_flat = tf.reduce_any(count == flat_counts) & (dimensions == 2)
        steps = Projections(shapes.model, settings, shapes.labels)
        return tf.cond(is_flat, lambda: function(steps, i), lambda: refused)

    def row(i: tf.Tensor) -> Outputs:
        outputs = tf.cond(fits, lambda: function(shapes, i), lambda: otherwise(i))
        ok = outputs["status"] == "ok"
        kept = {name: tf.where(ok, outputs[name], blank[name]) for name in blank}
        kept["points"] = tf.reshape(kept["points"], [-1])
        return {
            "status": outputs["status"][None],
            **{k: v if k == "points" else v[None] for k, v in kept.items()},
        }

    empty = {
        name: tf.zeros([0, *value.shape], value.dtype) for name, value in blank.items() if name != "points"
    }
    outputs = map_concat(
        row, tf.shape(points)[0], {**empty, "points": tf.zeros([0]), "status": tf.zeros([0], tf.string)}
    )
    return {**outputs, "points": tf.reshape(outputs["points"], tf.shape(points))}
