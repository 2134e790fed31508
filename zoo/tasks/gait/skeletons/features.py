"""What is measured on each gait cycle, in TensorFlow ops. Nothing depends on where the sensor stands."""

from functools import cache

import numpy as np
import tensorflow as tf

from zoo.ops.signals import median
from zoo.tasks.gait.skeletons.joints import (
    ANKLES,
    ELBOWS,
    HEAD,
    HIPS,
    JOINTS,
    KNEES,
    MIRRORED,
    PARENTS,
    SHOULDERS,
    WRISTS,
)

PHASES = 26  # frames of a resampled cycle
STRETCHES, STRETCH_CYCLES = 8, 3  # the short walks that training cuts from each long one

_TURNS = 2 * np.pi * np.arange(PHASES) / PHASES
_HARMONICS = np.array(
    [np.ones(PHASES), *(f(n * _TURNS) for n in (1, 2) for f in (np.cos, np.sin))], np.float32
)
_SUMMARIES = len(_HARMONICS) + 1
USUAL_SIZE = 1.6  # metres from the head to the ankles
_OUTLYING = 4  # times the usual squared distance of a cycle from the others
_HEADS = [HEAD, HEAD]

# Each pair of lists is a left one and a right one.
_LIMBS = [(ELBOWS, SHOULDERS), (WRISTS, ELBOWS), (KNEES, HIPS), (ANKLES, KNEES)]
_REACHES = [
    (_HEADS, SHOULDERS),
    (SHOULDERS, HIPS),
    (SHOULDERS, WRISTS),
    (HIPS, ANKLES),
    (_HEADS, ANKLES),
    (WRISTS, HIPS),
]
_TRUNK = [(_HEADS, SHOULDERS), (SHOULDERS, HIPS)]
_GIRDLES, _SPANS = [SHOULDERS, HIPS], [ANKLES, KNEES, WRISTS, ELBOWS]

BONE_FEATURES = (len(JOINTS) - 1) * 4 * _SUMMARIES + 1
BODY_FEATURES = 1 + _SUMMARIES * (
    4 * (len(_TRUNK) + len(_GIRDLES)) + len(_SPANS) + 2 * (4 * len(_LIMBS) + len(_REACHES))
)


def _summary(series: tf.Tensor) -> tf.Tensor:
    """The mean, two harmonics and the spread of each channel of series (cycles, PHASES, channels)."""
    harmonics = tf.reshape(_HARMONICS / PHASES @ series, [-1, series.shape[2] * len(_HARMONICS)])
    return tf.concat([harmonics, tf.math.reduce_std(series, 1)], 1)


def bone_features(cycles: tf.Tensor, bounds: tf.Tensor) -> tf.Tensor:
    """Each cycle's duration, and a summary of the length and the direction of each of the 19 bones."""
    bones = (cycles - tf.gather(cycles, PARENTS, axis=2))[:, :, 1:]
    lengths = tf.norm(bones, axis=3, keepdims=True)
    series = tf.concat([lengths, bones / (lengths + 1e-6)], 3)
    duration = tf.math.log(tf.cast(bounds[:, 1:] - bounds[:, :1], tf.float32))
    return tf.concat([_summary(tf.reshape(series, [-1, PHASES, 4 * (len(JOINTS) - 1)])), duration], 1)


def _series(cycles: tf.Tensor, vectors: list, distances: list) -> tf.Tensor:
    """The lengths of all these lines, and x, y and z of the `vectors`. An end is the mean of its joints."""
    weights = np.zeros((len(vectors) + len(distances), len(JOINTS)), np.float32)
    for row, (end, start) in zip(weights, vectors + distances, strict=True):
        np.add.at(row, end, 1 / np.size(end))
        np.add.at(row, start, -1 / np.size(start))
    lines = tf.tensordot(cycles, weights.T, [[2], [0]])  # (cycles, PHASES, 3, lines)
    coordinates = tf.reshape(lines[..., : len(vectors)], [-1, PHASES, 3 * len(vectors)])
    return tf.concat([tf.sqrt(tf.reduce_sum(lines**2, 2)), coordinates], 2)


def mirrored(cycles: tf.Tensor) -> tf.Tensor:
    """The cycles of the walker's mirror image, again right foot first."""
    return tf.roll(tf.gather(cycles, MIRRORED, axis=2) * [-1, 1, 1], PHASES // 2, 1)


def body_features(cycles: tf.Tensor) -> tf.Tensor:
    """The body's size, and a summary of lines between the 13 core joints, in metres at a usual size.

    So children differ from each other as much as adults do. The cycle's duration plays no part. What comes
    in pairs is given as the mean of left and right, and their difference, since a sensor at one side sees
    the other badly.
    """
    central = _summary(_series(cycles, _TRUNK + _GIRDLES, _SPANS))
    limbs, reaches = ([(end[0], start[0]) for end, start in lines] for lines in (_LIMBS, _REACHES))
    left, right = tf.split(_summary(_series(tf.concat([cycles, mirrored(cycles)], 0), limbs, reaches)), 2)
    paired = (left + right) / 2
    # A summary starts with the mean lengths: here of the neck and the trunk, and of the thigh and the shin.
    size = tf.reduce_sum(central[:, :2] + paired[:, 2:4], 1, keepdims=True) + 1e-6
    shape = tf.concat([central, paired, (left - right) / 2], 1) / size
    return USUAL_SIZE * tf.concat([shape, tf.math.log(size)], 1)


def _from_median(rows: tf.Tensor) -> tf.Tensor:
    """Each row's squared distance from the rows' median."""
    columns = tf.transpose(rows)
    return tf.reduce_sum((rows - (median(columns) - median(-columns)) / 2) ** 2, 1)


def robust_mean(features: tf.Tensor) -> tf.Tensor:
    """The mean of cycles' features, in which a cycle that is far from the rest counts for little."""
    distances = _from_median(features)
    weights = 1 / (1 + (distances / (_OUTLYING * median(distances) + 1e-12)) ** 4)
    return tf.linalg.matvec(features, weights, transpose_a=True) / tf.reduce_sum(weights)


def stretch_means(features: tf.Tensor) -> tf.Tensor:
    """The mean features (STRETCHES, width) of short runs of cycles, spread evenly over a walk."""
    count = tf.shape(features)[0]
    length = tf.minimum(count, STRETCH_CYCLES)
    starts = tf.range(STRETCHES) * (count - length) // (STRETCHES - 1)
    return tf.reduce_mean(tf.gather(features, starts[:, None] + tf.range(length)), 1)


def as_points(cycle: tf.Tensor) -> tf.Tensor:
    """A cycle as the paper's 60 joint points, each with its `PHASES` values."""
    return tf.reshape(tf.transpose(cycle, [2, 1, 0]), [-1])


def typical_cycle(cycles: tf.Tensor) -> tf.Tensor:
    """Of the cycles in a walk's first half, before any turn, the one nearest their median."""
    early = cycles[: tf.maximum(tf.shape(cycles)[0] // 2, 1)]
    return early[tf.argmin(_from_median(tf.reshape(early, [-1, PHASES * len(JOINTS) * 3])))]


@cache
def mirror_signs() -> np.ndarray:
    """For each of the body's features, 1 if a mirror image has the same value, and -1 if its negative."""
    cycle = tf.constant(np.random.default_rng(0).normal(size=(1, PHASES, len(JOINTS), 3)), tf.float32)
    return np.sign(body_features(cycle) * body_features(mirrored(cycle)))[0]
