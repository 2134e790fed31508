"""What passes between fine-tuning and a task."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import keras
import numpy as np

from zoo.data.examples import Example
from zoo.errors import ModelError
from zoo.inference.batching import Tensors
from zoo.learning.loop import History, Schedule
from zoo.store.manifest import Terms


@dataclass(frozen=True)
class Request:
    """What the user asked for."""

    epochs: int | None = None
    from_scratch: bool = False
    seed: int = 0
    options: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def checked(cls, model: str, given: dict[str, Any], known: Collection[str] = ()) -> Self:
        """The request in `finetune`'s keywords. `known` are the task's own."""
        own = {name: value for name, value in given.items() if value is not None}
        epochs, from_scratch, seed = (
            own.pop("epochs", None),
            own.pop("from_scratch", False),
            own.pop("seed", 0),
        )
        if unknown := own.keys() - set(known):
            raise ModelError(f"Fine-tuning {model} has no option {min(unknown)!r}.")
        if (epochs is not None and epochs < 1) or not 0 <= seed < 2**32:
            raise ModelError(f"epochs must be 1 or more and seed 0 to 2**32 - 1; got {epochs} and {seed}.")
        return cls(epochs, from_scratch, seed, own)


@dataclass(frozen=True)
class Job:
    """What a task learns from. With too few examples `validation` is empty: train only the head."""

    request: Request
    examples: Sequence[Example]
    prepared: Tensors  # the outputs of the model's `training_graph`, a row an example
    training: np.ndarray
    validation: np.ndarray
    checkpoint: Path  # it outlives a kill

    @property
    def head_only(self) -> bool:
        """Whether there is too little data to train more than the last layer."""
        return not len(self.validation)

    @property
    def rows(self) -> tuple[np.ndarray, np.ndarray]:
        """The training and the validation rows."""
        return self.training, self.validation

    def schedule(self, epochs: int, learning_rate: float, batch_size: int = 32) -> Schedule:
        """The task's schedule for fine-tuning, adapted to the request and the amount of data."""
        patience = 4
        if self.request.from_scratch:
            epochs, learning_rate, patience = 2 * epochs, 1e-3, 8
        elif self.head_only:
            epochs, learning_rate = 10, 3e-4
        epochs = self.request.epochs or epochs
        return Schedule(epochs, learning_rate, batch_size, patience=patience, seed=self.request.seed)

    def freeze(self, network: keras.Model) -> None:
        """Choose what trains. Batch-norm statistics are kept unless the weights are new."""
        for layer in network.layers:
            if self.head_only:
                layer.trainable = layer.name.startswith("head")
            elif isinstance(layer, keras.layers.BatchNormalization):
                layer.trainable = self.request.from_scratch


@dataclass(frozen=True)
class TrainingResult:
    """What a task did, for the card."""

    history: History
    notes: list[str] = field(default_factory=list)
    terms: list[Terms] | None = None  # in place of the parent's, where none of its weights remain
