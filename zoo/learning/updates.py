"""Fine-tuning a network whose large kernels stay on the hub."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import keras

from zoo.ops.networks import head_layers
from zoo.store import weights
from zoo.store.low_rank import is_updated
from zoo.vision.model import ImageModel

RANK = 8  # of an update that the parent lacks
NOTE = "Low-rank updates, batch norms and heads were trained."


@contextmanager
def low_rank_updates(model: ImageModel[Any]) -> Iterator[keras.Model]:
    """A copy of the model's network to train, whose changes the model then takes in.

    What trains is what its folder holds: low-rank updates of the hub's kernels, the scales and shifts of
    batch norms, and the heads. The norms keep their statistics, which a user's small batches would spoil.
    """
    learner = model.build_network()
    trained = model.backbones.unpack_unmerged(learner, content := model.pack_network(), RANK)
    heads = {layer.name for layer in head_layers(learner)}
    for layer in learner.layers:
        if not is_updated(layer) and layer.name not in heads:
            layer.trainable = False
        if layer.name in trained and isinstance(layer, keras.layers.BatchNormalization):
            layer.gamma.trainable = layer.beta.trainable = True
    yield learner
    published = {layer.name for layer in learner.layers} - trained - weights.layers_in(weights.read(content))
    model.backbones.unpack(model.network, weights.pack(learner, skip=published))
