"""Figures for a model on labelled data, through the same path that answers users."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Protocol

from zoo.data.examples import Example
from zoo.inference.display import Tabular, html_table
from zoo.inference.results import Failure, Result
from zoo.progress import track
from zoo.store.manifest import Figure, Identity

log = logging.getLogger(__name__)

_ERRORS_SHOWN = 10


class Figures(list[Figure], Tabular):
    """A list of figures. `to_frame()` gives a row for each."""

    def to_rows(self) -> list[dict[str, Any]]:
        return [{"slice": figure.slice} | figure.model_dump() for figure in self]


def _true_label(example: Example) -> Any:
    """A label as one cell. An exact age is a number, and masks are their paths."""
    label = example.label
    if isinstance(label, tuple) and isinstance(label[0], Path):
        return "; ".join(map(str, label))
    if isinstance(label, tuple) and label[0] == label[-1]:
        return label[0]
    return example.label_name or label


@dataclass(frozen=True)
class LabelledAnswers:
    """Flat rows of results beside their examples' labels, made only when they are asked for."""

    examples: Sequence[Example]
    results: Sequence[Result]

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for example, result in zip(self.examples, self.results, strict=True):
            first = {"input": result.input, "true_label": _true_label(example)}
            yield from (first | row for row in result.to_rows())


@dataclass(frozen=True)
class Evaluation(Tabular):
    """How a model did. The `n_failed` examples with no answer count as wrong.

    `answers` gives a flat row for each answer, face or pair, with its `true_label`, or with an `error`.
    """

    model: Identity
    n: int
    n_failed: int
    n_trained_on: int
    figures: list[Figure]
    answers: Iterable[dict[str, Any]] = field(default=(), compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "figures", Figures(self.figures))

    def __repr__(self) -> str:
        headline = "".join(f": {figure.name} {figure.text()}" for figure in self.figures[:1])
        return f"<Evaluation of {self.model.name} on {self.n:,} examples{headline}>"

    def to_rows(self) -> list[dict[str, Any]]:
        """One flat dict a figure."""
        return Figures(self.figures).to_rows()

    def _repr_html_(self) -> str:
        rows = ({"examples": f.slice, "figure": f.name, "value": f.text(), "n": f.n} for f in self.figures)
        return html_table(rows, f"{self.model.name}: {self.describe()}")

    @property
    def trained_on_data(self) -> bool:
        """Whether the model trained on any of the examples, which flatters the figures."""
        return self.n_trained_on > 0

    def figure(self, name: str, part: str = "all") -> Figure:
        """A figure by its name and slice."""
        return {(figure.name, figure.slice): figure for figure in self.figures}[name, part]

    def to_dict(self) -> dict[str, Any]:
        """The object that `--json` prints."""
        return {
            "model": asdict(self.model),
            "n": self.n,
            "n_failed": self.n_failed,
            "n_trained_on": self.n_trained_on,
            "figures": [figure.model_dump() for figure in self.figures],
            "trained_on_data": self.trained_on_data,
        }

    def describe(self) -> str:
        """The counts, in words."""
        seen = "none of them"
        if self.trained_on_data:
            seen = f"{self.n_trained_on:,} of them, so these figures flatter it"
        return (
            f"{self.n:,} examples; {self.n_failed:,} got no answer and count as wrong. The model trained on "
            f"{seen}."
        )


def report_failures(errors: Sequence[str]) -> None:
    """Log the first few errors, and how many more there are."""
    for error in errors[:_ERRORS_SHOWN]:
        log.warning("%s", error)
    if len(errors) > _ERRORS_SHOWN:
        log.warning("... and %d more.", len(errors) - _ERRORS_SHOWN)


class Answering(Protocol):
    """What `answers` needs of a model."""

    def stream(self, inputs: Any) -> Iterator[Any]: ...

    def judged(self, result: Any) -> bool: ...


def predictions(model: Answering, sources: Sequence[Any]) -> list[Result]:
    """The model's result or failure for each source. The first failures are logged."""
    results = list(track(model.stream(sources), "Predicting", len(sources)))
    report_failures([result.error for result in results if isinstance(result, Failure)])
    return results


def comparable(model: Answering, results: Sequence[Result]) -> list[Any]:
    """The results, with None for each that cannot be compared with a label."""
    return [None if isinstance(r, Failure) or not model.judged(r) else r for r in results]


def answers(model: Answering, sources: Sequence[Any]) -> list[Any]:
    """The model's result for each source, or None where it has none to compare with a label."""
    return comparable(model, predictions(model, sources))
