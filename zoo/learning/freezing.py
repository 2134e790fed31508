"""Which layers of a network train."""

import keras

from zoo.errors import ModelError
from zoo.ops.networks import head_layers

Freeze = bool | int | str


def frozen_layers(network: keras.Model, freeze: Freeze) -> list[keras.Layer]:
    """The layers that `freeze` names. The head always trains.

    It is "backbone" or True for all the rest, "none" or False, a number of the first layers that have a
    kernel, or the name of the last layer to freeze.
    """
    head = {layer.name for layer in head_layers(network)}
    body = [layer for layer in network.layers if layer.name not in head]
    names, word = [layer.name for layer in body], str(freeze).strip().lower()
    kernels = [place for place, layer in enumerate(body) if hasattr(layer, "kernel")]
    if word in ("true", "backbone"):
        return body
    if word in ("false", "none", "0"):
        return []
    if word.isdecimal() and int(word) <= len(kernels):
        return body[: [*kernels, len(body)][int(word)]]
    if freeze in names:
        return body[: names.index(freeze) + 1]
    raise ModelError(
        f"freeze is backbone, none, a number of layers up to {len(kernels)}, or the name of the last layer "
        f"to freeze; got {freeze!r}."
    )


def freeze_layers(network: keras.Model, freeze: Freeze, train_norms: bool) -> None:
    """Set what trains. Batch norms keep their weights and statistics unless `train_norms`."""
    frozen = {layer.name for layer in frozen_layers(network, freeze)}
    for layer in network.layers:
        is_norm = isinstance(layer, keras.layers.BatchNormalization)
        layer.trainable = layer.name not in frozen and (not is_norm or (train_norms and layer.center))
