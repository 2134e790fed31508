"""`gait-embed` and `gait-ols`: from raw frames to one vector a walk, and on to a name."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal

import keras
import numpy as np
import tensorflow as tf
from pydantic import BaseModel
from safetensors.numpy import load

from zoo.data.examples import Example
from zoo.errors import InputError
from zoo.gallery.metric import Cosine, DampedCosine
from zoo.gallery.model import Enrolling
from zoo.gallery.people import turns
from zoo.gallery.probes import ProbeScores
from zoo.gallery.results import match_in
from zoo.gallery.store import Gallery, find_file, gallery_file
from zoo.inference.batching import Feed, Row
from zoo.ops.kernels import Kernel
from zoo.ops.svm import Svm
from zoo.store import weights
from zoo.store.manifest import Identity
from zoo.tasks.gait.data import SUFFIXES, read_walk
from zoo.tasks.gait.pipeline import FEATURES, Outputs, Walk, cycle_features, find_cycles, map_walks
from zoo.tasks.gait.results import GaitResult
from zoo.tasks.gait.skeletons.joints import POINTS
from zoo.tasks.gait.skeletons.simulate import simulated_walk

STATISTICS = "statistics.safetensors"
DAMPING = "damping.safetensors"
ROUNDS = 10  # the most machines fitted to measure a gallery


class GaitModel(Enrolling[GaitResult]):
    """Walks of unequal length share a batch when padded with zeros, which are empty frames."""

    inputs: ClassVar = {"frames": tf.TensorSpec([None, None, None, 3], tf.float32, "frames")}
    item = "walk"

    @abstractmethod
    def pooled(self, walk: Walk) -> tf.Tensor:
        """The network's input for a walk."""

    def pooled_graph(self, **inputs: tf.Tensor) -> Outputs:
        """The graph's front half."""
        return map_walks(inputs["frames"], self.pooled, self._network.input_shape[1])

    def template_graph(self, **inputs: tf.Tensor) -> Outputs:
        outputs = self.pooled_graph(**inputs)
        return {"template": self._network(outputs.pop("inputs"), training=False), **outputs}

    def graph(self, **inputs: tf.Tensor) -> Outputs:
        outputs = self.template_graph(**inputs)
        template = tf.where((outputs["status"] == "ok")[:, None], outputs.pop("template"), 0.0)
        return outputs | (self.identify_rows(outputs["status"], template) or {"template": template})

    def read(self, source: Any) -> Feed:
        return {"frames": read_walk(source)}

    def takes(self, file: Path) -> bool:
        return file.suffix.lower() in SUFFIXES

    def expand(self, inputs: Any) -> list[Any]:
        """As for any model; an array of four axes is a batch of walks."""
        return super().expand(list(inputs) if getattr(inputs, "ndim", 0) == 4 else inputs)

    def find_people(self, data: Path) -> Iterable[Example]:
        for example in super().find_people(data):
            in_kgbd = example.path.parent.name[:6] == "Person" and example.path.suffix == ".txt"
            in_kgbd = in_kgbd and example.path.parents[1].name.casefold() == "kgbd"
            yield replace(example, public_id="/".join(example.path.parts[-3:])) if in_kgbd else example

    def result(self, row: Row, source: str, model: Identity) -> GaitResult:
        cycles = [tuple(map(int, bounds)) for bounds in row["cycles"][: row["num_cycles"]]]
        return GaitResult(source, model, *match_in(row), cycles)

    def sample(self) -> tuple[str, np.ndarray]:
        return "a simulated walker, who is no real person", simulated_walk()

    def plot(self, source: Any, result: GaitResult, file: Path) -> None:
        from zoo.tasks.gait.plots import draw_walk

        if (walk := find_cycles(tf.constant(read_walk(source)))).status != "ok":
            raise InputError(walk.status.numpy().decode())
        draw_walk(walk, result.describe(), file)


class GaitEmbed(GaitModel):
    """A discriminant projection of features that do not depend on where the sensor stands."""

    max_people = 100_000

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


class OlsSettings(BaseModel):
    """The points by falling error reduction, how many are kept, and the SVM's settings."""

    ranking: list[int] = list(range(len(POINTS)))
    k: int = len(POINTS)
    kernel: Kernel = Kernel()
    penalty: float = 1.0
    cycles: Literal["all", "one"] = "all"
    usual_threshold: float = 0.0


def _machine(svm: Svm, width: int) -> keras.Model:
    return keras.Model(features := keras.Input((width,)), svm(features))


class GaitOls(GaitModel):
    """The paper's selected joint points, and an SVM that `enroll` fits."""

    max_people = 500

    @property
    def settings(self) -> OlsSettings:
        """The manifest's settings, checked."""
        return self.manifest.read_settings(OlsSettings)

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
        probes, right = super().held_out_scores(gallery, rows), np.zeros(len(gallery.people), bool)
        rounds = np.where(gallery.counts[gallery.people] > 1, turns(gallery.people) % ROUNDS, -1)
        for number in range(rounds.max() + 1 if len(gallery.names) > 1 else 0):
            machine = self._fitted(gallery.take(np.flatnonzero(rounds != number)))
            for row in np.array_split(np.flatnonzero(rounds == number), 1 + len(rounds) // 300):
                right[row] = (
                    machine.classify(tf.constant(gallery.templates[row])).numpy() == gallery.people[row]
                )
        return replace(probes, right=right[rows]) if len(gallery.names) > 1 else probes

    def calibrate_gallery(self, probes: ProbeScores) -> str:
        if len(self.people) > 1:
            machine = _machine(self._fitted(self.gallery), self.gallery.templates.shape[1])
            self.files = self.files | gallery_file("svm", weights.pack(machine))
        return super().calibrate_gallery(probes)
