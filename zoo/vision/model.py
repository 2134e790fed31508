"""What models that take one encoded image have in common."""

import os
import re
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import tensorflow as tf

from zoo.errors import InputError
from zoo.inference.batching import Feed
from zoo.model import Model, R
from zoo.vision import formats
from zoo.vision.files import is_image_file, read_image


def portrait() -> tuple[str, Path]:
    """The face models' sample, and a description of it."""
    import matplotlib

    file = Path(matplotlib.get_data_path(), "sample_data", "grace_hopper.jpg")
    return "a public-domain portrait of Grace Hopper", file


class ImageModel(Model[R]):
    """A model whose served input is `image_bytes`."""

    inputs: ClassVar = {"image_bytes": tf.TensorSpec([None], tf.string, "image_bytes")}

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
