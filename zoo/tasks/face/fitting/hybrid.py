"""How the hybrid learns: the ConvNets on some pairs, then the top classifier on others."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import tensorflow as tf

from zoo.data.splits import stratified_split
from zoo.errors import DataError
from zoo.learning.job import TrainingResult
from zoo.learning.loop import History, Schedule, fit, infer
from zoo.tasks.face.architecture import PORTIONS, hybrid_network, start_by_comparing
from zoo.tasks.face.data import Pairs, draw_pairs
from zoo.tasks.face.hybrid import FaceHybrid
from zoo.tasks.face.verification.tops import fit_top
from zoo.vision import augment

if TYPE_CHECKING:
    from zoo.tasks.face.train import FaceJob


def _varied(face: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The paper's random scaling and shifts, on the face or its mirror, under other light."""
    image = augment.jitter(
        np.ascontiguousarray(face[:, :: rng.choice([1, -1]), 0]), rng, 2, zoom=0.03, shift=0.015
    )
    return augment.shade(image + 2, rng, 0.12) - 2


def features_of(model: FaceHybrid, faces: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """The 64 outputs for pairs (n, 2) of row numbers."""
    features = tf.function(model.features, autograph=False)
    return infer(lambda p: features(faces[p[:, 0]], faces[p[:, 1]]), pairs, np.arange(len(pairs)), 64)


def train_convnets(
    model: FaceHybrid,
    faces: np.ndarray,
    training: Pairs,
    validation: Pairs | None,
    schedule: Schedule,
    checkpoint: Path,
) -> History:
    """Fit the four ConvNets. An epoch shows each pair once, in one of its arrangements."""

    def make_batch(batch: np.ndarray, rng: np.random.Generator, _: float) -> tuple[np.ndarray, np.ndarray]:
        joined = [
            np.dstack([_varied(faces[row], rng) for row in rng.permutation(pair)])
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
    return fit(model.network, rows, make_batch, loss, schedule, checkpoint, validate if validation else None)


def learn(model: FaceHybrid, job: "FaceJob") -> TrainingResult:
    """Fine-tune `model` in place. Of the training people, 30% are kept for the top classifier."""
    if not len(job.training):
        return TrainingResult([])
    options, people, seed = job.request.options, job.people, job.request.seed
    anew = (
        job.request.from_scratch or options.get("pairing", model.settings.pairing) != model.settings.pairing
    )
    if anew and not job.request.from_scratch:
        raise DataError("Another pairing needs new networks: add --from-scratch.")
    if anew:
        model.set(pairing=options.get("pairing", model.settings.pairing))
        model.network = start_by_comparing(hybrid_network(model.settings.pairing), model.settings.pairing)
    faces = model.codes_of(job.prepared["inputs"], job.training)
    job.freeze(model.network)
    schedule = job.schedule(epochs=20, learning_rate=2e-4, batch_size=64)
    if job.head_only:
        return TrainingResult(
            train_convnets(
                model, faces, draw_pairs(people, job.training, seed), None, schedule, job.checkpoint
            )
        )

    persons = np.unique(people[job.training])
    repeated = np.bincount(people[job.training])[persons] > 1
    for_top = np.isin(
        people[job.training], persons[stratified_split(persons, repeated, (0.7, 0.3), seed) == 1]
    )
    first, second = (draw_pairs(people, job.training[part], seed) for part in (~for_top, for_top))
    history = train_convnets(model, faces, first, second, schedule, job.checkpoint)
    features, kind = features_of(model, faces, second.rows), options.get("top", model.settings.top)
    model.use_top(fit_top(kind, features, second.same, job.checkpoint.with_name("top.npz")))
    note = (
        f"The top classifier ({kind}) was fitted on {len(second.same):,} pairs of people whom the ConvNets "
        "did not see."
    )
    return TrainingResult(history, [note], [] if anew else None)
