"""timm's ImageNet checkpoints on the Hugging Face hub, and loading them into Keras layers."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras
import numpy as np
from safetensors import safe_open

from zoo.store.hub import PinnedFile
from zoo.store.manifest import Terms


def _dense_kernel(weight: np.ndarray, inputs: int) -> np.ndarray:
    """A convolution that covers its whole input, as the kernel of a dense layer with this many `inputs`.

    timm stretches a smaller map by adaptive pooling. That is linear, so it goes into the kernel.
    """
    units, channels, side, _ = weight.shape
    small = math.isqrt(inputs // channels)
    stretch = np.zeros((side, small), np.float32)
    for row in range(side):
        first, end = row * small // side, -(-(row + 1) * small // side)
        stretch[row, first:end] = 1 / (end - first)
    folded = weight.reshape(-1, side * side) @ np.kron(stretch, stretch)
    return folded.reshape(units, channels, -1).transpose(0, 2, 1).reshape(units, inputs).T


@dataclass(frozen=True)
class Checkpoint:
    """One of timm's weight files, at a pinned revision."""

    name: str
    revision: str
    sha256: str
    licence: str

    @property
    def repo(self) -> str:
        """Its page on the hub."""
        return f"timm/{self.name}"

    @property
    def terms(self) -> Terms:
        """The terms that these weights pass on."""
        return Terms(
            licence=self.licence,
            text=f"Built on timm/{self.name}, trained on ImageNet, whose images are for non-commercial "
            "research.",
        )

    def fetch(self) -> Path:
        """The checked file: `$ZOO_BACKBONES/NAME.safetensors` if that exists, or else the hub's."""
        local_name = f"{self.name}.safetensors"
        return PinnedFile(self.repo, "model.safetensors", self.sha256, self.revision, local_name).fetch()

    def load_into(
        self, network: keras.Model, prefix: str = "", only: Collection[str] | None = None
    ) -> set[str]:
        """Fill each layer that is named `prefix` and a module of this checkpoint, with "-" for ".".

        Returns the names of the layers filled, which are among `only` if that is given.
        """
        filled = set()
        with safe_open(self.fetch(), "np") as tensors:
            for layer in network.layers:
                wanted = layer.name.startswith(prefix) and (only is None or layer.name in only)
                module = layer.name.removeprefix(prefix).replace("-", ".")
                if wanted and layer.weights and (values := self.weights_for(layer, module, tensors)):
                    layer.set_weights(values)
                    filled.add(layer.name)
        return filled

    def weights_for(self, layer: keras.Layer, module: str, tensors: Any) -> list[np.ndarray]:
        """A layer's weights among the file's `tensors`, in Keras's layout; none if it has no such module."""
        keys, parts = set(tensors.keys()), ("weight", "bias", "running_mean", "running_var")
        values = [tensors.get_tensor(key) for part in parts if (key := f"{module}.{part}") in keys]
        if values and isinstance(layer, keras.layers.Dense):
            values[0] = (
                _dense_kernel(values[0], layer.kernel.shape[0]) if values[0].ndim == 4 else values[0].T
            )
        return [value.transpose(2, 3, 1, 0) if value.ndim == 4 else value for value in values]


RESNET18 = Checkpoint(
    "resnet18.tv_in1k",
    "bbd144b3e5565108aad885f145491d11bc6ce807",
    "694f673df6520a3158624e8a89af086f59923ee4cd7436fe5bc3bc71d295ad81",
    "BSD-3-Clause",
)
RESNET50 = Checkpoint(
    "resnet50.tv_in1k",
    "78f3ecfdb38e06d9b8397f662e7ab8fee96026fa",
    "5d061a3c593d795bfe682d9b152bafbcf550579873492def3515b46db1189888",
    "BSD-3-Clause",
)
VGG16 = Checkpoint(
    "vgg16.tv_in1k",
    "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
    "57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8",
    "BSD-3-Clause",
)
INCEPTION_V3 = Checkpoint(
    "inception_v3.tv_in1k",
    "393d84cc85c467d8fbc0dc81a65c04e87a32572c",
    "9c452c63a67fd03a38a78c401ba12d4be0e926df63c93403de3a29f6df20fefb",
    "Apache-2.0",
)
