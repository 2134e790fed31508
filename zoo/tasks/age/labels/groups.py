"""Age groups: the paper's five, or the user's own."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from zoo.errors import ModelError

OLDEST = 100  # the networks count everyone older as this
_COLOURS = ("#f0e442", "#e69f00", "#56b4e9", "#3cc9a0", "#e79ac5", "#ff8a65", "#b39ddb", "#c5e1a5")
_GROUP = re.compile(r"(\d{1,3})\s*(?:(\+|plus)|(?:[-\u2010-\u2015]|to)\s*(\d{1,3}))?")


def _span(text: str) -> tuple[int, int]:
    if not (match := _GROUP.fullmatch(text.strip().casefold())):
        raise ModelError(f"An age group is written as 0-17 or 18+; got {text!r}.")
    first, last = int(match[1]), OLDEST if match[2] else int(match[3] or match[1])
    if first > OLDEST:
        raise ModelError(
            f"The models count everyone over {OLDEST} as {OLDEST}, so no group can start at {first}."
        )
    if last < first:
        raise ModelError(f"The age group {text.strip()!r} ends before it starts.")
    return first, min(last, OLDEST)


@dataclass(frozen=True)
class Groups:
    """Groups that cover every age once, given by their youngest ages."""

    starts: tuple[int, ...]

    @classmethod
    def parse(cls, written: str | Sequence[str]) -> Self:
        """The groups in "0-17,18+" or ["0-17", "18+"]. Raises ModelError at a gap or an overlap."""
        parts = re.split("[,;]", written) if isinstance(written, str) else written
        if not isinstance(parts, Sequence):
            raise ModelError(f"Age groups are written as 0-17,18+; got {written!r}.")
        spans = sorted(_span(str(part)) for part in parts if str(part).strip())
        for (_, end), (start, stop) in itertools.pairwise([(-1, -1), *spans, (OLDEST + 1, OLDEST + 1)]):
            if start <= end:
                raise ModelError(f"The age groups overlap: two of them hold the age {start}.")
            if start > end + 1:
                missing = f"{end + 1}+" if stop > OLDEST else f"{end + 1}-{start - 1}"
                raise ModelError(f"The age groups have a gap: none of them holds {missing}.")
        if len(spans) < 2:
            raise ModelError("Give at least two age groups, such as 0-17,18+.")
        return cls(tuple(start for start, _ in spans))

    @cached_property
    def spans(self) -> np.ndarray:
        """Each group's youngest and oldest age: (groups, 2)."""
        return np.column_stack([self.starts, np.array([*self.starts[1:], OLDEST + 1]) - 1])

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Such as ("0-17", "18+")."""
        return (*(f"{first}-{last}" for first, last in self.spans[:-1]), f"{self.starts[-1]}+")

    @cached_property
    def membership(self) -> np.ndarray:
        """1 where a year is in a group: (years, groups)."""
        return np.eye(len(self.starts), dtype=np.float32)[self.index(np.arange(OLDEST + 1))]

    def index(self, age: ArrayLike) -> np.ndarray:
        """The group of each age, in completed years: 10.9 is still 10."""
        return np.searchsorted(self.starts[1:], np.asarray(age), side="right")

    def colour(self, name: str) -> str:
        """The colour that a group is drawn in. Grey for a name that is none of them."""
        return _COLOURS[self.names.index(name) % len(_COLOURS)] if name in self.names else "#cccccc"


PAPER_GROUPS = Groups((0, 11, 21, 36, 55))
GROUPS, SPANS, MEMBERSHIP = PAPER_GROUPS.names, PAPER_GROUPS.spans, PAPER_GROUPS.membership
group_index = PAPER_GROUPS.index
