"""The ensemble's heads, trained on cached features of its frozen backbones."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from zoo.learning.loop import tabulate
from zoo.store.weights import copy_heads
from zoo.tasks.tb.architecture import MEMBERS, outputs_of

PENALTIES = (0.003, 0.01, 0.03, 0.1, 0.3)  # scikit-learn's C

Head = list[np.ndarray]  # a dense layer's kernel and bias


def features(network: keras.Model, films: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """For every film, the members' pooled features side by side; zeros outside `rows`."""
    trunk = keras.Model(network.input, keras.ops.concatenate(outputs_of(network, "pooled"), axis=1))
    forward = tf.function(lambda batch: trunk(tf.cast(batch, tf.float32), training=False), autograph=False)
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
    copy_heads(network, heads)
    return heads


def logistic_head(table: np.ndarray, truth: np.ndarray, rows: tuple[np.ndarray, np.ndarray]) -> Head:
    """Logistic regression on the training rows, with the penalty that suits the validation rows."""
    training, validation = rows
    scaler = StandardScaler().fit(table[training])
    scale = scaler.scale_ + 0.05 * scaler.scale_.mean()  # a channel that rarely fires must not shout
    scaled = (table - scaler.mean_) / scale
    fits = [
        LogisticRegression(C=penalty, max_iter=500).fit(scaled[training], truth[training])
        for penalty in (PENALTIES if len(validation) else PENALTIES[1:2])
    ]
    signs = 1 - 2 * truth[validation]
    best = min(
        fits, key=lambda f: np.logaddexp(0, signs * (scaled[validation] @ f.coef_[0] + f.intercept_)).sum()
    )
    kernel = best.coef_[0] / scale
    return [kernel[:, None], best.intercept_ - scaler.mean_ @ kernel]


def fit_heads(
    heads: keras.Model, table: np.ndarray, truth: np.ndarray, rows: tuple[np.ndarray, np.ndarray]
) -> None:
    """Fit each member's head anew."""
    start = 0
    for member in MEMBERS:
        head = heads.get_layer(f"head-{member}")
        end = start + head.kernel.shape[0]
        head.set_weights(logistic_head(table[:, start:end], truth, rows))
        start = end
