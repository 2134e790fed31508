"""What the shape model answers."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from zoo.gallery.results import Match


@dataclass(frozen=True)
class ShapeResult(Match):
    """`points` is the neutral shape, in the input's pose, units and order. `missing` were filled in.

    For a raw scan, `points` are those of the model's mesh, `registered` is that mesh as it was fitted to the
    scan, and `residual` is the fit's distance from the scan, in the scan's units. Otherwise those are None.
    """

    expression: str
    missing: int
    points: np.ndarray = field(repr=False, compare=False)
    residual: float | None = None
    registered: np.ndarray | None = field(default=None, repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        """All but the points, which `--out` writes."""
        return {
            name: value for name, value in super().to_dict().items() if name not in ("points", "registered")
        }

    def describe(self) -> str:
        """The expression, and who it is."""
        filled = f", {self.missing} missing point(s) filled in" * bool(self.missing)
        fitted = "" if self.residual is None else f", registered with a residual of {self.residual:.3g}"
        return f"{self.expression}{filled}{fitted}" + f"; {super().describe()}" * (self.score is not None)
