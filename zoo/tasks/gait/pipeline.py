"""From raw skeleton frames to gait cycles in the walker's own frame, in TensorFlow ops."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from zoo.ops.batches import map_concat, pad_rows
from zoo.ops.refusals import first_refusal
from zoo.ops.signals import cubic_spline, fill_gaps, savitzky_golay
from zoo.tasks.gait.skeletons import joints as skeleton
from zoo.tasks.gait.skeletons.joints import (
    ANKLES,
    HEAD,
    HIP,
    HIPS,
    JOINTS,
    KNEES,
    PARENTS,
    SHOULDER,
    SHOULDERS,
)

PHASES = 26  # frames of a resampled cycle
MIN_FRAMES, MAX_FRAMES = 20, 120_000  # the most is over an hour
TOO_LONG = f"the walk has more than {MAX_FRAMES:,} frames"
_WINDOW, _ORDER = 9, 2  # of the Savitzky-Golay filter
_STEP_FRAMES = (7, 50)
_SWING = 0.06  # metres by which a step must widen the ankles
_LIMB_BONES = [5, 6, 9, 10, 13, 14, 17, 18]


class Walk(NamedTuple):
    """A walk's cycles. Each starts at a step, so neighbours overlap by half."""

    status: tf.Tensor
    cycles: tf.Tensor  # (n, PHASES, 20, 3): metres from the head; x to the right, y up, z forward
    bounds: tf.Tensor  # (n, 2): first and last frame, counted in the input
    distance: tf.Tensor  # between the ankles, smoothed, for each frame that is not empty
    frames: tf.Tensor  # the numbers of those frames


def median(values: tf.Tensor) -> tf.Tensor:
    """The upper median along the last axis."""
    return tf.raw_ops.NthElement(input=values, n=tf.shape(values)[-1] // 2)


def _mean_of(points: tf.Tensor, joints: list[int]) -> tf.Tensor:
    return tf.reduce_mean(tf.gather(points, joints, axis=-2), -2)


def _right_less_left(points: tf.Tensor, joints: list[int]) -> tf.Tensor:
    return points[..., joints[1], :] - points[..., joints[0], :]


def _level(vectors: tf.Tensor, up: tf.Tensor) -> tf.Tensor:
    return vectors - tf.reduce_sum(vectors * up, -1, keepdims=True) * up


def _toward(direction: tf.Tensor, evidence: tf.Tensor) -> tf.Tensor:
    """Each cycle's direction (n, 3), turned round if the `evidence` (n, PHASES, 3) points against it."""
    agrees = tf.reduce_sum(direction[:, None] * evidence, [1, 2]) >= 0
    return tf.where(agrees[:, None], direction, -direction)


def _in_metres(points: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The frames in metres from the head, all at the walk's median size, and whether they are a body."""
    bones = tf.norm(points - tf.gather(points, PARENTS, axis=1), axis=2)
    sizes = tf.reduce_sum(bones, 1) + 1e-9
    size, limbs = median(sizes), tf.transpose(tf.gather(bones, _LIMB_BONES, axis=1))
    units = tf.constant([1.0, 0.01, 0.001])
    unit = units[tf.argmin(tf.abs(tf.math.log(size * units / 4)))]  # an adult's bones add up to about 4 m
    usual = median(limbs)
    steady = tf.reduce_mean(median(tf.abs(limbs - usual[:, None])) / usual) < 0.15
    human = (size * unit > 1.5) & (size * unit < 6.5) & tf.reduce_all(tf.abs(usual / size - 0.085) < 0.06)
    return (points - points[:, HEAD, None]) * (size * unit / sizes)[:, None, None], steady & human


def _minima(distance: tf.Tensor) -> tf.Tensor:
    lowest = -tf.nn.max_pool1d(-distance[None, :, None], 2 * _STEP_FRAMES[0] - 1, 1, "SAME")[0, :, 0]
    inner = distance[1:-1]
    return tf.cast(tf.where((inner == lowest[1:-1]) & (inner < distance[:-2]))[:, 0], tf.int32) + 1


def _bounds(distance: tf.Tensor) -> tf.Tensor:
    """(n, 2): each run of three minima whose two steps are real, and of like length."""
    minima = _minima(distance)
    segment = tf.searchsorted(minima, tf.range(tf.size(distance)), "right")
    peaks = tf.math.unsorted_segment_max(distance, segment, tf.size(minima) + 1)[1:-1]
    troughs, lengths = tf.gather(distance, minima), minima[1:] - minima[:-1]
    real = peaks - tf.maximum(troughs[1:], troughs[:-1]) > _SWING
    real &= (lengths >= _STEP_FRAMES[0]) & (lengths <= _STEP_FRAMES[1])
    even = 5 * tf.maximum(lengths[1:], lengths[:-1]) <= 9 * tf.minimum(lengths[1:], lengths[:-1])
    return tf.stack([minima[:-2], minima[2:]], 1)[real[1:] & real[:-1] & even]


def _own_frame(cycles: tf.Tensor, up: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The cycles turned to the walker's heading, right foot first; and whether the feet take turns."""
    apart = _level(_right_less_left(cycles, ANKLES), up)
    swing = apart[:, : PHASES // 2] - apart[:, PHASES // 2 :]
    heading = tf.math.l2_normalize(tf.reduce_sum(swing, 1), 1)
    # Knees bend forward, and the joints' names tell left from right: neither needs the file's axes.
    forward = _toward(heading, _mean_of(cycles, KNEES) - _mean_of(cycles, HIPS + ANKLES))
    across = _right_less_left(cycles, SHOULDERS) + _right_less_left(cycles, HIPS)
    right = _toward(tf.linalg.cross(tf.zeros_like(forward) + up, forward), across)
    axes = tf.stack([right, tf.zeros_like(forward) + up, forward], 2)
    turned = tf.reshape(
        tf.reshape(cycles, [-1, PHASES * len(JOINTS), 3]) @ axes, [-1, PHASES, len(JOINTS), 3]
    )
    in_step = tf.reduce_sum(heading * forward, 1) > 0
    strides = tf.reduce_mean(tf.reshape(tf.reduce_sum(apart * heading[:, None], 2), [-1, 2, PHASES // 2]), 2)
    alternate = (strides[:, 0] > _SWING / 2) & (strides[:, 1] < -_SWING / 2)
    return tf.where(in_step[:, None, None, None], turned, tf.roll(turned, PHASES // 2, 1)), alternate


def _cycles(points: tf.Tensor, tracked: tf.Tensor, frames: tf.Tensor) -> Walk:
    def filled() -> tf.Tensor:
        return tf.transpose(fill_gaps(tf.transpose(points, [1, 0, 2]), tf.transpose(tracked)), [1, 0, 2])

    points = tf.ensure_shape(tf.cond(tf.reduce_all(tracked), lambda: points, filled), [None, len(JOINTS), 3])
    points, is_body = _in_metres(points)
    up = tf.math.l2_normalize(tf.reduce_mean(_mean_of(points, [SHOULDER, HIP]) - _mean_of(points, ANKLES), 0))
    distance = savitzky_golay(tf.norm(_level(_right_less_left(points, ANKLES), up), axis=1), _WINDOW, _ORDER)
    # A first, dummy cycle keeps every op from meeting an empty batch.
    bounds = tf.concat([[[0, 1]], _bounds(distance)], 0)
    first, last = tf.unstack(tf.cast(bounds[:, :, None], tf.float32), axis=1)
    times = tf.reshape(first + (last - first) * tf.range(PHASES, dtype=tf.float32) / PHASES, [-1])
    cycles = cubic_spline(tf.reshape(points, [-1, 3 * len(JOINTS)]), times)
    cycles, alternate = _own_frame(tf.reshape(cycles, [-1, PHASES, len(JOINTS), 3]), up)
    kept = tf.where(alternate[1:])[:, 0] + 1
    status = first_refusal(
        (
            ~is_body,
            "the joints do not form a human skeleton; check their order, and that units are m, cm or mm",
        ),
        (
            tf.math.reduce_std(distance) < _SWING / 3,
            "the person is standing still, so there is no gait cycle",
        ),
        (tf.size(kept) == 0, "there is less than one whole gait cycle (two steps) in the walk"),
    )
    return Walk(status, tf.gather(cycles, kept), tf.gather(frames, tf.gather(bounds, kept)), distance, frames)


def _checked(status: tf.Tensor, go_on: Callable[[], Walk]) -> Walk:
    none = (
        tf.zeros([0, PHASES, len(JOINTS), 3]),
        tf.zeros([0, 2], tf.int32),
        tf.zeros([0]),
        tf.zeros([0], tf.int32),
    )
    return tf.cond(status == "ok", go_on, lambda: Walk(status, *none))


def find_cycles(raw: tf.Tensor) -> Walk:
    """The cycles of frames (time, 20 or 25 joints, 3). A joint is missing where it is zero or not finite."""
    count = tf.shape(raw)[1]

    def tracked_frames() -> Walk:
        points = tf.gather(
            raw, tf.where(count == len(JOINTS), tf.range(len(JOINTS)), skeleton.FROM_V2), axis=1
        )
        sizes = tf.reduce_sum(tf.abs(points), 2)
        tracked = (sizes > 0) & (sizes < 1e12)
        frames = tf.cast(tf.where(tf.math.count_nonzero(tracked, 1) > len(JOINTS) // 2)[:, 0], tf.int32)
        points, tracked = tf.gather(points, frames), tf.gather(tracked, frames)
        times = tf.math.count_nonzero(tracked, 0, dtype=tf.int32)
        rarest = tf.gather(JOINTS, tf.argmin(times))
        status = first_refusal(
            (
                tf.size(frames) < MIN_FRAMES,
                f"there is less than one gait cycle: under {MIN_FRAMES} frames hold a body",
            ),
            (tf.size(frames) > MAX_FRAMES, TOO_LONG),
            (2 * tf.reduce_min(times) < tf.size(frames), "the " + rarest + " is missing in most frames"),
        )
        return _checked(status, lambda: _cycles(points, tracked, frames))

    is_kinect = (count == len(JOINTS)) | (count == skeleton.V2_JOINTS)
    return _checked(tf.where(is_kinect, "ok", "a frame has 20 joints (Kinect v1) or 25 (v2)"), tracked_frames)


Outputs = dict[str, tf.Tensor]
FEATURES = 19 * 4 * 6 + 1
_TURNS = 2 * np.pi * np.arange(PHASES) / PHASES
_HARMONICS = np.array(
    [np.ones(PHASES), *(f(n * _TURNS) for n in (1, 2) for f in (np.cos, np.sin))], np.float32
)


def cycle_features(walk: Walk) -> tf.Tensor:
    """Each cycle's duration and, of each bone's length and direction: mean, two harmonics and spread."""
    bones = (walk.cycles - tf.gather(walk.cycles, PARENTS, axis=2))[:, :, 1:]
    lengths = tf.norm(bones, axis=3, keepdims=True)
    series = tf.reshape(tf.concat([lengths, bones / (lengths + 1e-6)], 3), [-1, PHASES, 19 * 4])
    harmonics = tf.reshape(_HARMONICS / PHASES @ series, [-1, 19 * 4 * len(_HARMONICS)])
    duration = tf.math.log(tf.cast(walk.bounds[:, 1:] - walk.bounds[:, :1], tf.float32))
    return tf.concat([harmonics, tf.math.reduce_std(series, 1), duration], 1)


def map_walks(frames: tf.Tensor, function: Callable[[Walk], tf.Tensor], width: int) -> Outputs:
    """For each walk its `status`, its `cycles`, and as `inputs` the vector that `function` makes of it."""

    def row(i: tf.Tensor) -> tuple[tf.Tensor, ...]:
        walk = find_cycles(frames[i])
        none = tf.zeros([width]), walk.bounds[:0]
        vector, bounds = tf.cond(walk.status == "ok", lambda: (function(walk), walk.bounds), lambda: none)
        return walk.status[None], vector[None], tf.shape(bounds)[:1], bounds

    empty = (
        tf.zeros([0], tf.string),
        tf.zeros([0, width]),
        tf.zeros([0], tf.int32),
        tf.zeros([0, 2], tf.int32),
    )
    status, inputs, counts, bounds = map_concat(row, tf.shape(frames)[0], empty)
    return {"status": status, "inputs": inputs, "num_cycles": counts, "cycles": pad_rows(bounds, counts)}
