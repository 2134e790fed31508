"""What the gait models answer."""

from dataclasses import dataclass

from zoo.gallery.results import Match


@dataclass(frozen=True)
class GaitResult(Match):
    """`cycles` holds the first and last frame of each gait cycle. One starts at every step."""

    cycles: list[tuple[int, ...]]

    def describe(self) -> str:
        """Who it is, and how much there was to go on."""
        return f"{super().describe()}; {len(self.cycles)} gait cycle(s)"
