"""The NLM's films, and their patients."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from zoo.data.examples import Example
from zoo.data.splits import join_groups, stratified_split
from zoo.learning.loop import Schedule
from zoo.tasks.tb.data import labelled_films
from zoo.tasks.tb.films.nlm import NlmRecords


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
