"""MTCNN's three networks (Zhang et al., 2016) as plain ops on the `mtcnn` package's weights.

A PReLU costs TensorFlow more than the convolution before it, so each is rearranged into quicker ops that
give the same values. Each network is one function, so an export holds its weights once.
"""

from functools import cache
from importlib.metadata import distribution

import joblib
import numpy as np
import tensorflow as tf


@cache
def _weights(network: str) -> list[np.ndarray]:
    # The package's own loader would first unpickle a file of this name in the working folder.
    arrays = joblib.load(distribution("mtcnn").locate_file(f"mtcnn/assets/weights/{network}.lz4"))
    return [np.asarray(array.ravel() if array.ndim == 3 else array, np.float32) for array in arrays]


def _linear(x: tf.Tensor, kernel: np.ndarray, bias: np.ndarray | None = None) -> tf.Tensor:
    if x.shape.rank == 4:
        y = tf.nn.conv2d(x, kernel if kernel.ndim == 4 else kernel[None, None], 1, "VALID")
    else:
        y = x @ kernel
    return y if bias is None else tf.nn.bias_add(y, bias)


def _hidden(x: tf.Tensor, kernel: np.ndarray, bias: np.ndarray, slopes: np.ndarray) -> tf.Tensor:
    """A layer whose PReLU has no slope above 1."""
    y = _linear(x, kernel, bias)
    return tf.maximum(y, y * slopes)


def _stem(x: tf.Tensor, window: int, weights: list[np.ndarray]) -> tf.Tensor:
    """The first two layers, with the first PReLU moved behind its pooling, where the map is smaller.

    With a slope s below 0 that is max(pool(y), pool(s y)), so such channels are computed twice. With one
    above 1 it is a minimum, which is taken as a negated maximum; the next kernel undoes the sign.
    """
    kernel, bias, slopes, next_kernel, *rest = weights
    scaled, signs = np.diag(slopes), np.where(slopes > 1, np.float32(-1), np.float32(1))
    same = np.eye(len(slopes), dtype=np.float32)
    widen = np.hstack([same, scaled[:, slopes < 0]])
    pooled = tf.nn.max_pool2d(_linear(x, kernel @ widen, bias @ widen), window, 2, "SAME")
    plain = np.vstack([same, 0 * same[slopes < 0]])
    sloped = np.vstack([scaled.clip(0), same[slopes < 0]])
    y = tf.maximum(*tf.split(_linear(pooled, np.hstack([plain * signs, sloped * signs])), 2, 3))
    return _hidden(y, next_kernel * signs[:, None], *rest)


def _flatten(x: tf.Tensor) -> tf.Tensor:
    return tf.reshape(tf.transpose(x, [0, 2, 1, 3]), [-1, x.shape[1:].num_elements()])


def _heads(x: tf.Tensor, weights: list[np.ndarray]) -> tf.Tensor:
    """The regressions side by side, and last the logit of a face."""
    kernels, biases = weights[::2], weights[1::2]
    return _linear(x, *(np.concatenate([*parts[:-1], np.diff(parts[-1])], -1) for parts in (kernels, biases)))


@tf.function(input_signature=[tf.TensorSpec([1, None, None, 3])], autograph=False)
def propose(images: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Box offsets (1, h, w, 4) and scores (1, h, w) of every second 12 px window."""
    weights = _weights("pnet")
    y = _heads(_hidden(_stem(images, 2, weights[:6]), *weights[6:9]), weights[9:])
    return y[..., :4], tf.sigmoid(y[..., 4])


@tf.function(input_signature=[tf.TensorSpec([None, 24, 24, 3])], autograph=False)
def refine(patches: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Box offsets (n, 4) and scores (n) of 24 px patches."""
    weights = _weights("rnet")
    x = tf.nn.max_pool2d(_stem(patches, 3, weights[:6]), 3, 2, "VALID")
    y = _heads(_hidden(_flatten(_hidden(x, *weights[6:9])), *weights[9:12]), weights[12:])
    return y[:, :4], tf.sigmoid(y[:, 4])


@tf.function(input_signature=[tf.TensorSpec([None, 48, 48, 3])], autograph=False)
def locate(patches: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Box offsets (n, 4), landmarks (n, 10: five x, then five y) and scores of 48 px patches."""
    weights = _weights("onet")
    x = tf.nn.max_pool2d(_stem(patches, 3, weights[:6]), 3, 2, "VALID")
    x = tf.nn.max_pool2d(_hidden(x, *weights[6:9]), 2, 2, "SAME")
    y = _heads(_hidden(_flatten(_hidden(x, *weights[9:12])), *weights[12:15]), weights[15:])
    return y[:, :4], y[:, 4:14], tf.sigmoid(y[:, 14])
