"""What the age models answer."""

from dataclasses import dataclass

from zoo.inference.results import Result


@dataclass(frozen=True)
class Face:
    """One face. `box` is x0, y0, x1, y1 in upright pixels; `age` is in years.

    `interval` holds the true age of 80% of faces. An export of soma-zoo 0.1 gives none.
    """

    box: tuple[float, ...]
    age: float
    group: str
    probabilities: dict[str, float]
    interval: tuple[float, ...] | None = None

    def describe(self) -> str:
        """Its age, group and place."""
        between = "  80%: {:.0f} to {:.0f}".format(*self.interval) if self.interval else ""
        return (
            f"age {self.age:3.0f}  group {self.group:<5} ({self.probabilities[self.group]:4.0%})"
            f"  box {' '.join(f'{edge:.0f}' for edge in self.box)}{between}"
        )


@dataclass(frozen=True)
class AgeResult(Result):
    """A photo's faces from left to right. `dominant_face` indexes the large, central one, if any."""

    faces: list[Face]
    dominant_face: int | None

    def describe(self) -> str:
        """A line a face."""
        lines = [f"\n  {face.describe()}" for face in self.faces]
        return f"{len(lines) or 'no'} face{'' if len(lines) == 1 else 's'}" + "".join(lines)
