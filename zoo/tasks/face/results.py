"""What the face models answer."""

from dataclasses import dataclass, field
from typing import Any

from zoo.inference.results import Failure, Result

Box = tuple[float, ...]


@dataclass(frozen=True)
class _OfPair(Result):
    a: str
    b: str

    def to_dict(self) -> dict[str, Any]:
        """With `a` and `b` in place of `input`."""
        fields = super().to_dict()
        del fields["input"]
        return {"a": fields.pop("a"), "b": fields.pop("b"), **fields}


@dataclass(frozen=True)
class PairFailure(Failure, _OfPair):
    """Two photos that could not be compared."""


@dataclass(frozen=True)
class PairResult(_OfPair):
    """`same` where `score` reaches `threshold`, which is set for `false_accept_rate`.

    `extrapolated` marks a rate lower than the validation pairs could show. The boxes are the faces used.
    After a change of weights, and until `calibrate`, there is no threshold, and `same` is None.
    """

    same: bool | None
    score: float
    threshold: float | None
    false_accept_rate: float | None
    extrapolated: bool
    a_box: Box
    b_box: Box

    def describe(self) -> str:
        """The call and what it rests on."""
        if self.threshold is None or self.false_accept_rate is None:
            return f"uncalibrated (score {self.score:.3f}, no threshold)"
        rate = f"{self.false_accept_rate * 100:g}% false accepts{', extrapolated' * self.extrapolated}"
        call = "same person" if self.same else "not matched"
        return f"{call} (score {self.score:.3f}, threshold {self.threshold:.3f} for {rate})"


@dataclass(frozen=True)
class NamedFace:
    """One face. `identity` is None for a stranger. Only with no one enrolled is there an `embedding`."""

    box: Box
    identity: str | None
    score: float | None
    embedding: list[float] | None = field(default=None, repr=False)

    @property
    def label(self) -> str:
        """The name and the score."""
        return "face" if self.score is None else f"{self.identity or 'stranger'} ({self.score:.2f})"


@dataclass(frozen=True)
class FacesResult(Result):
    """A photo's faces, from left to right."""

    faces: list[NamedFace]

    def describe(self) -> str:
        """A line a face."""
        lines = [
            f"\n  {face.label}  box {' '.join(f'{edge:.0f}' for edge in face.box)}" for face in self.faces
        ]
        hint = "; `zoo enroll` makes a model that names them" * any(f.score is None for f in self.faces)
        return f"{len(lines) or 'no'} face{'s' * (len(lines) != 1)}{hint}{''.join(lines)}"
