"""From aligned crops to what the face networks take, in TensorFlow ops."""

import tensorflow as tf


def arrangements(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    """Eight joined pairs for each: each face or its mirror, in either order. The last four are B, then A."""
    views = [[(face, tf.reverse(face, [2])) for face in order] for order in ((a, b), (b, a))]
    return tf.stack([tf.concat([x, y], 3) for first, second in views for x in first for y in second], 1)
