"""`gait-ols`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import keras
import numpy as np
import tensorflow as tf
from keras import layers
from pydantic import BaseModel
from safetensors.numpy import load, save

from zoo.gallery.metric import Cosine, DampedCosine
from zoo.gallery.people import turns
from zoo.gallery.probes import ProbeScores
from zoo.gallery.store import Gallery, find_file, gallery_file
from zoo.ops.kernels import Kernel
from zoo.ops.svm import Svm
from zoo.store import weights
from zoo.store.folder import WEIGHTS
from zoo.tasks.gait.model import GaitModel
from zoo.tasks.gait.pipeline import PHASES, Walk
from zoo.tasks.gait.skeletons.joints import POINTS

if TYPE_CHECKING:
    from zoo.learning.job import Request

DAMPING = "damping.safetensors"
ROUNDS = 10  # the most machines fitted to measure a gallery


class OlsSettings(BaseModel):
    """The points by falling error reduction, how many are kept, and the SVM's settings."""

    ranking: list[int] = list(range(len(POINTS)))
    k: int = len(POINTS)
    kernel: Kernel = Kernel()
    penalty: float = 1.0
    cycles: Literal["all", "one"] = "all"
    usual_threshold: float = 0.0


def ols_network(kept: Sequence[int]) -> keras.Model:
    """From a cycle's points (60 x 26) to the kept ones, each standardised."""
    cycle = keras.Input((len(POINTS) * PHASES,), name="cycle")
    scaled = layers.BatchNormalization(center=False, scale=False, epsilon=1e-8, name="head")(cycle)
    columns = (np.array(kept)[:, None] * PHASES + np.arange(PHASES)).ravel()
    return keras.Model(cycle, keras.ops.take(scaled, columns, axis=1), name="gait_ols")


def _machine(svm: Svm, width: int) -> keras.Model:
    return keras.Model(features := keras.Input((width,)), svm(features))


class GaitOls(GaitModel):
    """The paper's selected joint points, and an SVM that `enroll` fits."""

    max_people = 500

    @classmethod
    def build_network(cls) -> keras.Model:
        return ols_network(range(len(POINTS)))

    @property
    def settings(self) -> OlsSettings:
        """The manifest's settings, checked."""
        return self.manifest.read_settings(OlsSettings)

    def load_network(self) -> keras.Model:
        return weights.unpack(ols_network(self.settings.ranking[: self.settings.k]), self.files[WEIGHTS])

    @cached_property
    def metric(self) -> Cosine:  # type: ignore[override]
        """What tells a stranger, whom an SVM would name all the same."""
        return DampedCosine(**load(self.files[DAMPING]))

    def pooled(self, walk: Walk) -> tf.Tensor:
        """The mean cycle, or for the paper's way the one a quarter into the walk."""
        one = walk.cycles[tf.shape(walk.cycles)[0] // 4]
        cycle = one if self.settings.cycles == "one" else tf.reduce_mean(walk.cycles, 0)
        return tf.reshape(tf.transpose(cycle, [2, 1, 0]), [-1])

    def _fitted(self, gallery: Gallery) -> Svm:
        return Svm.fit(
            self.settings.kernel, self.settings.penalty, gallery.templates, gallery.people, name="svm"
        )

    @cached_property
    def svm(self) -> Svm:
        """The enrolled people's machine."""
        content = find_file(self.files, "svm")
        vectors, width = load(content)["svm/support"].shape
        svm = Svm(self.settings.kernel, len(self.people), vectors, width, name="svm")
        weights.unpack(_machine(svm, width), content)
        return svm

    def networks(self) -> list[Any]:
        return [*super().networks(), *([self.svm] if len(self.people) > 1 else [])]

    def choose(self, templates: tf.Tensor, scores: tf.Tensor) -> tf.Tensor:
        """The SVM names the person."""
        return self.svm.classify(templates) if len(self.people) > 1 else super().choose(templates, scores)

    def held_out_scores(self, gallery: Gallery, rows: np.ndarray) -> ProbeScores:
        """In each round, one walk of every person who has more is held out of a new machine."""
        trial, right = super().held_out_scores(gallery, rows), np.zeros(len(gallery.people), bool)
        rounds = np.where(gallery.counts[gallery.people] > 1, turns(gallery.people) % ROUNDS, -1)
        for number in range(rounds.max() + 1 if len(gallery.names) > 1 else 0):
            machine = self._fitted(gallery.take(np.flatnonzero(rounds != number)))
            for row in np.array_split(np.flatnonzero(rounds == number), 1 + len(rounds) // 300):
                right[row] = (
                    machine.classify(tf.constant(gallery.templates[row])).numpy() == gallery.people[row]
                )
        return replace(trial, right=right[rows]) if len(gallery.names) > 1 else trial

    def calibrate_gallery(self, trial: ProbeScores) -> str:
        if len(self.people) > 1:
            machine = _machine(self._fitted(self.gallery), self.gallery.templates.shape[1])
            self.files = self.files | gallery_file("svm", weights.pack(machine))
        return super().calibrate_gallery(trial)

    def learn(self, paths: Sequence[Path], people: np.ndarray, request: "Request") -> list[str]:
        from zoo.tasks.gait.fitting import selection

        table = self.collect(paths, self.pooled_graph, "inputs")[0]
        fitted = selection.fit(table, people)
        best = fitted.best(fitted.accuracies)
        self.revise(
            settings=self.settings.model_copy(
                update={"ranking": fitted.ranking, **best._asdict()}
            ).model_dump()
        )
        self.network = ols_network(fitted.ranking[: best.k])
        self.network.get_layer("head").set_weights([fitted.mean, fitted.variance])
        self.metric = damped = DampedCosine.fit(self.network(table).numpy(), people)
        self.files = self.files | {DAMPING: save(vars(damped))}
        return [
            f"The points were ranked on {len(paths):,} walks of {len(set(people))} people, and the SVM's "
            f"settings chosen by holding out whole walks of theirs: {best}.",
            f"The first points are: {', '.join(POINTS[point] for point in fitted.ranking[:5])}.",
        ]
