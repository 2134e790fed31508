"""What holds for any Keras network: the types of its builder's arguments, and which layers are its head."""

from typing import Annotated

import keras
from pydantic import Field

# Types for builders' arguments. The upper bounds refuse a manifest that would exhaust memory.
Count = Annotated[int, Field(ge=1, le=100_000)]
Side = Annotated[int, Field(ge=8, le=4096)]
ImageShape = tuple[Side, Side, Count]


def head_layers(network: keras.Model) -> list[keras.Layer]:
    """The last layer with a kernel on each path to the output, and any layers with weights after those."""
    makers = {id(tensor): op for op in network.operations for tensor in keras.tree.flatten(op.output)}
    waiting, reached = list(network.outputs), set()
    while waiting:
        if (op := makers[id(waiting.pop())]).name not in reached:
            reached.add(op.name)
            if not hasattr(op, "kernel"):
                waiting += keras.tree.flatten(op.input)
    return [layer for layer in network.layers if layer.name in reached and layer.weights]
