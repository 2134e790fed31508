"""The threshold for strangers: the least that holds in every trial on people whom the projection never saw.

Other sensors are simulated, so that no real one but KGBD's has a part in it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from training.gait.study import ENROLLED_WALKS, Walks
from zoo.gallery import cohort
from zoo.gallery.metric import person_means
from zoo.gallery.people import turns
from zoo.gallery.probes import ProbeScores
from zoo.gallery.store import Gallery
from zoo.metrics.intervals import share
from zoo.store.manifest import Measurement
from zoo.tasks.gait.pipeline import Tracking, find_cycles
from zoo.tasks.gait.skeletons.features import PHASES, USUAL_SIZE, body_features, robust_mean
from zoo.tasks.gait.skeletons.joints import JOINTS
from zoo.tasks.gait.train import STRANGERS_REJECTED, walk_statistics

FOLDS, MANY_PEOPLE, SHORT_CYCLES = 5, 15, 3

_CYCLES = tf.TensorSpec([None, PHASES, len(JOINTS), 3])
_pooled = tf.function(lambda cycles: robust_mean(body_features(cycles)), [_CYCLES], autograph=False)


class Condition(NamedTuple):
    """Every walk's features and steps, as enrolled, as a known person's probe and as a stranger's."""

    enrolled: np.ndarray
    known: np.ndarray
    strangers: np.ndarray
    walks: int = ENROLLED_WALKS

    def projected(self, rows: np.ndarray, kernel: np.ndarray, bias: np.ndarray) -> "Condition":
        """Some walks' templates in place of their features."""
        enrolled, known, strangers = (np.c_[t[rows, :-1] @ kernel + bias, t[rows, -1]] for t in self[:3])
        return Condition(enrolled, known, strangers, self.walks)


def _table(walks: list[np.ndarray]) -> np.ndarray:
    return np.array([[*_pooled(np.float32(cycles)).numpy(), len(cycles) + 1] for cycles in walks], np.float32)


def _other_sensor(walks: list[np.ndarray], rng: np.random.Generator) -> list[np.ndarray]:
    """Joints that lie some 3 cm elsewhere, and that err from walk to walk in ways that training never met."""
    shape = (len(JOINTS), 3)
    shift, spreads = rng.normal(0, 0.03, shape), rng.lognormal(np.log(0.005), 0.8, shape)
    modes = rng.normal(0, 0.008, (3, 1, *shape)) + rng.normal(0, 0.004, (3, PHASES, *shape))
    return [c + shift + rng.normal(0, spreads) + np.tensordot(rng.normal(size=3), modes, 1) for c in walks]


def _resized(table: np.ndarray, factors: np.ndarray | float) -> np.ndarray:
    """The same walks by larger or smaller bodies. Only the last feature, the size, changes."""
    changed = table.copy()
    changed[:, -2] += USUAL_SIZE * np.log(factors)
    return changed


def _few_differences(long: np.ndarray, people: np.ndarray) -> np.ndarray:
    """Short walks with little noise, with all but the six largest differences between people halved."""
    mean = long[:, :-1].mean(axis=0)
    axes = np.linalg.svd(person_means(offsets := long[:, :-1] - mean, people), full_matrices=False)[2][:6]
    return np.c_[
        mean + (offsets + offsets @ axes.T @ axes) / 2, np.full(len(long), SHORT_CYCLES + 1, np.float32)
    ]


def _badly_tracked(long: np.ndarray, short: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Short walks with little noise, but for 15% that have much."""
    errors = 2.5 * rng.permutation(short - long) * (rng.random((len(long), 1)) < 0.15)
    return np.c_[(long + errors)[:, :-1], np.full(len(long), SHORT_CYCLES + 1)].astype(np.float32)


def conditions(walks: Walks, tracking: Tracking) -> dict[str, Condition]:
    """The trials, by their titles."""
    rng = np.random.default_rng(0)
    whole = [find_cycles(frames, tracking).cycles.numpy() for frames in walks.frames]
    starts = [rng.integers(max(len(cycles) // 2 - SHORT_CYCLES, 1)) for cycles in whole]  # before the turn
    cut = [cycles[start : start + SHORT_CYCLES] for cycles, start in zip(whole, starts, strict=True)]
    long, short = _table(whole), _table(cut)
    children = np.where(rng.random(walks.count) < 0.2, rng.uniform(0.65, 0.85, walks.count), 1)
    sensors = {
        "whole walks": long,
        "three cycles": short,
        "another sensor": _table(_other_sensor(whole, rng)),
        "another sensor, three cycles": _table(_other_sensor(cut, rng)),
        "a sensor that sees few differences": _few_differences(long, walks.people),
        "some walks badly tracked": _badly_tracked(long, short, rng),
        "a fifth are children": (mixed := _resized(long, children[walks.people])),
    }
    tried = {title: Condition(table, table, table) for title, table in sensors.items()}
    tried["three cycles, whole walks enrolled"] = Condition(long, short, short)
    tried["strangers times 0.85"] = Condition(long, long, _resized(long, 0.85))
    tried["strangers times 0.75, children enrolled"] = Condition(mixed, mixed, _resized(long, 0.75))
    hardest = (
        "whole walks",
        "three cycles",
        "a sensor that sees few differences",
        "some walks badly tracked",
    )
    return tried | {f"{title}, one walk enrolled": tried[title]._replace(walks=1) for title in hardest}


@dataclass(frozen=True)
class _Trial:
    """One gallery's held-out scores, and the best score of each probe. A wrong name scores -inf."""

    held_out: ProbeScores
    size: int
    scores: np.ndarray
    is_known: np.ndarray
    people: np.ndarray

    def named(self, usual: float, growth: float) -> np.ndarray:
        return self.scores >= cohort.gallery_threshold(self.held_out, usual, growth, self.size)


def _trial(
    condition: Condition, people: np.ndarray, members: np.ndarray, prior: cohort.Prior, first: int
) -> _Trial:
    inside, width = np.isin(people, members), condition.enrolled.shape[1] - 1
    enrolled = inside & ((turns(people) - first) % np.bincount(people)[people] < condition.walks)
    gallery = Gallery([f"{p:04}" for p in people[enrolled]], condition.enrolled[enrolled], people[enrolled])
    metric = cohort.Cohort.fit(gallery, prior, width)
    probes, whose = (
        np.where(inside[:, None], condition.known, condition.strangers)[~enrolled],
        people[~enrolled],
    )
    scores = metric.search(tf.constant(probes), metric.person_keys(gallery.templates, gallery.people)).numpy()
    is_known = inside[~enrolled]
    best = np.where(
        is_known & (np.sort(members)[scores.argmax(axis=1)] != whose), -np.inf, scores.max(axis=1)
    )
    held_out = cohort.held_out(gallery, prior, width, np.arange(enrolled.sum()))
    return _Trial(held_out, len(members), best, is_known, whose)


def _folds(
    walks: Walks, stretches: np.ndarray, tried: dict[str, Condition], width: int, folds: int
) -> Iterator[tuple[np.ndarray, dict[str, Condition]]]:
    """Each fold's people, and their templates by a projection of the other folds."""
    for fold in range(folds):
        held = walks.people % folds == fold
        kernel, bias = walk_statistics(stretches[~held], walks.where(~held).people).projection(width)
        yield walks.people[held], {title: each.projected(held, kernel, bias) for title, each in tried.items()}


def _outcomes(trials: list[_Trial], usual: float, growth: float) -> tuple[np.ndarray, ...]:
    """For every probe of some trials: whether it is named, whether it is known, and whose it is."""
    parts = [(trial.named(usual, growth), trial.is_known, trial.people) for trial in trials]
    return tuple(np.concatenate(part) for part in zip(*parts, strict=True))


def _holds(trials: dict[str, list[_Trial]], usual: float, growth: float) -> bool:
    outcomes = (_outcomes(each, usual, growth) for each in trials.values())
    return all(1 - named[~known].mean() >= STRANGERS_REJECTED for named, known, _ in outcomes)


class Calibration(NamedTuple):
    """What `cross_validate` finds."""

    prior: cohort.Prior
    usual: float
    growth: float
    measurement: Measurement


def cross_validate(
    walks: Walks, stretches: np.ndarray, tracking: Tracking, width: int, quick: bool
) -> Calibration:
    """Set the prior and the threshold on development people. `stretches` are their `stretches_graph` rows."""
    folds = list(_folds(walks, stretches, conditions(walks, tracking), width, 2 if quick else FOLDS))
    priors = [
        cohort.measure_prior(tried["whole walks"].enrolled, np.unique(people, return_inverse=True)[1])
        for people, tried in folds
    ]
    noise, spread = np.mean([(each.noise, each.spread) for each in priors], axis=0)
    prior = cohort.Prior(noise=noise, spread=spread)
    rng, sizes = np.random.default_rng(0), (2, 3) if quick else (cohort.FEW_PEOPLE, MANY_PEOPLE)
    few, many = (
        {
            title: [
                _trial(tried[title], people, rng.choice(np.unique(people), size, replace=False), prior, first)
                for people, tried in folds
                for first in range(1 if quick else 75 // size)
            ]
            for title in folds[0][1]
        }
        for size in sizes
    )
    usual = next(step / 100 for step in range(2000) if _holds(few, step / 100, 0))
    growth = next((step / 100 for step in range(100) if _holds(many, usual, step / 100)), 1.0)

    figures = []
    for size, trials in zip(sizes, (few, many), strict=True):
        for title, each in trials.items():
            named, known, people = _outcomes(each, usual, growth)
            figures += share(f"known named among {size}", named[known], title, people[known])
            figures += share(f"strangers named among {size}", named[~known], title, people[~known])
    method = (
        f"Not the shipped weights, and the threshold was chosen on these figures. In each of {len(folds)} "
        f"folds of the {walks.count} development people, the projection is fitted on the others, and random "
        f"galleries of {sizes[0]} and {sizes[1]} people are enrolled, with {ENROLLED_WALKS} walks each "
        "unless stated. The highest score names the person. Other sensors are simulated from KGBD's walks. "
        "n counts the strangers' probes."
    )
    return Calibration(
        prior, usual, growth, Measurement(title="How the threshold was set", method=method, figures=figures)
    )
