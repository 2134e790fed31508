"""Training on several GPUs, or on the workers of TF_CONFIG. Alone, all of this is a no-op."""

import json
import logging
import os
from collections.abc import Callable
from functools import cache
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from zoo.errors import ZooError

log = logging.getLogger(__name__)


class Strategy:
    """The replicas of a strategy. Every worker must make the same calls, in the same order."""

    def __init__(self, native: tf.distribute.Strategy, worker: int = 0) -> None:
        self.native, self.worker = native, worker
        self.size: int = native.num_replicas_in_sync

    @property
    def is_chief(self) -> bool:
        """Whether this is the process that validates, keeps the checkpoint and should save the result."""
        return self.worker == 0

    def replicate(self, network: keras.Model) -> keras.Model:
        """A copy on every replica, whose batch norms see the whole batch. Alone, the network itself."""
        if self.size == 1:
            return network

        def copy(layer: keras.Layer) -> keras.Layer:
            norm = isinstance(layer, keras.layers.BatchNormalization)
            return type(layer).from_config(layer.get_config() | ({"synchronized": True} if norm else {}))

        with self.native.scope():
            clone = keras.models.clone_model(network, clone_function=copy)
        clone.set_weights(network.get_weights())
        for weight, original in zip(clone.weights, network.weights, strict=True):
            weight.trainable = original.trainable
        return clone

    def each(self, make: Callable[[int], Any]) -> Any:
        """`make(replica)` for this worker's replicas, as an argument for `strategy.run`."""
        return self.native.experimental_distribute_values_from_function(
            lambda context: tf.nest.map_structure(
                tf.convert_to_tensor, make(context.replica_id_in_sync_group)
            )
        )

    def _sum(self, make: Callable[[int], Any]) -> np.ndarray:
        return np.asarray(self.native.reduce("SUM", self.each(make), axis=None))

    def share_arrays(self, arrays: list[np.ndarray]) -> list[np.ndarray]:
        """The chief's values of arrays that every worker has in the same shapes."""
        if self.size == 1:
            return arrays
        flat = np.concatenate([np.ravel(array) for array in arrays], dtype=np.float32, casting="unsafe")
        shared = self._sum(lambda replica: np.zeros_like(flat) if replica else flat)
        parts = np.split(shared, np.cumsum([array.size for array in arrays])[:-1])
        return [
            part.reshape(array.shape).astype(array.dtype) for part, array in zip(parts, arrays, strict=True)
        ]

    def share(self, value: Any) -> Any:
        """The chief's value of anything that JSON holds."""
        if self.size == 1:
            return value
        text = np.frombuffer(json.dumps(value).encode(), np.uint8)
        length = int(self._sum(lambda replica: 0 if replica else len(text)))
        return json.loads(self.share_arrays([np.resize(text, length)])[0].tobytes())

    def agrees(self, value: Any) -> bool:
        """Whether every worker has this value."""
        differs = int(self.share(value) != value)
        return self.size == 1 or not self._sum(lambda _: differs)


def _workers() -> tuple[int, int]:
    """How many workers TF_CONFIG names, and which of them this is."""
    try:
        config = json.loads(os.environ.get("TF_CONFIG") or "{}")
        if not (cluster := config.get("cluster")):
            return 1, 0
        tasks = [(kind, n) for kind in ("chief", "worker") for n in range(len(cluster.get(kind, [])))]
        if cluster.keys() - {"chief", "worker"}:
            raise KeyError
        return len(tasks), tasks.index((config["task"]["type"], int(config["task"]["index"])))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ZooError(
            'TF_CONFIG must be JSON such as {"cluster": {"worker": ["a:2222", "b:2222"]}, "task": {"type": '
            '"worker", "index": 0}}, with a task that is in the cluster, and only workers or a chief.'
        ) from error


@cache
def current_strategy() -> Strategy:
    """This process's strategy. With TF_CONFIG it waits for the other workers, and must come before any op."""
    count, worker = _workers()
    if count > 1:
        log.info("Waiting for the %d workers of TF_CONFIG.", count)
        try:
            return Strategy(tf.distribute.MultiWorkerMirroredStrategy(), worker)
        except RuntimeError as error:
            raise ZooError(
                "With TF_CONFIG, call zoo.join_workers() before any other use of TensorFlow."
            ) from error
        except tf.errors.OpError as error:
            raise ZooError(
                "The workers of TF_CONFIG could not meet. Check that all are running, and that their ports "
                "are free."
            ) from error
    several = len(tf.config.list_logical_devices("GPU")) > 1
    return Strategy(tf.distribute.MirroredStrategy() if several else tf.distribute.get_strategy())
