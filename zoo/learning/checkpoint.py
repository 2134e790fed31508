"""Where a training run stands, on disk."""

import json
import logging
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self
from zipfile import BadZipFile

import numpy as np

from zoo.store.staging import staged

log = logging.getLogger(__name__)

History = list[dict[str, float]]


@dataclass
class Progress:
    """The best weights so far, the finished epochs, and the losses of the steps since."""

    best: list[np.ndarray]
    history: History = field(default_factory=list)
    losses: list[float] = field(default_factory=list)

    def save(self, file: Path, variables: list[Any]) -> None:
        """Write this and the variables' values, whole or not at all."""
        record = json.dumps([self.history, self.losses])
        with staged(file) as stage, stage.open("wb") as handle:
            np.savez(handle, *(variable.numpy() for variable in variables), *self.best, record=record)

    @classmethod
    def restore(cls, file: Path, variables: list[Any]) -> Self | None:
        """Set the variables from a checkpoint, and return its progress. None if it is damaged."""
        try:
            with np.load(file) as stored:
                arrays = [stored[f"arr_{i}"] for i in range(len(stored) - 1)]
                history, losses = json.loads(str(stored["record"]))
        except (BadZipFile, ValueError, KeyError, EOFError):
            log.warning("The checkpoint is damaged, so training starts again.")
            return None
        for variable, value in zip(variables, arrays, strict=False):
            variable.assign(value)
        return cls(arrays[len(variables) :], history, losses)
