"""InceptionV3 as Keras layers, named as in `backbones`."""

from keras import KerasTensor, layers

Size = int | tuple[int, int]
_WIDE, _TALL = (1, 7), (7, 1)


def _conv(
    x: KerasTensor, name: str, filters: int, size: Size = 1, stride: int = 1, padding: str = "same"
) -> KerasTensor:
    padding = padding if stride == 1 else "valid"
    x = layers.Conv2D(filters, size, stride, padding, use_bias=False, name=f"{name}-conv")(x)
    return layers.ReLU()(layers.BatchNormalization(momentum=0.9, epsilon=1e-3, name=f"{name}-bn")(x))


def _chain(x: KerasTensor, name: str, *steps: tuple) -> KerasTensor:
    for number, step in enumerate(steps, 1):
        x = _conv(x, f"{name}_{number}", *step)
    return x


def _pooled(x: KerasTensor, block: str, filters: int) -> KerasTensor:
    # PyTorch counts the padding in the mean, and "same" does not.
    return _conv(layers.AveragePooling2D(3, 1)(layers.ZeroPadding2D(1)(x)), f"{block}-branch_pool", filters)


def _fork(x: KerasTensor, name: str) -> list[KerasTensor]:
    return [_conv(x, f"{name}a", 384, (1, 3)), _conv(x, f"{name}b", 384, (3, 1))]


def inception_v3(pixels: KerasTensor) -> list[KerasTensor]:
    """For RGB from 0 to 255: the feature maps of Mixed_6a to Mixed_6e, and the last, of 2,048 channels."""
    x = _conv(layers.Rescaling(2 / 255, -1)(pixels), "Conv2d_1a_3x3", 32, 3, 2)
    x = _conv(_conv(x, "Conv2d_2a_3x3", 32, 3, padding="valid"), "Conv2d_2b_3x3", 64, 3)
    x = _conv(layers.MaxPooling2D(3, 2)(x), "Conv2d_3b_1x1", 80)
    x = layers.MaxPooling2D(3, 2)(_conv(x, "Conv2d_4a_3x3", 192, 3, padding="valid"))

    for at, pool in [("Mixed_5b", 32), ("Mixed_5c", 64), ("Mixed_5d", 64)]:
        five = _chain(x, f"{at}-branch5x5", (48,), (64, 5))
        double = _chain(x, f"{at}-branch3x3dbl", (64,), (96, 3), (96, 3))
        x = layers.concatenate([_conv(x, f"{at}-branch1x1", 64), five, double, _pooled(x, at, pool)])

    double = _chain(x, "Mixed_6a-branch3x3dbl", (64,), (96, 3), (96, 3, 2))
    x = layers.concatenate([_conv(x, "Mixed_6a-branch3x3", 384, 3, 2), double, layers.MaxPooling2D(3, 2)(x)])
    maps = [x]

    for at, n in [("Mixed_6b", 128), ("Mixed_6c", 160), ("Mixed_6d", 160), ("Mixed_6e", 192)]:
        seven = _chain(x, f"{at}-branch7x7", (n,), (n, _WIDE), (192, _TALL))
        double = _chain(x, f"{at}-branch7x7dbl", (n,), (n, _TALL), (n, _WIDE), (n, _TALL), (192, _WIDE))
        x = layers.concatenate([_conv(x, f"{at}-branch1x1", 192), seven, double, _pooled(x, at, 192)])
        maps.append(x)

    three = _chain(x, "Mixed_7a-branch3x3", (192,), (320, 3, 2))
    seven = _chain(x, "Mixed_7a-branch7x7x3", (192,), (192, _WIDE), (192, _TALL), (192, 3, 2))
    x = layers.concatenate([three, seven, layers.MaxPooling2D(3, 2)(x)])

    for at in ("Mixed_7b", "Mixed_7c"):
        single = _fork(_chain(x, f"{at}-branch3x3", (384,)), f"{at}-branch3x3_2")
        twice = _fork(_chain(x, f"{at}-branch3x3dbl", (448,), (384, 3)), f"{at}-branch3x3dbl_3")
        x = layers.concatenate([_conv(x, f"{at}-branch1x1", 320), *single, *twice, _pooled(x, at, 192)])
    return [*maps, x]
