"""The age task's steps in fine-tuning."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from zoo.data.examples import Example
from zoo.errors import ModelError
from zoo.inference.batching import Tensors
from zoo.learning import updates
from zoo.learning.by_label import LabelTrainer
from zoo.learning.classifier.train import ClassifierTrainer
from zoo.learning.heads import sample
from zoo.learning.job import Job, TrainingResult
from zoo.learning.request import Request
from zoo.learning.trainer import Trainer
from zoo.store.manifest import Terms
from zoo.store.weights import copy_layers
from zoo.tasks.age.architecture import ENSEMBLE_SIDE, FACE_WEIGHTS, MEMBERS
from zoo.tasks.age.evaluate import is_right
from zoo.tasks.age.fitting import heads
from zoo.tasks.age.fitting.loss import middle_ages
from zoo.tasks.age.fitting.network import train
from zoo.tasks.age.labels.groups import group_index
from zoo.tasks.age.model import IMAGENET, AgeEnsemble, AgeFast, AgeModel
from zoo.vision import augment, vggface

M = TypeVar("M", bound=AgeModel)

FACE_OPTIONS = {"vgg16": "vgg_face", "resnet50": "vggface2"}
_ONE_PICTURE = 0.85


def spans_of(examples: Sequence[Example]) -> np.ndarray:
    """Each example's youngest and oldest possible age."""
    return np.array([example.label for example in examples])


class FaceClassifierTrainer(ClassifierTrainer):
    """New labels for faces."""

    architecture = "face-classifier"
    summary = "A label for the face that a photo is of."
    limits = (
        "A photo needs one face that is clearly its subject. The network sees from the brows to the mouth.",
        "Not for any decision about a person.",
    )
    duplicate_likeness = _ONE_PICTURE

    def kept_settings(self) -> dict[str, Any]:
        return {"detector": self.parent.detector}

    def augment(self, picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return augment.jitter(picture.astype(np.float32), rng, degrees=7, zoom=0.07, shift=0.035)


class AgeTrainer(LabelTrainer[M]):
    """What both age models' fine-tuning shares."""

    merit_name = "accuracy"
    duplicate_likeness = _ONE_PICTURE

    @classmethod
    def for_request(cls, parent: M, request: Request) -> Trainer[Any]:
        if parent.detector == "haar":
            raise ModelError("Fine-tuning uses the served detector. Load the model without the Haar cascade.")
        return (
            FaceClassifierTrainer.for_request(parent, request) if request.new_labels else cls(parent, request)
        )

    def strata(self, examples: Sequence[Example]) -> np.ndarray:
        return group_index(middle_ages(spans_of(examples)))

    def merits(self, examples: Sequence[Example], results: Sequence[Any]) -> np.ndarray:
        return is_right(examples, results, self.parent.groups).astype(float)

    def targets(self, examples: Sequence[Example], prepared: Tensors, rows: np.ndarray) -> np.ndarray:
        """The age in whole years; of a range, its middle."""
        return middle_ages(spans_of(examples)).astype(np.int32)


class AgeFastTrainer(AgeTrainer[AgeFast]):
    """Trains the whole network."""

    def fit(self, model: AgeFast, job: Job) -> TrainingResult:
        if self.request.from_scratch:
            model.restart()
        job.freeze(model.network)
        schedule = job.schedule(epochs=15, learning_rate=1e-4)
        history = train(
            model.network, job.prepared["inputs"], spans_of(job.examples), job.rows, schedule, job.checkpoint
        )
        return TrainingResult(history, terms=model.backbones.terms if self.request.from_scratch else None)


def backbone_terms(model: AgeEnsemble) -> list[Terms]:
    """The terms of the weights that the members started from."""
    face_trained = model.manifest.config["face_trained"]
    return [(FACE_WEIGHTS if member in face_trained else IMAGENET)[member].terms for member in MEMBERS]


def restart_ensemble(model: AgeEnsemble, options: Mapping[str, Any], side: int | None = None) -> None:
    """Give the model no head yet, on the face weights named in `options` and otherwise the hub's."""
    files = {member: options[key] for member, key in FACE_OPTIONS.items() if options.get(key)}
    side = side or (vggface.SIDE if files else ENSEMBLE_SIDE)
    model.restart(input_shape=(side, side, 3), face_trained=list(files))
    for member, file in files.items():
        FACE_WEIGHTS[member].load_into(model.network, file)
    model.store_weights()


class AgeEnsembleTrainer(AgeTrainer[AgeEnsemble]):
    """Trains low-rank updates and the head. `freeze` chooses the head alone, or whole layers."""

    options = frozenset(FACE_OPTIONS.values())

    def __init__(self, parent: AgeEnsemble, request: Request) -> None:
        # Our head means nothing to other backbones.
        super().__init__(parent, replace(request, from_scratch=request.from_scratch or bool(request.options)))

    def start(self, examples: Sequence[Example]) -> AgeEnsemble:
        model = super().start(examples)
        if self.request.from_scratch:
            restart_ensemble(model, self.request.options)
        return model

    def fit(self, model: AgeEnsemble, job: Job) -> TrainingResult:
        network, crops, spans = model.network, job.prepared["inputs"], spans_of(job.examples)
        anew = self.request.from_scratch
        # The user's own face-trained members are good as they are, and the hub has no copy of them.
        frozen = job.head_only or (
            self.request.freeze is None and bool(model.manifest.config["face_trained"])
        )
        history, notes = [], ["The backbones stayed frozen."] if frozen else []
        if anew or frozen:
            table = heads.features(network, crops, job.training, job.folder / "features.npy")
        if anew:
            copy_layers(heads.fit_head(table, spans, job.rows), network)
            notes.append(f"A new head was fitted on {len(sample(job.training)):,} examples.")
        if frozen and not anew:
            copy_layers(network, head := heads.head_model(table.shape[1]))
            history = train(head, table, spans, job.rows, job.schedule(60, 3e-3), job.checkpoint)
            copy_layers(head, network)
        elif not frozen and self.request.freeze is None:
            with updates.low_rank_updates(model) as learner:
                history = train(learner, crops, spans, job.rows, job.gentle_schedule(5, 2e-4), job.checkpoint)
            notes.append(updates.NOTE)
        elif not frozen:
            job.freeze(network)
            history = train(network, crops, spans, job.rows, job.gentle_schedule(5, 1e-5), job.checkpoint)
        return TrainingResult(history, notes, backbone_terms(model) if anew else None)
