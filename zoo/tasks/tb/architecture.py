"""The chest X-ray networks. Each takes grey pixels from 0 to 255 and gives logits.

Paper: M. H. A. Hijazi, Leong Qi Yang, R. Alfred, H. Mahdin and R. Yaakob, "Ensemble deep learning for
tuberculosis detection", IJEECS 17(2), 2020, doi:10.11591/ijeecs.v17.i2.pp1014-1020.
"""

from typing import Annotated, Literal

import keras
from keras import KerasTensor, layers
from pydantic import Field

from zoo.ops.networks import Count, ImageShape
from zoo.vision.backbones import as_rgb, conv_bn, resnet18, vgg16
from zoo.vision.dinov2 import dinov2
from zoo.vision.inception import inception_v3

OVERVIEW = 160  # the side of the whole film, for the segmenter and the film check
FAST_SIDE = ENSEMBLE_SIDE = 224
MEMBERS = ("inception_v3", "vgg16", "custom")
FILM_KINDS = ("upright", "negative", "turned", "other", "partial", "framed")


def _block(x: KerasTensor, name: str, filters: int, size: int = 3, stride: int = 1) -> KerasTensor:
    return layers.ReLU()(conv_bn(x, f"{name}.conv", f"{name}.bn", filters, size, stride))


def lung_segmenter(num_classes: Count = 1, input_shape: ImageShape = (OVERVIEW, OVERVIEW, 1)) -> keras.Model:
    """A U-Net (Ronneberger et al., 2015) whose encoder starts as ResNet-18's first half.

    Args:
        num_classes: The logits of each pixel; by default one, for lung.
        input_shape: Height, width and channels. Height and width are multiples of 32.

    Returns:
        A model from (n, height, width, channels) to (n, height, width, num_classes).

    Example:
        >>> zoo.build("lung-segmenter", num_classes=3, input_shape=(256, 256, 1))
    """
    if input_shape[0] % 32 or input_shape[1] % 32:
        raise ValueError("the height and the width are multiples of 32")
    rgb = as_rgb(film := keras.Input(input_shape, name="film"))
    stem, _, quarter, _, eighth = resnet18(rgb, blocks=4)
    sixteenth = _block(_block(eighth, "down4a", 128, stride=2), "down4b", 128)
    x = _block(_block(sixteenth, "down5a", 128, stride=2), "down5b", 128)
    for level, (skip, filters) in enumerate([(sixteenth, 96), (eighth, 64), (quarter, 32), (stem, 16)]):
        joined = layers.concatenate([layers.UpSampling2D()(x), _block(skip, f"skip{level}", filters, size=1)])
        x = _block(joined, f"up{level}", filters)
    logits = layers.UpSampling2D(interpolation="bilinear")(
        layers.Conv2D(num_classes, 3, padding="same", name="head")(x)
    )
    return keras.Model(film, logits, name="lung_segmenter")


def film_check(first_form: bool = False) -> keras.Model:
    """Tells the `FILM_KINDS` apart. It sees the layout, so its last map is flattened, not pooled.

    The `first_form`, in folders of soma-zoo 0.1, is smaller and knows only the first four kinds.
    """
    film = keras.Input((OVERVIEW, OVERVIEW, 1), name="film")
    if first_form:
        x = layers.AveragePooling2D(2)(layers.Rescaling(1 / 50, -128 / 50)(film))
        for level, filters in enumerate((16, 32, 64, 96)):
            x = _block(x, f"down{level}", filters, stride=2)
    else:
        x = resnet18(as_rgb(layers.Resizing(112, 112)(film)), blocks=4)[-1]
        x = _block(_block(x, "down4", 128, stride=2), "down5", 128, stride=2)
    x = layers.Dense(64, activation="relu", name="hidden")(layers.Flatten()(_block(x, "mix", 64)))
    kinds = 4 if first_form else len(FILM_KINDS)
    return keras.Model(film, layers.Dense(kinds, name="head")(x), name="film_check")


def tb_fast(
    num_classes: Count = 1,
    input_shape: ImageShape = (FAST_SIDE, FAST_SIDE, 1),
    backbone: Literal["resnet18", "dinov2"] = "dinov2",
    blocks: Annotated[int, Field(ge=1, le=12)] = 8,
) -> keras.Model:
    """One small network: the first blocks of a published one, pooled under a dense layer.

    Args:
        num_classes: The logits; by default one, for TB.
        input_shape: Height, width and channels.
        backbone: "resnet18", of 8 blocks, or "dinov2" for DINOv2-small, of 12.
        blocks: How many of the backbone's blocks to keep.

    Returns:
        A model from (n, *input_shape) to (n, num_classes).

    Example:
        >>> zoo.build("tb-fast", num_classes=3, input_shape=(112, 112, 1))
    """
    film = keras.Input(input_shape, name="film")
    if backbone == "dinov2":
        class_token, patches = dinov2(as_rgb(film), blocks)
        pooled = [class_token, layers.GlobalAveragePooling2D()(layers.Identity(name="maps")(patches))]
    elif blocks <= 8:
        maps = layers.Identity(name="maps")(resnet18(as_rgb(film), blocks)[-1])
        # Max pooling beside the mean lets one small lesion count.
        pooled = [layers.GlobalAveragePooling2D()(maps), layers.GlobalMaxPooling2D()(maps)]
    else:
        raise ValueError("ResNet-18 has 8 blocks")
    head = layers.Dense(num_classes, kernel_initializer="zeros", name="head")
    return keras.Model(film, head(layers.concatenate(pooled, name="pooled")), name="tb_fast")


def abnormal_head(features: int) -> keras.Model:
    """From `tb_fast`'s pooled features to the logit of any disease."""
    pooled = keras.Input((features,))
    return keras.Model(pooled, layers.Dense(1, name="head")(pooled), name="abnormal_head")


def _zones(maps: KerasTensor) -> KerasTensor:
    """Each channel's mean in the upper, middle and lower zone, which overlap. TB favours the upper."""
    zones = layers.Resizing(3, 1, antialias=True, dtype="float32")  # it has no gradient in mixed precision
    return layers.Flatten()(zones(keras.ops.mean(maps, 2, keepdims=True)))


def _zoned_features(rgb: KerasTensor) -> list[list[KerasTensor]]:
    inception, vgg, resnet = inception_v3(rgb), vgg16(rgb), resnet18(rgb, blocks=6)
    stages = (
        inception[:2],
        [layers.MaxPooling2D()(vgg[3]), vgg[4]],
        [layers.AveragePooling2D(2, padding="same")(resnet[4]), *resnet[5:]],
    )
    features = [
        [_zones(layers.concatenate(maps, name=f"maps-{member}"))]
        for member, maps in zip(MEMBERS, stages, strict=True)
    ]
    features[0].append(layers.GlobalAveragePooling2D()(inception[-1]))
    return features


def _paper_features(rgb: KerasTensor, shared_trunk: bool) -> list[list[KerasTensor]]:
    vgg = vgg16(rgb)
    custom = vgg[3] if shared_trunk else vgg16(rgb, stages=4, prefix="custom-")[3]
    return [
        [layers.GlobalAveragePooling2D()(layers.Identity(name=f"maps-{member}")(maps))]
        for member, maps in zip(MEMBERS, (inception_v3(rgb)[-1], vgg[4], custom), strict=True)
    ]


def tb_ensemble(
    num_classes: Count = 1,
    input_shape: ImageShape = (ENSEMBLE_SIDE, ENSEMBLE_SIDE, 1),
    form: Literal["zones", "paper"] = "zones",
    shared_trunk: bool = False,
) -> keras.Model:
    """The paper's three networks side by side: InceptionV3, VGG16 and a 15-layer one.

    Args:
        num_classes: With 1, the output is each member's logit for TB, in the order of `MEMBERS`. With more,
            it is the mean of the members' logits for those classes.
        input_shape: Height, width and channels. The side is at least 75.
        form: With "zones", each head also reads its network's middle maps, in three zones of the lungs, and
            the 15 layers are ResNet-18's first 13 convolutions, the pooling and the head. With "paper", each
            head reads the mean of the last map, and the third network is VGG16 up to its tenth convolution.
        shared_trunk: In the paper's form, whether the two VGGs share their layers, as suits frozen weights.

    Returns:
        A model from (n, *input_shape) to (n, 3), or to (n, num_classes).

    Example:
        >>> zoo.build("tb-ensemble", num_classes=3, input_shape=(300, 300, 1), form="paper")
    """
    if min(input_shape[:2]) < 75:
        raise ValueError("the side is at least 75")
    if shared_trunk and form != "paper":
        raise ValueError("only the paper's form can share a trunk")
    rgb = as_rgb(film := keras.Input(input_shape, name="film"))
    features = _paper_features(rgb, shared_trunk) if form == "paper" else _zoned_features(rgb)
    logits = []
    for member, parts in zip(MEMBERS, features, strict=True):
        pooled = layers.concatenate(parts, name=f"pooled-{member}")
        logits.append(layers.Dense(num_classes, kernel_initializer="zeros", name=f"head-{member}")(pooled))
    joined = layers.concatenate(logits) if num_classes == 1 else layers.average(logits)
    return keras.Model(film, joined, name="tb_ensemble")


def outputs_of(network: keras.Model, prefix: str) -> list[KerasTensor]:
    """The outputs of the layers called `prefix`, or `prefix-MEMBER` in the order of `MEMBERS`."""
    names = [layer.name for layer in network.layers]
    return [network.get_layer(n).output for n in (prefix, *(f"{prefix}-{m}" for m in MEMBERS)) if n in names]
