"""The fine-tuning steps of a model whose examples are single pictures, each with a label."""

from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import numpy as np

from zoo.data.examples import Example
from zoo.data.splits import join_groups, near_duplicates, stratified_split
from zoo.errors import DataError
from zoo.inference.batching import Tensors
from zoo.learning.comparison import Scores
from zoo.learning.datasets import Supervision
from zoo.learning.job import TEST, TRAINING, VALIDATION, Job
from zoo.learning.prepare import prepare
from zoo.learning.supervised import Supervised
from zoo.learning.trainer import Shares, Trainer
from zoo.metrics.evaluation import answers
from zoo.model import StrPath

M = TypeVar("M", bound=Supervised[Any])

MIN_TO_MEASURE = 100  # usable examples that the parent has not seen
MIN_GROUPS = 10  # different people or pictures in each held-out part
MIN_TO_TRAIN = 2


class LabelTrainer(Trainer[M]):
    """Splits by person and by near-duplicate picture, and keeps the labels in proportion."""

    duplicate_likeness: ClassVar[float]  # two network inputs that correlate above this are one picture

    @abstractmethod
    def merits(self, examples: Sequence[Example], results: Sequence[Any]) -> np.ndarray:
        """For each example, a score from 0 to 1 by which two models are compared."""

    @abstractmethod
    def targets(self, examples: Sequence[Example], prepared: Tensors, rows: np.ndarray) -> np.ndarray:
        """For `dataset`: every example's target. Only those of `rows` are read."""

    def strata(self, examples: Sequence[Example]) -> np.ndarray:
        """The classes that the split keeps in proportion."""
        return np.zeros(len(examples))

    def read(self, data: StrPath) -> list[Example]:
        return self.parent.read_data(data)

    def prepare(
        self, model: M, examples: Sequence[Example], folder: Path | None
    ) -> tuple[Tensors, np.ndarray]:
        return prepare(model, [example.path for example in examples], folder, model.training_graph)

    def group(self, examples: Sequence[Example], prepared: Tensors, usable: np.ndarray) -> np.ndarray:
        rows = np.flatnonzero(usable)
        copies = near_duplicates((prepared["inputs"][row] for row in rows), self.duplicate_likeness)
        return join_groups([example.person for example in examples], [(rows[a], rows[b]) for a, b in copies])

    def validation_lack(self, job: Job, rows: np.ndarray) -> str:
        return "" if len(rows) else "a usable example"

    def split(self, job: Job, rows: np.ndarray, seen: np.ndarray, shares: Shares) -> tuple[np.ndarray, str]:
        groups, usable, fresh = job.groups[rows], job.usable[rows], ~seen
        parts = np.full(len(rows), TRAINING)
        if (count := (fresh & usable).sum()) < MIN_TO_MEASURE:
            return parts, f"{MIN_TO_MEASURE} usable examples that the parent has not seen; there are {count}"
        strata = 2 * np.unique(self.strata(job.take(rows)), return_inverse=True)[1] + usable
        parts[fresh] = stratified_split(groups[fresh], strata[fresh], shares, self.request.seed)
        held_out = [part for part in (VALIDATION, TEST) if shares[part]]
        lack = ""
        if min(len(set(groups[usable & (parts == part)])) for part in held_out) < MIN_GROUPS:
            count = len(set(groups[fresh & usable]))
            lack = f"about {5 * MIN_GROUPS} different people or pictures; there are {count}"
        elif shares[VALIDATION] and (lack := self.validation_lack(job, rows[usable & (parts == VALIDATION)])):
            lack = f"a validation fifth of {lack}"
        return np.full(len(rows), TRAINING) if lack else parts, lack

    def check(self, job: Job) -> None:
        if (count := len(job.training)) < MIN_TO_TRAIN:
            raise DataError(f"Fine-tuning needs at least {MIN_TO_TRAIN} usable examples; there is {count}.")

    def score(self, model: M, job: Job) -> Scores:
        test = job.take(job.test)
        results = answers(model, [example.path for example in test])
        about = f"{len(test):,} held-out examples that neither model was trained or tuned on"
        return Scores(model.figures(test, results), self.merits(test, results), job.groups[job.test], about)

    def supervision(self, examples: Sequence[Example], prepared: Tensors, rows: np.ndarray) -> Supervision:
        targets = self.targets(examples, prepared, rows)
        return Supervision(rows, lambda batch: (prepared["inputs"][batch], targets[batch]))
