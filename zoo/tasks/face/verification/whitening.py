"""The cosine, once what all faces share is taken out of their embeddings."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import tensorflow as tf

from zoo.gallery.metric import Cosine
from zoo.tasks.face.verification.stored import Stored


@dataclass(frozen=True)
class Whitened(Cosine, Stored):
    """Embeddings are centred on `mean`, and the directions in which whole groups differ count for less."""

    file = "whitening.safetensors"

    mean: np.ndarray
    axes: np.ndarray

    @classmethod
    def fit(cls, embeddings: np.ndarray, power: float, shrinkage: float = 0.3) -> Self:
        """From unit embeddings of many people. A `power` of 0 only centres, and 1 whitens in full."""
        variances, axes = np.linalg.eigh(np.cov(embeddings.T))
        scales = (variances / variances.mean() + shrinkage) ** (-power / 2)
        return cls(embeddings.mean(axis=0), (axes * scales).astype(np.float32))

    def queries(self, templates: tf.Tensor) -> tf.Tensor:
        return super().queries((super().queries(templates) - self.mean) @ self.tensors["axes"])
