"""The one training loop: warm-up and cosine decay, early stopping and resuming, on any number of replicas."""

import json
import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import keras
import numpy as np
import tensorflow as tf

from zoo.data.arrays import scratch_zeros
from zoo.learning.distribute import current_strategy
from zoo.learning.speed import sped_up
from zoo.progress import track
from zoo.store.staging import staged

log = logging.getLogger(__name__)

History = list[dict[str, float]]
# (row numbers, random generator, share of the schedule done) -> (inputs, targets)
MakeBatch = Callable[[np.ndarray, np.random.Generator, float], tuple[Any, Any]]


@dataclass(frozen=True)
class Schedule:
    """How long and how hard to train."""

    epochs: int
    learning_rate: float
    batch_size: int = 32
    weight_decay: float = 0.01
    patience: int | None = None  # stop after this many epochs without a better validation loss
    seed: int = 0
    keep_last: bool = False  # keep the last epoch, for validation sets too small to choose one
    constant_rate: bool = False
    optimizer: str = "AdamW"  # a class in keras.optimizers


def best_epoch(history: History) -> int:
    """The epoch of the lowest validation loss, or the last where there is none. 0 is the start."""
    return int(min(reversed(history), key=lambda row: row.get("val_loss", 0.0))["epoch"])


def _save(file: Path, variables: list[Any], best: list[np.ndarray], history: History) -> None:
    with staged(file) as stage, stage.open("wb") as handle:
        np.savez(handle, *(v.numpy() for v in variables), *best, history=json.dumps(history))


def _restore(file: Path, variables: list[Any]) -> tuple[list[np.ndarray], History] | None:
    try:
        with np.load(file) as stored:
            arrays = [stored[f"arr_{i}"] for i in range(len(stored) - 1)]
            history = json.loads(str(stored["history"]))
    except (BadZipFile, ValueError, KeyError, EOFError):
        log.warning("The checkpoint is damaged, so training starts again.")
        return None
    for variable, value in zip(variables, arrays, strict=False):
        variable.assign(value)
    return arrays[len(variables) :], history


def _optimizer(schedule: Schedule, steps: int) -> keras.Optimizer:
    warm_up = steps // 20
    rate = keras.optimizers.schedules.CosineDecay(
        0.0, steps - warm_up, 0.01, warmup_target=schedule.learning_rate, warmup_steps=warm_up
    )
    optimizer = getattr(keras.optimizers, schedule.optimizer)(
        schedule.learning_rate if schedule.constant_rate else rate, weight_decay=schedule.weight_decay
    )
    optimizer.exclude_from_weight_decay(var_names=["bias", "gamma", "beta"])
    return optimizer


def fit(
    network: keras.Model,
    rows: np.ndarray,
    make_batch: MakeBatch,
    loss: Callable[[Any, tf.Tensor], tf.Tensor],
    schedule: Schedule,
    checkpoint: Path,
    validate: Callable[[], dict[str, float]] | None = None,
) -> History:
    """Train `network` in place, and leave it with the weights of its best epoch.

    `loss(targets, outputs)` gives one value an example. `validate()` gives figures, among them
    `val_loss`; the starting weights compete too. A run goes on from `checkpoint` if that exists,
    and ends as an unbroken run would, since each epoch has its own seed.

    Each batch is divided among the replicas of the `current_strategy`, and the chief makes every decision.
    """
    strategy = current_strategy()
    rows = np.array(strategy.share(rows.tolist()))
    rows = np.resize(rows, max(len(rows), strategy.size))  # every replica needs an example
    size = max(min(schedule.batch_size, len(rows)), strategy.size)
    steps = len(rows) // size
    learner = strategy.replicate(network)
    trained = learner.trainable_variables
    with strategy.native.scope():
        optimizer = _optimizer(schedule, steps * schedule.epochs)
        optimizer.build(trained)
    variables = [*learner.variables, *optimizer.variables]

    def replica_step(batch: tuple[Any, Any]) -> tf.Tensor:
        with tf.GradientTape() as tape:
            outputs = learner(tf.cast(batch[0], tf.float32), training=True)
            value = tf.reduce_sum(loss(batch[1], tf.cast(outputs, tf.float32))) / size
        optimizer.apply(tape.gradient(value, trained), trained)
        return value

    @tf.function(autograph=False)
    def step(batches: Any) -> tf.Tensor:
        with sped_up(learner):
            values = strategy.native.run(tf.autograph.experimental.do_not_convert(replica_step), (batches,))
        return strategy.native.reduce("SUM", values, axis=None)

    def train_epoch(epoch: int) -> float:
        rng, done = np.random.default_rng([schedule.seed, epoch]), (epoch - 1) / schedule.epochs
        batches = rng.permutation(rows)[: steps * size].reshape(steps, size)
        streams = rng.spawn(strategy.size) if strategy.size > 1 else [rng]

        def shard(batch: np.ndarray, replica: int) -> tuple[Any, Any]:
            return make_batch(batch[replica :: strategy.size], streams[replica], done)

        bar = track(batches, f"Epoch {epoch} of {schedule.epochs}")
        return float(np.mean([float(step(strategy.each(partial(shard, batch)))) for batch in bar]))

    def measure() -> dict[str, float]:
        if learner is not network:
            network.set_weights(learner.get_weights())
        return strategy.share(validate() if validate and strategy.is_chief else {})

    best = learner.get_weights()
    history: History = []
    if strategy.is_chief and checkpoint.exists():
        best, history = _restore(checkpoint, variables) or (best, history)
    if strategy.size > 1:
        best, history = strategy.share_arrays(best), strategy.share(history)
        for variable, value in zip(
            variables, strategy.share_arrays([np.asarray(v.numpy()) for v in variables]), strict=True
        ):
            variable.assign(value)
    if history:
        log.info("Resuming after epoch %d.", len(history) - 1)
    history = history or [{"epoch": 0, **measure()}]

    for epoch in range(len(history), schedule.epochs + 1):
        if schedule.patience and epoch - best_epoch(history) > schedule.patience:
            break
        figures = {"loss": train_epoch(epoch), **measure()}
        history.append({"epoch": epoch, **figures})
        log.info("Epoch %d: %s", epoch, ", ".join(f"{k} {v:.4f}" for k, v in figures.items()))
        if schedule.keep_last or best_epoch(history) == epoch:
            best = learner.get_weights()
        if strategy.is_chief:
            _save(checkpoint, variables, best, history)

    network.set_weights(best)
    return history


Function = Callable[[np.ndarray], Any]


def _in_batches(
    function: Function, inputs: np.ndarray, rows: np.ndarray, size: int, label: str
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    starts = range(0, len(rows), size)
    for at in track(starts, label) if label else starts:
        batch = rows[at : at + size]
        yield batch, np.asarray(function(inputs[batch]))


def infer(
    function: Function, inputs: np.ndarray, rows: np.ndarray, size: int = 32, label: str = ""
) -> np.ndarray:
    """`function` over the given rows of `inputs`, a batch at a time, under a bar if it has a label."""
    parts = [part for _, part in _in_batches(function, inputs, rows, size, label)]
    return np.concatenate(parts) if parts else np.zeros(0)


def tabulate(
    function: Function, inputs: np.ndarray, rows: np.ndarray, size: int = 32, label: str = ""
) -> np.ndarray:
    """Like `infer`, but on disk, and with a row for every input: zeros outside `rows`."""
    table = None
    for batch, part in _in_batches(function, inputs, rows, size, label):
        if table is None:
            table = scratch_zeros((len(inputs), *part.shape[1:]), part.dtype)
        table[batch] = part
    return np.zeros(len(inputs)) if table is None else table
