"""The age network: an aligned face in, one logit for each year of age out."""

import keras
from keras import layers

from zoo.age.groups import OLDEST
from zoo.vision.backbones import resnet18


def fast_network() -> keras.Model:
    """ResNet-18 without its last block, which alone would add 9 MB. Takes RGB from 0 to 255."""
    face = keras.Input((None, None, 3), name="face")
    features = layers.GlobalAveragePooling2D()(resnet18(face, blocks=7)[-1])
    return keras.Model(face, layers.Dense(OLDEST + 1, name="head")(features), name="age_fast")
