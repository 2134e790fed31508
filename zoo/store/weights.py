"""A Keras network's weights as safetensors bytes."""

from collections.abc import Callable, Collection, Iterator
from typing import TYPE_CHECKING

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from zoo.errors import ModelError
from zoo.store.low_rank import FACTORS, is_updated

if TYPE_CHECKING:
    import keras


def _named(network: "keras.Model", skip: Collection[str] = ()) -> Iterator[tuple[str, "keras.Variable"]]:
    for layer in network.layers:
        if layer.name not in skip:
            own = (weight for weight in layer.weights if not (is_updated(layer) and weight.name == "kernel"))
            yield from ((f"{layer.name}/{weight.name}", weight) for weight in own)


def pack(network: "keras.Model", skip: Collection[str] = ()) -> bytes:
    """The weights of all layers but those named in `skip`, exactly.

    A tensor is stored as float16 only where that loses nothing.
    """
    tensors = {}
    for name, weight in _named(network, skip):
        value = np.asarray(weight.numpy(), order="C")
        with np.errstate(over="ignore"):
            half = value.astype(np.float16)
        tensors[name] = half if np.array_equal(half, value) else value
    return save(tensors)


def unpack(
    network: "keras.Model", content: bytes, fill: Callable[[set[str]], Collection[str]] = lambda _: ()
) -> "keras.Model":
    """Fill `network` from what `pack` gave, and return it.

    `fill` gets the names of the layers that were skipped, fills them, and returns those that it filled.
    """
    try:
        tensors = load(content)
        skipped = {name.partition("/")[0] for name, _ in _named(network) if name not in tensors}
        for name, weight in _named(network, fill(skipped) if skipped else ()):
            weight.assign(tensors[name].astype(weight.dtype))
    except (SafetensorError, KeyError, ValueError) as error:
        raise ModelError(f"The stored weights do not fit the {network.name} network.") from error
    return network


def round_kernels(network: "keras.Model") -> None:
    """Round the kernels to float16, which halves the stored size. Do it before measuring."""
    for _, weight in _named(network):
        if weight.name in ("kernel", *FACTORS):
            weight.assign(weight.numpy().astype(np.float16).astype(weight.dtype))


def copy_layers(source: "keras.Model", target: "keras.Model", skip: Collection[str] = ()) -> None:
    """Give each layer of `target` the weights of the layer of its name in `source`, if there is one."""
    named = {layer.name: layer for layer in source.layers if layer.weights and layer.name not in skip}
    for layer in target.layers:
        if layer.name in named:
            layer.set_weights(named[layer.name].get_weights())
