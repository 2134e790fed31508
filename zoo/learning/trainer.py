"""The one fine-tuning flow: read, split, fit, calibrate, compare, record."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

import keras
import numpy as np
import tensorflow as tf

from zoo.data.examples import Example, fingerprints, pack_seen, unpack_seen
from zoo.errors import DataError, ModelError
from zoo.inference.batching import Tensors
from zoo.learning.comparison import Scores, compare, not_measured
from zoo.learning.datasets import Supervision, batches
from zoo.learning.job import TRAINING, UNUSED, VALIDATION, Job, TrainingResult
from zoo.learning.loop import best_epoch
from zoo.learning.request import Request
from zoo.learning.runs import run_folder
from zoo.model import Model, StrPath
from zoo.store.folder import SEEN
from zoo.store.manifest import Measurement

log = logging.getLogger(__name__)

M = TypeVar("M", bound=Model[Any])
Shares = tuple[float, float, float]  # training, validation, test


class Trainer(ABC, Generic[M]):
    """Fine-tunes a model. A task fills in its own steps, and `finetune` runs them."""

    options: ClassVar[frozenset[str]] = frozenset()  # the task's own keywords
    merit_name: ClassVar[str]  # what `Scores.merits` measures
    shares: ClassVar[Shares] = (0.6, 0.2, 0.2)
    closed_form: ClassVar[bool] = False  # it has no epochs

    def __init__(self, parent: M, request: Request) -> None:
        self.parent, self.request = parent, request

    @classmethod
    def for_options(cls, parent: M, options: dict[str, Any]) -> "Trainer[Any]":
        """The trainer for the keywords of `finetune`."""
        request = Request.checked(parent.name, options, cls.options)
        if request.calibrate_only and not parent.has_threshold:
            raise ModelError(f"{parent.name} has no threshold, so it has no option 'calibrate_only'.")
        return cls.for_request(parent, request)

    @classmethod
    def for_request(cls, parent: M, request: Request) -> "Trainer[Any]":
        """This trainer, or another of the task's that suits the request."""
        if request.new_labels:
            raise ModelError(f"{parent.name} cannot learn new labels. The age and TB models can.")
        return cls(parent, request)

    # What a task provides.

    @abstractmethod
    def read(self, data: StrPath) -> list[Example]:
        """The labelled examples in a folder or a table."""

    def start(self, examples: Sequence[Example]) -> M:
        """The model that will be trained: by default, a copy of the parent."""
        return self.parent.copy()

    @abstractmethod
    def prepare(
        self, model: M, examples: Sequence[Example], folder: Path | None
    ) -> tuple[Tensors, np.ndarray]:
        """What the network sees of each example, as `inputs`, and which examples are usable."""

    @abstractmethod
    def group(self, examples: Sequence[Example], prepared: Tensors, usable: np.ndarray) -> np.ndarray:
        """A number for each example. Those that share one stay on one side of the split."""

    def seen(self, examples: Sequence[Example]) -> np.ndarray:
        """Which examples the starting weights learnt from. Their groups are never held out."""
        return self.parent.has_seen(examples)

    @abstractmethod
    def split(self, job: Job, rows: np.ndarray, seen: np.ndarray, shares: Shares) -> tuple[np.ndarray, str]:
        """The part of each of these rows, and what measuring lacks, if anything. `seen` is over `rows`."""

    @abstractmethod
    def validation_lack(self, job: Job, rows: np.ndarray) -> str:
        """What these usable rows lack for validating and setting a threshold, or nothing."""

    def check(self, job: Job) -> None:
        """Raise DataError if the split examples cannot do what was asked."""

    @property
    def trains(self) -> bool:
        """Whether any weights are fitted."""
        return not self.request.calibrate_only

    @abstractmethod
    def fit(self, model: M, job: Job) -> TrainingResult:
        """Change the model's weights to suit the training rows."""

    def keep_weights(self, model: M, job: Job) -> TrainingResult:
        """What takes the place of `fit` where nothing `trains`."""
        return TrainingResult(notes=["The networks are unchanged."])

    def calibrate(self, model: M, job: Job) -> list[str]:
        """Set the model's threshold on the validation rows, and say what was done."""
        return []

    @abstractmethod
    def score(self, model: M, job: Job) -> Scores:
        """How a model does on the test rows."""

    def baseline_name(self, job: Job) -> str:
        """What the new model is compared with."""
        return self.parent.name

    def baseline(self, job: Job) -> Scores | None:
        """How that does on the test rows, if it can be tried."""
        return self.score(self.parent, job) if self.parent.is_calibrated else None

    @abstractmethod
    def supervision(self, examples: Sequence[Example], prepared: Tensors, rows: np.ndarray) -> Supervision:
        """For `dataset`: the cases among these usable rows, and how to make (inputs, targets) of some."""

    # The flow.

    def finetune(self, data: StrPath) -> M:
        """A new model trained on `data`. The same call after a kill goes on where it stopped."""
        examples = self.read(data)
        given = self.read(self.request.validation_data) if self.request.validation_data else []
        examples, is_given = [*examples, *given], np.arange(len(examples) + len(given)) >= len(examples)
        prints = fingerprints(examples)
        keras.utils.set_random_seed(self.request.seed)
        model = self.start(examples)
        with run_folder(model, examples, prints, self.request) as folder:
            prepared, usable = self.prepare(model, examples, folder)
            groups = self.group(examples, prepared, usable)
            job = Job(
                self.request, examples, prepared, usable, groups, np.full(len(groups), UNUSED), "", folder
            )
            job = self._split(job, is_given, prints[:, 0])
            self.check(job)
            if not model.is_calibrated and not len(job.validation):
                raise DataError(f"The model needs a new threshold, which takes {job.lack}.")

            keras.utils.set_random_seed(self.request.seed)
            trained = self.fit(model, job) if self.trains else self.keep_weights(model, job)
            if self.trains:
                model.network.trainable = True
            model.store_weights()
            notes = [*self._account(job, trained), *self.calibrate(model, job)]
            if not model.is_calibrated:
                raise DataError(f"No threshold could be set. {' '.join(notes)}")
            model.store_weights()
            verdict, measurements = self.compare(model, job)
            used = prints[self.learnt_from(model, job)]
            return self._record(model, used, [*notes, verdict], measurements, trained)

    def _split(self, job: Job, is_given: np.ndarray, prints: np.ndarray) -> Job:
        """The user's validation examples are the validation part, and whatever is tied to them is unused."""
        seen, parts = np.isin(job.groups, job.groups[self.seen(job.examples)]), job.parts.copy()
        tied = np.isin(job.groups, job.groups[is_given]) | np.isin(prints, prints[is_given])
        if is_given.any():
            parts[is_given & ~seen] = VALIDATION
            if lack := self.validation_lack(job, np.flatnonzero(job.usable & is_given & ~seen)):
                raise DataError(f"The validation data, less what {self.parent.name} has seen, needs {lack}.")
            if tied.all():
                raise DataError("Every example is in the validation data too, or of a person who is.")
            if shared := int((tied & ~is_given).sum()):
                log.warning(
                    "Left out %d example(s) whose person or picture is in the validation data.", shared
                )
        rows = np.flatnonzero(~tied)
        parts[rows], lack = self.split(
            job, rows, seen[rows], (0.75, 0, 0.25) if is_given.any() else self.shares
        )
        if not self.trains:
            parts[parts == TRAINING] = UNUSED
        return replace(job, parts=parts, lack=lack)

    def compare(self, model: M, job: Job) -> tuple[str, list[Measurement]]:
        """The result in words, and the card's figures."""
        if job.lack:
            return not_measured(self.baseline_name(job), job.lack), []
        after = self.score(model, job)
        return compare(self.baseline_name(job), self.merit_name, self.baseline(job), after)

    def learnt_from(self, model: M, job: Job) -> np.ndarray:
        """The rows that shaped the model's weights or threshold."""
        return np.concatenate(job.rows)

    def _account(self, job: Job, trained: TrainingResult) -> list[str]:
        """What was trained, in words."""
        idle = self.request.given(("learning_rate", "batch_size", "freeze", "callbacks"))
        if self.closed_form and idle:
            note = f"This model is fitted in closed form, so {' and '.join(idle)} had no effect."
            log.warning("%s", note)
            return [*trained.notes, note]
        if not trained.history:
            return trained.notes
        start = "without the parent's weights" if self.request.from_scratch else "from the parent's weights"
        run = f"{start}, for {len(trained.history) - 1} epoch(s) on {len(job.training):,} examples."
        words = f"Only the head was trained, {run}" if job.head_only else f"Trained {run}"
        if len(job.validation):
            best = f"Epoch {epoch}" if (epoch := best_epoch(trained.history)) else "The starting weights"
            words += f" {best} did best on {len(job.validation):,} others, and was kept."
        return [words, *trained.notes]

    def _record(
        self,
        model: M,
        used: np.ndarray,
        notes: list[str],
        measurements: list[Measurement],
        trained: TrainingResult,
    ) -> M:
        """Give the model its own name, record and card. `used` are the fingerprints that it learnt from."""
        parent, inherits = self.parent, trained.terms is None
        inherited = [unpack_seen(parent.files[SEEN])] if inherits else []
        model.files = {**model.files, SEEN: pack_seen(used, *inherited)}
        model.store_weights()
        model.revise(
            name=model.name if self.request.new_labels else f"{parent.name}-tuned",
            parent=parent.manifest.identity if inherits else None,
            data=[
                f"Tuned on {len(used):,} examples of the user's own.",
                *(parent.manifest.data if inherits else []),
            ],
            training=notes,
            history=trained.history,
            measurements=measurements,
            terms=parent.manifest.terms if inherits else trained.terms,
        )
        return model

    def dataset(self, data: StrPath, shuffle: bool) -> tuple[tf.data.Dataset, np.ndarray]:
        """Batches of (inputs, targets) for the parent's network, and the fingerprints of their files."""
        examples = self.read(data)
        prepared, usable = self.prepare(self.parent, examples, None)
        supervision = self.supervision(examples, prepared, np.flatnonzero(usable))
        seed = self.request.seed if shuffle else None
        return batches(supervision, self.request.batch_size or 32, seed), fingerprints(examples)[usable]
