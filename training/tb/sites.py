"""The sites that have both TB and normal films, and the splits that leave one of them out."""

import itertools
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from training.tb.study import Study
from zoo.data.examples import Example
from zoo.data.splits import stable_fraction
from zoo.data.tables import read_table

SITES = ("Montgomery", "Shenzhen", "Sakha")
TEST_SHARE = 0.15


def sakha_films(data: Path) -> list[Example]:
    """The Sakha-TB films among those of `data / "films"`."""
    columns = {name: (name,) for name in ("path", "label", "site", "patient")}
    return [
        Example(row.file("path"), int(row.cells["label"] == "tb"), row.cells["patient"], {"site": "Sakha"})
        for row in read_table(data / "films" / "labels.csv", columns, required=tuple(columns))
        if row.cells["site"] == "sakha"
    ]


@dataclass(frozen=True)
class Sites(Study):
    """The films of `SITES`. A fixed share of the patients is never trained on or used for a choice."""

    @classmethod
    def read(cls, data: Path, work: Path, quick: bool) -> Self:
        """The NLM's films and Sakha's; for a quick run, eight of each site and label."""
        nlm, sakha = Study.read(data, work, quick).examples, sorted(sakha_films(data), key=lambda e: e.label)
        if quick:
            sakha = [
                e
                for _, films in itertools.groupby(sakha, lambda e: e.label)
                for e in itertools.islice(films, 8)
            ]
        # A patient is named by their first film, so the split does not depend on which other films there are.
        return cls(
            data, work, quick, [*(replace(e, person=nlm[int(str(e.person))].path.stem) for e in nlm), *sakha]
        )

    @property
    def patients(self) -> np.ndarray:
        """Each film's patient."""
        return np.array([str(example.person) for example in self.examples])

    @property
    def is_test(self) -> np.ndarray:
        """Which films are kept for the last test."""
        return np.array([stable_fraction(patient) < TEST_SHARE for patient in self.patients])

    def leaving_out(self, site: str) -> tuple[np.ndarray, np.ndarray]:
        """The other sites' films to train on, and this site's to judge a choice by."""
        free, left_out = ~self.is_test, self.sites == site
        return np.flatnonzero(free & ~left_out), np.flatnonzero(free & left_out)
