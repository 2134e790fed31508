"""`gait-embed`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from zoo.tasks.gait.model import GaitModel, Outputs, map_walks
from zoo.tasks.gait.pipeline import PHASES, Walk
from zoo.tasks.gait.skeletons.joints import PARENTS

if TYPE_CHECKING:
    from zoo.learning.job import Request

STATISTICS = "statistics.safetensors"
FEATURES = 19 * 4 * 6 + 1
WIDTH = 64

_TURNS = 2 * np.pi * np.arange(PHASES) / PHASES
_HARMONICS = np.array(
    [np.ones(PHASES), *(f(n * _TURNS) for n in (1, 2) for f in (np.cos, np.sin))], np.float32
)


def cycle_features(walk: Walk) -> tf.Tensor:
    """Each cycle's duration and, of each bone's length and direction: mean, two harmonics and spread."""
    bones = (walk.cycles - tf.gather(walk.cycles, PARENTS, axis=2))[:, :, 1:]
    lengths = tf.norm(bones, axis=3, keepdims=True)
    series = tf.reshape(tf.concat([lengths, bones / (lengths + 1e-6)], 3), [-1, PHASES, 19 * 4])
    harmonics = tf.reshape(_HARMONICS / PHASES @ series, [-1, 19 * 4 * len(_HARMONICS)])
    duration = tf.math.log(tf.cast(walk.bounds[:, 1:] - walk.bounds[:, :1], tf.float32))
    return tf.concat([harmonics, tf.math.reduce_std(series, 1), duration], 1)


class GaitEmbed(GaitModel):
    """A discriminant projection of features that do not depend on where the sensor stands."""

    max_people = 100_000

    @classmethod
    def build_network(cls) -> keras.Model:
        features = keras.Input((FEATURES,), name="features")
        embedding = layers.UnitNormalization()(layers.Dense(WIDTH, name="head")(features))
        return keras.Model(features, embedding, name="gait_embed")

    def pooled(self, walk: Walk) -> tf.Tensor:
        return tf.reduce_mean(cycle_features(walk), 0)

    def contrasts_graph(self, **inputs: tf.Tensor) -> Outputs:
        """The pooled features, then some contrasts between a walk's cycles, which show how far they vary."""

        def contrasts(walk: Walk) -> tf.Tensor:
            features = cycle_features(walk)
            mean, count = (
                tf.reduce_mean(features, 0, keepdims=True),
                tf.cast(tf.shape(features)[0], tf.float32),
            )
            waves = (
                tf.cos(np.pi * tf.range(1.0, 9)[:, None] * (tf.range(count) + 0.5) / count) * 2**0.5 / count
            )
            return tf.reshape(tf.concat([mean, waves @ (features - mean)], 0), [-1])

        return map_walks(inputs["frames"], contrasts, 9 * FEATURES)

    def learn(self, paths: Sequence[Path], people: np.ndarray, request: "Request") -> list[str]:
        from zoo.tasks.gait.fitting.discriminant import Statistics

        table = self.collect(paths, self.contrasts_graph, "inputs")[0].reshape(len(paths), -1, FEATURES)
        statistics = Statistics.of(table[:, 0], table[:, 1:], people)
        start = "alone"
        if not request.from_scratch:
            statistics, start = (
                statistics.blended(Statistics.unpack(self.files[STATISTICS])),
                "with the parent's",
            )
        self.network.get_layer("head").set_weights(statistics.projection(WIDTH))
        self.files = {**self.files, STATISTICS: statistics.pack()}
        return [
            f"A discriminant projection of {FEATURES} features to {WIDTH}, from the variation within and "
            f"between {len(set(people))} people in {len(paths):,} walks, {start}."
        ]
