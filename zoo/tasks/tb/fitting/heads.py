"""The ensemble's heads, trained on cached features of its frozen backbones."""

import keras
import numpy as np
from keras import layers

from zoo.learning.features import forward_pass, tabulate
from zoo.learning.heads import logistic_head
from zoo.store.weights import copy_layers
from zoo.tasks.tb.architecture import MEMBERS, outputs_of


def features(network: keras.Model, films: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """For every film, the members' pooled features side by side; zeros outside `rows`."""
    trunk = keras.Model(network.input, keras.ops.concatenate(outputs_of(network, "pooled"), axis=1))
    forward = forward_pass(trunk)
    return tabulate(forward, films, rows, 8, "Computing features")


def heads_model(network: keras.Model) -> keras.Model:
    """From such features to the members' logits, through copies of the network's heads."""
    widths = [pooled.shape[1] for pooled in outputs_of(network, "pooled")]
    table = keras.Input((sum(widths),))
    parts = keras.ops.split(table, np.cumsum(widths)[:-1].tolist(), axis=1)
    logits = [
        layers.Dense(1, name=f"head-{member}")(part) for member, part in zip(MEMBERS, parts, strict=True)
    ]
    heads = keras.Model(table, layers.concatenate(logits))
    copy_layers(network, heads)
    return heads


def fit_heads(
    heads: keras.Model, table: np.ndarray, truth: np.ndarray, rows: tuple[np.ndarray, np.ndarray]
) -> None:
    """Fit each member's head anew."""
    start = 0
    for member in MEMBERS:
        head = heads.get_layer(f"head-{member}")
        end = start + head.kernel.shape[0]
        head.set_weights(logistic_head(table[:, start:end], truth, rows, 1))
        start = end
