"""Evaluation for a model whose examples are single files, each with a label."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path

import tensorflow as tf

from zoo.data.examples import Example, read_examples
from zoo.inference.results import R
from zoo.metrics.evaluation import Evaluation, answers, report_folder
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
        examples, folder = self.read_data(data), report_folder(report)
        results = answers(self, [example.path for example in examples])
        evaluation = Evaluation(
            self.manifest.identity,
            len(examples),
            sum(result is None for result in results),
            int(self.has_seen(examples).sum()),
            self.figures(examples, results),
        )
        if folder:
            evaluation.write(folder, self.draw_report(examples, results, folder), self.notice)
        return evaluation
