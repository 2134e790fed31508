"""The folder that a fine-tuning run resumes from."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from filelock import FileLock

from zoo.data.examples import Example
from zoo.errors import DataError, ModelError, ZooError
from zoo.learning.cache import digest
from zoo.learning.distribute import current_strategy
from zoo.learning.request import Request
from zoo.model import Model
from zoo.store.staging import cache_folder


@contextmanager
def run_folder(
    parent: Model[Any], examples: Sequence[Example], prints: np.ndarray, request: Request
) -> Iterator[Path]:
    """A cache folder that the same run finds again after a kill. It is deleted when the run ends."""
    labels = ascii([(example.label, example.person) for example in examples])
    key = digest(parent.manifest.identity.checksum, request, labels, prints)
    if not current_strategy().agrees(key):
        raise DataError("The workers differ in their model, data or options. Give each the same.")
    key += f"-{current_strategy().worker}" * bool(current_strategy().worker)
    with FileLock(cache_folder("locks") / key):
        folder = cache_folder("runs", key)
        try:
            yield folder
        except (DataError, ModelError):
            shutil.rmtree(folder)  # it holds people's pictures, and there is nothing to resume
            raise
        except (tf.errors.UnavailableError, tf.errors.AbortedError, tf.errors.CancelledError) as error:
            raise ZooError(
                "A worker was lost. Start them all again: they go on from the last epoch."
            ) from error
        current_strategy().agrees("done")  # a worker that left early would count as lost
        shutil.rmtree(folder)
