"""A support vector machine: fitted by scikit-learn, run as TensorFlow ops."""

from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from zoo.ops.kernels import Kernel


@keras.saving.register_keras_serializable("zoo")
class Svm(keras.layers.Layer):
    """Gives one decision for each pair of classes (i < j), in scikit-learn's order; positive means i."""

    def __init__(
        self, kernel: Kernel | dict[str, Any], classes: int, vectors: int, width: int, **options: Any
    ) -> None:
        super().__init__(**options)
        self.kernel_function, self.classes = Kernel.model_validate(kernel), classes
        shapes = {
            "support": (vectors, width),
            "dual": (vectors, classes - 1),
            "intercept": (classes * (classes - 1) // 2,),
            "owner": (vectors,),
        }
        self.support, self.dual, self.intercept, self.owner = (
            self.add_weight(shape=shape, initializer="zeros", trainable=False, name=name)
            for name, shape in shapes.items()
        )

    @classmethod
    def fit(
        cls, kernel: Kernel, penalty: float, inputs: np.ndarray, labels: np.ndarray, **options: Any
    ) -> Self:
        """The machine for labels 0 to n - 1, with scikit-learn's C as `penalty`."""
        from sklearn.svm import SVC

        fitted = SVC(C=penalty, kernel="precomputed").fit(
            np.asarray(kernel(*[np.float64(inputs)] * 2)), labels
        )
        classes = len(fitted.classes_)
        sign = -1 if classes == 2 else 1  # scikit-learn turns a binary machine round
        machine = cls(kernel, classes, len(fitted.support_), inputs.shape[1], **options)
        values = inputs[fitted.support_], sign * fitted.dual_coef_.T, sign * fitted.intercept_
        machine.set_weights([*values, labels[fitted.support_]])
        return machine

    def get_config(self) -> dict[str, Any]:
        vectors, width = self.support.shape
        sizes = {"classes": self.classes, "vectors": vectors, "width": width}
        return super().get_config() | {"kernel": self.kernel_function.model_dump(), **sizes}

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return input_shape[0], self.intercept.shape[0]

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        terms = self.kernel_function(self.support.value, inputs)[:, None] * self.dual.value[..., None]
        sums = tf.math.unsorted_segment_sum(terms, tf.cast(self.owner.value, tf.int32), self.classes)
        i, j = np.triu_indices(self.classes, 1)
        both = tf.gather_nd(sums, np.stack([i, j - 1], 1)) + tf.gather_nd(sums, np.stack([j, i], 1))
        return tf.transpose(both) + self.intercept

    def classify(self, inputs: tf.Tensor) -> tf.Tensor:
        """The class with the most votes; of equals, the first."""
        winners = tf.where(
            self.call(inputs) > 0, *(tf.cast(s, tf.int32) for s in np.triu_indices(self.classes, 1))
        )
        votes = tf.math.bincount(winners, minlength=self.classes, maxlength=self.classes, axis=-1)
        return tf.argmax(votes, 1, tf.int32)
