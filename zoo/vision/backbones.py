"""ImageNet backbones as Keras layers, with PyTorch's padding and batch-norm epsilon.

Inputs are RGB from 0 to 255. Each layer is named after its PyTorch module, with "-" for ".", which
is all that `Checkpoint.load_into` needs. Given a `caffe_mean`, a backbone takes the form in which
Caffe trained the face networks of `zoo.vision.vggface`.
"""

import numpy as np
from keras import KerasTensor, layers

Mean = tuple[float, float, float] | None  # red, green, blue
RESNET50_BLOCKS = (3, 4, 6, 3)


def _name(module: str) -> str:
    return module.replace(".", "-")


def standardise(pixels: KerasTensor, caffe_mean: Mean = None) -> KerasTensor:
    """RGB from 0 to 255, scaled as for ImageNet, or less the `caffe_mean`."""
    if caffe_mean:
        return layers.Rescaling(1.0, [-value for value in caffe_mean])(pixels)
    mean, deviation = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
    return layers.Rescaling((1 / 255 / deviation).tolist(), (-mean / deviation).tolist())(pixels)


def as_rgb(image: KerasTensor) -> KerasTensor:
    """An RGB image as it is, or a grey one with its channel repeated."""
    if image.shape[-1] not in (1, 3):
        raise ValueError("an image has 1 or 3 channels")
    return image if image.shape[-1] == 3 else layers.concatenate([image] * 3)


def conv_bn(
    x: KerasTensor, conv: str, norm: str, filters: int, size: int = 3, stride: int = 1, caffe: bool = False
) -> KerasTensor:
    """A padded convolution and a batch norm, with these names."""
    padding = "same" if stride == 1 or caffe else "valid"
    if padding == "valid" and size > 1:  # "same" would pad only the far side
        x = layers.ZeroPadding2D(size // 2)(x)
    x = layers.Conv2D(filters, size, stride, padding, use_bias=False, name=_name(conv))(x)
    return layers.BatchNormalization(momentum=0.9, epsilon=1e-3 if caffe else 1e-5, name=_name(norm))(x)


def resnet18(pixels: KerasTensor, blocks: int = 8) -> list[KerasTensor]:
    """ResNet-18's feature maps: the stem's, then one for each of its first `blocks` blocks."""
    maps = [layers.ReLU()(conv_bn(standardise(pixels), "conv1", "bn1", 64, 7, 2))]
    x = layers.MaxPooling2D(3, 2)(layers.ZeroPadding2D(1)(maps[0]))
    for block in range(blocks):
        stage, place = divmod(block, 2)
        at, filters = f"layer{stage + 1}.{place}", 64 * 2**stage
        stride = 2 if stage and not place else 1
        y = layers.ReLU()(conv_bn(x, f"{at}.conv1", f"{at}.bn1", filters, 3, stride))
        y = conv_bn(y, f"{at}.conv2", f"{at}.bn2", filters)
        if stride > 1:
            x = conv_bn(x, f"{at}.downsample.0", f"{at}.downsample.1", filters, 1, stride)
        maps.append(x := layers.ReLU()(x + y))
    return maps


def resnet50(pixels: KerasTensor, caffe_mean: Mean = None) -> KerasTensor:
    """ResNet-50's last feature map."""
    caffe = bool(caffe_mean)
    x = layers.ReLU()(conv_bn(standardise(pixels, caffe_mean), "conv1", "bn1", 64, 7, 2, caffe))
    x = layers.MaxPooling2D(3, 2)(x if caffe else layers.ZeroPadding2D(1)(x))
    for stage, count in enumerate(RESNET50_BLOCKS):
        for place in range(count):
            at, filters = f"layer{stage + 1}.{place}", 64 * 2**stage
            stride = 2 if stage and not place else 1
            first, second = (stride, 1) if caffe else (1, stride)
            y = layers.ReLU()(conv_bn(x, f"{at}.conv1", f"{at}.bn1", filters, 1, first, caffe))
            y = layers.ReLU()(conv_bn(y, f"{at}.conv2", f"{at}.bn2", filters, 3, second, caffe))
            y = conv_bn(y, f"{at}.conv3", f"{at}.bn3", 4 * filters, 1, 1, caffe)
            if not place:
                x = conv_bn(x, f"{at}.downsample.0", f"{at}.downsample.1", 4 * filters, 1, stride, caffe)
            x = layers.ReLU()(x + y)
    return x


def vgg16(
    pixels: KerasTensor, stages: int = 5, prefix: str = "", caffe_mean: Mean = None
) -> list[KerasTensor]:
    """VGG16's feature map at the end of each of its first `stages` stages, before the pooling."""
    maps: list[KerasTensor] = []
    module = 0
    for filters, count in [(64, 2), (128, 2), (256, 3), (512, 3), (512, 3)][:stages]:
        x = layers.MaxPooling2D()(maps[-1]) if maps else standardise(pixels, caffe_mean)
        for _ in range(count):
            x = layers.Conv2D(
                filters, 3, padding="same", activation="relu", name=f"{prefix}features-{module}"
            )(x)
            module += 2
        maps.append(x)
        module += 1
    return maps


def vgg16_fc7(pixels: KerasTensor, caffe_mean: Mean = None) -> KerasTensor:
    """VGG16's next-to-last layer, for pixels of a fixed side up to 224."""
    maps = layers.Flatten()(layers.MaxPooling2D()(vgg16(pixels, caffe_mean=caffe_mean)[-1]))
    fc6 = layers.Dense(4096, activation="relu", name="pre_logits-fc1")(maps)
    return layers.Dense(4096, activation="relu", name="pre_logits-fc2")(fc6)
