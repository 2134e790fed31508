"""The published weights that a network starts from. Large ones stay on the hub, under our changes."""

import zlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import keras
import numpy as np

from zoo.store import weights
from zoo.store.low_rank import Updates, add_updates, updates_among
from zoo.store.manifest import Terms


class Published(Protocol):
    """A file of published weights."""

    @property
    def terms(self) -> Terms: ...

    def load_into(self, network: keras.Model, prefix: str, only: Collection[str] | None) -> set[str]: ...


def _checksum(*variables: keras.Variable) -> list[int]:
    return [zlib.crc32(np.ascontiguousarray(variable.numpy()).data) for variable in variables]


@dataclass
class HubBackbones:
    """Checkpoints, each with the prefix of its layers' names. If `stay_on_hub`, a folder leaves them out."""

    checkpoints: Sequence[tuple[Published, str]] = ()
    stay_on_hub: bool = False
    _published: dict[str, list[int]] = field(default_factory=dict)  # checksums of the layers as downloaded
    _updates: Updates = field(default_factory=dict)
    _merged: dict[str, list[int]] = field(default_factory=dict)  # checksums of the kernels with those added

    @property
    def terms(self) -> list[Terms]:
        """The terms that the checkpoints pass on."""
        return [checkpoint.terms for checkpoint in dict(self.checkpoints)]

    def _load(self, network: keras.Model, only: Collection[str] | None) -> set[str]:
        return set().union(*(source.load_into(network, prefix, only) for source, prefix in self.checkpoints))

    def _remember(self, network: keras.Model, published: set[str], updates: Updates) -> None:
        self._published = {name: _checksum(*network.get_layer(name).weights) for name in published}
        self._updates = updates
        self._merged = {name: _checksum(network.get_layer(name).kernel) for name in updates}

    def fill(self, network: keras.Model) -> None:
        """Give the network the published weights."""
        filled = self._load(network, None)
        if self.stay_on_hub:
            self._remember(network, filled, {})

    def unpack(self, network: keras.Model, content: bytes) -> keras.Model:
        """Fill the network from a folder's weights, and from the hub where those leave a kernel out."""
        lacking = weights.lacking(network, tensors := weights.read(content))
        filled = self._load(network, lacking) if lacking and self.stay_on_hub else set()
        weights.assign(network, tensors, filled)
        updates = updates_among(tensors)
        self._remember(network, filled - updates.keys(), updates)
        return network

    def unpack_unmerged(self, network: keras.Model, content: bytes, rank: int) -> set[str]:
        """As `unpack`, for training: the hub's kernels are frozen under updates of their own.

        Returns the hub's layers that are to train: those that the folder changes, or all of them if it has
        no update yet. A new update has this rank.
        """
        filled, updates = self._load(network, None), updates_among(tensors := weights.read(content))
        trained = filled & weights.layers_in(tensors) if updates else filled
        for name in trained:
            if f"{name}/kernel" not in tensors:
                add_updates(network, [name], len(updates[name][1]) if name in updates else rank)
        weights.assign(network, tensors, filled)
        return trained

    def inherit(self, other: "HubBackbones") -> None:
        """For a network that got its layers from another: know which of them the hub still has."""
        self._published, self._updates, self._merged = other._published, other._updates, other._merged

    def pack(self, network: keras.Model) -> bytes:
        """What the hub lacks of the network: whole layers, or their low-rank updates."""
        layers = {layer.name: layer for layer in network.layers}
        same = {
            n for n in self._published.keys() & layers if self._published[n] == _checksum(*layers[n].weights)
        }
        merged = {n for n in self._merged.keys() & layers if self._merged[n] == _checksum(layers[n].kernel)}
        return weights.pack(network, same, {name: self._updates[name] for name in merged})
