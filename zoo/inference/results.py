"""What every answer has in common."""

from dataclasses import asdict, dataclass
from textwrap import shorten
from typing import Any, TypeVar

from zoo.inference.display import Tabular, flat
from zoo.store.manifest import Identity

_ABOUT = ("input", "model")


@dataclass(frozen=True)
class Result(Tabular):
    """An answer for one input: its path, or its place in the call, such as "input 0"."""

    input: str
    model: Identity

    def to_dict(self) -> dict[str, Any]:
        """The object that `--json` prints."""
        return asdict(self)

    def describe(self) -> str:
        """The answer in words."""
        return ", ".join(f"{key} {value}" for key, value in asdict(self).items() if key not in _ABOUT)

    def to_rows(self) -> list[dict[str, Any]]:
        """The answer as flat rows: one for each of its `faces`, or else one."""
        fields: dict[str, Any] = self.to_dict() | {"model": self.model.name, "checksum": self.model.checksum}
        if "faces" not in fields:
            return [flat(fields)]
        faces = fields.pop("faces")
        rows = [flat(fields | {"face": number} | face) for number, face in enumerate(faces)]
        return rows or [flat(fields | {"face": None})]

    def __repr__(self) -> str:
        return (
            f"<{type(self).__name__} for {self.input}: {shorten(self.describe(), 120, placeholder=' ...')}>"
        )

    def __init_subclass__(cls) -> None:
        cls.__repr__ = Result.__repr__  # type: ignore[method-assign]  # or `dataclass` writes a long one


R = TypeVar("R", bound=Result)


class Results(list[R], Tabular):
    """The list that `predict` returns. `to_frame()` gives a row for each answer or face."""

    def to_rows(self) -> list[dict[str, Any]]:
        return [row for result in self for row in result.to_rows()]

    def __repr__(self) -> str:
        shown = [*map(repr, self[:5]), *([f"... and {len(self) - 5:,} more"] if len(self) > 5 else [])]
        return "[" + ",\n ".join(shown) + "]"


@dataclass(frozen=True)
class Failure(Result):
    """An input that could not be read or judged. `error` names it and gives the cause."""

    error: str

    def describe(self) -> str:
        """The error."""
        return self.error
