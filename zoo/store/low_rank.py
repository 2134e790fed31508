"""Low-rank updates (Hu et al., 2021): what a folder keeps of a large published kernel that was trained."""

import operator
from collections.abc import Collection
from functools import partial
from typing import TYPE_CHECKING, Any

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


def _call_with_factors(layer: "keras.Layer", inputs: Any, **_: Any) -> Any:
    """Apply the kernel and the factors in turn. Keras sums them, and so needs a whole kernel's gradient."""
    apply = getattr(layer, "convolution_op", operator.matmul)
    outputs = apply(inputs, layer._kernel) + apply(inputs, layer.lora_kernel_a) @ layer.lora_kernel_b
    return layer.activation(outputs + layer.bias if layer.use_bias else outputs)


def add_updates(network: "keras.Model", names: Collection[str], rank: int) -> None:
    """Freeze the named convolutions and dense layers under trainable updates that start as zero."""
    for layer in network.layers:
        if layer.name in names and hasattr(layer, "enable_lora"):
            layer.enable_lora(rank)
            layer.call = partial(_call_with_factors, layer)
