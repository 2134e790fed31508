"""From raw skeleton frames to gait cycles in the walker's own frame, in TensorFlow ops."""

from collections.abc import Callable
from functools import cache
from typing import Literal, NamedTuple

import numpy as np
import tensorflow as tf
from pydantic import BaseModel

from zoo.ops.batches import map_concat, pad_rows
from zoo.ops.refusals import first_refusal
from zoo.ops.signals import savitzky_golay
from zoo.tasks.gait.skeletons import bodies
from zoo.tasks.gait.skeletons.features import PHASES
from zoo.tasks.gait.skeletons.joints import ANKLES, CORE, HIP, HIPS, JOINTS, KNEES, SHOULDER, SHOULDERS
from zoo.tasks.gait.skeletons.layouts import KNOWN_COUNTS
from zoo.tasks.gait.skeletons.rates import (
    MAX_FRAMES,
    MIN_FRAMES,
    TOO_LONG,
    at_usual_pace,
    between_frames,
    is_tracked,
)

Outputs = dict[str, tf.Tensor]
Joints = Literal["all", "core"]

_WINDOW, _ORDER = 9, 2  # of the Savitzky-Golay filter
_STEP_FRAMES = (7, 50)
_SWING = 0.06  # metres by which a step must widen the ankles


class Tracking(BaseModel):
    """How a model reads skeletons.

    With `joints="all"`, as in the paper, it uses the sensor's 20 and scales each frame to the walk's median
    size. With "core" it uses the 13 that every sensor has, as they are, and derives the others; and each
    cycle has its own upright, so that badly tracked frames elsewhere do not tilt it.
    """

    joints: Joints = "all"
    any_rate: bool = False  # whether a file's times count, and the pace shows a rate that nothing states


class Walk(NamedTuple):
    """A walk's cycles. Each starts at a step, so neighbours overlap by half."""

    status: tf.Tensor
    cycles: tf.Tensor  # (n, PHASES, 20, 3): metres from the head; x to the right, y up, z forward
    bounds: tf.Tensor  # (n, 2): first and last frame, counted in the input
    distance: tf.Tensor  # between the ankles, smoothed, for each frame that is not empty
    frames: tf.Tensor  # the numbers of those frames


def _mean_of(points: tf.Tensor, joints: list[int]) -> tf.Tensor:
    return tf.reduce_mean(tf.gather(points, joints, axis=-2), -2)


def _right_less_left(points: tf.Tensor, joints: list[int]) -> tf.Tensor:
    return points[..., joints[1], :] - points[..., joints[0], :]


def _level(vectors: tf.Tensor, up: tf.Tensor) -> tf.Tensor:
    return vectors - tf.reduce_sum(vectors * up, -1, keepdims=True) * up


def _upright(points: tf.Tensor) -> tf.Tensor:
    """The body's mean axis over frames (..., time, 20, 3)."""
    axes = _mean_of(points, [SHOULDER, HIP]) - _mean_of(points, ANKLES)
    return tf.math.l2_normalize(tf.reduce_mean(axes, -2), -1)


def _toward(direction: tf.Tensor, evidence: tf.Tensor) -> tf.Tensor:
    """Each cycle's direction (n, 3), turned round if the `evidence` (n, PHASES, 3) points against it."""
    agrees = tf.reduce_sum(direction[:, None] * evidence, [1, 2]) >= 0
    return tf.where(agrees[:, None], direction, -direction)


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
    """The cycles turned to the walker's heading, right foot first; and whether the feet take turns.

    `up` is a direction for each cycle, (n, 3).
    """
    apart = _level(_right_less_left(cycles, ANKLES), up[:, None])
    swing = apart[:, : PHASES // 2] - apart[:, PHASES // 2 :]
    heading = tf.math.l2_normalize(tf.reduce_sum(swing, 1), 1)
    # Knees bend forward, and the joints' names tell left from right: neither needs the file's axes.
    forward = _toward(heading, _mean_of(cycles, KNEES) - _mean_of(cycles, HIPS + ANKLES))
    across = _right_less_left(cycles, SHOULDERS) + _right_less_left(cycles, HIPS)
    right = _toward(tf.linalg.cross(up, forward), across)
    axes = tf.stack([right, up, forward], 2)
    turned = tf.reshape(
        tf.reshape(cycles, [-1, PHASES * len(JOINTS), 3]) @ axes, [-1, PHASES, len(JOINTS), 3]
    )
    in_step = tf.reduce_sum(heading * forward, 1) > 0
    strides = tf.reduce_mean(tf.reshape(tf.reduce_sum(apart * heading[:, None], 2), [-1, 2, PHASES // 2]), 2)
    alternate = (strides[:, 0] > _SWING / 2) & (strides[:, 1] < -_SWING / 2)
    return tf.where(in_step[:, None, None, None], turned, tf.roll(turned, PHASES // 2, 1)), alternate


def _cycles(points: tf.Tensor, frames: tf.Tensor, tracking: Tracking) -> Walk:
    points, status = bodies.in_metres(points, same_size=tracking.joints == "all")
    if tracking.any_rate:
        points, frames = at_usual_pace(points, frames)
    up = _upright(points)
    distance = savitzky_golay(tf.norm(_level(_right_less_left(points, ANKLES), up), axis=1), _WINDOW, _ORDER)
    # A first, dummy cycle keeps every op from meeting an empty batch.
    bounds = tf.concat([[[0, 1]], _bounds(distance)], 0)
    first, last = tf.unstack(tf.cast(bounds[:, :, None], tf.float32), axis=1)
    times = tf.reshape(first + (last - first) * tf.range(PHASES, dtype=tf.float32) / PHASES, [-1])
    cycles = tf.reshape(between_frames(points, times), [-1, PHASES, len(JOINTS), 3])
    ups = _upright(cycles) if tracking.joints == "core" else tf.zeros_like(cycles[:, 0, 0]) + up
    cycles, alternate = _own_frame(cycles, ups)
    kept = tf.where(alternate[1:])[:, 0] + 1
    status = first_refusal(
        (status != "ok", status),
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


def _find_cycles(raw: tf.Tensor, tracking: Tracking) -> Walk:
    used = np.isin(range(len(JOINTS)), CORE) | (tracking.joints == "all")

    def tracked_frames() -> Walk:
        points = bodies.skeleton(raw)
        tracked = is_tracked(points) & used
        frames = tf.cast(tf.where(tf.math.count_nonzero(tracked, 1) > used.sum() // 2)[:, 0], tf.int32)
        points, tracked = tf.gather(points, frames), tf.gather(tracked, frames)
        times = tf.gather(tf.math.count_nonzero(tracked, 0, dtype=tf.int32), CORE)
        rarest = tf.gather([JOINTS[joint] for joint in CORE], tf.argmin(times))
        status = first_refusal(
            (
                tf.size(frames) < MIN_FRAMES,
                f"there is less than one gait cycle: under {MIN_FRAMES} frames hold a body",
            ),
            (tf.size(frames) > MAX_FRAMES, TOO_LONG),
            (2 * tf.reduce_min(times) < tf.size(frames), "the " + rarest + " is missing in most frames"),
        )
        return _checked(status, lambda: _cycles(bodies.completed(points, tracked), frames, tracking))

    return _checked(tf.where(bodies.is_known_layout(raw), "ok", KNOWN_COUNTS), tracked_frames)


@cache
def _traced(joints: Joints, any_rate: bool) -> Callable[[tf.Tensor], Walk]:
    """Tracing is slow, so all the graphs of one tracking share it."""
    tracking, signature = Tracking(joints=joints, any_rate=any_rate), [tf.TensorSpec([None, None, 3])]
    return tf.function(lambda raw: _find_cycles(raw, tracking), signature, autograph=False)


def find_cycles(raw: tf.Tensor, tracking: Tracking) -> Walk:
    """The cycles of one walk.

    Args:
        raw: Frames (time, joints, 3) in any of `layouts.LAYOUTS`. A joint is missing where it is zero or
            not finite.
        tracking: Which joints to use, and at which frame rates.
    """
    return _traced(tracking.joints, tracking.any_rate)(raw)


def map_walks(
    frames: tf.Tensor, tracking: Tracking, function: Callable[[Walk], tf.Tensor], width: int
) -> Outputs:
    """For each walk its `status`, its `cycles`, and as `inputs` the vector that `function` makes of it."""

    def row(i: tf.Tensor) -> tuple[tf.Tensor, ...]:
        walk = find_cycles(frames[i], tracking)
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
