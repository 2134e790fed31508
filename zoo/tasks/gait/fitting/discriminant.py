"""Linear discriminant analysis from statistics that two data sets can pool."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from safetensors.numpy import load, save
from scipy.linalg import eigh

from zoo.gallery.metric import person_means

_CYCLE_SHARE = 0.3  # of the variation within a person that is taken from cycles of one walk
_RIDGE = 0.1
_PARENT_PEOPLE = 30  # the most that the parent's statistics count as, so that a new site can outweigh them


@dataclass(frozen=True)
class Statistics:
    """The mean of people's features, and their covariance within a person and between people."""

    people: np.ndarray
    mean: np.ndarray
    within: np.ndarray
    between: np.ndarray

    @classmethod
    def of(cls, walks: np.ndarray, contrasts: np.ndarray, people: np.ndarray) -> Self:
        """From features (n, d) and contrasts within each walk (n, k, d), which steady the estimate."""
        means = person_means(walks.astype(float), people)
        residuals, contrasts = walks - means[people], contrasts.reshape(-1, walks.shape[1]).astype(float)
        within = (1 - _CYCLE_SHARE) * residuals.T @ residuals / (len(people) - len(means))
        within += _CYCLE_SHARE * contrasts.T @ contrasts / len(contrasts)
        return cls(np.array([len(means)]), means.mean(axis=0), within, np.cov(means.T))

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
        spread, axes = eigh(self.between, self.within + np.diag(_RIDGE * np.diag(self.within) + 1e-8))
        spread = spread[::-1][:width].clip(0)
        kernel = axes[:, ::-1][:, :width] * np.sqrt(spread / (spread + 1))
        return [kernel, -self.mean @ kernel]

    def pack(self) -> bytes:
        """As a safetensors file."""
        return save({name: np.ascontiguousarray(value, np.float32) for name, value in vars(self).items()})

    @classmethod
    def unpack(cls, content: bytes) -> Self:
        """From what `pack` gave."""
        return cls(**load(content))
