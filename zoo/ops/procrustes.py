"""Procrustes alignment of point sets (n, points, dimensions)."""

from typing import NamedTuple

import tensorflow as tf


class Pose(NamedTuple):
    """For each shape, the similarity `points @ matrix + shift`."""

    matrix: tf.Tensor
    shift: tf.Tensor

    def apply(self, points: tf.Tensor) -> tf.Tensor:
        """The moved points."""
        return points @ self.matrix + self.shift

    def unturn(self, offsets: tf.Tensor) -> tf.Tensor:
        """Offsets between moved points, in the original frame and units."""
        squared_scale = tf.reduce_sum(self.matrix[:, :1] ** 2, 2, keepdims=True)
        return tf.math.divide_no_nan(tf.matmul(offsets, self.matrix, transpose_b=True), squared_scale)


def align(points: tf.Tensor, target: tf.Tensor, weights: tf.Tensor) -> Pose:
    """The pose that gives each shape the centre and size of `target`, and turns it as near to that as it can.

    `weights` is (n or 1, points, 1). A mirror counts as a turn: files differ in the handedness of their axes.
    """
    weights = weights / tf.reduce_sum(weights, 1, keepdims=True)
    centre, aim = (tf.matmul(weights, part, transpose_a=True) for part in (points, target))
    points, target = points - centre, target - aim
    _, u, v = tf.linalg.svd(tf.matmul(points, target * weights, transpose_a=True))
    size, wanted = (
        tf.reduce_sum(tf.matmul(weights, part**2, transpose_a=True), 2, True) for part in (points, target)
    )
    matrix = tf.matmul(u, v, transpose_b=True) * tf.sqrt(tf.math.divide_no_nan(wanted, size))
    return Pose(matrix, aim - centre @ matrix)


def weak_perspective(seen: tf.Tensor, shape: tf.Tensor, weights: tf.Tensor) -> Pose:
    """The pose that lifts an image's points (points, 2) to the plane in which `shape` (points, 3) looks so.

    Its `unturn` is the camera: it projects offsets of the shape into the image. `weights` is (points, 1).
    """
    weights = weights / (tf.reduce_sum(weights) + 1e-20)
    centre, aim = (tf.matmul(weights, part, transpose_a=True) for part in (seen, shape))
    seen, shape = seen - centre, shape - aim
    moments = tf.matmul(shape * weights, shape, transpose_a=True) + 1e-6 * tf.eye(3)
    _, u, v = tf.linalg.svd(tf.linalg.solve(moments, tf.matmul(shape * weights, seen, transpose_a=True)))
    plane = tf.matmul(u, v, transpose_b=True)
    shown = shape @ plane
    scale = tf.math.divide_no_nan(tf.reduce_sum(weights * shown**2), tf.reduce_sum(weights * shown * seen))
    matrix = tf.transpose(plane) * scale
    return Pose(matrix[None], (aim - centre @ matrix)[None])
