"""What the age models say of a video."""

from dataclasses import dataclass

from zoo.inference.results import Result
from zoo.vision.watching import CAVEAT


@dataclass(frozen=True)
class TrackedFace:
    """A face with its track's pooled age. One that cannot be judged has the group "unknown", and no age."""

    track: int
    box: tuple[float, ...]
    age: float | None
    group: str
    probabilities: dict[str, float] | None


@dataclass(frozen=True)
class Alert(Result):
    """A track is confidently a "child" or an "older_person". No track has two."""

    event: str
    time: float
    track: int
    box: tuple[float, ...]
    age: float
    group: str
    probability: float

    def describe(self) -> str:
        """When, and who."""
        who = "a child" if self.event == "child" else "an older person"
        age = f"about {self.age:.0f} ({self.probability:.0%})"
        return f"{self.time:.1f} s: track {self.track} looks like {who}, {age}"


@dataclass(frozen=True)
class Counts(Result):
    """The tracks in each group from the start until `time`."""

    time: float
    final: bool
    counts: dict[str, int]
    event: str = "counts"
    note: str = CAVEAT

    def describe(self) -> str:
        """The counts on one line."""
        counts = ", ".join(f"{group}: {count}" for group, count in self.counts.items())
        return f"faces seen in {self.time:.1f} s: {counts}" + f"\n{self.note}" * self.final
