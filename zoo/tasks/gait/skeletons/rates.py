"""Bringing a walk to 30 frames a second, in TensorFlow ops."""

import tensorflow as tf

from zoo.ops.signals import cubic_spline, fill_gaps, strongest_period
from zoo.tasks.gait.skeletons.joints import ANKLES

FPS = 30
MIN_FPS, MAX_FPS = 10, 1000
MIN_FRAMES, MAX_FRAMES = 20, 120_000  # the most is over an hour
TOO_LONG = f"the walk has more than {MAX_FRAMES:,} frames"

_USUAL_STRIDE, _STRIDES_AS_THEY_ARE = 34, (25, 50)  # frames
_SHORTEST_STRIDE, _LONGEST_STRIDE = 8.0, 400.0
_LEAST_SWING = 0.1  # metres, as a root mean square; less may be a standing person's noise


def is_tracked(points: tf.Tensor) -> tf.Tensor:
    """Which joints (..., 3) are there: a missing one is zero, or not finite."""
    sizes = tf.reduce_sum(tf.abs(points), -1)
    return (sizes > 0) & (sizes < 1e12)


def filled(points: tf.Tensor, tracked: tf.Tensor) -> tf.Tensor:
    """Frames (time, joints, 3) with each joint's gaps bridged. One that is never tracked is zero."""
    known = tf.transpose(tracked | ~tf.reduce_any(tracked, 0))
    series = tf.transpose(tf.where(tracked[..., None], points, 0.0), [1, 0, 2])
    return tf.transpose(fill_gaps(series, known), [1, 0, 2])


def between_frames(points: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
    """Frames (time, joints, 3) with no gaps, at fractional `places`, by a cubic spline."""
    length, count = tf.shape(points)[0], tf.shape(points)[1]
    return tf.reshape(cubic_spline(tf.reshape(points, [length, 3 * count]), places), [-1, count, 3])


@tf.function(input_signature=[tf.TensorSpec([None, None, 3]), tf.TensorSpec([None])], autograph=False)
def resampled(points: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
    """`between_frames` for raw frames. A joint is missing where it is in the nearest frame."""
    tracked = is_tracked(points)
    kept = tf.gather(tracked, tf.cast(tf.round(places), tf.int32))
    return tf.where(kept[..., None], between_frames(filled(points, tracked), places), 0.0)


def at_usual_pace(points: tf.Tensor, frames: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """A skeleton in metres and its frames' numbers, resampled if a stride takes far from the usual frames.

    So a walk whose frame rate nothing states still gives its cycles.
    """
    apart = tf.transpose(points[:, ANKLES[1]] - points[:, ANKLES[0]])
    length = tf.cast(tf.size(frames), tf.float32)
    stride = strongest_period(apart, _SHORTEST_STRIDE, tf.minimum(length, _LONGEST_STRIDE))
    is_walking = tf.reduce_sum(tf.math.reduce_variance(apart, 1)) > _LEAST_SWING**2

    def resample() -> tuple[tf.Tensor, tf.Tensor]:
        places = tf.range(0.0, length - 1, tf.maximum(stride / _USUAL_STRIDE, length / MAX_FRAMES))
        return between_frames(points, places), tf.gather(frames, tf.cast(tf.round(places), tf.int32))

    is_unusual = (stride < _STRIDES_AS_THEY_ARE[0]) | (stride > _STRIDES_AS_THEY_ARE[1])
    paced, numbers = tf.cond(is_walking & is_unusual, resample, lambda: (points, frames))
    return tf.ensure_shape(paced, [None, *points.shape[1:]]), numbers
