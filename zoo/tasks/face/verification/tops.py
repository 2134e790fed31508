"""The paper's four top classifiers. Each is a Keras model from the ConvNets' 64 outputs to one score."""

from pathlib import Path
from typing import Literal

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from zoo.learning.loop import Schedule, fit
from zoo.ops.kernels import Kernel
from zoo.ops.svm import Svm

Top = Literal["mlp", "svm", "bayes", "convnet"]

WIDTH = 64  # 8 arrangements x 4 networks x 2 outputs
_KERNEL = Kernel(kind="rbf", gamma=1 / WIDTH)


def build_top(kind: Top, vectors: int = 1) -> keras.Model:
    """The classifier, untrained. `vectors` is the number of an SVM's support vectors."""
    x = features = keras.Input((WIDTH,))
    if kind == "svm":
        return keras.Model(features, Svm(_KERNEL, 2, vectors, WIDTH, name="svm")(x), name=kind)
    if kind == "mlp":
        x = layers.Dense(100, activation="tanh", name="hidden")(x)
    elif kind == "convnet":
        x = layers.Conv2D(16, 3, activation="relu", name="conv")(layers.Reshape((8, 8, 1))(x))
        x = layers.Dense(50, activation="relu", name="hidden")(layers.Flatten()(layers.MaxPooling2D()(x)))
    return keras.Model(features, layers.Dense(1, name="out")(x), name=kind)


def swapped(features: tf.Tensor) -> tf.Tensor:
    """The features of the same pairs with A and B exchanged."""
    return tf.concat([features[:, WIDTH // 2 :], features[:, : WIDTH // 2]], 1)


def top_scores(top: keras.Model, features: tf.Tensor) -> tf.Tensor:
    """The mean of the scores of both orders, which makes the answer symmetric."""
    return (top(features, training=False) + top(swapped(features), training=False))[:, 0] / 2


def fit_top(kind: Top, features: np.ndarray, same: np.ndarray, checkpoint: Path) -> keras.Model:
    """The classifier, fitted on pairs that the ConvNets did not train on."""
    from sklearn.naive_bayes import MultinomialNB
    from sklearn.neural_network import MLPClassifier

    features, same = np.concatenate([features, swapped(features)]), np.tile(same, 2)
    if kind == "svm":
        machine = Svm.fit(_KERNEL, 1.0, features, (~same).astype(int))
        (top := build_top(kind, len(machine.get_weights()[0]))).set_weights(machine.get_weights())
        return top
    top = build_top(kind)
    if kind == "bayes":
        bayes = MultinomialNB().fit(features, same)
        top.set_weights([np.diff(bayes.feature_log_prob_, axis=0).T, np.diff(bayes.class_log_prior_)])
    elif kind == "mlp":
        mlp = MLPClassifier(100, "tanh", solver="lbfgs", alpha=10, max_iter=2000, random_state=0).fit(
            features, same
        )
        top.set_weights([part for layer in zip(mlp.coefs_, mlp.intercepts_, strict=True) for part in layer])
    else:
        labels = same[:, None].astype(np.float32)
        fit(
            top,
            np.arange(len(same)),
            lambda batch, *_: (features[batch], labels[batch]),
            tf.nn.sigmoid_cross_entropy_with_logits,
            Schedule(10, 2e-3),
            checkpoint,
            made_from=(features, labels),
        )
    return top
