"""YuNet, OpenCV's face detector: Wu, Peng and Yu, "YuNet: A Tiny Millisecond-level Face Detector", 2023."""

from functools import cache

import keras
import numpy as np
from keras import KerasTensor, layers

from zoo.store.hub import PinnedFile

FILE = PinnedFile(
    "opencv/face_detection_yunet",
    "face_detection_yunet_2023mar_int8bq.onnx",
    "49f000ec501fef24739071fc7e68267d32209045b6822c0c72dce1da25726f10",
)
STRIDES = (8, 16, 32)
_STAGES = ((16, 32, 32, 64), (64, 64), (64, 64), (64, 64))  # each unit's filters; a pooling starts a stage
_HEAD_WIDTHS = (1, 4, 1, 10)


def _unit(x: KerasTensor, filters: int, name: str, activation: str | None = "relu") -> KerasTensor:
    x = layers.Conv2D(filters, 1, name=f"{name}-pointwise")(x)
    return layers.DepthwiseConv2D(3, padding="same", activation=activation, name=f"{name}-depthwise")(x)


def yunet_network() -> keras.Model:
    """YuNet, untrained, with its batch norms folded into the convolutions as in OpenCV's file.

    It takes RGB from 0 to 255, (n, height, width, 3), with sides that are multiples of 32. For each of the
    `STRIDES` it gives a map (n, height / stride, width / stride, 16). A cell holds the logit of the class
    "face", a box (x, y, log width, log height), the logit of there being an object, and five points (x, y).
    Lengths are in strides, and places count from the cell's corner.

    Example:
        ```python
        maps = yunet_network()(np.zeros((1, 96, 128, 3)))
        assert maps[0].shape == (1, 12, 16, 16)
        ```
    """
    image = keras.Input((None, None, 3), name="image")
    x = layers.Conv2D(16, 3, 2, activation="relu", name="stem")(layers.ZeroPadding2D(1)(image))
    x, levels = _unit(x, 16, "stem"), []
    for stage, widths in enumerate(_STAGES):
        x = layers.MaxPooling2D()(x)
        for unit, filters in enumerate(widths):
            x = _unit(x, filters, f"stage{stage}-{unit}")
        levels.append(x)
    x = _unit(x, 64, "neck32")
    necks = {32: x}
    for stride, level in ((16, levels[2]), (8, levels[1])):
        necks[stride] = x = _unit(level + layers.UpSampling2D()(x), 64, f"neck{stride}")
    maps = [_unit(necks[stride], sum(_HEAD_WIDTHS), f"out{stride}", None) for stride in STRIDES]
    return keras.Model(image, maps, name="yunet")


@cache
def published_yunet() -> keras.Model:
    """YuNet with OpenCV's weights, from the hub or from `ZOO_BACKBONES`."""
    from zoo.vision.onnx_weights import read_onnx

    stem, *convolutions = read_onnx(FILE.fetch().read_bytes()).layers("Conv")
    pairs = list(zip(convolutions[::2], convolutions[1::2], strict=True))
    names = ["stem", *(f"stage{s}-{u}" for s, widths in enumerate(_STAGES) for u in range(len(widths)))]
    names += [f"neck{stride}" for stride in STRIDES[::-1]]
    units, heads = {name: [pair] for name, pair in zip(names, pairs, strict=False)}, pairs[len(names) :]
    units |= {f"out{stride}": heads[level :: len(STRIDES)] for level, stride in enumerate(STRIDES)}

    network = yunet_network()
    network.get_layer("stem").set_weights([stem[0][:, ::-1].transpose(2, 3, 1, 0), stem[1]])  # from BGR
    for name, parts in units.items():  # the four heads of a stride become one
        for step, (kind, axes) in enumerate({"pointwise": (2, 3, 1, 0), "depthwise": (2, 3, 0, 1)}.items()):
            kernel, bias = (np.concatenate([part[step][which] for part in parts]) for which in (0, 1))
            network.get_layer(f"{name}-{kind}").set_weights([kernel.transpose(axes), bias])
    return network
