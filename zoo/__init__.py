"""Pretrained Keras 3 models of the human body: load by name, fine-tune, export and serve."""

import os
from typing import TYPE_CHECKING, Any

from zoo import registry
from zoo.errors import DataError, InputError, ModelError, ServingError, ZooError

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
]


def list_models() -> list[str]:
    """The names that `load` and `build` take."""
    return list(registry.MODELS)


def load(model: str | os.PathLike[str], **options: Any) -> "Model[Any]":
    """A pretrained model by name, or the one in a folder or at hf://owner/repo. `options` are its own."""
    from zoo.store.folder import read_folder

    manifest, files = read_folder(registry.locate(model))
    loaded = registry.model_class(manifest.architecture)(manifest, files)
    loaded.stored = manifest.identity
    if chosen := {name: value for name, value in options.items() if value is not None}:
        loaded.configure(**chosen)
        loaded.options = chosen
    return loaded


def build(name: str) -> "keras.Model":
    """A model's network, untrained."""
    return registry.model_class(name).build_network()


def join_workers() -> bool:
    """Meet the other workers of TF_CONFIG, if any. Returns whether this is the chief, which should save."""
    from zoo.learning.distribute import current_strategy

    return current_strategy().is_chief
