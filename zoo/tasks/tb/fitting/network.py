"""How the chest X-ray networks learn: augmentation, losses and validation."""

from pathlib import Path

import cv2
import keras
import numpy as np
import tensorflow as tf

from zoo.data.arrays import scratch_zeros
from zoo.inference.batching import Tensors
from zoo.learning.features import forward_pass, infer
from zoo.learning.loop import History, Schedule, fit
from zoo.metrics.intervals import auc
from zoo.progress import track
from zoo.tasks.tb.architecture import OVERVIEW
from zoo.tasks.tb.films.masks import read_mask
from zoo.tasks.tb.films.views import standardise
from zoo.vision import augment

Rows = tuple[np.ndarray, np.ndarray]  # training, validation


def simulate_device(film: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A square grey film with another tone curve, shading, sharpness and grain."""
    film = 255 * (film.clip(0, 255) / 255) ** np.float32(np.exp(rng.uniform(-0.5, 0.5)))
    shading = cv2.resize(
        rng.normal(0, 8, (3, 3)).astype(np.float32), film.shape, interpolation=cv2.INTER_CUBIC
    )
    detail = film - cv2.GaussianBlur(film, (0, 0), rng.uniform(0.6, 3))
    film = augment.noise(film + np.float32(rng.uniform(-0.5, 0.8)) * detail + shading, rng, 4)
    return film


def augment_film(film: np.ndarray, rng: np.random.Generator, strong: bool) -> np.ndarray:
    """A classifier's view, mirrored and moved; if `strong`, further and as if from another device."""
    image = film[:, :: rng.choice([1, -1]), 0].astype(np.float32)
    if not strong:
        return augment.jitter(image, rng, degrees=4, zoom=0.04, shift=0.02)[..., None]
    image = augment.jitter(image, rng, degrees=10, zoom=0.1, shift=0.04)
    if rng.random() < 0.4:
        image = augment.low_resolution(image, rng, len(image) // 2, len(image))
    varied = simulate_device(augment.tone_curve(image, rng, 0.35), rng)
    if rng.random() < 0.2:
        varied = augment.compress(varied, rng)
    contrast = image.std() / (varied.std() + 1e-3) * rng.uniform(0.85, 1.15)
    return ((varied - varied.mean()) * contrast + image.mean())[..., None].astype(np.float32)


def predict_logits(network: keras.Model, inputs: np.ndarray, rows: np.ndarray, label: str = "") -> np.ndarray:
    """The network's outputs for these rows."""
    forward = forward_pass(network)
    return infer(forward, inputs, rows, size=8, label=label)


def train_classifier(
    network: keras.Model,
    inputs: np.ndarray,
    truth: np.ndarray,
    rows: Rows,
    schedule: Schedule,
    checkpoint: Path,
    augmentation: str | None = "strong",
) -> History:
    """Fit each of the network's logits to `truth`. Both classes weigh the same.

    `augmentation` is "strong", "light", or None for inputs that are not films.
    """
    training, validation = rows
    weights = (len(training) / 2 / np.bincount(truth[training], minlength=2).clip(1))[truth]
    labels = np.stack([truth, weights], 1).astype(np.float32)

    def make_batch(batch: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        if augmentation:
            films = [augment_film(inputs[row], rng, augmentation == "strong") for row in batch]
            return np.stack(films), labels[batch]
        return inputs[batch], labels[batch]

    def loss(labels: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
        each = tf.nn.sigmoid_cross_entropy_with_logits(labels[:, :1] + tf.zeros_like(logits), logits)
        return tf.reduce_mean(each, 1) * labels[:, 1]

    def validate() -> dict[str, float]:
        logits = predict_logits(network, inputs, validation)
        value = float(np.mean(loss(labels[validation], logits)))
        return {"val_loss": value, "val_auc": auc(truth[validation], logits.mean(axis=1))}

    return fit(
        network,
        training,
        make_batch,
        loss,
        schedule,
        checkpoint,
        validate if len(validation) else None,
        (inputs, labels, validation, augmentation),
    )


def overview_masks(prepared: Tensors, files: list[tuple[Path, ...]], rows: np.ndarray) -> np.ndarray:
    """The masks of these rows, cut and reduced as their films were: (n, OVERVIEW, OVERVIEW), to 255."""
    masks = scratch_zeros((len(files), OVERVIEW, OVERVIEW), np.uint8)
    for row in track(rows, "Reading masks"):
        y0, x0, y1, x1 = prepared["frame"][row]
        mask = read_mask(files[row], tuple(prepared["size"][row]))[y0:y1, x0:x1]
        masks[row] = cv2.resize(mask.astype(np.uint8) * 255, masks.shape[1:], interpolation=cv2.INTER_AREA)
    return masks


def with_opacity(film: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A cloudy white patch, so that consolidated lung is still taken for lung."""
    centre, radius = rng.uniform(0.2, 0.75, 2) * len(film), rng.uniform(0.05, 0.14) * len(film)
    y, x = (np.exp(-0.5 * ((np.arange(len(film)) - at) / radius) ** 2) for at in centre)
    cloud = cv2.resize(rng.uniform(0.6, 1, (20, 20)), film.shape, interpolation=cv2.INTER_CUBIC)
    return (film + np.outer(y, x) * cloud * rng.uniform(0.4, 1) * (np.percentile(film, 85) - film)).astype(
        np.float32
    )


def train_segmenter(
    network: keras.Model,
    films: np.ndarray,
    masks: np.ndarray,
    rows: Rows,
    schedule: Schedule,
    checkpoint: Path,
) -> History:
    """Fit the U-Net, by cross-entropy and soft Dice."""
    training, validation = rows

    def varied(row: int, rng: np.random.Generator) -> np.ndarray:
        pair = np.dstack([films[row], masks[row]])[:, :: rng.choice([1, -1])].astype(np.float32)
        film, mask = augment.jitter(pair, rng, degrees=10, zoom=0.18, shift=0.07).transpose(2, 0, 1)
        film = with_opacity(film, rng) if rng.random() < 0.25 else film
        return np.dstack([simulate_device(film, rng), mask.clip(0, 255) / 255])

    def make_batch(batch: np.ndarray, rng: np.random.Generator) -> tuple[tf.Tensor, np.ndarray]:
        pairs = np.stack([varied(row, rng) for row in batch])
        return standardise(tf.constant(pairs[..., :1])), pairs[..., 1:]

    def overlap(drawn: tf.Tensor, found: tf.Tensor) -> tf.Tensor:
        return 2 * tf.reduce_sum(drawn * found, [1, 2, 3]) / tf.reduce_sum(drawn + found, [1, 2, 3])

    def loss(drawn: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
        entropy = tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(drawn, logits), [1, 2, 3])
        return entropy + 1 - overlap(drawn, tf.sigmoid(logits))

    def validate() -> dict[str, float]:
        logits, drawn = (
            predict_logits(network, films, validation),
            masks[validation, ..., None] / np.float32(255),
        )
        hard = overlap(np.float32(drawn > 0.5), np.float32(logits > 0))
        return {"val_loss": float(np.mean(loss(drawn, logits))), "val_dice": float(np.mean(hard))}

    return fit(
        network,
        training,
        make_batch,
        loss,
        schedule,
        checkpoint,
        validate if len(validation) else None,
        (films, masks, validation),
    )
