"""A dataclass of arrays as a file of a model folder."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import tensorflow as tf
from safetensors import SafetensorError
from safetensors.numpy import load, save

from zoo.errors import ModelError


@dataclass(frozen=True)
class Stored:
    """Every field of a subclass is an array of floats."""

    file: ClassVar[str]  # its name in the folder

    @cached_property
    def tensors(self) -> dict[str, tf.Tensor]:
        """One tensor of each field for all its uses, so that an export stores it once."""
        with tf.init_scope():
            return {name: tf.constant(part, tf.float32) for name, part in asdict(self).items()}

    def pack(self) -> bytes:
        """As a safetensors file."""
        return save({name: np.ascontiguousarray(part, np.float32) for name, part in asdict(self).items()})

    @classmethod
    def unpack(cls, content: bytes) -> Self:
        """From what `pack` gave."""
        try:
            return cls(**load(content))
        except (SafetensorError, TypeError) as error:
            raise ModelError(f"The model's {cls.file} is damaged.") from error
