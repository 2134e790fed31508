"""How well a gallery's own templates are recognised when each is left out, and a threshold from that."""

from dataclasses import dataclass

import numpy as np

from zoo.gallery.metric import Cosine
from zoo.gallery.people import turns
from zoo.gallery.store import Gallery
from zoo.metrics.intervals import bootstrap, share
from zoo.store.manifest import Figure

_SCORES_AT_ONCE = 20_000_000
_ROUNDS = 10  # the most times that something is fitted anew to measure a gallery


@dataclass(frozen=True)
class ProbeScores:
    """For each probe: its person, its score with their other templates, and its best with anyone else.

    That last score is what the probe would get as a stranger. A score that does not exist is -inf.
    """

    people: np.ndarray
    own: np.ndarray
    other: np.ndarray
    rival: np.ndarray  # whose `other` is
    right: np.ndarray  # whether the probe's own person came first

    @property
    def known(self) -> np.ndarray:
        """The probes whose person has another template."""
        return np.isfinite(self.own)

    def figures(self, threshold: float | None = None) -> list[Figure]:
        """Rank-1, and what a threshold does to known people and to strangers."""
        known, rivalled = self.known, np.isfinite(self.other)
        figures = share("rank-1", self.right[known & rivalled], groups=self.people[known & rivalled])
        if threshold is not None:
            figures += share(
                "known people named", (self.right & (self.own >= threshold))[known], groups=self.people[known]
            )
            figures += share(
                "strangers rejected", self.other[rivalled] < threshold, groups=self.people[rivalled]
            )
        return figures

    def open_set(self) -> list[Figure]:
        """The strangers rejected at the threshold that names 90% of the known probes."""
        rows = self.known & np.isfinite(self.other)
        columns = np.where(self.right, self.own, -np.inf)[rows], self.other[rows]
        name = "strangers rejected when 90% of the known are named"
        return bootstrap(name, rejected_at_90, *columns, groups=self.people[rows])

    @property
    def strangers_bound(self) -> float:
        """The least threshold at which at most 5% of the probes would pass as strangers."""
        return float(np.sort(self.other)[::-1][len(self.other) // 20] + 1e-4)

    def threshold(self, usual: float) -> float:
        """The `usual` threshold, lowered if it would miss over 5% of the known probes.

        Either way it is raised until at most 5% of the probes would pass as strangers.
        """
        own = np.sort(self.own[self.known])
        if len(own) >= 4:  # fewer say too little of how far a person's templates differ
            usual = min(usual, own[len(own) // 20] - 0.1 * own.std())
        return float(max(usual, self.strangers_bound))


def rejected_at_90(named: np.ndarray, strangers: np.ndarray) -> float:
    """The share of strangers under the highest threshold that 90% of the `named` scores reach."""
    return float(np.mean(strangers < np.sort(named)[len(named) // 10]))


def probe(gallery: Gallery, metric: Cosine, templates: np.ndarray, people: np.ndarray) -> ProbeScores:
    """The trial of templates that are not in the gallery. A stranger's person is -1."""
    keys = metric.person_keys(gallery.templates, gallery.people)
    step = max(_SCORES_AT_ONCE // len(gallery.names), 1)
    parts = []
    for start in range(0, len(templates), step):
        scores, whose = (
            np.array(metric.search(templates[start : start + step], keys)),
            people[start : start + step],
        )
        mine = np.arange(len(keys)) == whose[:, None]
        own = np.where(mine, scores, -np.inf).max(axis=1)
        scores[mine] = -np.inf
        parts.append((own, scores.max(axis=1), scores.argmax(axis=1)))
    own, other, rival = map(np.concatenate, zip(*parts, strict=True))
    return ProbeScores(people, own, other, rival, own > other)


def leave_one_out(gallery: Gallery, metric: Cosine, rows: np.ndarray) -> ProbeScores:
    """The trial of these rows of the gallery itself."""
    templates, people = gallery.templates[rows], gallery.people[rows]
    trial, counts = probe(gallery, metric, templates, people), gallery.counts[people, None].astype(np.float32)
    rest = (gallery.means[people] * counts - templates) / np.maximum(counts - 1, 1)
    own = np.where(counts[:, 0] > 1, metric.paired(templates, rest), -np.inf)
    return ProbeScores(people, own, trial.other, trial.rival, own > trial.other)


def held_out_rounds(gallery: Gallery) -> np.ndarray:
    """For each template, the round in which it is held out, or -1 if it is its person's only one."""
    return np.where(gallery.counts[gallery.people] > 1, turns(gallery.people) % _ROUNDS, -1)
