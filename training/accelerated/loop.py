"""A compiled training step that serves many runs: their settings are its inputs, not its constants."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import ops

from zoo.learning.checkpoint import Progress

log = logging.getLogger("zoo.training")

Batch = dict[str, Any]
# From the bank of pictures and a batch: a loss for each row, or outputs by name.
Step = Callable[[Any, Batch], Any]
_REPORTS = 4


@dataclass(frozen=True)
class Pace:
    """AdamW with warm-up and cosine decay."""

    steps: int
    learning_rate: float
    weight_decay: float = 0.05
    depth_decay: float = 1.0  # a layer's rate is multiplied by this, to the power of its depth below the head


class _Optimizer(keras.optimizers.Adam):
    def __init__(self, depths: Mapping[int, float]) -> None:
        super().__init__(global_clipnorm=2.0, name="optimizer")
        self.depth_of = lambda variable: depths.get(id(variable), 0.0)
        self.pace = self.add_variable((3,), name="pace")

    def restart(self, pace: Pace) -> None:
        for variable in self.variables:
            variable.assign(np.zeros(variable.shape, variable.dtype))
        self.learning_rate = pace.learning_rate
        self.pace.assign(np.array([pace.steps, pace.weight_decay, pace.depth_decay], np.float32))

    def update_step(self, gradient: Any, variable: keras.Variable, learning_rate: Any) -> None:
        steps, weight_decay, depth_decay = ops.unstack(ops.convert_to_tensor(self.pace), 3)
        done = (ops.cast(self.iterations, "float32") + 0.5) / steps
        rate = learning_rate * ops.minimum(done / 0.06, (1 + ops.cos(np.pi * done)) / 2)
        rate *= depth_decay ** self.depth_of(variable)
        if len(variable.shape) > 1:
            self.assign_sub(variable, variable * weight_decay * rate)
        super().update_step(gradient, variable, rate)


def use_accelerator() -> None:
    """Compute in bfloat16 where JAX has a GPU. Call it before building a network."""
    if keras.backend.backend() == "jax" and keras.distribution.list_devices()[0].startswith("gpu"):
        keras.config.set_dtype_policy("mixed_bfloat16")


def layer_depths(network: keras.Model, span: float) -> dict[int, float]:
    """For each weight, how far its layer is below the head: 0 for the last, and `span` for the first."""
    layers = [layer for layer in network.layers if layer.weights]
    depths = np.linspace(span, 0, len(layers))
    return {id(weight): float(d) for layer, d in zip(layers, depths, strict=True) for weight in layer.weights}


class Learner(keras.Model):
    """Networks, the pictures that they learn from, their loss, and the outputs that they are judged by."""

    def __init__(
        self,
        parts: Sequence[keras.Layer],
        pictures: np.ndarray,
        loss: Step,
        outputs: Step,
        depths: Mapping[int, float] | None = None,
        fixed: Sequence[keras.Layer] = (),
    ) -> None:
        super().__init__(dtype="float32", autocast=False)
        self.parts, self.loss_of, self.outputs_of = list(parts), loss, outputs
        self.fixed = list(fixed)  # layers that it runs but does not train
        self.bank = keras.Variable(pictures, dtype="uint8", trainable=False, name="bank")
        self._fixed_ids = frozenset(id(variable) for layer in fixed for variable in layer.variables)
        self.built = True
        self.compile(_Optimizer(depths or {}), jit_compile=keras.backend.backend() == "jax")
        self.optimizer.build(self.trainable_variables)

    def _is_fitted(self, variable: keras.Variable) -> bool:
        return variable.trainable and id(variable) not in self._fixed_ids

    @property
    def trainable_variables(self) -> list[keras.Variable]:
        return [variable for variable in self.variables if self._is_fitted(variable)]

    trainable_weights = trainable_variables

    @property
    def non_trainable_variables(self) -> list[keras.Variable]:
        own = {id(variable) for variable in self.metrics_variables}
        return [v for v in self.variables if not self._is_fitted(v) and id(v) not in own]

    def call(self, batch: Batch, training: bool = False) -> Any:
        return (self.loss_of if training else self.outputs_of)(ops.convert_to_tensor(self.bank), batch)

    def compute_loss(self, x: Any = None, y: Any = None, y_pred: Any = None, *_: Any, **__: Any) -> Any:
        return ops.mean(y_pred)

    def run(
        self, name: str, pace: Pace, draw: Callable[[float], Batch], checkpoint: Path | None = None
    ) -> np.ndarray:
        """Train on the batches that `draw` makes from the share of steps done. Gives each quarter's loss.

        With a checkpoint, a stopped run resumes after its last quarter.
        """
        self.optimizer.restart(pace)
        started, reports = time.monotonic(), min(_REPORTS, pace.steps)
        state = [variable for part in [*self.parts, self.optimizer] for variable in part.variables]
        progress = Progress([])
        if checkpoint and checkpoint.exists():
            progress = Progress.restore(checkpoint, state) or progress

        def record(_: int, logs: dict[str, float]) -> None:
            progress.history.append(logs)
            if checkpoint:
                progress.save(checkpoint, state)

        done, steps = len(progress.history), pace.steps // reports
        batches = ((draw(min(step / pace.steps, 1.0)),) for step in count())
        self.fit(
            (batch for batch in islice(batches, done * steps, None)),
            initial_epoch=done,
            epochs=reports,
            steps_per_epoch=steps,
            callbacks=[keras.callbacks.LambdaCallback(on_epoch_end=record)],
            shuffle=False,
            verbose=0,
        )
        losses = np.array([logs["loss"] for logs in progress.history])
        log.info(
            "%s: %d steps in %.0f s, loss %s", name, pace.steps, time.monotonic() - started, losses.round(3)
        )
        return losses

    def answer(
        self, rows: np.ndarray, size: int, batch_of: Callable[[np.ndarray], Batch]
    ) -> dict[str, np.ndarray]:
        """The outputs for these rows. The last batch is filled up, so that all have one shape."""
        filled = rows[np.arange(-(-len(rows) // size) * size) % len(rows)]
        stream = ((batch_of(filled[start : start + size]),) for start in range(0, len(filled), size))
        outputs = self.predict(stream, steps=len(filled) // size, verbose=0)
        return {name: np.asarray(values[: len(rows)], np.float32) for name, values in outputs.items()}
