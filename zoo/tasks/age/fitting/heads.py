"""The ensemble's head, fitted on cached features of its backbones."""

from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from sklearn.linear_model import Ridge

from zoo.data.arrays import stored_zeros
from zoo.learning.cache import keyed
from zoo.learning.heads import Rows, best_logistic, sample
from zoo.progress import track
from zoo.store.staging import staged
from zoo.tasks.age.architecture import AGE_UNIT, ensemble_head, head_scale
from zoo.tasks.age.fitting.loss import middle_ages
from zoo.tasks.age.fitting.network import augment_face
from zoo.tasks.age.labels.groups import GROUPS, group_index

PENALTIES = (0.3, 1.0, 3.0, 10.0, 30.0)  # scikit-learn's C, for features of about unit length
_BATCH = 32


def features(network: keras.Model, crops: np.ndarray, training: np.ndarray, file: Path) -> np.ndarray:
    """Every crop's features, kept beside `file`. A third of the `training` rows go through a poor camera."""
    trunk = keras.Model(network.input, network.get_layer("features").output)
    if not (file := keyed(file, trunk, crops, training, features)).exists():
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


def fit_head(table: np.ndarray, spans: np.ndarray, rows: Rows) -> keras.Model:
    """A new head from the training rows, with the penalty that suits the validation rows."""
    training, validation = map(sample, rows)
    head, seen = head_model(table.shape[1]), table[training]
    mean, variance = head_scale(seen)
    head.get_layer("head-scale").set_weights([mean, variance])
    seen, held = ((part - mean) / np.sqrt(variance) for part in (seen, table[validation]))
    ages = middle_ages(spans)
    groups = group_index(ages)
    head.get_layer("head-groups").set_weights(
        best_logistic((seen, groups[training]), (held, groups[validation]), len(GROUPS), PENALTIES)
    )
    ridge = Ridge(1.0, solver="lsqr").fit(seen, (ages[training] / AGE_UNIT).astype(np.float32))
    head.get_layer("head-age").set_weights([ridge.coef_[:, None], np.atleast_1d(ridge.intercept_)])
    return head
