"""The published weights that a network starts from. Large ones stay on the hub while they are unchanged."""

import zlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import keras
import numpy as np

from zoo.store import weights
from zoo.store.manifest import Terms


class Published(Protocol):
    """A file of published weights."""

    @property
    def terms(self) -> Terms: ...

    def load_into(self, network: keras.Model, prefix: str, only: Collection[str] | None) -> set[str]: ...


def _checksum(layer: keras.Layer) -> list[int]:
    return [zlib.crc32(np.ascontiguousarray(value).data) for value in layer.get_weights()]


@dataclass
class HubBackbones:
    """Checkpoints, each with the prefix of its layers' names. If `stay_on_hub`, a folder leaves them out."""

    checkpoints: Sequence[tuple[Published, str]] = ()
    stay_on_hub: bool = False
    _published: dict[str, list[int]] = field(default_factory=dict)  # checksums of the layers as downloaded

    @property
    def terms(self) -> list[Terms]:
        """The terms that the checkpoints pass on."""
        return [checkpoint.terms for checkpoint in dict(self.checkpoints)]

    def fill(self, network: keras.Model, only: Collection[str] | None = None) -> set[str]:
        """Give the network, or `only` some of its layers, the published weights. Returns those filled."""
        filled: set[str] = set()
        for checkpoint, prefix in self.checkpoints:
            filled |= checkpoint.load_into(network, prefix, only)
        if self.stay_on_hub:
            self._published = {name: _checksum(network.get_layer(name)) for name in filled}
        return filled

    def unpack(self, network: keras.Model, content: bytes) -> keras.Model:
        """Fill the network from a folder's weights, and from the hub where those leave a layer out."""
        return weights.unpack(
            network, content, lambda names: self.fill(network, names) if self.stay_on_hub else ()
        )

    def pack(self, network: keras.Model) -> bytes:
        """The weights of the layers that are not as the hub has them."""
        layers = (layer for layer in network.layers if layer.name in self._published)
        return weights.pack(network, {x.name for x in layers if self._published[x.name] == _checksum(x)})
