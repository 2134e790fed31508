"""How an embedder learns: a margin loss on identities, then the scoring that validates better."""

from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from zoo.gallery.metric import Cosine
from zoo.learning.features import infer
from zoo.learning.loop import History, Schedule, fit
from zoo.metrics.intervals import auc
from zoo.ops.kernel_pca import principal_axes
from zoo.tasks.face.architecture import learning_network
from zoo.tasks.face.data import Pairs, draw_pairs
from zoo.tasks.face.model import FaceEmbed
from zoo.tasks.face.verification.joint_bayes import JointBayes
from zoo.vision import augment

_PCA_PHOTOS = 10_000
SCALE, MARGIN = 24.0, 0.35  # CosFace (Wang et al., CVPR 2018)


class Centres(keras.layers.Layer):
    """The cosine of an embedding with each training person's centre."""

    def __init__(self, start: np.ndarray, **options: Any) -> None:
        super().__init__(**options)
        self.centres = self.add_weight(shape=start.shape, initializer="zeros", name="centres")
        self.centres.assign(start)

    def get_config(self) -> dict[str, Any]:
        return {"start": self.centres.numpy(), "name": self.name}

    def call(self, embeddings: tf.Tensor) -> tf.Tensor:
        return Cosine().search(embeddings, tf.math.l2_normalize(self.centres.value, 1))


def augment_face(crop: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A face crop under other light, focus and framing, so that little but the face stays the same."""
    image = crop[:, :: rng.choice([1, -1])].astype(np.float32)
    if rng.random() < 0.15:
        image = augment.trim_edges(image, rng, 0.18)
    image = augment.warp(image, rng, 0.025)
    image = augment.jitter(image, rng, degrees=5, zoom=0.06, shift=0.025)
    if rng.random() < 0.25:
        image = augment.low_resolution(image, rng, 28, 56)
    image = augment.shade(augment.relight(image, rng, darkest=0.6, cast=0.12), rng, 0.2)
    image = augment.desaturate(image, 0.0 if rng.random() < 0.2 else rng.uniform(0.6, 1.3))
    if rng.random() < 0.4:
        image = augment.cover(image, rng, 0.45)
    return image.clip(0, 255)


def pairs_auc(model: FaceEmbed, codes: np.ndarray, pairs: Pairs) -> float:
    """How well the model's scores rank these pairs."""
    return auc(pairs.same, np.asarray(model.compare(codes[pairs.rows[:, 0]], codes[pairs.rows[:, 1]])))


def train(
    model: FaceEmbed,
    crops: np.ndarray,
    people: np.ndarray,
    rows: tuple[np.ndarray, np.ndarray],
    schedule: Schedule,
    checkpoint: Path,
    imprint: bool = True,
) -> History:
    """Fit the embedder. With `imprint`, each person's centre starts at their mean embedding."""
    training, validation = rows
    classes = np.searchsorted(np.unique(people[training]), people)
    shape = (classes[training].max() + 1, model.network.output_shape[1])
    start = np.random.default_rng(schedule.seed).normal(0, 0.005, shape)
    if imprint:
        np.add.at(start, classes[training], model.codes_of(crops, training)[training])
    learner = keras.Model(model.network.input, Centres(start)(model.network.output))

    def make_batch(batch: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        return np.stack([augment_face(crops[row], rng) for row in batch]), classes[batch]

    def loss(labels: tf.Tensor, cosines: tf.Tensor) -> tf.Tensor:
        logits = SCALE * (cosines - MARGIN * tf.one_hot(labels, shape[0]))
        return tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)

    def validate() -> dict[str, float]:
        # New people have no centre, so their loss is the share of pairs that are ranked wrongly.
        area = pairs_auc(model, model.codes_of(crops, validation), draw_pairs(people, validation))
        return {"val_loss": 1 - area}

    return fit(
        learner,
        training,
        make_batch,
        loss,
        schedule,
        checkpoint,
        validate if len(validation) else None,
        (crops, people, validation),
    )


def train_anew(
    model: FaceEmbed,
    crops: np.ndarray,
    people: np.ndarray,
    rows: tuple[np.ndarray, np.ndarray],
    schedule: Schedule,
    checkpoint: Path,
) -> History:
    """Train from ImageNet weights, then cut the network after its third stage.

    The new head gives the principal components of that stage's map.
    """
    config = model.manifest.config
    model.replace_network(learner := learning_network(tuple(config["input_shape"]), config["blocks"]))
    model.backbones.fill(learner)
    model.use_metric(Cosine())
    history = train(model, crops, people, rows, schedule, checkpoint, imprint=False)

    model.replace_network(model.build_network())
    *trunk, head = model.network.layers
    for layer in (layer for layer in trunk if layer.weights):
        layer.set_weights(learner.get_layer(layer.name).get_weights())
    flat = keras.Model(model.network.input, head.input)
    mirrored = tf.function(lambda x: (flat(x) + flat(x[:, :, ::-1])) / 2, autograph=False)
    sample = rows[0][:: len(rows[0]) // _PCA_PHOTOS + 1]
    features = infer(lambda batch: mirrored(np.float32(batch)), crops, sample, label="Encoding")
    axes = principal_axes(tf.constant(features - features.mean(axis=0)), head.units).numpy()
    kernel = np.pad(axes, ((0, 0), (0, head.units - axes.shape[1])))
    head.set_weights([kernel, -features.mean(axis=0) @ kernel])
    return history


def choose_metric(
    model: FaceEmbed, crops: np.ndarray, people: np.ndarray, rows: tuple[np.ndarray, np.ndarray]
) -> str:
    """Use cosine or Joint Bayesian scoring, whichever ranks the validation pairs better, and say so."""
    training, validation = rows
    codes, pairs = model.codes_of(crops, np.concatenate(rows)), draw_pairs(people, validation)
    metrics = {"cosine": Cosine()}
    if isinstance(model.metric, JointBayes):
        metrics["the parent's Joint Bayesian"] = model.metric
    if len(training) > len(set(people[training])):
        metrics["Joint Bayesian"] = JointBayes.fit(codes[training], people[training])
    areas = {}
    for name, metric in metrics.items():
        model.metric = metric
        areas[name] = pairs_auc(model, codes, pairs)
    model.use_metric(metrics[best := max(areas, key=lambda name: areas[name])])
    tried = ", ".join(f"{name} {area:.4f}" for name, area in areas.items())
    return f"Scoring: {best}. The AUC on {len(pairs.same):,} validation pairs was: {tried}."
