"""A model that gives each picture one of the user's own labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from zoo.data.classes import classed_files
from zoo.data.examples import Example, name_key
from zoo.data.splits import join_groups
from zoo.errors import DataError
from zoo.inference.batching import Row
from zoo.inference.results import Result
from zoo.learning.supervised import Supervised
from zoo.metrics.intervals import bootstrap, mean_recall, share
from zoo.ops.batches import in_chunks
from zoo.store.manifest import Figure, Identity
from zoo.vision.files import patient_key
from zoo.vision.model import ImageModel


@dataclass(frozen=True)
class LabelResult(Result):
    """The likeliest `label`, and each label's probability."""

    label: str
    probabilities: dict[str, float]

    def describe(self) -> str:
        """The label, and how likely it is."""
        return f"{self.label} ({self.probabilities[self.label]:.0%})"


def labelled_pictures(data: Path, model: ImageModel[Any]) -> Iterator[Example]:
    """The pictures in a folder or a table, with any labels. DICOM files of one patient share a person."""
    for example in classed_files(data, model.takes):
        yield replace(example, person=example.person or patient_key(example.path))


def is_right(examples: Sequence[Example], results: Sequence[LabelResult | None]) -> np.ndarray:
    """Which results have their example's label."""
    return np.array([bool(r and r.label == e.label) for e, r in zip(examples, results, strict=True)])


class Classifier(ImageModel[LabelResult], Supervised[LabelResult]):
    """A task supplies `training_graph`, `sample` and `backbones`. The labels are the manifest's."""

    def graph(self, **inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        seen, labels = self.training_graph(**inputs), self.manifest.labels
        ok = seen["status"] == "ok"

        def judge(pictures: tf.Tensor) -> tf.Tensor:
            return tf.nn.softmax(self._network(tf.cast(pictures, tf.float32), training=False))

        judged = in_chunks(judge, seen["inputs"][ok], 8, tf.zeros([0, len(labels)]))
        refused = tf.fill([tf.size(ok), len(labels)], -1.0)  # no client can mistake that for an answer
        probabilities = tf.tensor_scatter_nd_update(refused, tf.where(ok), judged)
        return {
            "status": seen["status"],
            "label": tf.where(ok, tf.gather(labels, tf.argmax(probabilities, 1)), ""),
            "probabilities": probabilities,
            "labels": tf.tile([labels], [tf.size(ok), 1]),
        }

    def result(self, row: Row, source: str, model: Identity) -> LabelResult:
        pairs = zip(row["labels"], row["probabilities"], strict=True)
        probabilities = {label.decode(): round(float(value), 6) for label, value in pairs}
        return LabelResult(source, model, row["label"].decode(), probabilities)

    def plot(self, source: Any, result: LabelResult, file: Path) -> None:
        from zoo.metrics.plots import draw_boxes
        from zoo.vision.preview import preview

        pixels, size = preview(source)
        draw_boxes(pixels, size, [((0, 0, *size), result.describe(), "#56b4e9")], file)

    def find_examples(self, data: Path) -> Iterator[Example]:
        known = {name_key(label): label for label in self.manifest.labels}
        for example in labelled_pictures(data, self):
            if name_key(example.label) not in known:
                raise DataError(
                    f"{example.path} has the label {example.label!r}, and {self.name} knows only "
                    f"{', '.join(self.manifest.labels)}. To learn others, fine-tune it with --new-labels."
                )
            yield replace(example, label=known[name_key(example.label)])

    def classes(self, labelled: Sequence[Example | LabelResult | None]) -> np.ndarray:
        """The place of each one's label among the model's; past the last for None."""
        places = {label: place for place, label in enumerate(self.manifest.labels)}
        return np.array([places[each.label] if each else len(places) for each in labelled], np.int32)

    def figures(self, examples: Sequence[Example], results: Sequence[LabelResult | None]) -> list[Figure]:
        truth, right = self.classes(examples), is_right(examples, results)
        people = join_groups([example.person for example in examples], [])
        figures = share("accuracy", right, groups=people)
        figures += bootstrap("mean accuracy over labels", mean_recall, truth, right, groups=people)
        figures += share("refused", np.array([result is None for result in results]), groups=people)
        for place, label in enumerate(self.manifest.labels):
            figures += share("accuracy", right[truth == place], f"label: {label}", people[truth == place])
        return figures

    def draw_report(
        self, examples: Sequence[Example], results: Sequence[LabelResult | None], folder: Path
    ) -> list[Path]:
        from zoo.metrics.plots import draw_confusion

        labels = self.manifest.labels
        counts = np.zeros((len(labels), len(labels) + 1), int)
        np.add.at(counts, (self.classes(examples), self.classes(results)), 1)
        draw_confusion(counts, labels, (*labels, "no answer"), file := folder / "confusion.png")
        return [file]
