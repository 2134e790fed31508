"""How the hybrid learns: the ConvNets on some pairs, then the top classifier on others."""

from pathlib import Path

import numpy as np
import tensorflow as tf

from zoo.learning.features import infer
from zoo.learning.loop import History, Schedule, fit
from zoo.tasks.face.architecture import PORTIONS
from zoo.tasks.face.data import Pairs
from zoo.tasks.face.model import FaceHybrid
from zoo.vision import augment


def augment_face(face: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The paper's random scaling and shifts, on the face or its mirror, under other light."""
    image = np.ascontiguousarray(face[:, :: rng.choice([1, -1])])
    image = augment.jitter(image, rng, degrees=2, zoom=0.03, shift=0.015)
    return augment.shade(image + 2, rng, 0.12) - 2


def features_of(model: FaceHybrid, faces: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """The 64 outputs for pairs (n, 2) of row numbers."""
    features = model.traced(model.features, faces, faces)
    return infer(lambda p: features(faces[p[:, 0]], faces[p[:, 1]]), pairs, np.arange(len(pairs)), 4)


def train_convnets(
    model: FaceHybrid,
    faces: np.ndarray,
    training: Pairs,
    validation: Pairs | None,
    schedule: Schedule,
    checkpoint: Path,
) -> History:
    """Fit the four ConvNets. An epoch shows each pair once, in one of its arrangements."""

    def make_batch(batch: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        joined = [
            np.dstack([augment_face(faces[row], rng) for row in rng.permutation(pair)])
            for pair in training.rows[batch]
        ]
        return np.stack(joined), training.same[batch].astype(np.int32)

    def loss(same: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
        labels = tf.tile(same[:, None], [1, len(PORTIONS)])
        return tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits), 1)

    forward = tf.function(lambda joined: model.network(joined, training=False), autograph=False)

    def validate() -> dict[str, float]:
        assert validation is not None
        rows, same = validation
        logits = infer(
            lambda p: forward(np.concatenate([faces[p[:, 0]], faces[p[:, 1]]], 3)),
            rows,
            np.arange(len(rows)),
            128,
        )
        right = logits.argmax(axis=2) == same[:, None]
        return {"val_loss": float(np.mean(loss(np.int32(same), logits))), "val_accuracy": float(right.mean())}

    rows = np.arange(len(training.same))
    return fit(
        model.network,
        rows,
        make_batch,
        loss,
        schedule,
        checkpoint,
        validate if validation else None,
        (faces, training, validation),
    )
