"""What the age models answer."""

from dataclasses import dataclass

from zoo.inference.results import Result


@dataclass(frozen=True)
class Face:
    """One face. `box` is x0, y0, x1, y1 in upright pixels; `age` is in years."""

    box: tuple[float, ...]
    age: float
    group: str
    probabilities: dict[str, float]


@dataclass(frozen=True)
class AgeResult(Result):
    """A photo's faces from left to right. `dominant_face` indexes the large, central one, if any."""

    faces: list[Face]
    dominant_face: int | None

    def describe(self) -> str:
        """A line a face."""
        lines = [
            f"\n  age {face.age:3.0f}  group {face.group:<5} ({face.probabilities[face.group]:4.0%})"
            f"  box {' '.join(f'{edge:.0f}' for edge in face.box)}"
            for face in self.faces
        ]
        return f"{len(lines) or 'no'} face{'' if len(lines) == 1 else 's'}" + "".join(lines)
