"""Principal components, linear and by a kernel (Schoelkopf, Smola and Mueller, 1998)."""

from collections.abc import Callable
from typing import NamedTuple, Self

import tensorflow as tf

from zoo.ops.kernels import Kernel

_EXACT_UP_TO = 500  # rows; TensorFlow's own eigensolver is slow past that


def leading(
    product: Callable[[tf.Tensor], tf.Tensor], size: int, count: int, rounds: int = 2
) -> tuple[tf.Tensor, tf.Tensor]:
    """The largest eigenvalues, falling, and the eigenvectors of the semidefinite matrix behind `product`.

    A large matrix gets seeded subspace iteration (Halko, Martinsson and Tropp, 2011).
    Eigenvalues that are zero but for float error are left out.
    """
    span = tf.eye(size, dtype=tf.float64)
    if size > max(_EXACT_UP_TO, count + 20):
        span = tf.random.stateless_normal([size, count + 20], (0, 0), dtype=tf.float64)
        for _ in range(rounds):
            span = tf.linalg.qr(product(span))[0]
    values, vectors = tf.linalg.eigh(tf.matmul(span, product(span), transpose_a=True))
    count = min(count, int(tf.math.count_nonzero(values > 1e-7 * values[-1])))
    return values[::-1][:count], span @ vectors[:, ::-1][:, :count]


def principal_axes(centred: tf.Tensor, count: int) -> tf.Tensor:
    """Up to `count` orthonormal axes (columns, axes) of the rows' greatest variance."""

    def product(span: tf.Tensor) -> tf.Tensor:
        return tf.cast(
            centred @ tf.matmul(centred, tf.cast(span, centred.dtype), transpose_a=True), tf.float64
        )

    values, vectors = leading(product, centred.shape[0], count, rounds=1)
    return tf.matmul(centred, tf.cast(vectors / tf.sqrt(values), centred.dtype), transpose_a=True)


class KernelPca(NamedTuple):
    """A point's components are `kernel(point, points) @ duals + offset`."""

    kernel: Kernel
    points: tf.Tensor
    duals: tf.Tensor
    offset: tf.Tensor
    eigenvalues: tf.Tensor

    @classmethod
    def fit(cls, kernel: Kernel, points: tf.Tensor, count: int) -> Self:
        """Up to `count` components of these rows."""
        gram = kernel(*[tf.cast(points, tf.float64)] * 2)
        means = tf.reduce_mean(gram, 0, keepdims=True)
        centred = gram - means - tf.transpose(means) + tf.reduce_mean(means)
        values, vectors = leading(lambda span: centred @ span, len(points), count)
        # The duals sum to zero, so of a new point's centring only a constant is left.
        duals = (vectors - tf.reduce_mean(vectors, 0)) / tf.sqrt(values)
        return cls(
            kernel, points, *(tf.cast(part, points.dtype) for part in (duals, -(means @ duals)[0], values))
        )

    def project(self, points: tf.Tensor) -> tf.Tensor:
        """The components of these rows."""
        return self.kernel(points, self.points) @ self.duals + self.offset

    def pre_image(self, targets: tf.Tensor, ridge: float) -> tuple[tf.Tensor, tf.Tensor]:
        """The matrix and offset that carry components back to a row of `targets` for each training point.

        It is kernel ridge regression (Bakir et al., 2004); `ridge` is a share of the mean eigenvalue.
        """
        mean = tf.reduce_mean(targets, 0)
        fit = tf.matmul(self.duals * self.eigenvalues, targets - mean, transpose_a=True)
        return fit / (self.eigenvalues + ridge * tf.reduce_mean(self.eigenvalues))[:, None], mean
