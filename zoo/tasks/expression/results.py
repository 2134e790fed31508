"""What the shape model answers."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from zoo.gallery.results import Match


@dataclass(frozen=True)
class ShapeResult(Match):
    """`points` is the neutral shape, in the input's pose, units and order. `missing` were filled in."""

    expression: str
    missing: int
    points: np.ndarray = field(repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        """All but the points, which `--out` writes."""
        return {name: value for name, value in super().to_dict().items() if name != "points"}

    def describe(self) -> str:
        """The expression, and who it is."""
        filled = f", {self.missing} missing point(s) filled in" * bool(self.missing)
        return f"{self.expression}{filled}" + f"; {super().describe()}" * (self.score is not None)
