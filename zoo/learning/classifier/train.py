"""Learning the user's own labels: a new head on the frozen backbone, then the whole network."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import keras
import numpy as np
import tensorflow as tf

from zoo import registry
from zoo.data.examples import Example, name_key, read_examples
from zoo.errors import DataError, ModelError
from zoo.inference.batching import Tensors
from zoo.learning.by_label import LabelTrainer
from zoo.learning.classifier.model import Classifier, is_right, labelled_pictures
from zoo.learning.comparison import Scores
from zoo.learning.features import forward_pass, infer, tabulate
from zoo.learning.heads import logistic_head
from zoo.learning.job import Job, TrainingResult
from zoo.learning.loop import History, Schedule, fit
from zoo.learning.request import Request
from zoo.learning.trainer import Trainer
from zoo.metrics.intervals import share
from zoo.model import StrPath
from zoo.ops.networks import head_layers
from zoo.store.manifest import Manifest
from zoo.store.weights import copy_layers

MAX_LABELS = 1000


class ClassifierTrainer(LabelTrainer[Any]):
    """The parent is one of the task's image models, or a `Classifier` that was made from one."""

    architecture: ClassVar[str]  # the classifier's name in the registry
    summary: ClassVar[str]
    limits: ClassVar[Sequence[str]]
    merit_name = "accuracy"

    def __init__(self, parent: Any, request: Request) -> None:
        super().__init__(parent, request)
        self._spellings: dict[str, str] = {}

    @abstractmethod
    def augment(self, picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A network's input, changed only in ways that no label is likely to depend on."""

    def kept_settings(self) -> dict[str, Any]:
        """Those of the parent's settings that its preprocessing needs."""
        return {}

    def kept_files(self) -> dict[str, bytes]:
        """Those of the parent's files that the new model needs."""
        return self.parent.files

    def stem(self, network: keras.Model) -> str:
        """The last layer that stays frozen by default, or "none"."""
        return "none"

    def schedule(self, job: Job) -> Schedule:
        """How the network trains under its new head."""
        return job.schedule(epochs=12, learning_rate=5e-5, batch_size=16)

    @classmethod
    def for_request(cls, parent: Any, request: Request) -> Trainer[Any]:
        if request.options:
            raise ModelError(f"A model with new labels has no option {min(request.options)!r}.")
        return cls(parent, request)

    def read(self, data: StrPath) -> list[Example]:
        if not self.request.new_labels:
            return super().read(data)
        examples = read_examples(data, lambda path: labelled_pictures(path, self.parent))
        return [replace(e, label=self._spellings.setdefault(name_key(e.label), e.label)) for e in examples]

    def start(self, examples: Sequence[Example]) -> Classifier:
        parent = self.parent
        if not self.request.new_labels:
            return parent.copy()
        labels = sorted({example.label for example in examples}, key=name_key)
        if not 2 <= len(labels) <= MAX_LABELS:
            raise DataError(
                f"New labels are 2 to {MAX_LABELS:,} folders, or values in a label column; there are "
                f"{len(labels):,}."
            )
        manifest = Manifest(
            name=self.architecture,
            architecture=self.architecture,
            builder=parent.builder,
            config=parent.manifest.config | {"num_classes": len(labels)},
            summary=self.summary,
            settings=self.kept_settings(),
            labels=labels,
            limits=[
                "It knows only its labels, and gives one of them to every picture that it takes.",
                *self.limits,
            ],
        )
        model = registry.model_class(self.architecture)(manifest, self.kept_files())
        model.replace_network(model.build_network())
        copy_layers(parent.networks()[0], model.network, {layer.name for layer in head_layers(model.network)})
        model.backbones.inherit(parent.backbones)
        model.store_weights()
        return model

    def seen(self, examples: Sequence[Example]) -> np.ndarray:
        """Pictures that the parent saw under other labels can still test the new ones."""
        if self.request.new_labels and not isinstance(self.parent, Classifier):
            return np.zeros(len(examples), bool)
        return super().seen(examples)

    def strata(self, examples: Sequence[Example]) -> np.ndarray:
        return np.array([example.label for example in examples])

    def check(self, job: Job) -> None:
        super().check(job)
        wanted = set(self.strata(job.examples)) if self.is_new else set()
        if missing := wanted - set(self.strata(job.take(job.training))):
            raise DataError(f"No usable example with the label {str(min(missing))!r} is left to train on.")

    @property
    def is_new(self) -> bool:
        """Whether the head starts from nothing."""
        return self.request.new_labels or self.request.from_scratch

    def fit(self, model: Classifier, job: Job) -> TrainingResult:
        if self.request.from_scratch:
            model.restart()
        network, pictures, classes = model.network, job.prepared["inputs"], model.classes(job.examples)
        notes, history = [], []
        if self.is_new:
            self._fit_head(network, pictures, classes, job)
            notes.append(
                f"A new head for {len(model.manifest.labels)} labels was first fitted by logistic regression."
            )
        if not (self.is_new and job.head_only) or self.request.given(("epochs", "callbacks")):
            job.freeze(network, "backbone" if model.backbones.stay_on_hub else self.stem(network))
            history = self._fit_network(network, pictures, classes, job)
        return TrainingResult(history, notes)

    def _fit_head(self, network: keras.Model, pictures: np.ndarray, classes: np.ndarray, job: Job) -> None:
        heads = head_layers(network)
        trunk = keras.Model(network.input, keras.ops.concatenate([head.input for head in heads], axis=1))
        forward = forward_pass(trunk)
        table = tabulate(forward, pictures, np.concatenate(job.rows), 8, "Computing features")
        ends = np.cumsum([head.input.shape[1] for head in heads])
        for head, features in zip(heads, np.split(table, ends[:-1], axis=1), strict=True):
            head.set_weights(logistic_head(features, classes, job.rows, head.units))

    def _fit_network(
        self, network: keras.Model, pictures: np.ndarray, classes: np.ndarray, job: Job
    ) -> History:
        training, validation = job.rows
        counts = np.bincount(classes[training], minlength=classes.max() + 1).clip(1)
        weights = (len(training) / len(counts) / counts)[classes].astype(np.float32)  # labels weigh the same
        forward = forward_pass(network)

        def make_batch(batch: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, tuple]:
            return np.stack([self.augment(pictures[row], rng) for row in batch]), (
                classes[batch],
                weights[batch],
            )

        def loss(targets: tuple[tf.Tensor, tf.Tensor], logits: tf.Tensor) -> tf.Tensor:
            return tf.nn.sparse_softmax_cross_entropy_with_logits(targets[0], logits) * targets[1]

        def validate() -> dict[str, float]:
            logits = infer(forward, pictures, validation, 8)
            return {
                "val_loss": float(np.mean(loss((classes[validation], weights[validation]), logits))),
                "val_accuracy": float(np.mean(logits.argmax(axis=1) == classes[validation])),
            }

        schedule = self.schedule(job)
        checked = validate if len(validation) else None
        return fit(
            network, training, make_batch, loss, schedule, job.checkpoint, checked, (pictures, classes)
        )

    def merits(self, examples: Sequence[Example], results: Sequence[Any]) -> np.ndarray:
        return is_right(examples, results).astype(float)

    def baseline_name(self, job: Job) -> str:
        return "always giving the commonest label" if self.request.new_labels else self.parent.name

    def baseline(self, job: Job) -> Scores | None:
        if not self.request.new_labels:
            return super().baseline(job)
        labels, counts = np.unique(self.strata(job.take(job.training)), return_counts=True)
        right, people = self.strata(job.take(job.test)) == labels[counts.argmax()], job.groups[job.test]
        return Scores(share("accuracy", right, groups=people), right.astype(float), people, "")

    def targets(self, examples: Sequence[Example], prepared: Tensors, rows: np.ndarray) -> np.ndarray:
        return self.parent.classes(examples)
