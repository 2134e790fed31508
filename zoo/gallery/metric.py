"""How alike two templates are. Every score is a dot product, so a search is one matrix product."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import tensorflow as tf


class Cosine:
    """The cosine of the angle between two templates."""

    def queries(self, templates: tf.Tensor) -> tf.Tensor:
        """A probe's side of the product."""
        return tf.math.l2_normalize(templates, 1)

    def keys(self, templates: tf.Tensor) -> tf.Tensor:
        """An enrolled template's side of the product."""
        return self.queries(templates)

    def person_keys(self, templates: np.ndarray, people: np.ndarray) -> tf.Tensor:
        """The keys of a gallery: one for each person, from their templates."""
        return self.keys(person_means(templates, people))

    def link(self, products: tf.Tensor) -> tf.Tensor:
        """The scores of such products."""
        return products

    def search(self, probes: tf.Tensor, keys: tf.Tensor) -> tf.Tensor:
        """The scores (probes, keys)."""
        return self.link(tf.matmul(self.queries(probes), keys, transpose_b=True))

    def paired(self, a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
        """The score of each row of `a` with that row of `b`."""
        return self.link(tf.reduce_sum(self.queries(a) * self.keys(b), 1))


def person_means(templates: np.ndarray, people: np.ndarray) -> np.ndarray:
    """The mean of each person's rows. People are numbered from 0, with none left out."""
    sums = np.zeros((people.max() + 1, templates.shape[1]), templates.dtype)
    np.add.at(sums, people, templates)
    return sums / np.bincount(people)[:, None].astype(templates.dtype)


def within_person(templates: np.ndarray, people: np.ndarray) -> np.ndarray:
    """Each row less its person's mean."""
    return templates - person_means(templates, people)[people]


def with_offsets(vectors: tf.Tensor, offsets: tf.Tensor, as_keys: bool) -> tf.Tensor:
    """Two more columns, with which a query and a key each add their own offset to their product."""
    extra = [offsets[:, None], tf.ones_like(offsets)[:, None]]
    return tf.concat([vectors, *(extra[::-1] if as_keys else extra)], 1)


class Distance(Cosine):
    """Minus the root mean square difference."""

    def _side(self, templates: tf.Tensor, as_keys: bool) -> tf.Tensor:
        scaled = templates / templates.shape[1] ** 0.5
        return with_offsets(2**0.5 * scaled, -tf.reduce_sum(scaled**2, 1), as_keys)

    def queries(self, templates: tf.Tensor) -> tf.Tensor:
        return self._side(templates, False)

    def keys(self, templates: tf.Tensor) -> tf.Tensor:
        return self._side(templates, True)

    def link(self, products: tf.Tensor) -> tf.Tensor:
        return -tf.sqrt(tf.nn.relu(-products))


@dataclass(frozen=True)
class DampedCosine(Cosine):
    """The cosine, once the few directions in which one person's templates vary most are shrunk."""

    damping: np.ndarray  # (width, directions): each direction, times the root of the share that it loses

    @classmethod
    def fit(cls, templates: np.ndarray, people: np.ndarray, most: int = 64) -> Self:
        """Each of those directions is shrunk to the variation of the last of them."""
        count = max(min(most, (len(people) - len(set(people))) // 2), 1)
        _, sizes, directions = np.linalg.svd(within_person(templates, people), full_matrices=False)
        kept = (sizes[count - 1] + 1e-9) / (sizes[:count] + 1e-9)
        return cls(np.ascontiguousarray(directions[:count].T * np.sqrt(1 - kept), np.float32))

    def queries(self, templates: tf.Tensor) -> tf.Tensor:
        return super().queries(templates - templates @ self.damping @ self.damping.T)
