"""Five-point face alignment, in TensorFlow ops."""

import tensorflow as tf

from zoo.vision.decode import image_size

Template = tuple[tuple[float, float], ...]


def similarity(source: tf.Tensor, target: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The rotation, scale and shift that best carry points (k, 2) onto `target`.

    Returns (matrix, shift) with target = source @ matrix + shift, by least squares.
    """
    source_mean, target_mean = tf.reduce_mean(source, 0), tf.reduce_mean(target, 0)
    s, t = source - source_mean, target - target_mean
    spread = tf.reduce_sum(s * s)
    cos = tf.reduce_sum(s * t) / spread
    sin = tf.reduce_sum(s[:, 0] * t[:, 1] - s[:, 1] * t[:, 0]) / spread
    matrix = tf.stack([[cos, sin], [-sin, cos]])
    return matrix, target_mean - (source_mean[None] @ matrix)[0]


def _crop(photo: tf.Tensor, landmarks: tf.Tensor, template: tf.Tensor, side: int) -> tf.Tensor:
    matrix, shift = similarity(template * side, landmarks)
    size = image_size(photo)

    # Only the face's own region becomes floats, and it is averaged down first so as not to alias.
    corners = tf.constant([[0, 0], [0, side], [side, 0], [side, side]], tf.float32) @ matrix + shift
    low = tf.clip_by_value(tf.floor(tf.reduce_min(corners, 0)) - 1, 0.0, size - 1)
    high = tf.clip_by_value(tf.math.ceil(tf.reduce_max(corners, 0)) + 1, low + 1, size)
    x0, y0, x1, y1 = tf.unstack(tf.cast(tf.concat([low, high], 0), tf.int32), 4)
    reduced = tf.math.ceil((high - low) / tf.maximum(tf.norm(matrix[0]), 1.0))
    region = tf.image.resize(photo[y0:y1, x0:x1], tf.cast(reduced[::-1], tf.int32), "area")

    zoom = reduced / (high - low)
    matrix, shift = matrix * zoom, (shift - low) * zoom
    shift += tf.reduce_sum(matrix, 0) / 2 - 0.5  # the op counts from pixel centres
    transform = tf.concat([matrix[:, 0], shift[:1], matrix[:, 1], shift[1:], [0.0, 0.0]], 0)
    return tf.raw_ops.ImageProjectiveTransformV3(
        images=region[None],
        transforms=transform[None],
        output_shape=[side, side],
        fill_value=0.0,
        interpolation="BILINEAR",
        fill_mode="NEAREST",
    )[0]


def align_faces(photo: tf.Tensor, landmarks: tf.Tensor, template: Template, side: int) -> tf.Tensor:
    """Crops (n, side, side, 3) as uint8 that put each face's landmarks (n, 5, 2) on `template`.

    The template (5, 2) is in fractions of the crop. Past the photo's edge, the edge repeats.
    """
    crops = tf.map_fn(
        lambda points: _crop(photo, points, tf.constant(template, tf.float32), side),
        landmarks,
        fn_output_signature=tf.TensorSpec([side, side, 3]),
    )
    return tf.cast(tf.reshape(crops, [-1, side, side, 3]) + 0.5, tf.uint8)
