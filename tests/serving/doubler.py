import keras
import numpy as np
import tensorflow as tf

from zoo.model import Model
from zoo.store.manifest import Manifest


class Doubler(Model):
    """The least that can be exported: y is x times a factor."""

    inputs = {"x": tf.TensorSpec([None, 1], name="x")}  # noqa: RUF012
    takes = result = plot = evaluate = finetune = None

    def __init__(self, factor=2):
        super().__init__(Manifest(name="two", architecture="two", summary=""), {}, self.build_network(factor))

    @classmethod
    def build_network(cls, factor=2):
        times = keras.layers.Dense(1, kernel_initializer=keras.initializers.Constant(factor))
        return keras.Model(x := keras.Input((1,)), times(x))

    def graph(self, x):
        return {"status": tf.fill(tf.shape(x)[:1], "ok"), "y": self.network(x)}

    def read(self, source):
        return {"x": np.float32([source])}

    def sample(self):
        return "one", 1.0
