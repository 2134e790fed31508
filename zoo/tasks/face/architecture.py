"""The face networks, and how each wants its faces framed."""

from typing import Literal

import keras
import numpy as np
from keras import KerasTensor, layers

from zoo.vision.align import Template
from zoo.vision.backbones import resnet18

Pairing = Literal["lateral", "layered", "stack"]

EMBED_SIDE = 80
HYBRID_SIDE = 64
PORTION_SIDE = 32  # a power of two, so that no pooling window holds parts of both faces until the last
# Of the hybrid's crop: top, bottom, left, right.
PORTIONS = {
    "whole head": (0, 64, 0, 64),
    "inner face": (16, 54, 13, 51),
    "upper half": (10, 42, 12, 52),
    "lower half": (28, 60, 14, 50),
}
_ARCFACE = [
    (38.2946, 51.6963),
    (73.5318, 51.5014),
    (56.0252, 71.7366),
    (41.5493, 92.3655),
    (70.7299, 92.2041),
]


def template(zoom: float = 1.0, lift: float = 0.0) -> Template:
    """ArcFace's five points, which published embedders expect, scaled about the middle and moved up."""
    return tuple(map(tuple, ((np.array(_ARCFACE) / 112 - 0.5) * zoom + (0.5, 0.5 - lift)).tolist()))


def embed_network() -> keras.Model:
    """ResNet-18's first three stages. Their map is flattened, since an aligned face keeps its layout."""
    face = keras.Input((EMBED_SIDE, EMBED_SIDE, 3), name="face")
    features = layers.Flatten()(resnet18(face, blocks=6)[-1])
    return keras.Model(face, layers.Dense(256, name="head")(features), name="face_embed")


def learning_network() -> keras.Model:
    """The same stages, under a block that learns the training people by heart and is then dropped."""
    face = keras.Input((EMBED_SIDE, EMBED_SIDE, 3), name="face")
    x = layers.Dropout(0.3)(layers.Flatten()(resnet18(face, blocks=7)[-1]))
    x = layers.Dense(256, use_bias=False, name="head")(x)
    return keras.Model(face, layers.BatchNormalization(momentum=0.9, name="norm")(x))


def _convnet(x: KerasTensor, name: str) -> KerasTensor:
    for block, filters in enumerate((8, 16, 32, 64, 128, 256, 256)):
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


def hybrid_network(pairing: Pairing = "lateral") -> keras.Model:
    """The paper's four ConvNets. Two standardised grey crops in, as channels; logits (4, 2) out."""
    pair = keras.Input((HYBRID_SIDE, HYBRID_SIDE, 2), name="pair")
    logits = []
    for number, (top, bottom, left, right) in enumerate(PORTIONS.values(), 1):
        portion = layers.Resizing(PORTION_SIDE, PORTION_SIDE)(pair[:, top:bottom, left:right])
        a, b = keras.ops.split(portion, 2, axis=3)
        parts, axis = {"lateral": ([a, b], 2), "stack": ([a, b], 1), "layered": ([a, b, (a + b) / 2], 3)}[
            pairing
        ]
        logits.append(_convnet(layers.concatenate(parts, axis), f"net{number}"))
    return keras.Model(
        pair, layers.Reshape((len(PORTIONS), 2))(layers.concatenate(logits)), name="face_hybrid"
    )


def start_by_comparing(network: keras.Model, pairing: Pairing) -> keras.Model:
    """Change random ConvNets so that they begin as a difference between the faces.

    A few thousand pairs are too few to discover that. Every weight still trains.
    """
    for layer in (layer for layer in network.layers if isinstance(layer, layers.Conv2D)):
        (kernel,), block = layer.get_weights(), int(layer.name[-1])
        taps = np.moveaxis(kernel, {"stack": 0, "lateral": 1, "layered": 2}[pairing], 0)  # a view
        if pairing == "layered" and block == 0:
            taps[1], taps[2] = -taps[0], 0
        elif pairing != "layered" and block in (3, 4):  # keep the faces apart
            taps[0] = taps[2] = 0
        elif pairing != "layered" and block == 5:  # one pixel a face: A - B and B - A
            taps[0] = taps[2] = -taps[1]
        layer.set_weights([kernel])
    return network
