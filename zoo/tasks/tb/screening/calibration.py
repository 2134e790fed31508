"""From the networks' scores to a calibrated probability, and the threshold for a sensitivity."""

import math
from typing import Literal, Self

import numpy as np
import tensorflow as tf
from pydantic import BaseModel, Field

from zoo.errors import ModelError

Vote = Literal["soft", "majority"]

MIN_EACH = 10  # films with TB, and films without
_EDGE = 1e-6


def vote(members: tf.Tensor, kind: Vote) -> tf.Tensor:
    """One logit for each row of the members' probabilities.

    A majority passes a threshold exactly when their median does, so the median is their score.
    """
    members = tf.cast(members, tf.float64)
    pooled = tf.reduce_mean(members, 1) if kind == "soft" else tf.sort(members, 1)[:, members.shape[1] // 2]
    return tf.math.log((pooled + _EDGE) / (1 - pooled + _EDGE))


def _misses(positives: int, sensitivity: float) -> int:
    return math.floor((positives + 1) * (1 - sensitivity) + 1e-9)


def require_sensitivity(sensitivity: float) -> float:
    """The sensitivity, if it is one."""
    if not isinstance(sensitivity, int | float) or not 0.5 <= sensitivity < 1:
        raise ModelError(f"A sensitivity is at least 0.5 and below 1, such as 0.95; got {sensitivity}.")
    return sensitivity


def positives_needed(sensitivity: float) -> int:
    """The fewest TB films that can support a threshold for this sensitivity."""
    return max(MIN_EACH, math.ceil(sensitivity / (1 - sensitivity) - 1e-9))


def shortfall(truth: np.ndarray, sensitivity: float) -> str:
    """What these labels lack for setting a threshold, or nothing."""
    positives, negatives, needed = int(truth.sum()), int((truth == 0).sum()), positives_needed(sensitivity)
    if positives >= needed and negatives >= MIN_EACH:
        return ""
    return (
        f"{needed} films with TB and {MIN_EACH} without, to set a threshold for {sensitivity * 100:g}% "
        f"sensitivity; there are {positives} and {negatives}"
    )


class Calibration(BaseModel):
    """Platt scaling, and the calibrated probabilities of the TB films that it was fitted on."""

    slope: float
    intercept: float
    positives: list[float] = Field(min_length=1)  # rising

    @classmethod
    def fit(cls, logits: np.ndarray, truth: np.ndarray) -> Self:
        """Fit on held-out films, with Platt's softened labels so that a clean split stays finite."""
        from sklearn.linear_model import LogisticRegression

        positives, negatives = truth.sum(), len(truth) - truth.sum()
        soft = np.where(truth, (positives + 1) / (positives + 2), 1 / (negatives + 2))
        line = LogisticRegression(C=1e4, max_iter=1000).fit(
            np.tile(logits, 2)[:, None], np.repeat([1, 0], len(truth)), np.concatenate([soft, 1 - soft])
        )
        fitted = cls(slope=line.coef_[0, 0], intercept=line.intercept_[0], positives=[0.0])
        # Rounded down, so that the film at the threshold is still caught after float error.
        rounded = np.floor(fitted.probability(logits[truth == 1]).numpy() * 1e5 - 0.5).clip(0) / 1e5
        fitted.positives = sorted(rounded.tolist())
        return fitted

    def probability(self, logits: tf.Tensor) -> tf.Tensor:
        """The calibrated probabilities."""
        return tf.cast(tf.sigmoid(self.slope * tf.cast(logits, tf.float64) + self.intercept), tf.float32)

    def threshold(self, sensitivity: float) -> float:
        """The highest threshold whose expected sensitivity on new films is at least this.

        A new TB film falls below the k-th lowest of n known ones with probability k / (n + 1).
        """
        count = len(self.positives)
        if (k := _misses(count, require_sensitivity(sensitivity))) < 1:
            raise ModelError(
                f"The threshold was set on {count} TB films, which support a sensitivity of up to "
                f"{math.floor(count / (count + 1) * 1000) / 1000}; got {sensitivity}. Calibrate on more "
                "films."
            )
        return self.positives[k - 1]
