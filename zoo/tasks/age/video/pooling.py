"""One steady age from many looks at a face."""

from dataclasses import dataclass, field

import numpy as np

from zoo.tasks.age.labels.groups import OLDEST, PAPER_GROUPS, Groups
from zoo.vision.looks import Look, Person

UNKNOWN = "unknown"
_LEAD = 0.1  # by how much another group must be likelier to take over
_LEAST_OVERLAP = 0.1


@dataclass
class AgedPerson(Person):
    """What is known of a track's age: the mean of its looks' distributions, weighted by quality."""

    groups: Groups = PAPER_GROUPS
    group: str = UNKNOWN
    age: float | None = None  # the pooled median, moved into the group if it lies outside
    probabilities: dict[str, float] | None = None
    announced: bool = False
    _total: np.ndarray = field(default_factory=lambda: np.zeros(OLDEST + 1))

    @property
    def years(self) -> np.ndarray:
        """The pooled distribution over years."""
        return self._total / self._total.sum()

    def contradicts(self, look: Look) -> bool:
        """Whether a good look gives a far different age."""
        settled = self.looks >= 3 and self.is_good(look)
        return settled and np.sqrt(look.values * self.years).sum() < _LEAST_OVERLAP

    def pool(self, look: Look) -> None:
        self._total = self._total + look.quality * look.values
        names, chances = self.groups.names, self.years @ self.groups.membership
        self.probabilities = dict(zip(names, chances.round(6).tolist(), strict=True))
        if self.age is None or chances.max() > self.probabilities[self.group] + _LEAD:
            self.group = names[chances.argmax()]
        median = np.interp(0.5, np.cumsum([0, *self.years]), np.arange(OLDEST + 2)) - 0.5
        self.age = round(float(np.clip(median, *self.groups.spans[names.index(self.group)])), 2)
