"""The face networks, and how each wants its faces framed.

Paper: F. H. Kamaru Zaman, J. Johari and A. I. M. Yassin, "Learning Face Similarities for Face Verification
using Hybrid Convolutional Neural Networks", IJEECS 16(3), 2019, doi:10.11591/ijeecs.v16.i3.pp1333-1342.
"""

from collections.abc import Sequence
from typing import Annotated, Literal

import keras
import numpy as np
from keras import KerasTensor, layers
from pydantic import Field

from zoo.ops.networks import Count, ImageShape, Side
from zoo.vision.backbones import as_rgb, resnet18

Pairing = Literal["lateral", "layered", "stack"]
Portion = str | tuple[int, int, int, int]

EMBED_SIDE = 96
# The zoom and the lift of a template. The wide one shows the hair and the chin, which tight crops lack.
EMBED_FRAME, WIDE_FRAME, HYBRID_FRAME = (1.1, 0.02), (0.88, 0.04), (0.8, 0.06)
HYBRID_SIDE = 96
SFACE_SIDE = 112
PORTION_SIDE = 64  # a power of two, so that no pooling window holds parts of both faces until the last
# In 64ths of the hybrid's crop: top, bottom, left, right.
PORTIONS = {
    "whole head": (0, 64, 0, 64),
    "inner face": (16, 54, 13, 51),
    "upper half": (10, 42, 12, 52),
    "lower half": (28, 60, 14, 50),
}
# Each block's filters and stride.
_MOBILENET = (
    (64, 1),
    (128, 2),
    (128, 1),
    (256, 2),
    (256, 1),
    (512, 2),
    *[(512, 1)] * 5,
    (1024, 2),
    (1024, 1),
)
_ARCFACE = [
    (38.2946, 51.6963),
    (73.5318, 51.5014),
    (56.0252, 71.7366),
    (41.5493, 92.3655),
    (70.7299, 92.2041),
]


def template(zoom: float = 1.0, lift: float = 0.0) -> tuple[tuple[float, float], ...]:
    """ArcFace's five points, which published embedders expect, scaled about the middle and moved up."""
    return tuple(map(tuple, ((np.array(_ARCFACE) / 112 - 0.5) * zoom + (0.5, 0.5 - lift)).tolist()))


def face_embed(
    embedding_size: Count = 256,
    input_shape: ImageShape = (EMBED_SIDE, EMBED_SIDE, 3),
    blocks: Annotated[int, Field(ge=1, le=8)] = 6,
) -> keras.Model:
    """ResNet-18's first blocks. Their map is flattened, since an aligned face keeps its layout.

    Args:
        embedding_size: The length of the output, which is not normalised.
        input_shape: Height, width and channels of an aligned face, from 0 to 255.
        blocks: How many of ResNet-18's eight blocks to keep.

    Returns:
        A model from (n, *input_shape) to (n, embedding_size).

    Example:
        >>> zoo.build("face-embed", embedding_size=128, input_shape=(112, 112, 3))
    """
    face = keras.Input(input_shape, name="face")
    features = layers.Flatten()(resnet18(as_rgb(face), blocks)[-1])
    return keras.Model(face, layers.Dense(embedding_size, name="head")(features), name="face_embed")


@keras.saving.register_keras_serializable("zoo")
class QuickPReLU(layers.PReLU):
    """PReLU in three passes over its input, where Keras makes five."""

    def call(self, inputs: KerasTensor) -> KerasTensor:
        return inputs + (self.alpha - 1) * keras.ops.minimum(inputs, 0.0)


def _activated(x: KerasTensor, convolution: layers.Layer) -> KerasTensor:
    return QuickPReLU(shared_axes=[1, 2], name=f"{convolution.name}-prelu")(convolution(x))


def face_sface(embedding_size: Count = 128) -> keras.Model:
    """SFace's MobileNet, untrained, with its batch norms folded into the layers beside them.

    It is the network of `face_recognition_sface_2021dec`, which OpenCV publishes. It works on the face
    turned upside down, with its kernels turned too: "same" then pads the sides that the original pads.

    Args:
        embedding_size: The length of the output, which is not normalised.

    Returns:
        A model from (n, 112, 112, 3), RGB from 0 to 255 in ArcFace's alignment, to (n, embedding_size).

    Example:
        >>> zoo.build("face-sface").summary()
    """
    face = keras.Input((SFACE_SIDE, SFACE_SIDE, 3), name="face")
    x = layers.Rescaling(1 / 128, -127.5 / 128)(keras.ops.flip(face, (1, 2)))
    x = _activated(x, layers.Conv2D(32, 3, padding="same", name="stem"))
    for block, (filters, stride) in enumerate(_MOBILENET):
        x = _activated(x, layers.DepthwiseConv2D(3, stride, "same", name=f"block{block}-depthwise"))
        x = _activated(x, layers.Conv2D(filters, 1, name=f"block{block}-pointwise"))
    return keras.Model(
        face, layers.Dense(embedding_size, name="head")(layers.Flatten()(x)), name="face_sface"
    )


def learning_network(input_shape: tuple[int, ...], blocks: int) -> keras.Model:
    """The same blocks, under one more that learns the training people by heart and is then dropped."""
    face = keras.Input(input_shape, name="face")
    x = layers.Dropout(0.3)(layers.Flatten()(resnet18(as_rgb(face), min(blocks + 1, 8))[-1]))
    x = layers.Dense(256, use_bias=False, name="head")(x)
    return keras.Model(face, layers.BatchNormalization(momentum=0.9, name="norm")(x))


def _convnet(x: KerasTensor, name: str, widths: Sequence[int]) -> KerasTensor:
    for block, filters in enumerate(widths):
        x = layers.Conv2D(filters, _reach(x), padding="same", use_bias=False, name=f"{name}-conv{block}")(x)
        x = layers.ReLU()(layers.BatchNormalization(momentum=0.9, name=f"{name}-bn{block}")(x))
        x = layers.MaxPooling2D(padding="same")(x)
    x = layers.Flatten()(x)
    for width in (100, 50):
        x = layers.Dense(width, activation="relu", name=f"{name}-dense{width}")(layers.Dropout(0.2)(x))
    return layers.Dense(2, name=f"head-{name}")(layers.Dropout(0.2)(x))


def _reach(x: KerasTensor) -> tuple[int, ...]:
    """A 3x3 kernel, less the taps that on a map one pixel across would only ever meet the padding."""
    return tuple(3 if size > 1 else 1 for size in x.shape[1:3])


def _portion_box(portion: Portion, input_shape: ImageShape) -> tuple[int, ...]:
    height, width, _ = input_shape
    if isinstance(portion, str):
        if portion not in PORTIONS:
            raise ValueError(f"a portion is (top, bottom, left, right), or one of: {', '.join(PORTIONS)}")
        sides = (height, height, width, width)
        return tuple(edge * side // 64 for edge, side in zip(PORTIONS[portion], sides, strict=True))
    if not (0 <= portion[0] < portion[1] <= height and 0 <= portion[2] < portion[3] <= width):
        raise ValueError(f"the portion {portion} is not (top, bottom, left, right) inside the input")
    return portion


def face_hybrid(
    pairing: Pairing = "lateral",
    portions: Annotated[tuple[Portion, ...], Field(min_length=1, max_length=64)] = tuple(PORTIONS),
    input_shape: ImageShape = (HYBRID_SIDE, HYBRID_SIDE, 6),
    portion_side: Side = PORTION_SIDE,
    filters: Annotated[tuple[Count, ...], Field(min_length=1, max_length=10)] = (
        8,
        16,
        32,
        64,
        128,
        256,
        256,
    ),
) -> keras.Model:
    """The paper's ConvNets: one for each portion of a joined pair of faces.

    Args:
        pairing: How the two faces are joined: "lateral" side by side, "stack" one above the other, or
            "layered" as channels, with their mean.
        portions: Each ConvNet's part of the face: a name in `PORTIONS`, or (top, bottom, left, right) in
            pixels.
        input_shape: Height, width and channels. The first half of the channels is one standardised face and
            the second half the other: 2 for grey, 6 for RGB.
        portion_side: What each face's portion is resized to.
        filters: The filters of each block of convolution, batch norm, ReLU and pooling.

    Returns:
        A model from (n, *input_shape) to logits (n, len(portions), 2), for "different" and "same".

    Example:
        >>> zoo.build("face-hybrid", pairing="layered", portions=["whole head", (0, 48, 0, 96)])
    """
    if input_shape[2] % 2:
        raise ValueError("a pair has an even number of channels")
    pair = keras.Input(input_shape, name="pair")
    logits = []
    for number, portion in enumerate(portions, 1):
        top, bottom, left, right = _portion_box(portion, input_shape)
        resized = layers.Resizing(portion_side, portion_side)(pair[:, top:bottom, left:right])
        a, b = keras.ops.split(resized, 2, axis=3)
        parts, axis = {"lateral": ([a, b], 2), "stack": ([a, b], 1), "layered": ([a, b, (a + b) / 2], 3)}[
            pairing
        ]
        logits.append(_convnet(layers.concatenate(parts, axis), f"net{number}", filters))
    joined = layers.concatenate(logits) if len(logits) > 1 else logits[0]
    return keras.Model(pair, layers.Reshape((len(portions), 2))(joined), name="face_hybrid")


def face_maps(network: keras.Model) -> list[KerasTensor]:
    """For each of the hybrid's ConvNets, its first map with one pixel a face; or its smallest."""
    inputs: dict[str, list[KerasTensor]] = {}
    for layer in (layer for layer in network.layers if isinstance(layer, layers.Conv2D)):
        inputs.setdefault(layer.name.partition("-")[0], []).append(layer.input)
    return [min(maps, key=lambda each: max(each.shape[1] * each.shape[2], 2)) for maps in inputs.values()]


def start_by_comparing(network: keras.Model, pairing: Pairing) -> keras.Model:
    """Change random ConvNets so that they begin as a difference between the faces.

    A few thousand pairs are too few to discover that. Every weight still trains.
    """
    axis = {"stack": 0, "lateral": 1, "layered": 2}[pairing]
    for layer in (layer for layer in network.layers if isinstance(layer, layers.Conv2D)):
        (kernel,), across = layer.get_weights(), layer.input.shape[1 + axis]  # both faces' pixels
        taps = np.moveaxis(kernel, axis, 0)  # a view
        if pairing == "layered" and layer.name.endswith("conv0"):
            a, b, mean = np.split(taps, 3)
            b[:], mean[:] = -a, 0
        elif pairing != "layered" and across in (8, 4):  # keep the faces apart
            taps[0] = taps[2] = 0
        elif pairing != "layered" and across == 2:  # one pixel a face: A - B and B - A
            taps[0] = taps[2] = -taps[1]
        layer.set_weights([kernel])
    return network
