"""The age networks: an aligned face in, one logit for each year of age out."""

from collections.abc import Collection
from typing import Any

import keras
import numpy as np
from keras import KerasTensor, layers, ops

from zoo.tasks.age.labels.groups import GROUPS, MEMBERSHIP, OLDEST
from zoo.vision.backbones import resnet18, resnet50, vgg16_fc7
from zoo.vision.vggface import VGG_FACE, VGGFACE2

ENSEMBLE_SIDE = 128
MEMBERS = {"vgg16": slice(0, 4096), "resnet50": slice(4096, 6144)}  # their places among the features
FACE_WEIGHTS = {"vgg16": VGG_FACE, "resnet50": VGGFACE2}
AGE_UNIT = 20.0  # years for each unit of the age head's output
_SPREAD = 5.0  # years around the age head's answer


def fast_network() -> keras.Model:
    """ResNet-18 without its last block, which alone would add 9 MB. Takes RGB from 0 to 255."""
    face = keras.Input((None, None, 3), name="face")
    features = layers.GlobalAveragePooling2D()(resnet18(face, blocks=7)[-1])
    return keras.Model(face, layers.Dense(OLDEST + 1, name="head")(features), name="age_fast")


@keras.saving.register_keras_serializable("zoo")
class YearsInGroups(layers.Layer):
    """Log-probabilities of years. The group logits decide each group's share; the age, its spread inside."""

    def call(self, inputs: list[Any]) -> Any:
        groups, age = inputs
        bell = -0.5 * ((np.arange(OLDEST + 1, dtype=np.float32) - age * AGE_UNIT) / _SPREAD) ** 2
        totals = ops.logsumexp(bell[:, :, None] + 1e9 * (MEMBERSHIP - 1), axis=1)
        return bell + ops.matmul(ops.log_softmax(groups) - totals, MEMBERSHIP.T)


def ensemble_head(features: KerasTensor) -> KerasTensor:
    """The paper's logistic regression, beside a linear one that places the age within its group."""
    scaled = layers.BatchNormalization(center=False, scale=False, trainable=False, name="head-scale")(
        features
    )
    groups = layers.Dense(len(GROUPS), name="head-groups")(scaled)
    return YearsInGroups()([groups, layers.Dense(1, name="head-age")(scaled)])


def ensemble_network(side: int = ENSEMBLE_SIDE, face_trained: Collection[str] = ()) -> keras.Model:
    """VGG-16 and ResNet-50 with their next-to-last layers concatenated. Takes RGB from 0 to 255."""
    face = keras.Input((side, side, 3), name="face")
    vgg, resnet = (FACE_WEIGHTS[member].mean if member in face_trained else None for member in MEMBERS)
    members = [
        layers.Identity(name="vgg16")(vgg16_fc7(face, vgg)),
        layers.GlobalAveragePooling2D(name="resnet50")(resnet50(face, resnet)),
    ]
    return keras.Model(face, ensemble_head(layers.concatenate(members, name="features")), name="age_ensemble")
