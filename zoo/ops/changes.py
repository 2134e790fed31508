"""Whether a network's weights have changed, and whether two networks compute the same."""

from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf


def fingerprinter(network: keras.Model) -> Callable[[], bytes]:
    """A function that hashes the network's weights as they then are, without copying them."""

    def hashes() -> tf.Tensor:
        return tf.stack([tf.fingerprint(tf.reshape(weight.value, [1, -1])) for weight in network.weights])

    # A concrete function takes none of the locks that TensorFlow holds when it logs a model's repr.
    traced = tf.function(hashes, autograph=False).get_concrete_function()
    return lambda: traced().numpy().tobytes()


def compute_alike(a: keras.Model, b: keras.Model) -> bool:
    """Whether two networks give the same outputs for a random input."""
    shape = [1, *(side or 64 for side in a.input_shape[1:])]
    probe = np.random.default_rng(0).uniform(0, 255, shape).astype(np.float32)
    try:
        return np.allclose(a(probe), b(probe), rtol=1e-3, atol=1e-4, equal_nan=True)
    except ValueError:  # their shapes differ
        return False
