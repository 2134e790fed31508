"""One steady name from many looks at a face.

The looks' scores are averaged, not their embeddings. A mean embedding has less noise, so it scores higher
against strangers too, and the threshold for photos would not hold for it. And since each new look is
another chance to pass by luck, the looks' standard deviation is taken off their mean.
"""

from dataclasses import dataclass, field

import numpy as np
import tensorflow as tf

from zoo.gallery.metric import Cosine
from zoo.vision.looks import Look, Person

MIN_LOOKS = 3  # before a track is named
BEST_LOOKS = 5  # that are pooled


@dataclass(frozen=True)
class Roster:
    """The people who can be named, and the scores that decide."""

    names: list[str]
    keys: tf.Tensor
    metric: Cosine
    threshold: float  # from which a track is named
    same_face: tuple[float, float]  # under which a poor look, and a good one, is at someone else


@dataclass
class NamedPerson(Person):
    """Who a track is. Once it has a name, it keeps it."""

    roster: Roster
    identity: str | None = None
    score: float | None = None  # with that person, or else with the nearest
    announced: bool = False
    _best: list[Look] = field(default_factory=list)
    _place: int | None = None  # of the name in the roster

    def jump(self) -> None:
        """Someone else may have taken the face's place: look at once, and let that look decide."""
        self.due, self._doubts = 0.0, 1

    def contradicts(self, look: Look) -> bool:
        """Whether a look is no more like the track's best than two people's photos are."""
        if not self._best:
            return False
        metric, best = self.roster.metric, np.stack([kept.values for kept in self._best])
        likeness = np.mean(metric.search(look.values[None], metric.keys(best)))
        return bool(likeness < self.roster.same_face[self.is_good(look)])

    def pool(self, look: Look) -> None:
        self._best = sorted([*self._best, look], key=lambda kept: -kept.quality)[:BEST_LOOKS]
        each = self.roster.metric.search(np.stack([kept.values for kept in self._best]), self.roster.keys)
        weights = [kept.quality for kept in self._best]
        means = np.average(each, 0, weights)
        scores = means - np.sqrt(np.average((each - means) ** 2, 0, weights))
        nearest = int(scores.argmax())
        if self._place is None and self.looks >= MIN_LOOKS and scores[nearest] >= self.roster.threshold:
            self._place, self.identity = nearest, self.roster.names[nearest]
        self.score = round(float(scores[nearest if self._place is None else self._place]), 5)
