"""How an expression misleads the alignment, so that neutralising can leave the skull where it is.

Each shape is aligned as a whole. An open jaw makes a face longer, so its skull ends up smaller and more
turned than that of the same person at rest. That similarity, the drift, is nearly linear in the
displacement.
"""

from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from zoo.ops.procrustes import Pose, align
from zoo.tasks.expression.architecture import Settings

_POINTS, _PAIRS, _ROUNDS = 700, 1500, 10
_RIDGE = 1e-4  # as a share of the displacements' mean variance


def as_drifts(pose: Pose) -> np.ndarray:
    """Each similarity as the change `[points, 1] @ (dimensions + 1, dimensions)` that it makes, flat."""
    matrix = np.asarray(pose.matrix)
    return np.concatenate([matrix - np.eye(matrix.shape[2]), pose.shift], 1).reshape(len(matrix), -1)


def regress_drift(moves: np.ndarray, drifts: np.ndarray) -> np.ndarray:
    """The matrix (axes, drift) from displacements (n, axes) to their drifts."""
    normal = moves.T.astype(float) @ moves
    ridge = _RIDGE * np.trace(normal) / len(normal) + 1e-12
    return np.linalg.solve(normal + ridge * np.eye(len(normal)), moves.T @ drifts)


def _still_pose(neutrals: np.ndarray, posed: np.ndarray, noise: float) -> Pose:
    """What lays each pair's still points together. A point counts less as it moves, here and in all pairs."""
    weights = tf.ones_like(posed[..., :1])
    for _ in range(_ROUNDS):
        pose = align(tf.constant(neutrals), tf.constant(posed), weights)
        motion = tf.reduce_sum((pose.apply(neutrals) - posed) ** 2, 2, keepdims=True) + noise**2
        weights = 1 / (motion * tf.reduce_mean(motion, 0))
    return pose


def fit_drift(
    parts: Mapping[str, np.ndarray], reduced: np.ndarray, neutrals: np.ndarray, settings: Settings
) -> np.ndarray:
    """`regress_drift` for shapes that each came in a pose of their own, so that the skull must be found.

    Args:
        parts: The model's `mean` and `axes`.
        reduced: The training shapes, along the axes.
        neutrals: For each, the row of its neutral shape.
        settings: The model's.
    """
    rows = np.flatnonzero(neutrals != np.arange(len(reduced)))
    rows = rows[:: 1 + len(rows) // _PAIRS]
    mean = parts["mean"].reshape(-1, settings.dimensions)
    step = 1 + len(mean) // _POINTS
    axes = parts["axes"].reshape(*mean.shape, -1)[::step]
    rested, posed = (mean[::step] + np.tensordot(reduced[r], axes, (1, 2)) for r in (neutrals[rows], rows))
    drifts = as_drifts(_still_pose(rested, posed, settings.noise))
    return regress_drift(reduced[rows] - reduced[neutrals[rows]], drifts)
