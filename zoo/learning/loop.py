"""The one training loop: AdamW, warm-up and cosine decay, early stopping, and resuming."""

import json
import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from zoo.learning.speed import sped_up
from zoo.progress import track
from zoo.storage import staged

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


def _restore(file: Path, variables: list[Any]) -> tuple[list[np.ndarray], History]:
    with np.load(file) as stored:
        arrays = [stored[f"arr_{i}"] for i in range(len(stored) - 1)]
        history = json.loads(str(stored["history"]))
    for variable, value in zip(variables, arrays, strict=False):
        variable.assign(value)
    return arrays[len(variables) :], history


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
    """
    size = min(schedule.batch_size, len(rows))
    steps = len(rows) // size
    total = steps * schedule.epochs
    warm_up = total // 20
    rate = keras.optimizers.schedules.CosineDecay(
        0.0, total - warm_up, 0.01, warmup_target=schedule.learning_rate, warmup_steps=warm_up
    )
    optimizer = getattr(keras.optimizers, schedule.optimizer)(
        schedule.learning_rate if schedule.constant_rate else rate, weight_decay=schedule.weight_decay
    )
    optimizer.exclude_from_weight_decay(var_names=["bias", "gamma", "beta"])
    trained = network.trainable_variables
    optimizer.build(trained)
    variables = [*network.variables, *optimizer.variables]

    @tf.function(autograph=False)
    def step(inputs: Any, targets: Any) -> tf.Tensor:
        with sped_up(network), tf.GradientTape() as tape:
            outputs = network(tf.cast(inputs, tf.float32), training=True)
            value = tf.reduce_mean(loss(targets, tf.cast(outputs, tf.float32)))
        optimizer.apply(tape.gradient(value, trained), trained)
        return value

    measure = validate or dict
    if checkpoint.exists():
        best, history = _restore(checkpoint, variables)
        log.info("Resuming after epoch %d.", len(history) - 1)
    else:
        best, history = network.get_weights(), [{"epoch": 0, **measure()}]

    for epoch in range(len(history), schedule.epochs + 1):
        if schedule.patience and epoch - best_epoch(history) > schedule.patience:
            break
        rng = np.random.default_rng([schedule.seed, epoch])
        batches = rng.permutation(rows)[: steps * size].reshape(steps, size)
        losses = [
            float(step(*make_batch(batch, rng, (epoch - 1) / schedule.epochs)))
            for batch in track(batches, f"Epoch {epoch} of {schedule.epochs}")
        ]
        figures = {"loss": float(np.mean(losses)), **measure()}
        history.append({"epoch": epoch, **figures})
        log.info("Epoch %d: %s", epoch, ", ".join(f"{k} {v:.4f}" for k, v in figures.items()))
        if schedule.keep_last or best_epoch(history) == epoch:
            best = network.get_weights()
        _save(checkpoint, variables, best, history)

    network.set_weights(best)
    return history


def infer(
    function: Callable[[np.ndarray], Any],
    inputs: np.ndarray,
    rows: np.ndarray,
    size: int = 32,
    label: str = "",
) -> np.ndarray:
    """`function` over the given rows of `inputs`, a batch at a time, under a bar if it has a label."""
    starts = range(0, len(rows), size)
    parts = [
        np.asarray(function(inputs[rows[at : at + size]]))
        for at in (track(starts, label) if label else starts)
    ]
    return np.concatenate(parts) if parts else np.zeros(0)
