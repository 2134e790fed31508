"""How the age network learns: augmentation, loss and validation."""

from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from zoo.learning.features import infer
from zoo.learning.loop import History, Schedule, fit
from zoo.tasks.age.fitting.loss import age_loss, middle_ages
from zoo.tasks.age.labels.groups import group_index
from zoo.tasks.age.pipeline import summarise, year_probabilities
from zoo.vision import augment


def augment_face(crop: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A face crop as a poor camera might have seen it."""
    image = crop[:, :: rng.choice([1, -1])].astype(np.float32)
    if rng.random() < 0.25:
        image = augment.trim_edges(image, rng, 0.12)
    image = augment.jitter(image, rng, degrees=7, zoom=0.07, shift=0.035)
    if rng.random() < 0.3:
        image = augment.low_resolution(image, rng, 20, 56)
    elif rng.random() < 0.15:
        image = augment.blur(image, rng)
    if rng.random() < 0.7:
        image = augment.relight(image, rng, darkest=0.25 if rng.random() < 0.25 else 0.8, cast=0.08)
    if rng.random() < 0.2:
        image = augment.noise(image, rng, 8)
    image = augment.desaturate(image, 0.0 if rng.random() < 0.15 else rng.uniform(0.7, 1.2))
    if rng.random() < 0.25:
        image = augment.cover(image, rng, 0.45)
    if rng.random() < 0.15:
        image = augment.compress(image, rng)
    return image.clip(0, 255)


def train(
    network: keras.Model,
    crops: np.ndarray,
    spans: np.ndarray,
    rows: tuple[np.ndarray, np.ndarray],
    schedule: Schedule,
    checkpoint: Path,
) -> History:
    """Fit `network` on the (training, validation) `rows`.

    Crops are augmented. Rows of features in their place are taken as they are.
    """
    pictures = crops.ndim == 4
    training, validation = rows
    spans = spans.astype(np.float32)
    groups = group_index(middle_ages(spans))
    # Rare groups count for more, so that the answer leans less on who was common in the data.
    weights = np.bincount(groups[training], minlength=groups.max() + 1).clip(1)[groups] ** -0.5
    weights = (weights / weights[training].mean()).astype(np.float32)

    def make_batch(batch: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, tuple]:
        faces = [augment_face(face, rng) if pictures else face for face in crops[batch]]
        return np.stack(faces), (spans[batch], weights[batch])

    def loss(targets: tuple[tf.Tensor, tf.Tensor], logits: tf.Tensor) -> tf.Tensor:
        return age_loss(targets[0], tf.nn.softmax(logits)) * targets[1]

    predict = tf.function(lambda batch: year_probabilities(network, batch, pictures), autograph=False)

    def validate() -> dict[str, float]:
        years = tf.constant(infer(predict, crops, validation))
        losses = age_loss(tf.constant(spans[validation]), years).numpy()
        return {
            "val_loss": float(np.average(losses, weights=weights[validation])),
            "val_accuracy": float(np.mean(summarise(years)[1].numpy() == groups[validation])),
        }

    return fit(
        network,
        training,
        make_batch,
        loss,
        schedule,
        checkpoint,
        validate if len(validation) else None,
        (crops, spans, validation),
    )
