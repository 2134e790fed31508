"""`face-embed`."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import keras
import numpy as np
import tensorflow as tf

from zoo.errors import ModelError
from zoo.gallery.metric import Cosine
from zoo.gallery.model import Enrolling
from zoo.gallery.probes import ProbeScores
from zoo.gallery.store import Gallery
from zoo.inference.batching import Row
from zoo.inference.signature import DEFAULT_SIGNATURE, Signature
from zoo.metrics.evaluation import Evaluation
from zoo.model import StrPath
from zoo.ops.batches import in_chunks, pad_rows
from zoo.store import weights
from zoo.store.folder import WEIGHTS
from zoo.store.manifest import Identity
from zoo.tasks.face import architecture as networks
from zoo.tasks.face.data import face_photos
from zoo.tasks.face.results import FacesResult, NamedFace
from zoo.tasks.face.verification.rates import Tail, require_rate
from zoo.tasks.face.verification.verifier import MIN_FACE, PairSettings, Verifier
from zoo.vision.faces import Framing, find_faces
from zoo.vision.model import portrait

if TYPE_CHECKING:
    from zoo.learning.job import TrainingResult
    from zoo.tasks.face.train import FaceJob

BACKBONE = "backbone.json"
JOINT_BAYES = "joint_bayes.safetensors"


class EmbedSettings(PairSettings):
    """`gallery_impostors` are photos against other people's mean templates."""

    gallery_impostors: Tail | None = None
    false_alarm_rate: float = 0.01  # of a stranger's face being named, whatever the gallery's size
    pixels: str = ""  # what a published backbone expects, such as "RGB, -1 to 1"


class FaceEmbed(Verifier, Enrolling[Any]):
    """An embedding of each face, to compare two photos or to name enrolled people."""

    settings_type = EmbedSettings
    signature_name = "faces"
    finetune_options = Verifier.finetune_options | {"backbone"}
    calibration_photos = 2000
    item = "photo"
    max_people = 500_000
    find_people = staticmethod(face_photos)

    @classmethod
    def build_network(cls) -> keras.Model:
        return networks.embed_network()

    def load_network(self) -> keras.Model:
        if BACKBONE not in self.files:
            return super().load_network()
        from zoo.tasks.face.published.layer_graph import LayerGraph

        return weights.unpack(
            LayerGraph.read(self.files[BACKBONE]).build(self.settings.pixels), self.files[WEIGHTS]
        )

    @property
    def framing(self) -> Framing:
        template = networks.template() if BACKBONE in self.files else networks.template(0.88, 0.04)
        return Framing(template, self.network.input_shape[1], MIN_FACE)

    @cached_property
    def metric(self) -> Cosine:  # type: ignore[override]
        """Joint Bayesian scoring where the model has it."""
        from zoo.tasks.face.verification.joint_bayes import JointBayes

        return JointBayes.unpack(self.files[JOINT_BAYES]) if JOINT_BAYES in self.files else Cosine()

    def encode(self, crops: tf.Tensor) -> tf.Tensor:
        """Unit embeddings: the mean of each face's and its mirror's."""
        pixels = tf.cast(crops, tf.float32)
        both = self.network(tf.concat([pixels, tf.reverse(pixels, [2])], 0), training=False)
        return tf.math.l2_normalize(tf.reduce_sum(tf.reshape(both, [2, -1, both.shape[1]]), 0), 1)

    def compare(self, a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
        return self.metric.paired(a, b)

    def template_graph(self, **inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        faces = self.crop_graph(**inputs)
        return {"status": faces["status"], "template": self.encode(faces["inputs"])}

    def graph(self, **inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        faces = find_faces(inputs["image_bytes"], self.framing)
        embeddings = in_chunks(self.encode, faces.crops, 16, tf.zeros([0, self.network.output_shape[1]]))
        each = {"boxes": faces.boxes, "embeddings": embeddings}
        if self.people:
            found = self.identify(embeddings)
            each = {"boxes": faces.boxes, "identities": found["identity"], "scores": found["score"]}
        padded = {name: pad_rows(values, faces.counts) for name, values in each.items()}
        return {"status": faces.status, "num_faces": faces.counts, **padded}

    def signatures(self) -> dict[str, Signature]:
        faces = Signature(self.signature_name, self.inputs, self.graph, self.read, lambda: portrait()[1])
        return (
            super().signatures() | {faces.name: faces} | ({DEFAULT_SIGNATURE: faces} if self.people else {})
        )

    def result(self, row: Row, source: str, model: Identity) -> FacesResult:
        faces = []
        for i in range(row["num_faces"]):
            box = tuple(round(float(edge), 1) for edge in row["boxes"][i])
            if "embeddings" in row:
                faces.append(
                    NamedFace(box, None, None, np.round(row["embeddings"][i].astype(float), 6).tolist())
                )
            else:
                faces.append(
                    NamedFace(box, row["identities"][i].decode() or None, round(float(row["scores"][i]), 5))
                )
        return FacesResult(source, model, faces)

    def plot(self, source: Any, result: FacesResult, file: Path) -> None:
        from zoo.metrics.plots import draw_boxes
        from zoo.vision.preview import preview

        boxes = [(face.box, face.label, "#3cc9a0" if face.identity else "#e69f00") for face in result.faces]
        draw_boxes(*preview(source), boxes, file)

    def configure(self, **options: Any) -> None:
        """Choose the `false_accept_rate` of `verify`, or a gallery's `false_alarm_rate`."""
        if "false_alarm_rate" in options:
            self.set(false_alarm_rate=require_rate(options.pop("false_alarm_rate")))
            if self.people:
                self.revise(enrolment=[self.manifest.enrolment[0], self.gallery_note])
        super().configure(**options)

    def calibrate(self, codes: np.ndarray, people: np.ndarray, rows: np.ndarray) -> None:
        super().calibrate(codes, people, rows)
        rows = rows[: 2 * self.calibration_photos]
        gallery = Gallery([str(person) for person in people[rows]], codes[rows], rows)
        scores = np.asarray(self.metric.search(gallery.templates, self.metric.keys(gallery.means)))
        strangers = (np.arange(len(gallery.names)) != gallery.people[:, None]) & (gallery.counts > 1)
        self.set(gallery_impostors=Tail.of(scores[strangers]))

    def threshold_for(self, people: int) -> float:
        """The threshold that holds the false-alarm rate in a gallery of this many people."""
        settings = self.settings
        tails = (settings.impostors, settings.gallery_impostors)
        return max(tail.threshold(settings.false_alarm_rate / people) for tail in tails)

    @property
    def stranger_threshold(self) -> float:
        return self.threshold_for(len(self.people))

    @property
    def gallery_note(self) -> str:
        """What the gallery's threshold is set for, and what it rests on."""
        rate = self.settings.false_alarm_rate
        return (
            f"A score under {self.stranger_threshold:.4f} is a stranger's. That threshold is set to name "
            f"{rate * 100:g}% of strangers' faces in a gallery of this size "
            f"({self.settings.gallery_impostors.describe(rate / len(self.people))})."
        )

    def calibrate_gallery(self, trial: ProbeScores) -> str:
        return self.gallery_note

    def evaluate(self, data: StrPath, report: StrPath | None = None) -> Evaluation:
        """On pairs of photos or, with people enrolled, on how photos are named."""
        return (Enrolling if self.people else Verifier).evaluate(self, data, report)

    def starting_point(self, options: dict[str, Any]) -> Self:
        self.require_no_gallery()
        if "backbone" not in options:
            return super().starting_point(options)
        from zoo.tasks.face.published.backbone import with_backbone

        return with_backbone(self, options["backbone"])

    def learn(self, job: "FaceJob") -> "TrainingResult":
        from zoo.tasks.face.fitting.embed import learn

        if job.request.from_scratch and BACKBONE in self.files:
            raise ModelError("A published backbone cannot be trained from scratch. Start from face-embed.")
        return learn(self, job)
