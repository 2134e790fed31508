"""What can be told of any Keras network: which layers are its head, and whether its weights changed."""

from collections.abc import Callable
from typing import Annotated

import keras
import numpy as np
import tensorflow as tf
from pydantic import Field

# Types for builders' arguments. The upper bounds refuse a manifest that would exhaust memory.
Count = Annotated[int, Field(ge=1, le=100_000)]
Side = Annotated[int, Field(ge=8, le=4096)]
ImageShape = tuple[Side, Side, Count]


def head_layers(network: keras.Model) -> list[keras.Layer]:
    """The last layer with a kernel on each path to the output, and any layers with weights after those."""
    makers = {id(tensor): op for op in network.operations for tensor in keras.tree.flatten(op.output)}
    waiting, reached = list(network.outputs), set()
    while waiting:
        if (op := makers[id(waiting.pop())]).name not in reached:
            reached.add(op.name)
            if not hasattr(op, "kernel"):
                waiting += keras.tree.flatten(op.input)
    return [layer for layer in network.layers if layer.name in reached and layer.weights]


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
