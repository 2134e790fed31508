"""One steady age from many looks at a face."""

import math
from dataclasses import dataclass, field

import cv2
import numpy as np

from zoo.tasks.age.labels.groups import GROUPS, MEMBERSHIP, OLDEST, SPANS

MIN_WIDTH = 24  # pixels; a narrower face is not judged
UNKNOWN = "unknown"
_FULL_WIDTH = 64  # past this, more pixels add little
_LEAD = 0.1  # by how much another group must be likelier to take over
_LEAST_OVERLAP = 0.1


def face_quality(crop: np.ndarray, box: np.ndarray, landmarks: np.ndarray) -> float:
    """How much a look counts, up to 1: less for a small, turned or blurred face."""
    eyes = landmarks[1] - landmarks[0]
    turn = abs((landmarks[2] - landmarks[0]) @ eyes / max(eyes @ eyes, 1e-6) - 0.5)
    grey = cv2.resize(cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY), (48, 48), interpolation=cv2.INTER_AREA)
    detail = cv2.Laplacian(grey, cv2.CV_32F).std() / (grey.std() + 4)
    size = min((box[2] - box[0]) / _FULL_WIDTH, 1)
    return max(float(size**2 * np.exp(-((turn / 0.35) ** 2)) * min(detail / 0.5, 1) ** 2), 1e-4)


@dataclass
class Person:
    """What is known of a track's age: the mean of its looks' distributions, weighted by quality."""

    track: int
    looks: int = 0
    due: float = 0.0  # the time of its next look
    group: str = UNKNOWN
    announced: bool = False
    best_crop: np.ndarray | None = None
    _total: np.ndarray = field(default_factory=lambda: np.zeros(OLDEST + 1))
    _best_quality: float = 0.0
    _doubts: int = 0

    @property
    def years(self) -> np.ndarray:
        """The pooled distribution over years."""
        return self._total / self._total.sum()

    @property
    def probabilities(self) -> np.ndarray:
        """The pooled probability of each group."""
        return self.years @ MEMBERSHIP

    @property
    def age(self) -> float:
        """The pooled median, moved into the group if it lies outside."""
        median = np.interp(0.5, np.cumsum([0, *self.years]), np.arange(OLDEST + 2)) - 0.5
        return float(np.clip(median, *SPANS[GROUPS.index(self.group)]))

    def add(self, years: np.ndarray, quality: float, time: float, crop: np.ndarray | None = None) -> bool:
        """Take in a look. False means someone else: it is the second in a row at a far different age."""
        if (
            self.looks >= 3
            and quality > self._best_quality / 3
            and np.sqrt(years * self.years).sum() < _LEAST_OVERLAP
        ):
            self._doubts += 1
            return self._doubts < 2
        self._total, self.looks, self._doubts = self._total + quality * years, self.looks + 1, 0
        # Tracks share these moments, so that their faces are judged in one batch.
        period = 0.1 * 2 ** min(self.looks // 3, 3)
        self.due = (math.floor(time / period + 0.25) + 1) * period - 1e-3
        if quality > self._best_quality:
            self._best_quality, self.best_crop = quality, crop
        chances = self.probabilities
        if self.group == UNKNOWN or chances.max() > chances[GROUPS.index(self.group)] + _LEAD:
            self.group = GROUPS[chances.argmax()]
        return True
