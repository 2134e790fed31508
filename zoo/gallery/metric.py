"""How alike two templates are. Every score is a dot product, so a search is one matrix product."""

from dataclasses import dataclass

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

    def link(self, products: tf.Tensor) -> tf.Tensor:
        """The scores of such products."""
        return products

    def search(self, probes: tf.Tensor, keys: tf.Tensor) -> tf.Tensor:
        """The scores (probes, keys)."""
        return self.link(tf.matmul(self.queries(probes), keys, transpose_b=True))

    def paired(self, a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
        """The score of each row of `a` with that row of `b`."""
        return self.link(tf.reduce_sum(self.queries(a) * self.keys(b), 1))


def with_offsets(vectors: tf.Tensor, offsets: tf.Tensor, as_keys: bool) -> tf.Tensor:
    """Two more columns, with which a query and a key each add their own offset to their product."""
    extra = [offsets[:, None], tf.ones_like(offsets)[:, None]]
    return tf.concat([vectors, *(extra[::-1] if as_keys else extra)], 1)


@dataclass(frozen=True)
class Distance(Cosine):
    """Minus the root mean square difference. `centre` only keeps the float error small."""

    centre: np.ndarray | float = 0.0

    def _side(self, templates: tf.Tensor, as_keys: bool) -> tf.Tensor:
        scaled = (templates - self.centre) / templates.shape[1] ** 0.5
        return with_offsets(2**0.5 * scaled, -tf.reduce_sum(scaled**2, 1), as_keys)

    def queries(self, templates: tf.Tensor) -> tf.Tensor:
        return self._side(templates, False)

    def keys(self, templates: tf.Tensor) -> tf.Tensor:
        return self._side(templates, True)

    def link(self, products: tf.Tensor) -> tf.Tensor:
        return -tf.sqrt(tf.nn.relu(-products))
