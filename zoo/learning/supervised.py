"""Evaluation for a model whose examples are single files, each with a label."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

import tensorflow as tf

from zoo.data.examples import Example, read_examples
from zoo.inference.results import R
from zoo.metrics.evaluation import Evaluation, LabelledAnswers, comparable, predictions
from zoo.metrics.report import Report
from zoo.model import Model, StrPath
from zoo.store.manifest import Figure


class Supervised(Model[R]):
    """A task fills in how to read and score examples, and what its network sees of them."""

    @abstractmethod
    def find_examples(self, data: Path) -> Iterable[Example]:
        """The labelled files in a folder or a table."""

    @abstractmethod
    def figures(self, examples: Sequence[Example], results: Sequence[R | None]) -> list[Figure]:
        """How good the results are, the headline first. None is an input with no answer."""

    @abstractmethod
    def draw_report(
        self, examples: Sequence[Example], results: Sequence[R | None], folder: Path
    ) -> list[Path]:
        """Draw an evaluation's plots."""

    @abstractmethod
    def training_graph(self, **inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        """The graph's front half: a `status` and what the network sees, as `inputs`, for each row."""

    def read_data(self, data: StrPath) -> list[Example]:
        """The labelled examples in a folder or a table."""
        return read_examples(data, self.find_examples)

    def evaluate(self, data: StrPath, report: StrPath | None = None) -> Evaluation:
        examples, wanted = self.read_data(data), Report.at(report)
        predicted = predictions(self, [example.path for example in examples])
        results = comparable(self, predicted)
        evaluation = Evaluation(
            self.manifest.identity,
            len(examples),
            sum(result is None for result in results),
            int(self.has_seen(examples).sum()),
            self.figures(examples, results),
            LabelledAnswers(examples, predicted),
        )
        if wanted:
            wanted.write(evaluation, partial(self.draw_report, examples, results), self.notice)
        return evaluation
