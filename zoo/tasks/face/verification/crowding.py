"""Lower the scores of faces that look like many other people's, as infants' do to every model."""

from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from zoo.gallery.metric import Cosine, with_offsets
from zoo.tasks.face.verification.stored import Stored


@dataclass(frozen=True)
class Crowding(Stored):
    """What to take from each score of a face, by its likeness to some crowds of other people.

    A face's crowding is its greatest likeness to any crowd. Its penalty is a line in that, which gets steeper
    past a knee, plus a weighted sum of all its likenesses.

    Attributes:
        centres: (crowds, width). Each is a mean over many people. A likeness is a dot product with one.
        weights: (crowds,), of the likenesses.
        line: The knee, the slope before it, and the slope after it.
    """

    file = "crowding.safetensors"

    centres: np.ndarray
    weights: np.ndarray
    line: np.ndarray

    def penalties(self, vectors: tf.Tensor) -> tf.Tensor:
        """The penalty (n,) of each face's vector (n, width)."""
        likeness = tf.matmul(vectors, self.tensors["centres"], transpose_b=True)
        knee, before, after = self.line.tolist()
        past = tf.reduce_max(likeness, 1) - knee
        return tf.linalg.matvec(likeness, self.tensors["weights"]) + tf.where(past > 0, after, before) * past


@dataclass(frozen=True)
class Corrected(Cosine):
    """Another metric's score, less both faces' penalties. It is still one dot product."""

    plain: Cosine
    crowding: Crowding

    def queries(self, templates: tf.Tensor) -> tf.Tensor:
        queries = self.plain.queries(templates)
        return with_offsets(queries, -self.crowding.penalties(queries), as_keys=False)

    def keys(self, templates: tf.Tensor) -> tf.Tensor:
        penalties = self.crowding.penalties(self.plain.queries(templates))
        return with_offsets(self.plain.keys(templates), -penalties, as_keys=True)
