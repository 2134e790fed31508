"""Linear discriminant analysis from statistics that two data sets can pool."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from safetensors.numpy import load, save
from scipy.linalg import eigh

from zoo.gallery.metric import person_means

_SHORT_SHARE = 0.3  # of the variation within a person that is taken from short stretches of walks
_RIDGE = 0.5  # of each feature's own variance; much, since another sensor errs in other ways
_LEAST_NOISE = 0.0014  # metres: no feature is trusted further
_BETWEEN_RIDGE = 0.02
_MOST_SPREAD = 15  # an axis on which people differ more, as they do in height, is scaled down to this
_PARENT_PEOPLE = 30  # the most that the parent's statistics count as, so that a new site can outweigh them


@dataclass(frozen=True)
class Statistics:
    """The mean of people's features, and their covariance within a person and between people."""

    people: np.ndarray
    mean: np.ndarray
    within: np.ndarray
    between: np.ndarray

    @classmethod
    def of(cls, walks: np.ndarray, stretches: np.ndarray, people: np.ndarray) -> Self:
        """From the features of whole walks (n, d), and of some short stretches of each (n, k, d)."""
        means = person_means(walks.astype(float), people)
        whole, short = walks - means[people], (stretches - means[people, None]).reshape(-1, walks.shape[1])
        within = (1 - _SHORT_SHARE) * whole.T @ whole / (len(people) - len(means))
        within += _SHORT_SHARE * short.T @ short / len(short)
        return cls(np.array([len(means)]), means.mean(axis=0), within, np.cov(means.T))

    def with_mirror_images(self, signs: np.ndarray) -> Self:
        """As if each person's mirror image, whose features have these signs, had been seen too."""
        alike = np.outer(signs, signs) > 0
        return type(self)(self.people, self.mean, self.within * alike, self.between * alike)

    def blended(self, parent: Self) -> Self:
        """These statistics pooled with a parent's."""
        weight = np.minimum(parent.people, _PARENT_PEOPLE)
        share = self.people / (self.people + weight)
        parts = (
            share * getattr(self, n) + (1 - share) * getattr(parent, n) for n in ("mean", "within", "between")
        )
        return type(self)(self.people + weight, *parts)

    def projection(self, width: int) -> list[np.ndarray]:
        """A dense layer's kernel and bias. Each axis weighs by how much of its variance is between people."""
        spread, axes = eigh(
            self.between + np.diag(_BETWEEN_RIDGE * np.diag(self.between)),
            self.within + np.diag(_RIDGE * np.diag(self.within) + _LEAST_NOISE**2),
        )
        spread = spread[::-1][:width].clip(0)
        kernel = axes[:, ::-1][:, :width] * np.sqrt(spread / (spread + 0.5) / (1 + spread / _MOST_SPREAD))
        return [part.astype(np.float32) for part in (kernel, -self.mean @ kernel)]

    def pack(self) -> bytes:
        """As a safetensors file."""
        return save({name: np.ascontiguousarray(value, np.float32) for name, value in vars(self).items()})

    @classmethod
    def unpack(cls, content: bytes) -> Self:
        """From what `pack` gave."""
        return cls(**load(content))
