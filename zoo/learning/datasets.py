"""Prepared examples as a `tf.data.Dataset`, read from disk a batch at a time."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf


class Supervision(NamedTuple):
    """Numbered cases, and the (inputs, targets) of a batch of them."""

    cases: np.ndarray
    take: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


def batches(supervision: Supervision, size: int, seed: int | None) -> tf.data.Dataset:
    """Batches of float32 inputs and their targets. With a `seed`, each epoch has a new order."""

    def take(cases: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        inputs, targets = supervision.take(cases)
        return np.asarray(inputs, np.float32), np.asarray(targets)

    first = take(supervision.cases[:1])

    def load(cases: tf.Tensor) -> tuple[tf.Tensor, ...]:
        parts = tf.numpy_function(take, [cases], [tf.as_dtype(part.dtype) for part in first])
        return tuple(
            tf.ensure_shape(part, [None, *like.shape[1:]]) for part, like in zip(parts, first, strict=True)
        )

    cases = tf.data.Dataset.from_tensor_slices(supervision.cases)
    if seed is not None:
        cases = cases.shuffle(len(supervision.cases), seed)
    return cases.batch(size).map(tf.autograph.experimental.do_not_convert(load)).prefetch(2)
