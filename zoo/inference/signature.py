"""One way into a model: the same graph answers here and on a server."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from zoo.errors import BatchError
from zoo.inference.batching import Feed, Tensors

DEFAULT_SIGNATURE = "serving_default"

Graph = Callable[..., dict[str, tf.Tensor]]


@dataclass(frozen=True)
class Signature:
    """A graph, its inputs, how a user's input becomes those, and a sample input."""

    name: str
    inputs: dict[str, tf.TensorSpec]
    graph: Graph
    read: Callable[[Any], Feed]
    sample: Callable[[], Any]


class Compiled:
    """A graph, traced once, as a function from arrays to arrays."""

    def __init__(self, graph: Graph, inputs: dict[str, tf.TensorSpec]) -> None:
        self._inputs = inputs
        self.function = tf.function(lambda feeds: graph(**feeds), autograph=False).get_concrete_function(
            inputs
        )

    def __call__(self, feeds: Tensors) -> Tensors:
        try:
            outputs = self.function(
                {name: tf.constant(feeds[name], spec.dtype) for name, spec in self._inputs.items()}
            )
        except tf.errors.InvalidArgumentError as error:
            raise BatchError(error.message) from error
        return {name: value.numpy() for name, value in outputs.items()}


def require_inputs(given: Collection[str], wanted: Collection[str]) -> None:
    """Raise unless a request names exactly a signature's inputs."""
    if set(given) != set(wanted):
        raise BatchError(f"The inputs must be {sorted(wanted)}; got {sorted(given)}")
