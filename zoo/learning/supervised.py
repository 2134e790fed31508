"""Evaluation and fine-tuning for a model whose examples are single files, each with a label."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import tensorflow as tf

from zoo.data.examples import Example, read_examples
from zoo.metrics.evaluation import Evaluation, answers, report_folder
from zoo.model import Model, R, StrPath
from zoo.store.manifest import Figure

if TYPE_CHECKING:
    from zoo.learning.job import Job, Request, TrainingResult


class Supervised(Model[R]):
    """A task fills in how to read, score and learn from examples; splitting and comparing are shared."""

    merit_name: ClassVar[str]  # what `merit` measures
    duplicate_likeness: ClassVar[float]  # two network inputs that correlate above this are one picture
    finetune_options: ClassVar[frozenset[str]] = frozenset()

    @abstractmethod
    def find_examples(self, data: Path) -> Iterable[Example]:
        """The labelled files in a folder or a table."""

    @abstractmethod
    def figures(self, examples: Sequence[Example], results: Sequence[R | None]) -> list[Figure]:
        """How good the results are, the headline first. None is an input with no answer."""

    @abstractmethod
    def merit(self, examples: Sequence[Example], results: Sequence[R | None]) -> np.ndarray:
        """For each example, a score from 0 to 1 by which two models are compared."""

    @abstractmethod
    def draw_report(
        self, examples: Sequence[Example], results: Sequence[R | None], folder: Path
    ) -> list[Path]:
        """Draw an evaluation's plots."""

    @abstractmethod
    def training_graph(self, **inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        """The graph's front half: a `status` and what the network sees, as `inputs`, for each row."""

    @abstractmethod
    def learn(self, job: "Job") -> "TrainingResult":
        """Change this model's weights and threshold to suit the job's examples."""

    def learner(self, request: "Request") -> Self:
        """The model that `learn` will change: by default, a copy of this one."""
        return type(self)(self.manifest, self.files)

    def shortfall(self, validation: Sequence[Example], request: "Request") -> str:
        """What these validation examples lack for setting a threshold, or nothing."""
        return ""

    def strata(self, examples: Sequence[Example]) -> np.ndarray:
        """The classes that a split keeps in proportion."""
        return np.zeros(len(examples))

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

    def finetune(self, data: StrPath, **options: Any) -> Self:
        from zoo.learning.finetune import finetune
        from zoo.learning.job import Request

        request = Request.checked(self.name, options, self.finetune_options)
        self.store_weights()
        return finetune(self, self.read_data(data), request)
