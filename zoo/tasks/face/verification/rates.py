"""From impostors' scores to the threshold for a false-accept rate."""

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

    @classmethod
    def of(cls, scores: np.ndarray) -> Self:
        """The tail of these impostor pairs' scores."""
        rates = np.geomspace(_HIGHEST_RATE, min(ERRORS_NEEDED / len(scores), 0.05), 40)
        return cls(pairs=len(scores), rates=rates.tolist(), scores=np.quantile(scores, 1 - rates).tolist())

    def supports(self, rate: float) -> bool:
        """Whether there were pairs enough to measure this rate."""
        return rate * self.pairs >= ERRORS_NEEDED

    def threshold(self, rate: float) -> float:
        """Below the known rates, the last of the tail goes on as a normal distribution's would."""
        known, wanted = -ndtri(self.rates), -ndtri(rate)
        slope = np.polyfit(known[len(known) // 2 :], self.scores[len(known) // 2 :], 1)[0]
        return float(np.interp(wanted, known, self.scores) + slope * max(wanted - known[-1], 0))

    def describe(self, rate: float) -> str:
        """What a threshold for this rate rests on."""
        if self.supports(rate):
            return f"measured on {self.pairs:,} impostor pairs"
        return (
            f"EXTRAPOLATED: its {self.pairs:,} impostor pairs support rates down to "
            f"{ERRORS_NEEDED / self.pairs:.2g}"
        )
