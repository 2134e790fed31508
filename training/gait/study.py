"""The walks, their split, and the models before training."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np

from zoo import registry
from zoo.data.examples import Example, read_examples
from zoo.gallery.enrol import distinct
from zoo.gallery.people import person_numbers, turns
from zoo.store.manifest import Manifest, Terms
from zoo.tasks.gait.data import read_walk
from zoo.tasks.gait.model import GaitModel

M = TypeVar("M", bound=GaitModel)

TEST_PEOPLE, ENROLLED_WALKS = 30, 3

_SUMMARIES = {
    "gait-embed": "Who is walking, from a 3D skeleton.",
    "gait-ols": "Who is walking, by the OLS and SVM of Sahak et al. (2020).",
}
_LIMITS = [
    "It names only people whom you enroll. Not for access control, policing or any decision about a person.",
    "A person's walks in both data sets come from one room and one sensor, and show no change of shoes, "
    "clothes or load. Expect less across days. Enroll with the sensor and the view that you will predict "
    "with.",
    "A short walk says much less than a long one, and is more often called a stranger's.",
    "It was trained on Kinect v1, and measured on v1 and v2. No real recording of Azure Kinect or of a pose "
    "estimator was tried, and no child.",
    "The threshold is set for five or more people. Fewer show too little of how a new sensor's people "
    "differ.",
    "Both test sets were scored twice. The first score named too many strangers, so the scoring was revised "
    "and the threshold set again on harder simulations of other people. The test figures may be a little "
    "hopeful.",
]
_DATA = [
    "KGBD (Andersson and Araujo, AAAI 2015): Kinect v1, a semicircle and back. The published set has 164 "
    "people; the shipped weights used a part of it, rounded to millimetres. The model holds no one's "
    "template.",
    "For testing only: the University of Calgary's walks (Kozlow, Abid and Yanushkevich, IEEE SSCI 2017), "
    "Kinect v2, toward the sensor. Of its 12 people, two have the same files, and count as one.",
]
_TERMS = Terms(
    licence="LicenseRef-NonCommercial-Research",
    text="Trained on KGBD, which states no licence. The weights are for non-commercial research only.",
)


def untrained(kind: type[M], name: str, config: dict[str, Any] | None = None, **settings: Any) -> M:
    """A model with these builder's arguments and settings, and its card's fixed text."""
    draft = Manifest(
        name=name,
        architecture=name,
        summary=_SUMMARIES[name],
        settings=settings,
        limits=_LIMITS,
        data=_DATA,
        terms=[_TERMS],
    )
    return kind(draft, {}, registry.build(name, **config or {}))


@dataclass(frozen=True)
class Walks:
    """Walks in the order of their people, each read once."""

    examples: list[Example]
    frames: list[np.ndarray]
    people: np.ndarray  # numbered from 0

    @classmethod
    def read(cls, folder: Path, model: GaitModel, most: int | None = None) -> Self:
        """The walks in a folder of people's folders. As in `enroll`, a copy of a file is left out."""
        examples = distinct(read_examples(folder, model.find_people)[:most], model.gallery)[0]
        return cls(
            examples, [read_walk(example.path).frames for example in examples], person_numbers(examples)
        )

    def where(self, chosen: np.ndarray) -> Self:
        """Some of the walks, with their people numbered anew."""
        rows = np.flatnonzero(chosen).tolist()
        people = np.unique(self.people[rows], return_inverse=True)[1]
        return type(self)([self.examples[row] for row in rows], [self.frames[row] for row in rows], people)

    @property
    def count(self) -> int:
        """How many people there are."""
        return int(self.people.max()) + 1

    @property
    def early(self) -> np.ndarray:
        """The walks that are enrolled: each person's first."""
        return turns(self.people) < ENROLLED_WALKS

    @property
    def last(self) -> np.ndarray:
        """Each person's last walk."""
        return np.r_[self.people[1:] != self.people[:-1], True]
