"""A score by distance, measured against how far a stranger usually lies: cohort normalisation.

A template's last column is its evidence: how many repeats, such as steps, it is the mean of.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import tensorflow as tf
from pydantic import BaseModel, PositiveFloat

from zoo.gallery.metric import Cosine
from zoo.gallery.probes import ProbeScores, held_out_rounds
from zoo.gallery.store import Gallery

_NOISE_FLOOR = 0.025  # of one repeat's variance: what no number of repeats averages away
_PRIOR_PEOPLE = 0.5  # how many enrolled people the prior's spread counts as
_PRIOR_NOISE = 0.03  # of the prior's noise is assumed until a gallery shows its own: less is stricter
_PRIOR_RESIDUALS = 30  # how many residuals it takes to outweigh the belief that noise has no direction
_FARTHEST = 1.25  # times the usual distance: a probe far from everyone earns no more from that
_NARROWING = 0.75  # by how much strangers' scores draw together when distances are all noise
_TWIN = 0.1  # of the usual distance: nearer than this counts as this near in a harmonic mean
_MOST_PAIRED = 300  # people
_LIFT = 0.25  # of the way from the threshold up to known people's lowest scores
_ENOUGH_PEOPLE = 100  # for a gallery's own scores to show how near strangers come
_SCORES_AT_ONCE = 5_000_000

FEW_PEOPLE = 5  # the size of gallery that a model's own threshold is for


class Prior(BaseModel):
    """What is known of templates before anyone is enrolled, as squared distances."""

    noise: PositiveFloat  # of one repeat from its person's true template
    spread: PositiveFloat  # between two people's true templates


def _variance(evidence: np.ndarray | tf.Tensor) -> np.ndarray | tf.Tensor:
    """A template's noise, in units of one repeat's."""
    return _NOISE_FLOOR + 1 / evidence


@dataclass(frozen=True)
class _Pooled:
    """People's means, in which more evidence weighs more."""

    means: np.ndarray
    variances: np.ndarray  # of each mean, in units of one repeat's noise
    residuals: np.ndarray  # of each template, scaled to one repeat's noise

    @classmethod
    def of(cls, vectors: np.ndarray, evidence: np.ndarray, people: np.ndarray) -> Self:
        weights = 1 / _variance(evidence.astype(float))[:, None]
        totals = np.bincount(people, weights[:, 0])
        sums = np.zeros((len(totals), vectors.shape[1]))
        np.add.at(sums, people, vectors * weights)
        means = sums / totals[:, None]
        return cls(means, 1 / totals, (vectors - means[people]) * np.sqrt(weights))

    @property
    def freedom(self) -> int:
        return len(self.residuals) - len(self.means)

    def spread(self, noise: float) -> float:
        """The squared distance between two people, less what noise adds to it."""
        seen = _between(self.means)
        return max(seen - 2 * noise * self.variances.mean(), 0.2 * seen)


def _between(means: np.ndarray) -> float:
    """The harmonic mean of the squared distances between rows, which a few far from the rest hardly move."""
    some = means[:: len(means) // _MOST_PAIRED + 1]
    lengths = np.sum(some**2, axis=1)
    distances = (lengths[:, None] + lengths - 2 * some @ some.T)[np.triu_indices(len(some), 1)]
    # Nor does a person who is enrolled under two names.
    floor = _TWIN * np.median(distances) + 1e-12 if len(distances) else 0
    return float(1 / np.mean(1 / np.maximum(distances, floor))) if len(distances) else 0.0


def measure_prior(templates: np.ndarray, people: np.ndarray) -> Prior:
    """The noise and the spread among templates, of at least two people of whom one has several."""
    pooled = _Pooled.of(templates[:, :-1], templates[:, -1], people)
    noise = float(np.sum(pooled.residuals**2)) / pooled.freedom + 1e-9
    return Prior(noise=noise, spread=pooled.spread(noise) + 1e-9)


_ROWS, _NUMBER = tf.TensorSpec([None, None]), tf.TensorSpec([])
_SCORES_SPECS = [_ROWS, tf.TensorSpec([None]), _ROWS, tf.TensorSpec([None], tf.int32), _NUMBER, _NUMBER]


@tf.function(input_signature=_SCORES_SPECS, autograph=False)
def _scores(
    queries: tf.Tensor, evidence: tf.Tensor, keys: tf.Tensor, left_out: tf.Tensor, unit: float, spread: float
) -> tf.Tensor:
    padded = tf.concat([-2 * queries, tf.ones_like(queries[:, :1]), tf.zeros_like(queries[:, :1])], 1)
    lengths = tf.reduce_sum(queries**2, 1, keepdims=True)
    distances = tf.nn.relu(lengths + tf.matmul(padded, keys, transpose_b=True))
    noise = unit * (_variance(tf.maximum(evidence, 1.0))[:, None] + keys[:, -1])
    usual = spread + noise
    counted = tf.cast(tf.range(tf.shape(keys)[0]) != left_out[:, None], tf.float32)
    nearness = counted / tf.maximum(distances, _TWIN * usual)
    others, count = (tf.reduce_sum(each, 1, keepdims=True) - each for each in (nearness, counted))
    cohort = (count + _PRIOR_PEOPLE) / (others + _PRIOR_PEOPLE / usual)
    ratio = tf.minimum(cohort, _FARTHEST * usual) / (distances + 1e-3 * usual)
    return tf.math.log(ratio) / (1 - _NARROWING * noise / usual)


@dataclass(frozen=True)
class Cohort(Cosine):
    """The log of how many times nearer, squared, a probe is to a person than to the others enrolled.

    Those count by their harmonic mean. A stranger scores about 0. Only differences count, and their scale
    and noise come from the gallery, so one threshold serves sensors that the model never met. Less evidence
    is expected to lie further off. Of a wider template, only the last columns are compared.
    """

    centre: np.ndarray
    whitening: np.ndarray  # shrinks the directions in which an enrolled person's templates differ
    noise: float
    spread: float

    @classmethod
    def fit(cls, gallery: Gallery, prior: Prior, width: int) -> Self:
        """The metric of a gallery. `width` columns before the evidence are compared."""
        pooled = _Pooled.of(gallery.templates[:, -1 - width : -1], gallery.templates[:, -1], gallery.people)
        scatter, others = pooled.residuals.T @ pooled.residuals, len(pooled.means) - 1
        noise = (np.trace(scatter) + _PRIOR_NOISE * prior.noise) / (pooled.freedom + 1)
        shape = scatter * width * pooled.freedom / (np.trace(scatter) + 1e-12)
        whitening = np.linalg.cholesky(np.linalg.inv(np.eye(width) + shape / _PRIOR_RESIDUALS))

        def with_prior(seen: float, expected: float) -> float:
            return (others * seen + _PRIOR_PEOPLE * expected) / (others + _PRIOR_PEOPLE)

        spread = pooled.spread(noise) + 1e-9 if others else prior.spread
        spread = min(spread, with_prior(spread, prior.spread))  # the prior may only make it stricter
        kept = _between(pooled.means @ whitening) / (_between(pooled.means) + 1e-12)
        whitening /= np.sqrt(with_prior(kept, np.sum(whitening**2) / width))  # people stay as far apart
        centre = pooled.means.mean(axis=0).astype(np.float32)
        return cls(centre, whitening.astype(np.float32), float(noise), float(spread))

    def queries(self, templates: tf.Tensor) -> tf.Tensor:
        return tf.matmul(templates[:, -1 - len(self.centre) : -1] - self.centre, self.whitening)

    def person_keys(self, templates: np.ndarray, people: np.ndarray) -> tf.Tensor:
        """A row a person: their place, its squared length, and its variance."""
        pooled = _Pooled.of(templates[:, -1 - len(self.centre) : -1], templates[:, -1], people)
        places = (pooled.means - self.centre) @ self.whitening
        return tf.constant(np.c_[places, np.sum(places**2, axis=1), pooled.variances], tf.float32)

    def search(self, probes: tf.Tensor, keys: tf.Tensor, without: np.ndarray | None = None) -> tf.Tensor:
        """The scores (probes, people). `without` gives each probe a person who counts as not enrolled."""
        left_out = tf.fill(tf.shape(probes)[:1], -1) if without is None else without.astype(np.int32)
        return _scores(self.queries(probes), probes[:, -1], keys, left_out, self.noise, self.spread)


def held_out(gallery: Gallery, prior: Prior, width: int, rows: np.ndarray) -> ProbeScores:
    """How these rows of a gallery score when the metric and their person's mean are made without them."""
    own, other = np.full((2, len(gallery.people)), -np.inf, np.float32)
    rival, right = np.zeros(len(own), int), np.zeros(len(own), bool)
    rounds, wanted = held_out_rounds(gallery), np.isin(np.arange(len(own)), rows)
    for number in np.unique(rounds[rows]):
        rest = gallery.take(np.flatnonzero((rounds != number) | (rounds < 0)))
        metric = Cohort.fit(rest, prior, width)
        keys, tried = (
            metric.person_keys(rest.templates, rest.people),
            np.flatnonzero(wanted & (rounds == number)),
        )
        for part in np.array_split(tried, min(len(tried), 1 + len(tried) * len(keys) // _SCORES_AT_ONCE)):
            probes, people, each = (
                tf.constant(gallery.templates[part]),
                gallery.people[part],
                range(len(part)),
            )
            if number >= 0:
                scores = metric.search(probes, keys).numpy()
                own[part], right[part] = scores[each, people], scores.argmax(axis=1) == people
            as_strangers = metric.search(probes, keys, people).numpy()
            as_strangers[each, people] = -np.inf
            other[part], rival[part] = as_strangers.max(axis=1), as_strangers.argmax(axis=1)
    return ProbeScores(gallery.people[rows], own[rows], other[rows], rival[rows], right[rows])


def gallery_threshold(probes: ProbeScores, usual: float, growth: float, people: int) -> float:
    """The threshold of a gallery, from its held-out scores. It is never under the `usual` one.

    That is for `FEW_PEOPLE`, and rises by `growth` for each factor of e beyond them. It rises further where
    known people score far above it, and until at most 5% of the probes would pass as strangers.
    """
    threshold = usual + growth * np.log(np.clip(people, FEW_PEOPLE, _ENOUGH_PEOPLE) / FEW_PEOPLE)
    if len(own := np.sort(probes.own[probes.known])) > 1:
        threshold += _LIFT * max(own[len(own) // 20] - threshold, 0)
    return float(max(threshold, probes.strangers_bound))


def stranger_quantile(gallery: Gallery, prior: Prior, width: int, share: float) -> float:
    """The score that this share of strangers stay under, among `FEW_PEOPLE` of a gallery's at a time."""
    rng, count, scores = np.random.default_rng(0), len(gallery.names), []
    for _ in range(30 if count > FEW_PEOPLE + 1 else 1):
        few = gallery.take(np.flatnonzero(np.isin(gallery.people, rng.permutation(count)[: FEW_PEOPLE + 1])))
        scores.append(held_out(few, prior, width, np.arange(len(few.people))).other)
    return float(np.quantile(np.concatenate(scores), share))
