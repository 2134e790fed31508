"""The ensemble's head, fitted on cached features of its backbones."""

from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression, Ridge

from zoo.data.arrays import stored_zeros
from zoo.progress import track
from zoo.store.staging import staged
from zoo.tasks.age.architecture import AGE_UNIT, ensemble_head
from zoo.tasks.age.fitting.network import augment_face
from zoo.tasks.age.labels.groups import GROUPS, SPANS, group_index

PENALTIES = (0.3, 1.0, 3.0, 10.0, 30.0)  # scikit-learn's C, for features of about unit length
_MAX_ROWS = 30_000  # a new head is fitted in memory, on an even sample of at most this many
_BATCH = 32
_ABSENT = -20.0  # the logit of a group with no example

Rows = tuple[np.ndarray, np.ndarray]  # training, validation


def features(network: keras.Model, crops: np.ndarray, training: np.ndarray, file: Path) -> np.ndarray:
    """Every crop's features, kept in `file`. A third of the `training` rows go through a poor camera."""
    if not file.exists():
        trunk = keras.Model(network.input, network.get_layer("features").output)
        spec = tf.TensorSpec(network.input.shape)
        run = tf.function(lambda batch: trunk(batch, training=False), [spec], autograph=False)
        rng, spoilt = np.random.default_rng(0), set(training[2::3].tolist())
        with staged(file) as stage:
            table = stored_zeros(stage, (len(crops), trunk.output_shape[1]), np.float32)
            for at in track(range(0, len(crops), _BATCH), "Computing features"):
                rows = enumerate(crops[at : at + _BATCH], at)
                batch = [augment_face(crop, rng) if row in spoilt else crop for row, crop in rows]
                table[at : at + _BATCH] = run(np.array(batch, np.float32))
            table.flush()
    return np.load(file, mmap_mode="r")


def head_model(width: int) -> keras.Model:
    """An untrained head alone: from features to the years' logits."""
    return keras.Model(table := keras.Input((width,)), ensemble_head(table))


def sample(rows: np.ndarray) -> np.ndarray:
    """The rows that a new head is fitted on."""
    return rows[:: len(rows) // _MAX_ROWS + 1]


def _logistic(seen: np.ndarray, groups: np.ndarray, penalty: float) -> list[np.ndarray]:
    kernel, bias = np.zeros((seen.shape[1], len(GROUPS)), np.float32), np.full(len(GROUPS), _ABSENT)
    bias[present := np.unique(groups)] = 0
    if len(present) > 1:
        fit = LogisticRegression(C=penalty, max_iter=500).fit(seen, groups)
        columns = present[-len(fit.coef_) :]  # two classes have one row of weights
        kernel[:, columns], bias[columns] = fit.coef_.T, fit.intercept_
    return [kernel, bias]


def fit_head(table: np.ndarray, spans: np.ndarray, rows: Rows) -> keras.Model:
    """A new head from the training rows, with the penalty that suits the validation rows."""
    training, validation = map(sample, rows)
    head, seen = head_model(table.shape[1]), table[training]
    deviation = seen.std(axis=0)
    # A unit that rarely fires must not shout.
    scale = (deviation + 0.1 * deviation.mean() + 1e-3) * np.float32(np.sqrt(table.shape[1]))
    head.get_layer("head-scale").set_weights([mean := seen.mean(axis=0), scale**2])
    seen, held = (seen - mean) / scale, (table[validation] - mean) / scale
    groups = group_index(spans[:, 0])

    def loss(weights: list[np.ndarray]) -> float:
        logs = log_softmax(held @ weights[0] + weights[1], axis=1) if len(held) else held
        return -logs[np.arange(len(held)), groups[validation]].sum()

    penalties = PENALTIES if len(validation) else PENALTIES[2:3]
    fits = (_logistic(seen, groups[training], penalty) for penalty in penalties)
    head.get_layer("head-groups").set_weights(min(fits, key=loss))
    ages = spans[training].clip(max=SPANS[-1, 0] + 35).mean(axis=1)  # a group stands for its middle
    ridge = Ridge(1.0, solver="lsqr").fit(seen, (ages / AGE_UNIT).astype(np.float32))
    head.get_layer("head-age").set_weights([ridge.coef_[:, None], np.atleast_1d(ridge.intercept_)])
    return head
