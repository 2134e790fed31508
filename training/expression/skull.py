"""What the generator knows and users' data do not show: where the skull is, and how teeth and eyes move."""

import numpy as np

from training.expression.faces import FACE_POINTS, FaceKit
from zoo.ops.procrustes import align
from zoo.tasks.expression.architecture import HEAD_RANK, HEAD_STEP
from zoo.tasks.expression.fitting.drift import as_drifts, regress_drift
from zoo.tasks.expression.fitting.kernel_model import Reduction
from zoo.tasks.expression.scans.template import smooth_fields

SEED = 3
_ROUGH, _SMOOTH = 0.02, 0.03  # centimetres of error in the face's offsets, which a head must not magnify


def true_drift(kit: FaceKit, reduction: Reduction, pairs: int) -> np.ndarray:
    """The model's `drift`, from pairs of a neutral face and an expression that share one skull."""
    rng, parts = np.random.default_rng(SEED), reduction.parts
    mean, weights = parts["mean"].reshape(1, -1, 3), parts["steadiness"].reshape(1, -1, 3)[..., :1]
    moves, drifts = [], []
    for _ in range(pairs // 50):
        neutrals = kit.faces(50, rng)
        posed = np.stack([kit.posed(face, kit.expression(rng)[1]) for face in neutrals])
        own, theirs = align(neutrals, mean, weights), align(posed, mean, weights)
        rested = own.apply(neutrals)
        moves.append((theirs.apply(posed) - rested).numpy().reshape(len(posed), -1) @ parts["axes"])
        drifts.append(as_drifts(align(rested, theirs.apply(neutrals), weights)))
    return regress_drift(np.concatenate(moves), np.concatenate(drifts))


def head_parts(head: FaceKit) -> dict[str, np.ndarray]:
    """The weighted sums of the face's offsets that give those of the rest of a head.

    The same weights serve x, y and z, so that they hold in any pose.
    """
    offsets = head.units.transpose(1, 0, 2).reshape(len(head.generic), -1).astype(float)
    face, points = offsets[:FACE_POINTS:HEAD_STEP], head.generic[:FACE_POINTS:HEAD_STEP]
    _, _, motions = np.linalg.svd(offsets[FACE_POINTS:], full_matrices=False)
    fields = smooth_fields(points / np.sqrt(points.var(axis=0).sum()))
    errors = _ROUGH**2 * np.eye(len(face)) + _SMOOTH**2 * fields @ fields.T
    # An expression has about this many units' worth of motion, against which the errors are weighed.
    normal = face @ face.T + face.shape[1] / 2 * errors
    return {
        "head_motions": np.linalg.solve(normal, face @ motions[:HEAD_RANK].T).T,
        "head_weights": (offsets[FACE_POINTS:] @ motions[:HEAD_RANK].T).astype(np.float16),
    }
