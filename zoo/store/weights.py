"""A Keras network's weights as safetensors bytes."""

from collections.abc import Collection, Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from zoo.errors import ModelError
from zoo.store.low_rank import FACTORS, Updates, is_updated, updates_among

if TYPE_CHECKING:
    import keras


def _named(network: "keras.Model", skip: Collection[str] = ()) -> Iterator[tuple[str, "keras.Variable"]]:
    for layer in network.layers:
        if layer.name not in skip:
            yield from ((f"{layer.name}/{weight.name}", weight) for weight in layer.weights)


def _compact(value: np.ndarray) -> np.ndarray:
    value = np.asarray(value, order="C")
    with np.errstate(over="ignore"):
        half = value.astype(np.float16)
    return half if np.array_equal(half, value) else value


def pack(network: "keras.Model", skip: Collection[str] = (), updates: Updates | None = None) -> bytes:
    """The weights of all layers but those named in `skip`, exactly.

    A kernel that is a published one plus a low-rank update, in the layer itself or in `updates`, is stored
    as that update. A tensor is stored as float16 only where that loses nothing.
    """
    updates = updates or {}
    published = {
        f"{layer.name}/kernel" for layer in network.layers if is_updated(layer) or layer.name in updates
    }
    tensors = {
        name: _compact(weight.numpy()) for name, weight in _named(network, skip) if name not in published
    }
    for layer, factors in updates.items():
        tensors |= {
            f"{layer}/{name}": _compact(factor) for name, factor in zip(FACTORS, factors, strict=True)
        }
    return save(tensors)


def read(content: bytes) -> dict[str, np.ndarray]:
    """The tensors that `pack` stored, each under "LAYER/WEIGHT"."""
    try:
        return load(content)
    except SafetensorError as error:
        raise ModelError("The stored weights are damaged.") from error


def layers_in(tensors: Iterable[str]) -> set[str]:
    """The layers that these tensors belong to."""
    return {name.partition("/")[0] for name in tensors}


def lacking(network: "keras.Model", tensors: Collection[str]) -> set[str]:
    """The layers that the tensors do not fill."""
    return layers_in(name for name, _ in _named(network) if name not in tensors)


def assign(network: "keras.Model", tensors: dict[str, np.ndarray], filled: Collection[str] = ()) -> None:
    """Give the network the tensors, and add their low-rank updates. Only `filled` layers may lack some."""
    try:
        for name, weight in _named(network):
            if name in tensors or name.partition("/")[0] not in filled:
                weight.assign(tensors[name].astype(weight.dtype))
        for name, (a, b) in updates_among(tensors).items():
            if not is_updated(layer := network.get_layer(name)):
                product = a.reshape(-1, len(b)).astype(np.float32) @ b.astype(np.float32)
                layer.kernel.assign_add(product.reshape(*a.shape[:-1], -1))
    except (KeyError, ValueError, AttributeError) as error:
        raise ModelError(f"The stored weights do not fit the {network.name} network.") from error


def unpack(network: "keras.Model", content: bytes) -> "keras.Model":
    """Fill `network` from what `pack` gave with no layer skipped, and return it."""
    assign(network, read(content))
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
