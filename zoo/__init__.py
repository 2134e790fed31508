"""Pretrained Keras 3 models of the human body: load by name, fine-tune, export and serve."""

import os
import sys
from typing import TYPE_CHECKING, Any

from zoo import registry
from zoo.errors import DataError, InputError, ModelError, ServingError, ZooError
from zoo.registry import register_layers
from zoo.store.folder import read_folder

if TYPE_CHECKING:
    import keras

    from zoo.model import Model

__all__ = [
    "DataError",
    "InputError",
    "ModelError",
    "ServingError",
    "ZooError",
    "build",
    "join_workers",
    "list_models",
    "load",
    "register_layers",
]


def list_models() -> list[str]:
    """The names that `load` and `build` take."""
    return list(registry.MODELS)


def load(model: str | os.PathLike[str], **options: Any) -> "Model[Any]":
    """Load a model, with its preprocessing, threshold and card.

    Args:
        model: A name from `list_models()`, a model folder, or `hf://owner/repo`.
        **options: The model's own, such as `sensitivity` for a TB model or `groups` for an age model.

    Returns:
        A `zoo.model.Model`.

    Example:
        >>> model = zoo.load("age-fast", groups="0-17,18+")
        >>> model.predict("photo.jpg")[0].faces[0].group
    """
    manifest, files = read_folder(registry.locate(model))
    loaded = registry.model_class(manifest.architecture)(manifest, files)
    loaded.stored = manifest.identity
    if chosen := {name: value for name, value in options.items() if value is not None}:
        loaded.configure(**chosen)
        loaded.options = chosen
    return loaded


def build(name: str, **config: Any) -> "keras.Model":
    """Build a model's network, untrained.

    Args:
        name: A name from `list_models()`.
        **config: Arguments of its builder in `zoo/tasks/TASK/architecture.py`. The defaults give the shape
            of the pretrained network.

    Returns:
        A plain `keras.Model`.

    Raises:
        ModelError: At an unknown argument, with a list of the known ones, or at a value that cannot be used.

    Example:
        >>> zoo.build("tb-fast", num_classes=3, input_shape=(112, 112, 1)).output_shape
        (None, 3)
    """
    return registry.build(name, **config)


def join_workers() -> bool:
    """Meet the other workers of TF_CONFIG, if any. Call it before any other use of TensorFlow.

    Returns:
        Whether this process is the chief, which should save the result.
    """
    from zoo.learning.distribute import current_strategy

    return current_strategy().is_chief


if "keras" in sys.modules:  # importing it only for this would slow every quick command
    register_layers()
