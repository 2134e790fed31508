"""What every answer has in common."""

from dataclasses import asdict, dataclass
from typing import Any

from zoo.store.manifest import Identity


@dataclass(frozen=True)
class Result:
    """An answer for one input: its path, or its place in the call, such as "input 0"."""

    input: str
    model: Identity

    def to_dict(self) -> dict[str, Any]:
        """The object that `--json` prints."""
        return asdict(self)

    def describe(self) -> str:
        """The answer in words."""
        raise NotImplementedError


@dataclass(frozen=True)
class Failure(Result):
    """An input that could not be read or judged. `error` names it and gives the cause."""

    error: str

    def describe(self) -> str:
        """The error."""
        return self.error
