"""`face-hybrid`."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, get_args

import keras
import tensorflow as tf

from zoo.errors import ModelError
from zoo.inference.batching import Row
from zoo.store import weights
from zoo.store.folder import WEIGHTS
from zoo.store.manifest import Identity
from zoo.tasks.face import architecture as networks
from zoo.tasks.face.architecture import Pairing
from zoo.tasks.face.verification.tops import WIDTH, Top, build_top, top_scores
from zoo.tasks.face.verification.verifier import MIN_FACE, VERIFY, PairSettings, Verifier
from zoo.vision.faces import Framing

if TYPE_CHECKING:
    from zoo.learning.job import TrainingResult
    from zoo.tasks.face.train import FaceJob

TOP = "top.safetensors"
FRAMING = Framing(networks.template(0.8, 0.06), networks.HYBRID_SIDE, MIN_FACE)


class HybridSettings(PairSettings):
    """`vectors` is the number of an SVM's support vectors."""

    pairing: Pairing = "lateral"
    top: Top = "mlp"
    vectors: int = 1


def arrangements(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    """(n, 8, side, side, 2): each face or its mirror, in either order. The last four are B, then A."""
    views = [[(face, tf.reverse(face, [2])) for face in order] for order in ((a, b), (b, a))]
    return tf.stack([tf.concat([x, y], 3) for first, second in views for x in first for y in second], 1)


class FaceHybrid(Verifier):
    """The paper's four ConvNets on a joined pair of faces, and a classifier over their outputs."""

    settings_type = HybridSettings
    signature_name = VERIFY
    finetune_options = Verifier.finetune_options | {"pairing", "top"}
    calibration_photos = 250
    framing = FRAMING

    @classmethod
    def build_network(cls) -> keras.Model:
        return networks.hybrid_network()

    def load_network(self) -> keras.Model:
        return weights.unpack(networks.hybrid_network(self.settings.pairing), self.files[WEIGHTS])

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
        return [self.network, self.top]

    def encode(self, crops: tf.Tensor) -> tf.Tensor:
        """Grey crops, each with mean 0 and deviation 1."""
        return tf.image.per_image_standardization(tf.image.rgb_to_grayscale(tf.cast(crops, tf.float32)))

    def features(self, a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
        """The 64 outputs for each pair."""
        joined = tf.reshape(arrangements(a, b), [-1, *self.network.input_shape[1:]])
        return tf.reshape(tf.nn.softmax(self.network(joined, training=False)), [-1, WIDTH])

    def compare(self, a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
        return top_scores(self.top, self.features(a, b))

    def graph(self, **inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        return self.pair_graph(**inputs)

    def result(self, row: Row, source: str, model: Identity) -> Any:
        return self.pair_result((source, source), row, model)

    def plot(self, source: Any, result: Any, file: Path) -> None:
        raise ModelError(f"{self.name} has nothing to draw.")

    def starting_point(self, options: dict[str, Any]) -> Self:
        for name, kinds in {"pairing": get_args(Pairing), "top": get_args(Top)}.items():
            if name in options and (options[name] not in kinds or options.get("calibrate_only")):
                raise ModelError(
                    f"The {name} is one of {', '.join(kinds)}, and needs training; got {options[name]!r}."
                )
        return super().starting_point(options)

    def learn(self, job: "FaceJob") -> "TrainingResult":
        from zoo.tasks.face.fitting.hybrid import learn

        return learn(self, job)
