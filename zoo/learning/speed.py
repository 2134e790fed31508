"""A quicker training step on a CPU. The network itself stays plain Keras."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf


def has_fast_bfloat16() -> bool:
    """Whether training runs on a CPU that has instructions for bfloat16."""
    cpu = Path("/proc/cpuinfo")
    return not tf.config.list_physical_devices("GPU") and cpu.exists() and "_bf16" in cpu.read_text()


def _fused(norm: keras.layers.BatchNormalization, inputs: tf.Tensor, **_: Any) -> tf.Tensor:
    outputs, *batch = tf.compat.v1.nn.fused_batch_norm(
        inputs, norm.gamma.value, norm.beta.value, epsilon=norm.epsilon
    )
    for moving, value in zip((norm.moving_mean, norm.moving_variance), batch, strict=True):
        moving.assign(moving * norm.momentum + value * (1 - norm.momentum))
    return outputs


@contextmanager
def sped_up(network: keras.Model) -> Iterator[None]:
    """For tracing a training step: batch norms as one op each, and bfloat16 where the CPU is faster with it.

    Weights and the last layer stay float32. So does resizing, whose gradient TensorFlow has only for that.
    """
    inner = network.layers[1:-1] if has_fast_bfloat16() else []
    halved = [layer for layer in inner if not isinstance(layer, keras.layers.Resizing)]
    norms = [layer for layer in network.layers if isinstance(layer, keras.layers.BatchNormalization)]
    fused = [
        norm for norm in norms if norm.trainable and not norm.synchronized and len(norm.input.shape) == 4
    ]
    for layer in halved:
        layer.dtype_policy = "mixed_bfloat16"
    for norm in fused:
        norm.call = partial(_fused, norm)
    try:
        yield
    finally:
        for layer in halved:
            layer.dtype_policy = "float32"
        for norm in fused:
            del norm.call
