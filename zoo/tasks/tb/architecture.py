"""The chest X-ray networks. Each takes grey pixels from 0 to 255 and gives logits."""

import keras
from keras import KerasTensor, layers

from zoo.vision.backbones import conv_bn, resnet18, vgg16
from zoo.vision.inception import inception_v3

OVERVIEW = 160  # the side of the whole film, for the segmenter and the film check
FAST_SIDE = 224
ENSEMBLE_SIDE = 300
MEMBERS = ("inception_v3", "vgg16", "custom")
FILM_KINDS = ("upright", "negative", "turned", "other")


def _grey_input(side: int) -> tuple[KerasTensor, KerasTensor]:
    film = keras.Input((side, side, 1), name="film")
    return film, layers.concatenate([film] * 3)


def _block(x: KerasTensor, name: str, filters: int, size: int = 3, stride: int = 1) -> KerasTensor:
    return layers.ReLU()(conv_bn(x, f"{name}.conv", f"{name}.bn", filters, size, stride))


def unet() -> keras.Model:
    """A U-Net whose encoder starts as ResNet-18's first half. One lung logit a pixel."""
    film, rgb = _grey_input(OVERVIEW)
    stem, _, quarter, _, eighth = resnet18(rgb, blocks=4)
    sixteenth = _block(_block(eighth, "down4a", 128, stride=2), "down4b", 128)
    x = _block(_block(sixteenth, "down5a", 128, stride=2), "down5b", 128)
    for level, (skip, filters) in enumerate([(sixteenth, 96), (eighth, 64), (quarter, 32), (stem, 16)]):
        joined = layers.concatenate([layers.UpSampling2D()(x), _block(skip, f"skip{level}", filters, size=1)])
        x = _block(joined, f"up{level}", filters)
    logits = layers.UpSampling2D(interpolation="bilinear")(
        layers.Conv2D(1, 3, padding="same", name="head")(x)
    )
    return keras.Model(film, logits, name="lung_segmenter")


def film_check() -> keras.Model:
    """Tells the `FILM_KINDS` apart. It sees the layout, so its last map is flattened, not pooled."""
    film = keras.Input((OVERVIEW, OVERVIEW, 1), name="film")
    x = layers.AveragePooling2D(2)(layers.Rescaling(1 / 50, -128 / 50)(film))
    for level, filters in enumerate((16, 32, 64, 96)):
        x = _block(x, f"down{level}", filters, stride=2)
    x = layers.Dense(64, activation="relu", name="hidden")(layers.Flatten()(_block(x, "mix", 64)))
    return keras.Model(film, layers.Dense(len(FILM_KINDS), name="head")(x), name="film_check")


def fast_network(blocks: int = 6) -> keras.Model:
    """ResNet-18's first three stages. Max pooling beside the mean lets one small lesion count."""
    film, rgb = _grey_input(FAST_SIDE)
    maps = layers.Identity(name="maps")(resnet18(rgb, blocks)[-1])
    pooled = [layers.GlobalAveragePooling2D()(maps), layers.GlobalMaxPooling2D()(maps)]
    head = layers.Dense(1, kernel_initializer="zeros", name="head")
    return keras.Model(film, head(layers.concatenate(pooled, name="pooled")), name="tb_fast")


def ensemble_network(shared: bool = False) -> keras.Model:
    """The paper's three networks side by side: one logit for each of `MEMBERS`.

    The 15-layer one is VGG16 up to its tenth convolution (13 layers with the poolings), a global
    mean and a dense layer. With `shared` it uses the VGG16 member's layers, as suits frozen weights.
    """
    film, rgb = _grey_input(ENSEMBLE_SIDE)
    vgg = vgg16(rgb)
    custom = vgg[3] if shared else vgg16(rgb, stages=4, prefix="custom-")[3]
    logits = []
    for member, maps in zip(MEMBERS, (inception_v3(rgb), vgg[4], custom), strict=True):
        pooled = layers.GlobalAveragePooling2D(name=f"pooled-{member}")(
            layers.Identity(name=f"maps-{member}")(maps)
        )
        logits.append(layers.Dense(1, kernel_initializer="zeros", name=f"head-{member}")(pooled))
    return keras.Model(film, layers.concatenate(logits), name="tb_ensemble")


def outputs_of(network: keras.Model, prefix: str) -> list[KerasTensor]:
    """The outputs of the layers called `prefix`, or `prefix-MEMBER` in the order of `MEMBERS`."""
    names = [layer.name for layer in network.layers]
    return [network.get_layer(n).output for n in (prefix, *(f"{prefix}-{m}" for m in MEMBERS)) if n in names]
