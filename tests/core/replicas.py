"""Trains a small network on two replicas, with a break half way, and prints its history and weights as JSON.

python replicas.py CHECKPOINT
"""

# ruff: noqa: E402
import itertools
import json
import sys
from pathlib import Path

from zoo.cli.terminal import start_tensorflow

start_tensorflow(brief=True)  # sooner than a plain import

import keras
import numpy as np
import tensorflow as tf

from zoo.learning import loop, speed

IMAGES = np.random.default_rng(0).normal(size=(45, 6, 6, 2)).astype(np.float32)
TRUTH = IMAGES[..., 0].mean(axis=(1, 2))


def train(checkpoint, die_at=None):
    keras.utils.set_random_seed(0)
    maps = keras.layers.Conv2D(4, 3, use_bias=False)(image := keras.Input(IMAGES.shape[1:]))
    pooled = keras.layers.GlobalAveragePooling2D()(keras.layers.BatchNormalization(momentum=0.5)(maps))
    network = keras.Model(image, keras.layers.Dense(1)(pooled))

    batches = itertools.count()

    def make_batch(rows, _):
        if next(batches) == die_at:
            raise KeyboardInterrupt
        return IMAGES[rows], TRUTH[rows]

    def validate():
        return {"val_loss": float(np.mean((network(IMAGES)[:, 0] - TRUTH) ** 2))}

    def loss(truth, outputs):
        return (truth - outputs[:, 0]) ** 2

    history = loop.fit(
        network, np.arange(45), make_batch, loss, loop.Schedule(4, 0.05, 15), checkpoint, validate
    )
    return [row["val_loss"] for row in history], network.get_weights()[0].ravel().tolist()


if __name__ == "__main__":
    import contextlib
    import os

    from zoo.learning.distribute import Strategy

    speed.has_fast_bfloat16 = lambda: False  # its rounding would hide a small error
    if "TF_CONFIG" not in os.environ:  # two devices of one machine stand in for GPUs
        tf.config.set_logical_device_configuration(
            tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
        )
        mirrored = Strategy(tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]))
        loop.current_strategy = lambda: mirrored
    assert loop.current_strategy().size == 2
    with contextlib.suppress(KeyboardInterrupt):
        train(Path(sys.argv[1]), die_at=6)
    print(json.dumps(train(Path(sys.argv[1]))))
