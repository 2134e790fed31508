"""`face-embed`, `face-sface` and `face-hybrid`."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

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
from zoo.model import Model, StrPath
from zoo.ops.batches import in_chunks, pad_rows
from zoo.store import weights
from zoo.store.folder import WEIGHTS
from zoo.store.manifest import Identity
from zoo.tasks.face import architecture as networks
from zoo.tasks.face.architecture import Pairing
from zoo.tasks.face.data import face_photos
from zoo.tasks.face.pipeline import arrangements
from zoo.tasks.face.published.sface import SFACE
from zoo.tasks.face.results import FacesResult, NamedFace
from zoo.tasks.face.verification.crowding import Corrected, Crowding
from zoo.tasks.face.verification.joint_bayes import JointBayes
from zoo.tasks.face.verification.rates import Tail, require_rate
from zoo.tasks.face.verification.tops import WIDTH, Top, build_top, top_scores
from zoo.tasks.face.verification.verifier import MIN_FACE, VERIFY, PairSettings, Verifier
from zoo.tasks.face.verification.whitening import Whitened
from zoo.vision.checkpoints import RESNET18
from zoo.vision.faces import Detector, Framing, find_faces, load_detector
from zoo.vision.hub_backbones import HubBackbones
from zoo.vision.model import portrait

if TYPE_CHECKING:
    from zoo.tasks.face.clustering.results import Clustering
    from zoo.tasks.face.video.watch import Naming
    from zoo.vision.video import Camera

BACKBONE = "backbone.json"
METRICS = {kind.file: kind for kind in (JointBayes, Whitened)}
TOP = "top.safetensors"


class EmbedSettings(PairSettings):
    """`gallery_impostors` are photos against other people's mean templates."""

    gallery_impostors: Tail | None = None
    false_alarm_rate: float = 0.01  # of a stranger's face being named, whatever the gallery's size
    pixels: str = ""  # what a published backbone expects, such as "RGB, -1 to 1"
    detector: Detector = "mtcnn"
    frame: tuple[float, float] = networks.WIDE_FRAME  # of its crops


class FaceEmbed(Verifier, Enrolling[Any]):
    """An embedding of each face, to compare two photos or to name enrolled people."""

    settings_type = EmbedSettings
    signature_name = "faces"
    calibration_photos = 2000
    item = "photo"
    max_people = 500_000
    find_people = staticmethod(face_photos)
    detectors: ClassVar[tuple[Detector, ...]] = ("mtcnn", "yunet")

    @cached_property
    def backbones(self) -> HubBackbones:
        return HubBackbones([(RESNET18, "")])

    def drop_calibration(self) -> None:
        """The scoring goes too: it was fitted to the earlier embeddings."""
        self.use_metric(Cosine())
        self.set(impostors=None, gallery_impostors=None)

    def load_network(self) -> keras.Model:
        if BACKBONE not in self.files:
            return super().load_network()
        from zoo.tasks.face.published.layer_graph import LayerGraph

        return weights.unpack(
            LayerGraph.read(self.files[BACKBONE]).build(self.settings.pixels), self.files[WEIGHTS]
        )

    @property
    def framing(self) -> Framing:
        template = networks.template() if BACKBONE in self.files else networks.template(*self.settings.frame)
        return Framing(template, self._network.input_shape[1], MIN_FACE, self.settings.detector)

    @cached_property
    def metric(self) -> Cosine:  # type: ignore[override]
        """The scoring, with the correction for look-alikes if the model has one."""
        return Corrected(self.plain_metric, self.crowding) if self.crowding else self.plain_metric

    @cached_property
    def plain_metric(self) -> Cosine:
        """The scoring before any correction."""
        stored = (kind.unpack(self.files[name]) for name, kind in METRICS.items() if name in self.files)
        return next(stored, Cosine())

    def use_metric(self, metric: Cosine) -> None:
        """Take this scoring, with no correction for look-alikes. The threshold must then be set again."""
        self.files = {name: content for name, content in self.files.items() if name not in METRICS}
        if isinstance(metric, JointBayes | Whitened):
            self.files[metric.file] = metric.pack()
        self.use_crowding(None)

    def use_crowding(self, crowding: Crowding | None) -> None:
        super().use_crowding(crowding)
        for name in ("metric", "plain_metric"):
            self.__dict__.pop(name, None)

    def crowd_vectors(self, codes: tf.Tensor) -> tf.Tensor:
        return self.plain_metric.queries(codes)

    def encode(self, crops: tf.Tensor) -> tf.Tensor:
        """Unit embeddings: the mean of each face's and its mirror's."""
        pixels = tf.cast(crops, tf.float32)
        both = self._network(tf.concat([pixels, tf.reverse(pixels, [2])], 0), training=False)
        return tf.math.l2_normalize(tf.reduce_sum(tf.reshape(both, [2, -1, both.shape[1]]), 0), 1)

    def embed(self, crops: tf.Tensor) -> tf.Tensor:
        """`encode` for any number of crops, none included."""
        return in_chunks(self.encode, crops, 16, tf.zeros([0, self._network.output_shape[1]]))

    def compare(self, a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
        return self.metric.paired(a, b)

    def template_graph(self, **inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        faces = self.code_graph(**inputs)
        return {"status": faces["status"], "template": faces["code"]}

    def graph(self, **inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        faces = find_faces(inputs["image_bytes"], self.framing)
        embeddings = self.embed(faces.crops)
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
        """Choose the `false_accept_rate` of `verify`, a gallery's `false_alarm_rate`, or the `detector`."""
        if (detector := str(options.pop("detector", self.settings.detector)).lower()) not in self.detectors:
            raise ModelError(
                f"The detector of {self.name} is {' or '.join(self.detectors)}; got {detector!r}."
            )
        if detector != self.settings.detector:
            note = f"Its detector is {detector}. The threshold and the figures below are from another."
            self.set(detector=detector)
            self.revise(limits=[note, *self.manifest.limits])
            load_detector(self.framing)
        if "false_alarm_rate" in options:
            self.set(false_alarm_rate=require_rate(options.pop("false_alarm_rate")))
            if self.people:
                self.revise(enrolment=[self.manifest.enrolment[0], self.gallery_note])
        super().configure(**options)

    def fit_threshold(self, codes: np.ndarray, people: np.ndarray, rows: np.ndarray) -> None:
        super().fit_threshold(codes, people, rows)
        rows = rows[: 2 * self.calibration_photos]
        gallery = Gallery([str(person) for person in people[rows]], codes[rows], rows)
        scores = np.asarray(self.metric.search(gallery.templates, self.metric.keys(gallery.means)))
        strangers = (np.arange(len(gallery.names)) != gallery.people[:, None]) & (gallery.counts > 1)
        self.set(gallery_impostors=Tail.of(scores[strangers]))

    def threshold_for(self, people: int) -> float:
        """The threshold that holds the false-alarm rate in a gallery of this many people."""
        pairs, gallery = self.settings.impostors, self.settings.gallery_impostors
        rate = self.settings.false_alarm_rate
        # People enrolled from one photo are pairs. The worst of several slices has those in it already.
        least = pairs.threshold(rate if gallery.slices > 1 else rate / people)
        return max(least, gallery.threshold(rate / people))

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

    def calibrate_gallery(self, probes: ProbeScores) -> str:
        return self.gallery_note

    def evaluate(self, data: StrPath, report: StrPath | None = None) -> Evaluation:
        """On pairs of photos or, with people enrolled, on how photos are named."""
        return (Enrolling if self.people else Verifier).evaluate(self, data, report)

    @property
    def watches_video(self) -> bool:  # type: ignore[override]
        """Whether it has people to name in a video."""
        return bool(self.people)

    def watch(self, source: "StrPath | Camera", **options: Any) -> "Naming":
        """Name the enrolled people in a video file or a `Camera`. See docs/video.md."""
        from zoo.tasks.face.video.watch import Naming

        self.refresh()
        return Naming(self, source, **options)

    def cluster(self, inputs: Any, threshold: float | None = None) -> "Clustering":
        """Group the faces in unlabelled photos by person. See docs/clustering.md."""
        from zoo.tasks.face.clustering.photos import cluster_photos

        self.refresh()
        return cluster_photos(self, inputs, threshold)


class FaceSFace(FaceEmbed):
    """OpenCV's YuNet and SFace. A folder holds only those of SFace's layers that fine-tuning has changed."""

    detectors = ("yunet",)

    @cached_property
    def backbones(self) -> HubBackbones:
        return HubBackbones([(SFACE, "")], stay_on_hub=True)

    @property
    def framing(self) -> Framing:
        return Framing(networks.template(), self._network.input_shape[1], MIN_FACE, "yunet")

    def networks(self) -> list[keras.Model]:
        load_detector(self.framing)
        return super().networks()

    def encode(self, crops: tf.Tensor) -> tf.Tensor:
        """Unit embeddings. A few faces at a time stay in the processor's cache, and two lots run at once."""

        def run(some: tf.Tensor) -> tf.Tensor:
            return self._network(tf.cast(some, tf.float32), training=False)

        empty = tf.zeros([0, self._network.output_shape[1]])
        size = tf.clip_by_value((tf.shape(crops)[0] + 1) // 2, 1, 4)
        return tf.math.l2_normalize(in_chunks(run, crops, size, empty), 1)

    def embed(self, crops: tf.Tensor) -> tf.Tensor:
        return self.encode(crops)


class HybridSettings(PairSettings):
    """`vectors` is the number of an SVM's support vectors."""

    top: Top = "mlp"
    vectors: int = 1


class FaceHybrid(Verifier):
    """The paper's four ConvNets on a joined pair of faces, and a classifier over their outputs."""

    settings_type = HybridSettings
    signature_name = VERIFY
    calibration_photos = 150

    @property
    def framing(self) -> Framing:
        return Framing(networks.template(*networks.HYBRID_FRAME), self._network.input_shape[1], MIN_FACE)

    @property
    def pairing(self) -> Pairing:
        """How its ConvNets join the two faces."""
        return self.manifest.config["pairing"]

    def replace_network(self, network: keras.Model) -> None:
        super().replace_network(network)
        self.__dict__.pop("_describer", None)

    def accepts(self, network: keras.Model) -> bool:
        return Model.accepts(self, network)  # its crops have one size

    @cached_property
    def top(self) -> keras.Model:
        """The top classifier."""
        return weights.unpack(build_top(self.settings.top, self.settings.vectors), self.files.get(TOP, b""))

    def use_top(self, top: keras.Model) -> None:
        """Take this top classifier. An SVM's support vectors are outputs for real people's photos."""
        self.top, self.files = top, {**self.files, TOP: weights.pack(top)}
        self.set(top=top.name, vectors=len(top.get_weights()[0]) if top.name == "svm" else 1)
        self.revise(personal=top.name == "svm")

    def networks(self) -> list[keras.Model]:
        return [self._network, self.top]

    def encode(self, crops: tf.Tensor) -> tf.Tensor:
        """Crops with mean 0 and deviation 1; grey ones for ConvNets that take no colour."""
        pixels, is_grey = tf.cast(crops, tf.float32), self._network.input_shape[3] == 2
        return tf.image.per_image_standardization(tf.image.rgb_to_grayscale(pixels) if is_grey else pixels)

    def features(self, a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
        """The 64 outputs for each pair."""
        joined = tf.reshape(arrangements(a, b), [-1, *self._network.input_shape[1:]])
        return tf.reshape(tf.nn.softmax(self._network(joined, training=False)), [-1, WIDTH])

    def compare(self, a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
        scores = top_scores(self.top, self.features(a, b))
        if not self.crowding:
            return scores
        return scores - sum(self.crowding.penalties(self.crowd_vectors(side)) for side in (a, b))

    def crowd_vectors(self, codes: tf.Tensor) -> tf.Tensor:
        """What the ConvNets make of a face beside its mirror image, before they compare the two."""

        def described(faces: tf.Tensor) -> tf.Tensor:
            maps = self._describer(tf.concat([faces, tf.reverse(faces, [2])], 3), training=False)
            return tf.concat([tf.math.l2_normalize(tf.reduce_mean(each, [1, 2]), 1) for each in maps], 1)

        width = sum(each.shape[3] for each in self._describer.outputs)
        return tf.math.l2_normalize(in_chunks(described, codes, 32, tf.zeros([0, width])), 1)

    @cached_property
    def _describer(self) -> keras.Model:
        return keras.Model(self._network.input, networks.face_maps(self._network))

    def graph(self, **inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        return self.pair_graph(**inputs)

    def result(self, row: Row, source: str, model: Identity) -> Any:
        return self.pair_result((source, source), row, model)

    def plot(self, source: Any, result: Any, file: Path) -> None:
        raise ModelError(f"{self.name} has nothing to draw.")
