"""The one training loop: warm-up and cosine decay, early stopping and resuming, on any number of replicas."""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from zoo.errors import DataError
from zoo.learning.cache import keyed
from zoo.learning.checkpoint import History, Progress
from zoo.learning.distribute import current_strategy
from zoo.learning.speed import sped_up
from zoo.progress import track

log = logging.getLogger(__name__)

_SAVE_EVERY = 180  # seconds

Loss = Callable[[Any, tf.Tensor], tf.Tensor]
# (row numbers, random generator) -> (inputs, targets)
MakeBatch = Callable[[np.ndarray, np.random.Generator], tuple[Any, Any]]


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
    callbacks: Sequence[keras.callbacks.Callback] = field(default=(), compare=False)


def best_epoch(history: History) -> int:
    """The epoch of the lowest validation loss, or the last where there is none. 0 is the start."""
    return int(min(reversed(history), key=lambda row: row.get("val_loss", 0.0))["epoch"])


def _optimizer(schedule: Schedule) -> keras.Optimizer:
    optimizer = getattr(keras.optimizers, schedule.optimizer)(
        schedule.learning_rate, weight_decay=schedule.weight_decay
    )
    optimizer.exclude_from_weight_decay(var_names=["bias", "gamma", "beta"])
    return optimizer


def _step_function(
    learner: keras.Model, optimizer: keras.Optimizer, loss: Loss, schedule: Schedule, size: int, steps: int
) -> Callable[[Any], tf.Tensor]:
    """One step on a batch of `size` over all replicas, in a run of `steps`."""
    native, trained, warm_up = current_strategy().native, learner.trainable_variables, steps // 20
    decay = keras.optimizers.schedules.CosineDecay(
        0.0, steps - warm_up, 0.01, warmup_target=1.0, warmup_steps=warm_up
    )

    def replica_step(batch: tuple[Any, Any]) -> tf.Tensor:
        with tf.GradientTape() as tape:
            outputs = learner(tf.cast(batch[0], tf.float32), training=True)
            value = tf.reduce_sum(loss(batch[1], tf.cast(outputs, tf.float32))) / size
        optimizer.apply(tape.gradient(value, trained), trained)
        return value

    @tf.function(autograph=False)
    def step(batches: Any) -> tf.Tensor:
        # Between steps the optimizer holds the peak rate, so that a callback can change it.
        rate = optimizer.learning_rate.value
        peak = tf.identity(rate)
        rate.assign(peak if schedule.constant_rate else peak * decay(tf.identity(optimizer.iterations.value)))
        with sped_up(learner):
            values = native.run(tf.autograph.experimental.do_not_convert(replica_step), (batches,))
        rate.assign(peak)
        return native.reduce("SUM", values, axis=None)

    return step


def _callbacks(
    network: keras.Model, optimizer: keras.Optimizer, schedule: Schedule, steps: int
) -> keras.callbacks.CallbackList:
    """The user's callbacks, on the chief alone. Their model shares the network's layers."""
    chosen = list(schedule.callbacks) if current_strategy().is_chief else []
    view = keras.Model(network.input, network.output, name=network.name)
    view.stop_training = False
    if chosen:
        view.compile(jit_compile=False)
        view.optimizer = optimizer
    return keras.callbacks.CallbackList(chosen, model=view, epochs=schedule.epochs, steps=steps, verbose=0)


def _resume(learner: keras.Model, variables: list[Any], checkpoint: Path) -> Progress:
    """The chief's checkpoint, if it has one, in every worker."""
    strategy, progress = current_strategy(), Progress(learner.get_weights())
    if strategy.is_chief and checkpoint.exists():
        progress = Progress.restore(checkpoint, variables) or progress
    if strategy.size > 1:
        progress = Progress(
            strategy.share_arrays(progress.best), *strategy.share([progress.history, progress.losses])
        )
        values = strategy.share_arrays([np.asarray(variable.numpy()) for variable in variables])
        for variable, value in zip(variables, values, strict=True):
            variable.assign(value)
    if progress.history:
        log.info("Resuming after epoch %d.", len(progress.history) - 1)
    return progress


def fit(
    network: keras.Model,
    rows: np.ndarray,
    make_batch: MakeBatch,
    loss: Loss,
    schedule: Schedule,
    checkpoint: Path,
    validate: Callable[[], dict[str, float]] | None = None,
    made_from: Any = (),
) -> History:
    """Train `network` in place, and leave it with the weights of its best epoch.

    Each batch is divided among the replicas of the `current_strategy`, and the chief makes every decision.

    Args:
        network: Its trainable weights are fitted.
        rows: The numbers of the training examples.
        make_batch: From row numbers and a random generator to (inputs, targets).
        loss: From targets and outputs to one value an example.
        schedule: How long and how hard to train.
        checkpoint: Written after each epoch and every few minutes, with a key in its name. A run goes on
            from one that has its key, and ends as an unbroken run would, since each step has its own seed.
        validate: Gives figures, among them `val_loss`. The starting weights compete too.
        made_from: The arrays and settings that `make_batch` and `loss` read. The key covers these, both
            functions' code, the rows, the schedule and the starting weights.

    Returns:
        The figures of each epoch, the start being epoch 0.
    """
    strategy = current_strategy()
    rows = np.array(strategy.share(rows.tolist()))
    rows = np.resize(rows, max(len(rows), strategy.size))  # every replica needs an example
    size = max(min(schedule.batch_size, len(rows)), strategy.size)
    steps = len(rows) // size
    checkpoint = keyed(checkpoint, network, rows, make_batch, loss, schedule, made_from)
    learner = strategy.replicate(network)
    with strategy.native.scope():
        optimizer = _optimizer(schedule)
        optimizer.build(learner.trainable_variables)
    variables = [*learner.variables, *optimizer.variables]
    step = _step_function(learner, optimizer, loss, schedule, size, steps * schedule.epochs)
    progress, callbacks = (
        _resume(learner, variables, checkpoint),
        _callbacks(network, optimizer, schedule, steps),
    )

    def save() -> float:
        if strategy.is_chief:
            progress.save(checkpoint, variables)
        return time.monotonic()

    def shard(batch: np.ndarray, seed: list[int], replica: int) -> tuple[Any, Any]:
        return make_batch(batch[replica :: strategy.size], np.random.default_rng([*seed, replica]))

    def train_epoch(epoch: int) -> float:
        order, saved = np.random.default_rng([schedule.seed, epoch]).permutation(rows), time.monotonic()
        for number in track(range(len(progress.losses), steps), f"Epoch {epoch} of {schedule.epochs}"):
            callbacks.on_train_batch_begin(number)
            batch, seed = order[number * size : (number + 1) * size], [schedule.seed, epoch, number + 1]
            progress.losses.append(float(step(strategy.each(partial(shard, batch, seed)))))
            callbacks.on_train_batch_end(number, {"loss": progress.losses[-1]})
            if time.monotonic() - saved > _SAVE_EVERY:
                saved = save()
        if not np.isfinite(mean := float(np.mean(progress.losses))):
            raise DataError(f"Training diverged in epoch {epoch}. Try a lower learning_rate.")
        return mean

    def measure() -> dict[str, float]:
        if learner is not network:
            network.set_weights(learner.get_weights())
        return strategy.share(validate() if validate and strategy.is_chief else {})

    history = progress.history
    if not history:
        history.append({"epoch": 0, **measure()})
    callbacks.on_train_begin()
    for epoch in range(len(history), schedule.epochs + 1):
        if schedule.patience and epoch - best_epoch(history) > schedule.patience:
            break
        callbacks.on_epoch_begin(epoch - 1)  # Keras counts from 0
        figures = {"loss": train_epoch(epoch), **measure()}
        history.append({"epoch": epoch, **figures})
        log.info("Epoch %d: %s", epoch, ", ".join(f"{k} {v:.4f}" for k, v in figures.items()))
        if schedule.keep_last or best_epoch(history) == epoch:
            progress.best = learner.get_weights()
        progress.losses = []
        callbacks.on_epoch_end(epoch - 1, dict(figures))
        stop, rate = strategy.share([callbacks.model.stop_training, float(optimizer.learning_rate.numpy())])
        optimizer.learning_rate.assign(rate)
        save()
        if stop:
            break
    callbacks.on_train_end({name: value for name, value in history[-1].items() if name != "epoch"})
    network.set_weights(progress.best)
    return history
