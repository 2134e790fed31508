"""`age-fast` and `age-ensemble`, and a classifier of faces that is made from either."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import keras
import tensorflow as tf

from zoo.data.examples import Example
from zoo.errors import InputError, ModelError
from zoo.inference.batching import Feed, Row
from zoo.inference.results import R, Results
from zoo.inference.signature import Signature
from zoo.learning.classifier.model import Classifier, LabelResult
from zoo.learning.supervised import Supervised
from zoo.metrics.evaluation import Evaluation
from zoo.model import StrPath
from zoo.store import weights
from zoo.store.manifest import Figure, Identity
from zoo.tasks.age import data as age_data
from zoo.tasks.age import pipeline
from zoo.tasks.age.architecture import SIDE, TEMPLATE, face_check
from zoo.tasks.age.evaluate import age_figures
from zoo.tasks.age.labels.groups import GROUPS, Groups
from zoo.tasks.age.pipeline import Settings
from zoo.tasks.age.results import AgeResult, Face
from zoo.vision.checkpoints import RESNET18, RESNET50, VGG16
from zoo.vision.faces import Detector, FaceBatch, Framing, find_faces, load_detector, subject_faces
from zoo.vision.files import decode_pixels
from zoo.vision.hub_backbones import HubBackbones
from zoo.vision.model import ImageModel, portrait
from zoo.vision.video import Camera, is_video_file

if TYPE_CHECKING:
    from zoo.tasks.age.video.watch import Watch

Answers = Sequence[AgeResult | None]
OwnGroups = str | Sequence[str] | None
IMAGENET = {"vgg16": VGG16, "resnet50": RESNET50}

FACE_CHECK = "face_check.safetensors"

_groups = cache(Groups.parse)


@lru_cache(4)
def _stored_check(content: bytes) -> keras.Model:
    """A model, its copies and its fine-tuned children share one."""
    return weights.unpack(face_check(), content)


class FaceModel(ImageModel[R], Supervised[R]):
    """A model whose network sees aligned faces."""

    @property
    def settings(self) -> Settings:
        """The manifest's settings, checked."""
        return self.manifest.read_settings(Settings)

    @property
    def detector(self) -> str:
        """What finds its faces."""
        return self.settings.detector

    @cached_property
    def face_check(self) -> keras.Model | None:
        """What drops pets and turned faces. Fine-tuning keeps it. A folder of soma-zoo 0.1 has none."""
        return _stored_check(self.files[FACE_CHECK]) if FACE_CHECK in self.files else None

    def networks(self) -> list[keras.Model]:
        return [self._network] if self.face_check is None else [self._network, self.face_check]

    @cached_property
    def backbones(self) -> HubBackbones:
        if self.builder == "age-fast":
            return HubBackbones([(RESNET18, "")])
        members = (member for member in IMAGENET if member not in self.manifest.config["face_trained"])
        return HubBackbones([(IMAGENET[member], "") for member in members], stay_on_hub=True)

    def restart(self, **changes: Any) -> None:
        """As for any image model. Face-trained members become ImageNet's, unless `changes` names them."""
        super().restart(**({"face_trained": []} if "face_trained" in self.manifest.config else {}) | changes)

    @property
    def framing(self) -> Framing:
        """How its faces are cut out."""
        side = self._network.input_shape[1] or SIDE
        detector: Detector = "yunet" if self.detector == "yunet" else "mtcnn"
        return Framing(TEMPLATE, side, detector=detector, second_look=FACE_CHECK in self.files)

    def faces(self, image_bytes: tf.Tensor, found: tf.Tensor | None = None) -> FaceBatch:
        """The upright human faces in a batch of photos."""
        faces = find_faces(image_bytes, self.framing, found)
        return (
            faces if self.face_check is None else faces.only(pipeline.are_faces(self.face_check, faces.crops))
        )

    def training_graph(self, **inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        return subject_faces(self.faces(inputs["image_bytes"]))

    def sample(self) -> tuple[str, Path]:
        return portrait()


class FaceClassifier(FaceModel[LabelResult], Classifier):
    """The user's own label for the face that a photo is of."""


class AgeModel(FaceModel[AgeResult]):
    """Age and age group of each face in a photo, from a network that gives one logit for each year."""

    watches_video = True
    mirror = True  # whether it gains from a face's mirror image

    def configure(self, **options: Any) -> None:
        """Choose the `detector`, or `groups` of your own, such as "0-17,18+"."""
        if (detector := str(options.pop("detector", self.detector)).lower()) not in (
            "mtcnn",
            "yunet",
            "haar",
        ):
            raise ModelError(f"The detector is mtcnn, yunet or haar; got {detector!r}.")
        if detector != self.detector:
            self._change(
                f"Set to the detector {detector}", settings={**self.manifest.settings, "detector": detector}
            )
            load_detector(self.framing)  # so that a missing file is an error at once
        if (groups := Groups.parse(options.pop("groups", self.groups.names))) != self.groups:
            self._change(f"Regrouped to {', '.join(groups.names)}", labels=list(groups.names))
        super().configure(**options)

    def _change(self, what: str, **changes: Any) -> None:
        notes = [f"{what} after the figures below were measured."] if self.manifest.measurements else []
        self.revise(limits=[*notes, *self.manifest.limits], **changes)

    @property
    def groups(self) -> Groups:
        """The groups that it answers with."""
        return _groups(tuple(self.manifest.labels) or GROUPS)

    def regrouped(self, groups: OwnGroups) -> Self:
        """This model with other groups, such as "0-17,18+". The two share their network."""
        if groups is None:
            return self
        self.refresh()
        key = (Groups.parse(groups), self.manifest.identity)
        if key not in self._regrouped:
            self.networks()
            self._regrouped.clear()
            model = copy.copy(self)
            model.configure(groups=groups)
            model.options = {**self.options, "groups": groups}
            self._regrouped[key] = model
        return self._regrouped[key]

    @cached_property
    def _regrouped(self) -> dict[Any, Self]:
        """The latest regrouping, so that a loop traces its graph once."""
        return {}

    def predict(
        self, inputs: Any, server: str | None = None, name: str | None = None, groups: OwnGroups = None
    ) -> Results[AgeResult]:
        """As for any model. `groups`, such as "0-17,18+", take the place of its own."""
        return super(AgeModel, self.regrouped(groups)).predict(inputs, server, name)

    def evaluate(self, data: StrPath, report: StrPath | None = None, groups: OwnGroups = None) -> Evaluation:
        """As for any model. `groups` take the place of its own."""
        return super(AgeModel, self.regrouped(groups)).evaluate(data, report)

    def export(
        self, repo: StrPath, name: str | None = None, base_path: str | None = None, groups: OwnGroups = None
    ) -> Path:
        """As for any model. `groups` take the place of its own."""
        return super(AgeModel, self.regrouped(groups)).export(repo, name, base_path)

    def read(self, source: Any) -> Feed:
        if is_video_file(source):
            raise InputError("the file is a video; `model.watch` follows one")
        return super().read(source)

    def signatures(self) -> dict[str, Signature]:
        (signature,) = super().signatures().values()
        if self.detector == "haar":
            inputs = {**self.inputs, "found": tf.TensorSpec([None, None, 4])}
            signature = replace(signature, inputs=inputs, read=self._read_with_haar)
        return {signature.name: signature}

    def _read_with_haar(self, source: Any) -> Feed:
        from zoo.vision.haar import haar_boxes

        feed = self.read(source)
        return {**feed, "found": haar_boxes(decode_pixels(feed["image_bytes"]))}

    def require_servable(self) -> None:
        if self.detector == "haar":
            raise ModelError(
                "The Haar cascade runs in Python, so it cannot be exported or served. Leave it out."
            )

    def watch(self, source: "StrPath | Camera", **options: Any) -> "Watch":
        """Follow the faces of a video file or a `Camera`. See docs/video.md."""
        from zoo.tasks.age.video.watch import Options, Watch

        self.refresh()
        return Watch(self, source, Options.of(self.name, options))

    def years(self, crops: tf.Tensor, mirror: bool = True) -> tf.Tensor:
        """For each crop, a distribution over the years. Without `mirror`, from one view alone."""
        both = mirror and self.mirror and not self.settings.one_view
        return pipeline.year_probabilities(self._network, crops, both)

    def graph(self, **inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        return pipeline.estimate_ages(
            self.faces(**inputs), self.years, self.groups, self.settings.interval_tail
        )

    def result(self, row: Row, source: str, model: Identity) -> AgeResult:
        # An export of soma-zoo 0.1 does not name its groups.
        names = [name.decode() for name in row["group_names"]] if "group_names" in row else GROUPS
        faces = [
            Face(
                box=tuple(round(float(edge), 1) for edge in row["boxes"][i]),
                age=round(float(row["ages"][i]), 2),
                group=row["groups"][i].decode(),
                probabilities={
                    g: round(float(p), 6) for g, p in zip(names, row["probabilities"][i], strict=True)
                },
                interval=tuple(round(float(age), 2) for age in row["intervals"][i])
                if "intervals" in row
                else None,
            )
            for i in range(row["num_faces"])
        ]
        dominant = int(row["dominant_face"])
        return AgeResult(source, model, faces, dominant if dominant >= 0 else None)

    def plot(self, source: Any, result: AgeResult, file: Path) -> None:
        from zoo.tasks.age.plots import draw_faces

        draw_faces(source, result, self.groups, file)

    def find_examples(self, data: Path) -> Iterable[Example]:
        return age_data.find_examples(data)

    def judged(self, result: AgeResult) -> bool:
        return result.dominant_face is not None

    def figures(self, examples: Sequence[Example], results: Answers) -> list[Figure]:
        return age_figures(examples, results, self.groups)

    def draw_report(self, examples: Sequence[Example], results: Answers, folder: Path) -> list[Path]:
        from zoo.tasks.age.plots import draw_groups

        draw_groups(examples, results, self.groups, file := folder / "confusion.png")
        return [file]


class AgeFast(AgeModel):
    """One small network."""


class AgeEnsemble(AgeModel):
    """The paper's two networks, and a logistic regression on their next-to-last layers."""

    mirror = False
