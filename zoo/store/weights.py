"""A Keras network's weights as safetensors bytes."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from zoo.errors import ModelError

if TYPE_CHECKING:
    import keras


def _named(network: "keras.Model", prefix: str = "") -> Iterator[tuple[str, "keras.Variable"]]:
    for layer in network.layers:
        if layer.name.startswith(prefix):
            yield from ((f"{layer.name}/{weight.name}", weight) for weight in layer.weights)


def pack(network: "keras.Model", prefix: str = "") -> bytes:
    """The weights of the layers whose names start with `prefix`, exactly.

    A tensor is stored as float16 only where that loses nothing.
    """
    tensors = {}
    for name, weight in _named(network, prefix):
        value = np.asarray(weight.numpy(), order="C")
        with np.errstate(over="ignore"):
            half = value.astype(np.float16)
        tensors[name] = half if np.array_equal(half, value) else value
    return save(tensors)


def unpack(network: "keras.Model", content: bytes, prefix: str = "") -> "keras.Model":
    """Fill `network` from what `pack` gave, and return it."""
    try:
        tensors = load(content)
        for name, weight in _named(network, prefix):
            weight.assign(tensors[name].astype(weight.dtype))
    except (SafetensorError, KeyError, ValueError) as error:
        raise ModelError(f"The stored weights do not fit the {network.name} network.") from error
    return network


def round_kernels(network: "keras.Model") -> None:
    """Round the kernels to float16, which halves the stored size. Do it before measuring."""
    for _, weight in _named(network):
        if weight.name == "kernel":
            weight.assign(weight.numpy().astype(np.float16).astype(weight.dtype))


def copy_heads(source: "keras.Model", target: "keras.Model") -> None:
    """Give `target` the weights of the layers of `source` whose names start with "head"."""
    for layer in source.layers:
        if layer.name.startswith("head"):
            target.get_layer(layer.name).set_weights(layer.get_weights())
