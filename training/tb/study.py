"""The films, their patients, and the splits, all fixed before any training."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from zoo.data.examples import Example
from zoo.data.splits import join_groups, stratified_split
from zoo.learning.loop import Schedule
from zoo.tasks.tb.data import labelled_films
from zoo.tasks.tb.films.nlm import NlmRecords

VALIDATION_SHARE = 0.2


class Fold(NamedTuple):
    """Row numbers. Settings, calibration and thresholds may use `validation`, never `test`."""

    name: str
    training: np.ndarray
    validation: np.ndarray
    test: np.ndarray


def patients(examples: Sequence[Example]) -> np.ndarray:
    """Each film's patient.

    Montgomery's readings describe follow-up films that they do not link, so its TB films of one
    sex and of ages at most a year apart also count as one patient.
    """
    records = NlmRecords()
    suspects = [
        (row, sex, int(age.rstrip("Yy")))
        for row, example in enumerate(examples)
        if example.label and example.attributes.get("site") == "Montgomery"
        for sex, age, _ in [records.record(example.path)]
        if age
    ]
    pairs = [
        (a[0], b[0]) for a, b in itertools.combinations(suspects, 2) if a[1] == b[1] and abs(a[2] - b[2]) <= 1
    ]
    return join_groups([example.person for example in examples], pairs)


@dataclass(frozen=True)
class Study:
    """One run's data and working folder."""

    data: Path
    work: Path
    quick: bool
    examples: list[Example]

    @classmethod
    def read(cls, data: Path, work: Path, quick: bool) -> Self:
        """The films below `data / "tb"`; for a quick run, eight of each site and label."""
        examples = list(labelled_films(data / "tb"))
        if quick:
            kinds = itertools.groupby(examples, lambda example: (example.attributes["site"], example.label))
            examples = [example for _, films in kinds for example in itertools.islice(films, 8)]
        people = patients(examples)
        return cls(
            data, work, quick, [replace(e, person=str(p)) for e, p in zip(examples, people, strict=True)]
        )

    @property
    def paths(self) -> list[Path]:
        """The films' files."""
        return [example.path for example in self.examples]

    @property
    def truth(self) -> np.ndarray:
        """1 for TB, 0 for none."""
        return np.array([example.label for example in self.examples])

    @property
    def sites(self) -> np.ndarray:
        """Each film's site."""
        return np.array([example.attributes["site"] for example in self.examples])

    def schedule(self, schedule: Schedule) -> Schedule:
        """The schedule, cut to one epoch in a quick run."""
        return replace(schedule, epochs=1) if self.quick else schedule

    def split(self, rows: np.ndarray, shares: Sequence[float]) -> list[np.ndarray]:
        """Split `rows` by patient, keeping the mix of sites and labels."""
        people = np.array([int(self.examples[row].person or 0) for row in rows])
        parts = stratified_split(people, np.char.add(self.sites, self.truth.astype(str))[rows], shares)
        return [rows[parts == part] for part in range(len(shares))]

    def fold(self, name: str, test: np.ndarray) -> Fold:
        """The fold with these test films. A fifth of the rest validates."""
        rest = np.setdiff1d(np.arange(len(self.examples)), test)
        training, validation = self.split(rest, [1 - VALIDATION_SHARE, VALIDATION_SHARE])
        return Fold(name, training, validation, test)

    def folds(self, count: int) -> list[Fold]:
        """Cross-validation over both sites pooled; two folds in a quick run."""
        count = 2 if self.quick else count
        tests = self.split(np.arange(len(self.examples)), [1 / count] * count)
        return [self.fold(f"{number}-of-{count}", test) for number, test in enumerate(tests, 1)]

    @property
    def new_site(self) -> Fold:
        """Trained on Shenzhen, tested on Montgomery."""
        return self.fold("new-site", np.flatnonzero(self.sites == "Montgomery"))

    @property
    def shipped(self) -> Fold:
        """The split of the shipped classifiers, which has no test films."""
        return self.fold("shipped", np.zeros(0, int))
