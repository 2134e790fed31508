"""MTCNN's three networks (Zhang et al., 2016) as plain ops on the `mtcnn` package's weights."""

from collections.abc import Iterator
from functools import cache
from importlib.metadata import distribution

import joblib
import numpy as np
import tensorflow as tf


@cache
def _weights(network: str) -> list[np.ndarray]:
    # The package's own loader would first unpickle a file of this name in the working folder.
    return joblib.load(distribution("mtcnn").locate_file(f"mtcnn/assets/weights/{network}.lz4"))


def _linear(x: tf.Tensor, weights: Iterator[np.ndarray]) -> tf.Tensor:
    kernel = tf.constant(next(weights), tf.float32)
    y = tf.nn.conv2d(x, kernel, 1, "VALID") if kernel.shape.rank == 4 else x @ kernel
    return tf.nn.bias_add(y, tf.constant(next(weights).ravel(), tf.float32))


def _hidden(x: tf.Tensor, weights: Iterator[np.ndarray]) -> tf.Tensor:
    y = _linear(x, weights)
    slope = next(weights).ravel().astype(np.float32)
    return y * slope + tf.nn.relu(y) * (1 - slope)


def _flatten(x: tf.Tensor) -> tf.Tensor:
    return tf.reshape(tf.transpose(x, [0, 2, 1, 3]), [-1, x.shape[1:].num_elements()])


def _face_score(x: tf.Tensor, weights: Iterator[np.ndarray]) -> tf.Tensor:
    logits = _linear(x, weights)
    return tf.sigmoid(logits[..., 1] - logits[..., 0])


def propose(images: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Box offsets (n, h, w, 4) and scores (n, h, w) of every second 12 px window."""
    weights = iter(_weights("pnet"))
    x = tf.nn.max_pool2d(_hidden(images, weights), 2, 2, "SAME")
    x = _hidden(_hidden(x, weights), weights)
    return _linear(x, weights), _face_score(x, weights)


def refine(patches: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Box offsets (n, 4) and scores (n) of 24 px patches."""
    weights = iter(_weights("rnet"))
    x = tf.nn.max_pool2d(_hidden(patches, weights), 3, 2, "SAME")
    x = tf.nn.max_pool2d(_hidden(x, weights), 3, 2, "VALID")
    x = _hidden(_flatten(_hidden(x, weights)), weights)
    return _linear(x, weights), _face_score(x, weights)


def locate(patches: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Box offsets (n, 4), landmarks (n, 10: five x, then five y) and scores of 48 px patches."""
    weights = iter(_weights("onet"))
    x = tf.nn.max_pool2d(_hidden(patches, weights), 3, 2, "SAME")
    x = tf.nn.max_pool2d(_hidden(x, weights), 3, 2, "VALID")
    x = tf.nn.max_pool2d(_hidden(x, weights), 2, 2, "SAME")
    x = _hidden(_flatten(_hidden(x, weights)), weights)
    return _linear(x, weights), _linear(x, weights), _face_score(x, weights)
