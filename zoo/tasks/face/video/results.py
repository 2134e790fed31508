"""What a gallery of faces says of a video."""

from dataclasses import dataclass

from zoo.inference.results import Result
from zoo.vision.watching import CAVEAT


@dataclass(frozen=True)
class TrackedName:
    """A face with its track's name, which is None for a stranger and until the track has been named.

    `score` is pooled over the track's best looks. It is None for a face that was always too small to judge.
    """

    track: int
    box: tuple[float, ...]
    identity: str | None
    score: float | None


@dataclass(frozen=True)
class Named(Result):
    """A track has got its name: the `event` is "named" for a person's first track, and then "returned"."""

    event: str
    time: float
    track: int
    box: tuple[float, ...]
    identity: str
    score: float

    def describe(self) -> str:
        """When, and who."""
        again = " again" * (self.event == "returned")
        return f"{self.time:.1f} s: track {self.track} is {self.identity}{again} (score {self.score:.3f})"


@dataclass(frozen=True)
class NameCounts(Result):
    """The tracks from the start until `time`: each named person's, strangers', and those seen too little."""

    time: float
    final: bool
    counts: dict[str, int]
    strangers: int
    unknown: int
    event: str = "counts"
    note: str = CAVEAT

    def describe(self) -> str:
        """The counts on one line."""
        named = "".join(f"{name}: {count}, " for name, count in self.counts.items())
        rest = f"strangers: {self.strangers}, unknown: {self.unknown}"
        return f"faces seen in {self.time:.1f} s: {named}{rest}" + f"\n{self.note}" * self.final
