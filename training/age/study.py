"""The labelled faces, their parts, and a model's distributions over years for them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import keras
import numpy as np
import tensorflow as tf

from training.accelerated.jobs import Workshop
from training.accelerated.plan import TEST
from training.age.learning.faces import SOURCES
from training.age.plan import make_plan
from zoo.data.examples import Example, fingerprints, pack_seen, read_examples
from zoo.learning.prepare import prepare
from zoo.tasks.age.data import find_examples
from zoo.tasks.age.labels.groups import Groups
from zoo.tasks.age.model import AgeModel
from zoo.tasks.age.pipeline import describe_faces
from zoo.tasks.age.results import AgeResult, Face

TITLES = {"utkface": "UTKFace", "fairface": "FairFace"}


@dataclass(frozen=True)
class Judged:
    """Examples, and what a model made of the face that each is of."""

    examples: list[Example]
    found: np.ndarray
    years: np.ndarray
    features: np.ndarray | None  # an ensemble's

    @property
    def spans(self) -> np.ndarray:
        """Each example's youngest and oldest possible age."""
        return np.array([example.label for example in self.examples], float)

    def weighted(self, weights: np.ndarray) -> Self:
        """With each year so many times as likely."""
        years = self.years * weights + 1e-12
        return replace(self, years=(years / years.sum(axis=1, keepdims=True)).astype(np.float32))

    def results(self, model: AgeModel, groups: Groups) -> list[AgeResult | None]:
        """The answers that the model's graph makes of these distributions, in these groups."""
        said = {
            k: v.numpy()
            for k, v in describe_faces(tf.constant(self.years), groups, model.settings.interval_tail).items()
        }
        faces = (
            Face((), float(age), group.decode(), {}, tuple(interval))
            for age, group, interval in zip(said["ages"], said["groups"], said["intervals"], strict=True)
        )
        identity = model.manifest.identity
        return [
            AgeResult("", identity, [face], 0) if ok else None
            for face, ok in zip(faces, self.found, strict=True)
        ]


@dataclass(frozen=True)
class Study:
    """UTKFace and FairFace, split as the workshop's plan has them."""

    shop: Workshop
    labelled: dict[str, list[Example]]

    @classmethod
    def read(cls, data: Path, work: Path, quick: bool) -> Self:
        """Read both sets, and make the plan if the folder has none."""
        labelled = {source: read_examples(data / source, find_examples) for source in SOURCES}
        labelled = {name: each[:: len(each) // 80 if quick else 1] for name, each in labelled.items()}
        (shop := Workshop(data, work, quick)).make_plan(lambda: make_plan(data, work, labelled, quick))
        return cls(shop, labelled)

    def rows(self, source: str, part: int) -> np.ndarray:
        """The plan's rows of one part of a source."""
        return np.flatnonzero((self.shop.plan["source"] == source) & (self.shop.plan["part"] == part))

    def paths(self, source: str, part: int) -> list[Path]:
        """The files of one part of a source, each once."""
        return [
            self.shop.data / path for path in dict.fromkeys(self.shop.plan["path"][self.rows(source, part)])
        ]

    def examples(self, source: str, part: int, most: int | None = None) -> list[Example]:
        """One part of a labelled source, missed faces included, or an even sample of it."""
        by_path, paths = {e.path: e for e in self.labelled[source]}, self.paths(source, part)
        return [by_path[path] for path in evenly(paths, most)]

    def seen(self) -> bytes:
        """The record of the labelled faces that a model learnt from or was tuned on."""
        tested = {path for source in SOURCES for path in self.paths(source, TEST)}
        return pack_seen(
            fingerprints([e for each in self.labelled.values() for e in each if e.path not in tested])
        )

    def judge(self, model: AgeModel, examples: Sequence[Example]) -> Judged:
        """From file to distribution, by the model's own detector, face check and network."""
        network = model.networks()[0]
        inner = [layer.output for layer in network.layers if layer.name == "features"]
        probe = keras.Model(network.input, [network.output, *inner])

        def graph(image_bytes: tf.Tensor) -> dict[str, tf.Tensor]:
            faces = model.training_graph(image_bytes=image_bytes)
            logits, *features = keras.tree.flatten(
                probe(tf.cast(faces["inputs"], tf.float32), training=False)
            )
            return {
                "status": faces["status"],
                "years": tf.nn.softmax(logits),
                **dict(zip(["features"], features, strict=False)),
            }

        outputs, found = prepare(model, [example.path for example in examples], self.shop.work, graph)
        return Judged(list(examples), found, np.array(outputs["years"]), outputs.get("features"))


def evenly(items: Sequence, most: int | None) -> list:
    """At most so many, evenly spaced."""
    return list(items[:: -(-len(items) // most) if most and items else 1])
