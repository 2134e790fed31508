"""From a sensor's joints to the zoo's whole skeleton in metres, in TensorFlow ops."""

import numpy as np
import tensorflow as tf

from zoo.ops.refusals import first_refusal
from zoo.ops.signals import median
from zoo.tasks.gait.skeletons.joints import ANKLES, HEAD, HIPS, JOINTS, LIMB_BONES, PARENTS
from zoo.tasks.gait.skeletons.layouts import ABSENT, FROM_CORE, IN_2D, SOURCES
from zoo.tasks.gait.skeletons.rates import filled, is_tracked

_COUNTS = np.array(list(SOURCES), np.int32)
_SOURCES = np.array(list(SOURCES.values()))
_FLAT = 2e-5  # a body's spread has a determinant of about 2e-3 times its trace cubed
_SAMPLE = 32  # frames that show whether the joints are in space


def is_known_layout(raw: tf.Tensor) -> tf.Tensor:
    """Whether frames (time, joints, 3) have as many joints as a known skeleton."""
    return tf.reduce_any(tf.shape(raw)[1] == _COUNTS)


def skeleton(raw: tf.Tensor) -> tf.Tensor:
    """Frames of a known layout as (time, 20, 3), with zeros for the joints that it lacks."""

    def mapped() -> tf.Tensor:
        places = tf.gather(_SOURCES, tf.argmax(tf.shape(raw)[1] == _COUNTS))
        first, second = (tf.gather(raw, tf.maximum(places[:, end], 0), axis=1) for end in (0, 1))
        there = is_tracked(first) & is_tracked(second) & (places[:, 0] != ABSENT)
        return tf.where(there[..., None], (first + second) / 2, 0.0)

    points = tf.cond(tf.shape(raw)[1] == len(JOINTS), lambda: raw, mapped)
    return tf.ensure_shape(points, [None, len(JOINTS), 3])


def completed(points: tf.Tensor, tracked: tf.Tensor) -> tf.Tensor:
    """The frames with gaps bridged. A joint that is missing in most is derived from the core joints."""
    length, times = tf.shape(points)[0], tf.math.count_nonzero(tracked, 0, dtype=tf.int32)
    own = 2 * times >= length
    has_gaps = tf.reduce_any(own & (times < length))
    bridged = tf.cond(has_gaps, lambda: filled(points, tracked), lambda: points)
    flat = tf.where(tf.repeat(own, 3), tf.reshape(bridged, [-1, 3 * len(JOINTS)]), 0.0)
    derived = flat @ np.kron(FROM_CORE.T, np.eye(3, dtype=np.float32))
    return tf.reshape(tf.where(tf.repeat(own, 3), flat, derived), [-1, len(JOINTS), 3])


def _is_flat(sample: tf.Tensor) -> tf.Tensor:
    offsets = tf.reshape(sample - tf.reduce_mean(sample, 1, keepdims=True), [-1, 3])
    offsets = tf.math.l2_normalize(offsets)
    spread = tf.matmul(offsets, offsets, transpose_a=True)
    return tf.reduce_sum(spread[0] * tf.linalg.cross(spread[1], spread[2])) < _FLAT


def _is_in_image(sample: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """Whether x and y are places in a picture, with y down, and z is a depth from the hips."""
    hips = tf.reduce_mean(tf.gather(sample, HIPS, axis=1), 1)
    x, y, z = tf.unstack(tf.reduce_mean(tf.abs(hips), 0) / size, 3)
    is_upright = tf.reduce_mean(hips[:, 1] - sample[:, HEAD, 1]) > 0.05 * size
    return (z < 0.002) & (x > 0.01) & (y > 0.05) & is_upright


def in_metres(points: tf.Tensor, same_size: bool) -> tuple[tf.Tensor, tf.Tensor]:
    """The frames in metres from the head, if asked all at the walk's median size; and "ok" for a body."""
    bones = tf.norm(points - tf.gather(points, PARENTS, axis=1), axis=2)
    sizes = tf.reduce_sum(bones, 1) + 1e-9
    size, limbs = median(sizes), tf.transpose(tf.gather(bones, LIMB_BONES, axis=1))
    units = tf.constant([1.0, 0.01, 0.001])
    unit = units[tf.argmin(tf.abs(tf.math.log(size * units / 4)))]  # an adult's bones add up to about 4 m
    usual = median(limbs)
    steady = tf.reduce_mean(median(tf.abs(limbs - usual[:, None])) / usual) < 0.15
    upright = median(tf.norm(points[:, HEAD] - points[:, ANKLES[0]], axis=1)) > 0.25 * size
    sample = points[:: tf.shape(points)[0] // _SAMPLE + 1]
    status = first_refusal(
        (_is_flat(sample), IN_2D),
        (
            _is_in_image(sample, size),
            "the joints are places in an image, which have no metric scale; give world coordinates",
        ),
        (
            ~(steady & upright & tf.reduce_all(tf.abs(usual / size - 0.085) < 0.06)),
            "the joints do not form a human skeleton; check their order",
        ),
        (
            ~((size * unit > 1.5) & (size * unit < 6.5)),
            "the skeleton has no metric scale: its size fits no person in metres, centimetres or millimetres",
        ),
    )
    scale = (size * unit / sizes)[:, None, None] if same_size else unit
    return (points - points[:, HEAD, None]) * scale, status
