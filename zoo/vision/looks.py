"""Looks at a tracked face: when to take one, and how much it counts."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np

_FULL_WIDTH = 64  # past this, more pixels add little


def face_quality(crop: np.ndarray, box: np.ndarray, landmarks: np.ndarray) -> float:
    """How much a look counts, up to 1: less for a small, turned or blurred face."""
    eyes = landmarks[1] - landmarks[0]
    turn = abs((landmarks[2] - landmarks[0]) @ eyes / max(eyes @ eyes, 1e-6) - 0.5)
    grey = cv2.resize(cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY), (48, 48), interpolation=cv2.INTER_AREA)
    detail = cv2.Laplacian(grey, cv2.CV_32F).std() / (grey.std() + 4)
    size = min((box[2] - box[0]) / _FULL_WIDTH, 1)
    return max(float(size**2 * np.exp(-((turn / 0.35) ** 2)) * min(detail / 0.5, 1) ** 2), 1e-4)


class Look(NamedTuple):
    """What a model made of a face in one frame, such as an embedding."""

    values: np.ndarray
    quality: float
    time: float
    crop: np.ndarray | None = None


@dataclass
class Person(ABC):
    """The looks at one track, pooled as a task sees fit."""

    track: int
    looks: int = field(default=0, init=False)
    due: float = field(default=0.0, init=False)  # the time of its next look
    best_crop: np.ndarray | None = field(default=None, init=False)
    _best_quality: float = field(default=0.0, init=False)
    _doubts: int = field(default=0, init=False)

    @abstractmethod
    def pool(self, look: Look) -> None:
        """Take in a look at this person."""

    @abstractmethod
    def contradicts(self, look: Look) -> bool:
        """Whether a look seems to be at someone else."""

    def jump(self) -> None:
        """Hear that the face was out of view, or has changed at once. It waits for its next look as usual."""
        return

    def is_good(self, look: Look) -> bool:
        """Whether a look is not much worse than the best so far."""
        return look.quality > self._best_quality / 3

    def add(self, look: Look) -> bool:
        """Take in a look. False means someone else: it is the second in a row that contradicts the others."""
        if self.contradicts(look):
            self._doubts += 1
            return self._doubts < 2
        self.looks, self._doubts = self.looks + 1, 0
        # Tracks share these moments, so that their faces are judged in one batch.
        period = 0.1 * 2 ** min(self.looks // 3, 3)
        self.due = (math.floor(look.time / period + 0.25) + 1) * period - 1e-3
        if look.quality > self._best_quality:
            self._best_quality, self.best_crop = look.quality, look.crop
        self.pool(look)
        return True
