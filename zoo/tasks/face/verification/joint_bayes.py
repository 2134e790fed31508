"""Joint Bayesian scoring (Chen et al., ECCV 2012): the log-odds that two embeddings are of one person."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import tensorflow as tf
from scipy.linalg import eigh

from zoo.gallery.metric import Cosine, person_means, with_offsets
from zoo.tasks.face.verification.stored import Stored


@dataclass(frozen=True)
class JointBayes(Cosine, Stored):
    """Along each of the `axes`, one person varies by 1 and people's means by `spread`."""

    file = "joint_bayes.safetensors"

    mean: np.ndarray
    axes: np.ndarray
    spread: np.ndarray

    @classmethod
    def fit(cls, embeddings: np.ndarray, people: np.ndarray, shrinkage: float = 0.3) -> Self:
        """From the moments. The variation within a person is shrunk toward a sphere."""
        _, people, counts = np.unique(people, return_inverse=True, return_counts=True)
        means = person_means(embeddings.astype(float), people)
        residuals = embeddings - means[people]
        within = residuals.T @ residuals / (len(people) - len(counts))
        between = np.cov(means.T) - within * np.mean(1 / counts)
        within += shrinkage * (np.trace(within) / len(within) * np.eye(len(within)) - within)
        spread, axes = eigh(between, within)
        return cls(
            *(np.ascontiguousarray(part, np.float32) for part in (means.mean(axis=0), axes, spread.clip(0)))
        )

    def _side(self, embeddings: tf.Tensor, as_keys: bool) -> tf.Tensor:
        z, s = (tf.math.l2_normalize(embeddings, 1) - self.mean) @ self.tensors["axes"], self.spread
        constant = np.log((s + 1) ** 2 / (2 * s + 1)) / 4
        offsets = tf.reduce_sum(constant - z**2 * (s**2 / (2 * (s + 1) * (2 * s + 1))), 1)
        return with_offsets(z * np.sqrt(s / (2 * s + 1)), offsets, as_keys)

    def queries(self, templates: tf.Tensor) -> tf.Tensor:
        return self._side(templates, False)

    def keys(self, templates: tf.Tensor) -> tf.Tensor:
        return self._side(templates, True)
