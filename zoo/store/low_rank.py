"""Low-rank updates (Hu et al., 2021): what a folder keeps of a large published kernel that was trained."""

from collections.abc import Collection
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import keras

FACTORS = ("lora_kernel_a", "lora_kernel_b")  # Keras's names; the update is their product
Updates = dict[str, tuple[np.ndarray, np.ndarray]]  # by layer


def updates_among(tensors: dict[str, np.ndarray]) -> Updates:
    """The updates among a folder's tensors."""
    layers = (name.partition("/")[0] for name in tensors if name.endswith(f"/{FACTORS[0]}"))
    return {layer: (tensors[f"{layer}/{FACTORS[0]}"], tensors[f"{layer}/{FACTORS[1]}"]) for layer in layers}


def is_updated(layer: "keras.Layer") -> bool:
    """Whether the layer's kernel is a frozen one plus a low-rank update."""
    return getattr(layer, "lora_enabled", False)


def add_updates(network: "keras.Model", names: Collection[str], rank: int) -> None:
    """Freeze the kernels of the named layers, and give each a trainable update that starts as zero."""
    for layer in network.layers:
        if layer.name in names and hasattr(layer, "enable_lora"):
            layer.enable_lora(rank)
