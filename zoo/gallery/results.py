"""An answer that may name an enrolled person."""

from dataclasses import dataclass

from zoo.inference.batching import Row
from zoo.inference.results import Result


@dataclass(frozen=True)
class Match(Result):
    """`identity` is None for a stranger; `nearest` is the best match regardless. Both need a gallery."""

    identity: str | None
    nearest: str | None
    score: float | None

    def describe(self) -> str:
        """Who it is."""
        if self.score is None:
            return "no one is enrolled (see `zoo enroll`)"
        return f"{self.identity or f'a stranger, nearest to {self.nearest}'} (score {self.score:.3f})"


def match_in(row: Row) -> tuple[str | None, str | None, float | None]:
    """A `Match`'s own fields, from a row of outputs."""
    if "score" not in row:
        return None, None, None
    return row["identity"].decode() or None, row["nearest"].decode(), round(float(row["score"]), 5)
