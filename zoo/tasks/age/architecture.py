"""The age networks: an aligned RGB face from 0 to 255 in, one logit for each year of age out.

Paper: N. Y. Abdullah, M. T. Ghazal and N. Waisi, "Pedestrian age estimation based on deep learning", IJEECS
22(3), 2021, doi:10.11591/ijeecs.v22.i3.pp1548-1555.
"""

from typing import Annotated, Any, Literal

import keras
import numpy as np
from keras import KerasTensor, layers, ops
from pydantic import Field

from zoo.ops.networks import Count, ImageShape
from zoo.tasks.age.labels.groups import GROUPS, MEMBERSHIP, OLDEST
from zoo.vision.backbones import as_rgb, conv_bn, resnet18, resnet50, vgg16_fc7
from zoo.vision.vggface import SIDE as FACE_SIDE
from zoo.vision.vggface import VGG_FACE, VGGFACE2

SIDE = 96
# The middle nine tenths of a UTKFace crop. It ends above the chin and below the hair, so the
# network sees the same pixels in a tight crop and in an uncropped photo.
TEMPLATE = ((0.283, 0.278), (0.717, 0.278), (0.5, 0.536), (0.304, 0.724), (0.696, 0.724))
ENSEMBLE_SIDE = 128
CHECK_SIDE = 64
MEMBERS = {"vgg16": slice(0, 4096), "resnet50": slice(4096, 6144)}  # their places among the features
FACE_WEIGHTS = {"vgg16": VGG_FACE, "resnet50": VGGFACE2}
AGE_UNIT = 20.0  # years for each unit of the age head's output
_SPREAD = 5.0  # years around the age head's answer


def age_fast(
    num_classes: Count = OLDEST + 1,
    input_shape: ImageShape | tuple[None, None, Count] = (None, None, 3),
    blocks: Annotated[int, Field(ge=1, le=8)] = 7,
) -> keras.Model:
    """One small network: ResNet-18, by default without its last block, which alone would add 9 MB.

    Args:
        num_classes: The logits: by default one for each year from 0 to 100.
        input_shape: Height, width and channels. With None for the first two, it takes any size.
        blocks: How many of ResNet-18's eight blocks to keep.

    Returns:
        A model from (n, *input_shape) to (n, num_classes).

    Example:
        >>> zoo.build("age-fast", num_classes=2, input_shape=(64, 64, 3))
    """
    face = keras.Input(input_shape, name="face")
    features = layers.GlobalAveragePooling2D()(resnet18(as_rgb(face), blocks)[-1])
    return keras.Model(face, layers.Dense(num_classes, name="head")(features), name="age_fast")


def face_check() -> keras.Model:
    """The logit that a crop is an upright human face, and not an animal, a turned face or a thing."""
    crop = keras.Input((CHECK_SIDE, CHECK_SIDE, 3), name="crop")
    x = layers.ReLU()(conv_bn(resnet18(crop, blocks=4)[-1], "down", "down-bn", 64, stride=2))
    return keras.Model(crop, layers.Dense(1, name="head")(layers.Flatten()(x)), name="face_check")


@keras.saving.register_keras_serializable("zoo")
class YearsInGroups(layers.Layer):
    """Log-probabilities of years. The group logits decide each group's share; the age, its spread inside."""

    def call(self, inputs: list[Any]) -> Any:
        groups, age = inputs
        bell = -0.5 * ((np.arange(OLDEST + 1, dtype=np.float32) - age * AGE_UNIT) / _SPREAD) ** 2
        totals = ops.logsumexp(bell[:, :, None] + 1e9 * (MEMBERSHIP - 1), axis=1)
        return bell + ops.matmul(ops.log_softmax(groups) - totals, MEMBERSHIP.T)


def ensemble_head(features: KerasTensor, num_classes: int | None = None) -> KerasTensor:
    """The paper's logistic regression. For ages, a linear one beside it places the age within its group."""
    scaled = layers.BatchNormalization(center=False, scale=False, trainable=False, name="head-scale")(
        features
    )
    if num_classes:
        return layers.Dense(num_classes, name="head")(scaled)
    groups = layers.Dense(len(GROUPS), name="head-groups")(scaled)
    return YearsInGroups()([groups, layers.Dense(1, name="head-age")(scaled)])


def head_scale(features: np.ndarray) -> list[np.ndarray]:
    """The mean and the variance for the head's first layer, which give these features about unit length."""
    deviation = features.std(axis=0)
    # A unit that rarely fires must not shout.
    scale = (deviation + 0.1 * deviation.mean() + 1e-3) * np.float32(np.sqrt(features.shape[1]))
    return [features.mean(axis=0), scale**2]


def age_ensemble(
    num_classes: Count | None = None,
    input_shape: ImageShape = (ENSEMBLE_SIDE, ENSEMBLE_SIDE, 3),
    face_trained: tuple[Literal["vgg16", "resnet50"], ...] = (),
) -> keras.Model:
    """The paper's VGG-16 and ResNet-50, and a logistic regression on their next-to-last layers.

    Args:
        num_classes: The logits of that regression. None gives log-probabilities of the years 0 to 100,
            from the paper's five groups and an age within the group.
        input_shape: Height, width and channels. The side is 32 to 224.
        face_trained: The members to build in Caffe's form, which VGG-Face and VGGFace2 weights need.

    Returns:
        A model from (n, *input_shape) to (n, num_classes or 101).

    Example:
        >>> zoo.build("age-ensemble", num_classes=5, input_shape=(224, 224, 3))  # as in the paper
    """
    if not 32 <= min(input_shape[:2]) <= max(input_shape[:2]) <= FACE_SIDE:
        raise ValueError(f"the side is 32 to {FACE_SIDE}")
    face = keras.Input(input_shape, name="face")
    vgg, resnet = (FACE_WEIGHTS[member].mean if member in face_trained else None for member in MEMBERS)
    members = [
        layers.Identity(name="vgg16")(vgg16_fc7(rgb := as_rgb(face), vgg)),
        layers.GlobalAveragePooling2D(name="resnet50")(resnet50(rgb, resnet)),
    ]
    features = layers.concatenate(members, name="features")
    return keras.Model(face, ensemble_head(features, num_classes), name="age_ensemble")
