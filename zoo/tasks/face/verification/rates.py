"""From impostors' scores to the threshold for a false-accept rate."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import BaseModel, Field
from scipy.special import ndtri

from zoo.errors import ModelError

ERRORS_NEEDED = 10  # a rate is supported where the pairs hold this many false accepts at it
_HIGHEST_RATE = 0.5


def require_rate(rate: float) -> float:
    """The rate, if it is one."""
    if not isinstance(rate, int | float) or not 1e-12 <= rate <= _HIGHEST_RATE:
        raise ModelError(f"A rate is a share from 1e-12 to {_HIGHEST_RATE}, such as 0.001; got {rate}.")
    return rate


class Tail(BaseModel):
    """The upper tail of impostors' scores: the score that each of some falling rates of them exceed."""

    pairs: int
    rates: list[float] = Field(min_length=2)
    scores: list[float] = Field(min_length=2)
    slices: int = 1  # of the population, where this is the worst of their tails
    trusted: float = 0.0  # below this rate, pairs that are in truth of one person would set the threshold

    @classmethod
    def of(cls, scores: np.ndarray, trusted: float = 0.0) -> Self:
        """The tail of these impostor pairs' scores."""
        rates = np.geomspace(_HIGHEST_RATE, min(max(ERRORS_NEEDED / len(scores), trusted), 0.05), 40)
        return cls(
            pairs=len(scores),
            rates=rates.tolist(),
            scores=np.quantile(scores, 1 - rates).tolist(),
            trusted=trusted,
        )

    @classmethod
    def worst(cls, tails: Sequence[Self]) -> Self:
        """At each rate, the highest of these tails' thresholds. It supports what all of them do."""
        rates = min((tail.rates for tail in tails), key=min)
        scores = [max(tail.threshold(rate) for tail in tails) for rate in rates]
        return cls(
            pairs=min(tail.pairs for tail in tails),
            rates=rates,
            scores=scores,
            slices=len(tails),
            trusted=max(tail.trusted for tail in tails),
        )

    @property
    def lowest(self) -> float:
        """The lowest rate that was measured."""
        return max(ERRORS_NEEDED / self.pairs, self.trusted)

    def supports(self, rate: float) -> bool:
        """Whether there were pairs enough to measure this rate."""
        return rate >= self.lowest

    def threshold(self, rate: float) -> float:
        """Below the known rates, the last of the tail goes on as a normal distribution's would."""
        known, wanted = -ndtri(self.rates), -ndtri(rate)
        slope = np.polyfit(known[len(known) // 2 :], self.scores[len(known) // 2 :], 1)[0]
        return float(np.interp(wanted, known, self.scores) + slope * max(wanted - known[-1], 0))

    def describe(self, rate: float) -> str:
        """What a threshold for this rate rests on."""
        pairs = f"{self.pairs:,} impostor pairs"
        where = f"in the worst of {self.slices} groups of people, " if self.slices > 1 else ""
        if self.supports(rate):
            return f"{where}measured on {pairs}{' or more each' if where else ''}"
        return f"{where}EXTRAPOLATED: its {pairs} support rates down to {self.lowest:.2g}"
