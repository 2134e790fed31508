"""Kernel functions, as scikit-learn defines them."""

from typing import Literal

import tensorflow as tf
from pydantic import BaseModel, ConfigDict


def squared_distances(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    """Between every row of `a` and every row of `b`."""
    lengths = tf.reduce_sum(a * a, 1, keepdims=True) + tf.reduce_sum(b * b, 1)
    return tf.nn.relu(lengths - 2 * tf.matmul(a, b, transpose_b=True))


class Kernel(BaseModel):
    """Linear: a.b. Polynomial: (gamma a.b + 1) ** degree. Gaussian: exp(-gamma |a - b| ** 2)."""

    model_config = ConfigDict(frozen=True)

    kind: Literal["linear", "poly", "rbf"] = "linear"
    gamma: float = 1.0
    degree: int = 2

    def __call__(self, a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
        """The matrix (rows of a, rows of b)."""
        if self.kind == "rbf":
            return tf.exp(-self.gamma * squared_distances(a, b))
        products = tf.matmul(a, b, transpose_b=True)
        return products if self.kind == "linear" else (self.gamma * products + 1) ** self.degree
