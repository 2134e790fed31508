"""What models that take one encoded image have in common."""

import os
import re
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import keras
import numpy as np
import tensorflow as tf

from zoo.errors import InputError
from zoo.inference.batching import Feed
from zoo.inference.results import R
from zoo.model import Model
from zoo.store.folder import WEIGHTS
from zoo.vision import formats
from zoo.vision.files import is_image_file, read_image
from zoo.vision.hub_backbones import HubBackbones


def portrait() -> tuple[str, Path]:
    """The face models' sample, and a description of it."""
    import matplotlib

    file = Path(matplotlib.get_data_path(), "sample_data", "grace_hopper.jpg")
    return "a public-domain portrait of Grace Hopper", file


class ImageModel(Model[R]):
    """A model whose served input is `image_bytes`."""

    inputs: ClassVar = {"image_bytes": tf.TensorSpec([None], tf.string, "image_bytes")}

    @cached_property
    def backbones(self) -> HubBackbones:
        """The published weights that its network started from."""
        return HubBackbones()

    def load_network(self) -> keras.Model:
        return self.backbones.unpack(self.build_network(), self.files[WEIGHTS])

    def pack_network(self) -> bytes:
        return self.backbones.pack(self._network)

    def restart(self, **changes: Any) -> None:
        """For a trainer: take a new network that has the published weights, and none of ours."""
        self.replace_network(self.build_network(**changes))
        self.backbones.fill(self._network)

    def replace_network(self, network: keras.Model) -> None:
        super().replace_network(network)
        self.__dict__.pop("backbones", None)  # they follow the builder's arguments

    def accepts(self, network: keras.Model) -> bool:
        """As for any model. A network that ends in a vector may take a square of another side."""
        own, (_, *sides, channels) = self._network, network.input_shape
        square = len(sides) == 2 and sides[0] == sides[1] and (sides[0] or not own.input_shape[1])
        alike = (channels, network.output_shape) == (own.input_shape[-1], own.output_shape)
        return super().accepts(network) or bool(square and alike and len(own.output_shape) == 2)

    def read(self, source: Any) -> Feed:
        """The image, in a format that the graph decodes."""
        if isinstance(source, str | os.PathLike) and os.path.isdir(source):
            raise InputError("the folder holds no images")
        return {"image_bytes": read_image(source)}

    def takes(self, file: Path) -> bool:
        """Whether the file is meant as an image."""
        return is_image_file(file)

    def expand(self, inputs: Any) -> list[Any]:
        """As for any model; an array of four axes is a batch of images."""
        if hasattr(inputs, "__array__") and hasattr(inputs, "shape"):
            array = np.asarray(inputs)
            inputs = (
                array.tolist() if array.dtype.kind in "OU" else list(array) if array.ndim == 4 else [array]
            )
        return super().expand(inputs)

    def explain(self, message: str) -> str:
        """Name a decoder's failure for what it is."""
        return formats.DAMAGED if re.search(r"Decode(Jpeg|Png|Image)", message) else message
