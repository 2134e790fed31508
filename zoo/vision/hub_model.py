"""A model whose large backbones stay on the hub for as long as they are unchanged."""

import zlib
from abc import abstractmethod

import keras
import numpy as np

from zoo.model import Model, R
from zoo.store import weights
from zoo.store.folder import WEIGHTS


def _backbone_sums(network: keras.Model) -> list[int]:
    layers = (layer for layer in network.layers if not layer.name.startswith("head"))
    return [zlib.crc32(np.ascontiguousarray(value).data) for layer in layers for value in layer.get_weights()]


class HubBackbones(Model[R]):
    """While its setting `hub_backbones` is true, it stores only the layers whose names start with "head"."""

    _from_hub: list[int] | None = None

    @abstractmethod
    def bare_network(self, from_hub: bool) -> keras.Model:
        """The network of this model's settings, with the hub's backbones or with nothing trained."""

    @property
    def _stored_layers(self) -> str:
        return "head" if self.manifest.settings.get("hub_backbones") else ""

    def load_network(self) -> keras.Model:
        """The network with the stored weights, and the hub's."""
        network = self.bare_network(from_hub=bool(self._stored_layers))
        if self._stored_layers:
            self._from_hub = _backbone_sums(network)
        return weights.unpack(network, self.files[WEIGHTS], self._stored_layers)

    def pack_network(self) -> bytes:
        """Only the heads, unless the backbones were trained through `network`."""
        if self._stored_layers and self._from_hub not in (None, _backbone_sums(self.network)):
            self.revise(settings={**self.manifest.settings, "hub_backbones": False})
        return weights.pack(self.network, self._stored_layers)
