"""A converted network as data: a list of steps, each one of a few Keras layers. It holds no code."""

from typing import Any, Literal, Self

import keras
import numpy as np
import tensorflow as tf
from keras import KerasTensor, layers
from pydantic import BaseModel, Field, ValidationError

from zoo.errors import ModelError

MAX_SIDE = 512
_DEVIATION = np.array([58.395, 57.12, 57.375])
SCALINGS: dict[str, tuple[Any, Any]] = {  # scale and offset, for RGB from 0 to 255
    "-1 to 1": (1 / 128, -127.5 / 128),
    "0 to 255": (1.0, 0.0),
    "0 to 1": (1 / 255, 0.0),
    "ImageNet": ((1 / _DEVIATION).tolist(), (-np.array([123.675, 116.28, 103.53]) / _DEVIATION).tolist()),
}
PIXELS = [f"{order}, {scaling}" for scaling in SCALINGS for order in ("RGB", "BGR")]

Kind = Literal[
    "Activation",
    "Add",
    "AveragePooling2D",
    "BatchNormalization",
    "Concatenate",
    "Conv2D",
    "Dense",
    "DepthwiseConv2D",
    "Flatten",
    "GlobalAveragePooling2D",
    "MaxPooling2D",
    "Multiply",
    "PReLU",
    "Pad",
    "Permute",
    "ReLU",
    "Rescaling",
    "Reshape",
    "UnitNormalization",
    "ZeroPadding2D",
]
_OPTIONS = [
    "activation",
    "axis",
    "dilation_rate",
    "dims",
    "epsilon",
    "filters",
    "groups",
    "keepdims",
    "kernel_size",
    "max_value",
    "negative_slope",
    "offset",
    "padding",
    "pool_size",
    "scale",
    "shared_axes",
    "strides",
    "target_shape",
    "units",
    "use_bias",
]


@keras.saving.register_keras_serializable("zoo")
class GroupedConv2D(layers.Conv2D):
    """A grouped convolution. Keras would hand it to XLA, which TensorFlow Serving lacks."""

    def convolution_op(self, inputs: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
        # One plain convolution with zeros between the groups, since the CPU has no gradient for groups.
        mask = np.kron(np.eye(self.groups), np.ones((kernel.shape[2], self.filters // self.groups)))
        whole = tf.tile(kernel, [1, 1, self.groups, 1]) * tf.constant(mask, inputs.dtype)
        return tf.nn.convolution(
            inputs, whole, self.strides, self.padding.upper(), dilations=self.dilation_rate
        )


def _pad(x: KerasTensor, padding: Any, mode: Any, value: Any) -> KerasTensor:
    """Padding with other values than zeros, for which Keras has an operation but no layer."""
    return keras.ops.pad(x, [[0, 0], *padding, [0, 0]], mode, value if mode == "constant" else None)


class Step(BaseModel):
    """A layer, and the numbers of its inputs: 0 is the face, and n the output of the nth step."""

    kind: Kind
    inputs: list[int]
    options: dict[str, int | float | str | bool | list | None] = Field(default_factory=dict)
    name: str = ""

    def apply(self, tensors: list[KerasTensor]) -> tuple[list[keras.Variable], KerasTensor]:
        """The layer's weights, and its output on the tensors so far."""
        inputs = [tensors[number] for number in self.inputs]
        if self.kind == "Pad":
            return [], _pad(inputs[0], *(self.options[key] for key in ("padding", "mode", "value")))
        options = {key: self.options[key] for key in _OPTIONS if key in self.options}
        kind = GroupedConv2D if options.get("groups", 1) != 1 else getattr(layers, self.kind)
        layer = kind(name=self.name or f"step{len(tensors)}", **options)
        output = layer(inputs if len(inputs) > 1 else inputs[0])
        return layer.weights, output


class LayerGraph(BaseModel):
    """A network on square faces. Its output is that of the step numbered `output`."""

    side: int = Field(gt=0, le=MAX_SIDE)
    steps: list[Step]
    output: int

    @classmethod
    def read(cls, content: bytes) -> Self:
        """From its JSON."""
        try:
            return cls.model_validate_json(content)
        except ValidationError as error:
            raise ModelError("The model's description of its backbone is damaged.") from error

    def build(self, pixels: str) -> keras.Model:
        """The network without its weights. It takes RGB from 0 to 255, and makes `pixels` of that."""
        order, _, scaling = pixels.partition(", ")
        face = keras.Input((self.side, self.side, 3), name="face")
        try:
            scaled = layers.Rescaling(*SCALINGS[scaling])(face)
            tensors = [keras.ops.flip(scaled, 3) if order == "BGR" else scaled]
            for step in self.steps:
                tensors.append(step.apply(tensors)[1])
            return keras.Model(face, tensors[self.output], name="published_embedder")
        except (ValueError, TypeError, LookupError) as error:
            raise ModelError("The model's description of its backbone is damaged.") from error
