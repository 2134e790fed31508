"""`age-ensemble`."""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any, Literal, Self

import keras
import numpy as np
import tensorflow as tf
from pydantic import BaseModel, Field

from zoo.model import StrPath
from zoo.store.manifest import Manifest, Terms
from zoo.store.weights import copy_heads
from zoo.tasks.age import pipeline
from zoo.tasks.age.architecture import ENSEMBLE_SIDE, FACE_WEIGHTS, MEMBERS, ensemble_network
from zoo.tasks.age.model import AgeModel
from zoo.tasks.age.results import AgeResult
from zoo.vision import vggface
from zoo.vision.checkpoints import RESNET50, VGG16
from zoo.vision.faces import Framing
from zoo.vision.hub_model import HubBackbones

if TYPE_CHECKING:
    from zoo.learning.job import Job, Request, TrainingResult

IMAGENET = {"vgg16": VGG16, "resnet50": RESNET50}
FACE_OPTIONS = {"vgg16": "vgg_face", "resnet50": "vggface2"}


class Settings(BaseModel):
    """The crop's side, which members started from face weights, and whether the hub's are unchanged."""

    side: int = Field(ENSEMBLE_SIDE, ge=64, le=vggface.SIDE)
    face_trained: list[Literal["vgg16", "resnet50"]] = Field(default_factory=list)
    hub_backbones: bool = True


def backbone_terms(face_trained: Collection[str]) -> list[Terms]:
    """The terms of the weights that the members started from."""
    return [(FACE_WEIGHTS if member in face_trained else IMAGENET)[member].terms for member in MEMBERS]


def _started(side: int, face_files: Mapping[str, StrPath]) -> keras.Model:
    network = ensemble_network(side, face_files)
    for member, file in face_files.items():
        FACE_WEIGHTS[member].load_into(network, file)
    for member in MEMBERS.keys() - face_files.keys():
        IMAGENET[member].load_into(network)
    return network


class AgeEnsemble(AgeModel, HubBackbones[AgeResult]):
    """The paper's two networks, and a logistic regression on their next-to-last layers."""

    finetune_options = frozenset(FACE_OPTIONS.values())

    @classmethod
    def build_network(cls) -> keras.Model:
        return ensemble_network()

    @classmethod
    def untrained(cls, manifest: Manifest, options: Mapping[str, Any], side: int | None = None) -> Self:
        """A model with no head yet, on the face weights named in `options` and otherwise the hub's."""
        files = {member: options[key] for member, key in FACE_OPTIONS.items() if options.get(key)}
        side = side or (vggface.SIDE if files else ENSEMBLE_SIDE)
        settings = Settings.model_validate(
            {"side": side, "face_trained": [*files], "hub_backbones": not files}
        )
        model = cls(manifest.model_copy(update={"settings": settings.model_dump()}), {})
        model.network = _started(side, files)
        return model

    @property
    def settings(self) -> Settings:
        """The manifest's settings, checked."""
        return self.manifest.read_settings(Settings)

    @property
    def framing(self) -> Framing:
        return Framing(pipeline.TEMPLATE, self.settings.side)

    def bare_network(self, from_hub: bool) -> keras.Model:
        side = self.settings.side
        return _started(side, {}) if from_hub else ensemble_network(side, self.settings.face_trained)

    def years(self, crops: tf.Tensor) -> tf.Tensor:
        return pipeline.year_probabilities(self.network, crops, mirror=False)

    def finetune(self, data: StrPath, **options: Any) -> Self:
        if any(map(options.get, self.finetune_options)):
            options["from_scratch"] = True  # our head means nothing to other backbones
        return super().finetune(data, **options)

    def learner(self, request: "Request") -> Self:
        if request.from_scratch:
            return self.untrained(self.manifest, request.options)
        return super().learner(request)

    def learn(self, job: "Job") -> "TrainingResult":
        from zoo.learning.job import TrainingResult
        from zoo.tasks.age.fitting import heads
        from zoo.tasks.age.fitting.network import train

        file = job.checkpoint.with_name("features.cache")
        table = heads.features(self.network, job.prepared["inputs"], job.training, file)
        spans = np.array([example.label for example in job.examples])
        if job.request.from_scratch:
            copy_heads(heads.fit_head(table, spans, job.rows), self.network)
            count = len(heads.sample(job.training))
            note = f"A new head was fitted on {count:,} examples, over frozen backbones."
            return TrainingResult([], [note], backbone_terms(self.settings.face_trained))
        copy_heads(self.network, head := heads.head_model(table.shape[1]))
        history = train(head, table, spans, job.rows, job.schedule(60, 3e-3), job.checkpoint)
        copy_heads(head, self.network)
        return TrainingResult(history, ["The backbones stayed frozen."])
