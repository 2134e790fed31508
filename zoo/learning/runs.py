"""What every kind of fine-tuning shares: a folder to resume from, and the new model's record."""

import hashlib
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import tensorflow as tf
from filelock import FileLock

from zoo.data.examples import Example, pack_seen, unpack_seen
from zoo.errors import DataError, ZooError
from zoo.learning.distribute import current_strategy
from zoo.learning.job import Job, Request, TrainingResult
from zoo.learning.loop import best_epoch
from zoo.model import Model
from zoo.store.folder import SEEN
from zoo.store.manifest import Measurement
from zoo.store.staging import cache_folder

M = TypeVar("M", bound=Model[Any])


@contextmanager
def run_folder(
    parent: Model[Any], examples: Sequence[Example], prints: np.ndarray, request: Request
) -> Iterator[Path]:
    """A cache folder that the same run finds again after a kill. It is deleted when the run ends."""
    recipe = (parent.manifest.identity.checksum, request, [(e.label, e.person) for e in examples])
    key = hashlib.sha256(ascii(recipe).encode() + prints.tobytes()).hexdigest()[:24]
    if not current_strategy().agrees(key):
        raise DataError("The workers differ in their model, data or options. Give each the same.")
    key += f"-{current_strategy().worker}" * bool(current_strategy().worker)
    with FileLock(cache_folder("locks") / key):
        folder = cache_folder("runs", key)
        try:
            yield folder
        except DataError:
            shutil.rmtree(folder)  # it holds people's pictures, and there is nothing to resume
            raise
        except (tf.errors.UnavailableError, tf.errors.AbortedError, tf.errors.CancelledError) as error:
            raise ZooError(
                "A worker was lost. Start them all again: they go on from the last epoch."
            ) from error
        current_strategy().agrees("done")  # a worker that left early would count as lost
        shutil.rmtree(folder)


def account(job: Job, trained: TrainingResult) -> list[str]:
    """What was trained, in words."""
    if not trained.history:
        return trained.notes
    start = "without the parent's weights" if job.request.from_scratch else "from the parent's weights"
    run = f"{start}, for {len(trained.history) - 1} epoch(s) on {len(job.training):,} examples"
    if job.head_only:
        return [f"Only the head was trained, {run}.", *trained.notes]
    best = f"Epoch {epoch}" if (epoch := best_epoch(trained.history)) else "The starting weights"
    return [
        f"Trained {run}. {best} did best on {len(job.validation):,} others, and was kept.",
        *trained.notes,
    ]


def adopt(
    parent: M,
    tuned: M,
    used: np.ndarray,
    notes: Sequence[str],
    measurements: list[Measurement],
    trained: TrainingResult,
) -> M:
    """Give `tuned` its own name, record and card. `used` are the fingerprints that it learnt from."""
    inherits = trained.terms is None
    tuned.files = {**tuned.files, SEEN: pack_seen(used, *[unpack_seen(parent.files[SEEN])] * inherits)}
    tuned.store_weights()
    tuned.revise(
        name=f"{parent.name}-tuned",
        parent=parent.manifest.identity if inherits else None,
        data=[f"Tuned on {len(used):,} examples of the user's own.", *parent.manifest.data * inherits],
        training=notes,
        history=trained.history,
        measurements=measurements,
        terms=parent.manifest.terms if inherits else trained.terms,
    )
    return tuned
