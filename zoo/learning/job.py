"""What passes between the fine-tuning flow and a task's steps."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import keras
import numpy as np

from zoo.data.examples import Example
from zoo.inference.batching import Tensors
from zoo.learning.freezing import Freeze, freeze_layers
from zoo.learning.loop import History, Schedule
from zoo.learning.request import Request
from zoo.store.manifest import Terms

UNUSED, TRAINING, VALIDATION, TEST = -1, 0, 1, 2


@dataclass(frozen=True)
class Job:
    """The examples of one run, split. Every array has a row an example."""

    request: Request
    examples: Sequence[Example]
    prepared: Tensors  # what the network sees, as `inputs`
    usable: np.ndarray  # False where the model refused the file
    groups: np.ndarray  # examples of one person, or copies of one picture, share a number
    parts: np.ndarray
    lack: str  # what measuring would take, if there are too few examples for it
    folder: Path  # it outlives a kill

    @property
    def training(self) -> np.ndarray:
        """The usable training rows."""
        return np.flatnonzero(self.usable & (self.parts == TRAINING))

    @property
    def validation(self) -> np.ndarray:
        """The usable validation rows. With too few examples there are none."""
        return np.flatnonzero(self.usable & (self.parts == VALIDATION))

    @property
    def test(self) -> np.ndarray:
        """The test rows, refused ones included, since they count as wrong."""
        return np.flatnonzero(self.parts == TEST)

    @property
    def rows(self) -> tuple[np.ndarray, np.ndarray]:
        """The training and the validation rows."""
        return self.training, self.validation

    @property
    def checkpoint(self) -> Path:
        """Where the training loop keeps its state."""
        return self.folder / "checkpoint.npz"

    def take(self, rows: np.ndarray) -> list[Example]:
        """The examples of these rows."""
        return [self.examples[row] for row in rows.tolist()]

    @property
    def head_only(self) -> bool:
        """Whether only the head trains: on request, or by default where there is no validation data."""
        if self.request.freeze is None:
            return not len(self.validation)
        return str(self.request.freeze).strip().lower() in ("true", "backbone")

    def schedule(self, epochs: int, learning_rate: float, batch_size: int = 32) -> Schedule:
        """The task's schedule for fine-tuning, adapted to the amount of data. The request overrides it."""
        request, patience = self.request, 4
        if request.from_scratch:
            epochs, learning_rate, patience = 2 * epochs, 1e-3, 8
        elif self.head_only:
            epochs, learning_rate = 10, 3e-4
        return Schedule(
            request.epochs or epochs,
            request.learning_rate or learning_rate,
            request.batch_size or batch_size,
            patience=patience,
            seed=request.seed,
            callbacks=request.callbacks,
        )

    def gentle_schedule(self, epochs: int, learning_rate: float, batch_size: int = 32) -> Schedule:
        """As `schedule`, for large published backbones, which keep their low rate under a new head too."""
        schedule = self.schedule(epochs, learning_rate, batch_size)
        return replace(schedule, learning_rate=self.request.learning_rate or learning_rate)

    def freeze(self, network: keras.Model, usual: Freeze = "none") -> None:
        """Choose what trains: as requested, or else as is `usual`. Batch norms train only if they are new."""
        chosen = usual if self.request.freeze is None else self.request.freeze
        freeze_layers(network, self.head_only or chosen, self.request.from_scratch)


@dataclass(frozen=True)
class TrainingResult:
    """What a task's `fit` did, for the card."""

    history: History = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    terms: list[Terms] | None = None  # in place of the parent's, where none of its weights remain
