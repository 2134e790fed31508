"""`manifest.json`: everything about a model but its weights."""

import hashlib
import json
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError

from zoo.errors import ModelError
from zoo.store.migrations import format_1_config

FORMAT_VERSION = 2

S = TypeVar("S", bound=BaseModel)
Sha256 = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]
FileName = Annotated[str, StringConstraints(pattern=r"^[a-z0-9_]+\.[a-z]+$")]


class _Record(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Figure(_Record):
    """One measured number, with its 95% interval and the number of examples behind it."""

    name: str
    value: float
    low: float
    high: float
    n: int
    unit: str = "%"  # "%" marks a share between 0 and 1
    slice: str = "all"

    def _number(self, value: float) -> str:
        return f"{value * 100:.1f}" if self.unit == "%" else f"{value:.{2 if self.unit else 3}f}"

    def text(self) -> str:
        """Such as "78.1% (76.4 to 79.7)"."""
        unit = self.unit if self.unit in ("", "%") else f" {self.unit}"
        return f"{self._number(self.value)}{unit} ({self._number(self.low)} to {self._number(self.high)})"

    def __repr__(self) -> str:
        part = "" if self.slice == "all" else f" [{self.slice}]"
        return f"<{self.name}{part}: {self.text()}, n = {self.n:,}>"


class Measurement(_Record):
    """Figures from one protocol. `method` says which weights and which data they describe."""

    title: str
    method: str
    figures: list[Figure]


class Terms(_Record):
    """What the weights may be used for. These pass to whatever is fine-tuned from them."""

    licence: str  # an SPDX identifier
    text: str


@dataclass(frozen=True)
class Identity:
    """Which model gave an answer."""

    name: str
    checksum: str


class Manifest(_Record):
    """The description that is stored beside a model's weights."""

    format_version: int = FORMAT_VERSION
    name: str
    architecture: str  # a name in the registry
    builder: str | None = None  # the name whose builder makes the network, if not `architecture`
    config: dict[str, Any] = Field(default_factory=dict)  # that builder's arguments
    pipeline_tag: Annotated[str, StringConstraints(pattern=r"^[a-z-]*$")] = ""  # its job, in the hub's words
    summary: str
    settings: dict[str, Any] = Field(default_factory=dict)
    labels: list[str] = Field(default_factory=list)
    threshold: float | None = None
    parent: Identity | None = None
    personal: bool = False  # it holds real people's templates, so its files are owner-only
    data: list[str] = Field(default_factory=list)
    training: list[str] = Field(default_factory=list)
    enrolment: list[str] = Field(default_factory=list)  # of a gallery; it names no one
    history: list[dict[str, float]] = Field(default_factory=list)
    measurements: list[Measurement] = Field(default_factory=list)
    limits: list[str] = Field(default_factory=list)
    terms: list[Terms] = Field(default_factory=list)
    files: dict[FileName, Sha256] = Field(default_factory=dict)

    def read_settings(self, kind: type[S]) -> S:
        """`settings`, checked against a task's own record."""
        try:
            return kind.model_validate(self.settings)
        except ValidationError as error:
            raise ModelError(
                f"{self.name} is damaged: its settings are not those of {self.architecture}."
            ) from error

    @property
    def identity(self) -> Identity:
        """The name, and a checksum over all that decides an answer."""
        decisive = [self.architecture, self.settings, self.labels, self.threshold, self.files]
        if self.builder or self.config != format_1_config(self.architecture, self.settings):
            decisive += [self.builder, self.config]  # the networks of format 1 keep their checksums
        digest = hashlib.sha256(json.dumps(decisive, sort_keys=True).encode()).hexdigest()
        return Identity(name=self.name, checksum=digest[:16])

    @property
    def headline(self) -> Figure | None:
        """The first figure, if any was measured."""
        return next((figure for part in self.measurements for figure in part.figures), None)
