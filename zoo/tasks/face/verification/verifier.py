"""What the face models share: from two photos to a score, a threshold and a call."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import tensorflow as tf
from pydantic import BaseModel

from zoo.data.examples import Example, Region
from zoo.data.splits import join_groups
from zoo.errors import InputError, ModelError
from zoo.gallery.model import NO_SCORE
from zoo.gallery.people import turns
from zoo.inference.batching import Feed, Row
from zoo.inference.signature import DEFAULT_SIGNATURE, Signature
from zoo.learning.features import infer, tabulate
from zoo.metrics.evaluation import Evaluation
from zoo.metrics.intervals import share
from zoo.metrics.report import Report
from zoo.model import StrPath, label_of
from zoo.ops.batches import in_chunks
from zoo.ops.refusals import first_refusal
from zoo.store.manifest import Identity
from zoo.tasks.face import evaluate as scoring
from zoo.tasks.face.data import Pairs, labelled_pairs
from zoo.tasks.face.results import PairFailure, PairResult
from zoo.tasks.face.verification.boxes import cut_out
from zoo.tasks.face.verification.crowding import Crowding
from zoo.tasks.face.verification.rates import Tail, require_rate
from zoo.vision.faces import Framing, find_faces, subject_faces
from zoo.vision.files import decode_pixels
from zoo.vision.model import ImageModel, portrait

VERIFY = "verify"
MIN_FACE = 40  # pixels; a smaller face says too little of who it is
PAIR_INPUTS = {name: tf.TensorSpec([None], tf.string, name) for name in ("a_bytes", "b_bytes")}


class PairSettings(BaseModel):
    """A face model's `settings` in its manifest."""

    false_accept_rate: float = 0.01
    impostors: Tail | None = None


class Verifier(ImageModel[Any]):
    """A face becomes a code, and two codes a score."""

    settings_type: ClassVar[type[PairSettings]]
    has_threshold = True
    calibration_photos: ClassVar[int]  # the most whose impostor pairs are all scored

    @property
    @abstractmethod
    def framing(self) -> Framing:
        """The crops that `encode` takes."""

    @abstractmethod
    def encode(self, crops: tf.Tensor) -> tf.Tensor:
        """Each crop's code."""

    @abstractmethod
    def compare(self, a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
        """The score of each pair of codes. Swapping them does not change it."""

    @abstractmethod
    def crowd_vectors(self, codes: tf.Tensor) -> tf.Tensor:
        """For each code, the vector whose dot product with a crowd's centre is its likeness to that crowd."""

    @cached_property
    def crowding(self) -> Crowding | None:
        """The correction for look-alikes that `compare` includes, if the model has one."""
        return Crowding.unpack(self.files[Crowding.file]) if Crowding.file in self.files else None

    def use_crowding(self, crowding: Crowding | None) -> None:
        """Correct the scores in this way, or not at all. The threshold must then be set again."""
        self.files = {name: content for name, content in self.files.items() if name != Crowding.file}
        if crowding:
            self.files[Crowding.file] = crowding.pack()
        self.__dict__.pop("crowding", None)

    def read(self, source: Any) -> Feed:
        """A photo, or the `Region` of one that holds the face that is meant."""
        return super().read(cut_out(source) if isinstance(source, Region) else source)

    @property
    def settings(self) -> Any:
        """The manifest's settings, checked."""
        return self.manifest.read_settings(self.settings_type)

    def set(self, **changes: Any) -> None:
        """Change settings, and the threshold that follows from them."""
        settings = self.settings.model_copy(update=changes)
        threshold = settings.impostors and settings.impostors.threshold(
            require_rate(settings.false_accept_rate)
        )
        self.revise(settings=settings.model_dump(), threshold=threshold)

    def drop_calibration(self) -> None:
        self.use_crowding(None)
        self.set(impostors=None)

    def configure(self, **options: Any) -> None:
        """Choose the `false_accept_rate` that the threshold is set for."""
        rate = options.pop("false_accept_rate", self.settings.false_accept_rate)
        super().configure(**options)
        if rate != self.settings.false_accept_rate:
            self.require_calibrated("hold a false-accept rate")
            self.set(false_accept_rate=rate)
            self.revise(
                limits=[f"{self.threshold_note} The figures below are from before.", *self.manifest.limits]
            )

    @property
    def threshold_note(self) -> str:
        """What the threshold is set for, and what it rests on."""
        rate = self.settings.false_accept_rate
        basis = self.settings.impostors.describe(rate)
        return (
            f"The threshold, {self.manifest.threshold:.4f}, is set for {rate * 100:g}% false accepts "
            f"({basis})."
        )

    def crop_graph(self, **inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        """The crop of the face that each photo is of."""
        return subject_faces(find_faces(inputs["image_bytes"], self.framing))

    def code_graph(self, **inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        """The `code` of the face that each photo is of."""
        faces = self.crop_graph(**inputs)
        return {"status": faces["status"], "code": self.encode(faces["inputs"])}

    def traced(self, method: Callable[..., tf.Tensor], *like: np.ndarray) -> Callable[..., tf.Tensor]:
        """One of this model's methods, traced once for any number of rows like those of these arrays."""
        self.networks()
        signature = [tf.TensorSpec([None, *rows.shape[1:]], rows.dtype) for rows in like]
        # TensorFlow's warnings print a bound method's owner, under a lock that printing a model may need.
        return tf.function(lambda *batches: method(*batches), signature, autograph=False)

    def codes_of(self, crops: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """A code for every crop; zeros outside `rows`."""
        encode = self.traced(self.encode, crops)
        return tabulate(encode, crops, rows, label="Encoding")

    def scores_of(self, codes: np.ndarray, pairs: np.ndarray, usable: np.ndarray | None = None) -> np.ndarray:
        """The scores of pairs (n, 2) of row numbers; NaN where a row is not usable."""
        compare = self.traced(self.compare, codes, codes)
        size = max(2**19 // codes[0].size, 1)
        scores = infer(
            lambda p: compare(codes[p[:, 0]], codes[p[:, 1]]), pairs, np.arange(len(pairs)), size, "Comparing"
        )
        return scores if usable is None else np.where(usable[pairs].all(axis=1), scores, np.nan)

    def impostor_scores(self, codes: np.ndarray, people: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The scores of all pairs of two people among `rows`. Past the limit, later photos are left out."""
        chosen = rows[np.argsort(turns(people[rows]), kind="stable")][: self.calibration_photos]
        pairs = chosen[np.stack(np.triu_indices(len(chosen), 1), 1)]
        return self.scores_of(codes, pairs[people[pairs[:, 0]] != people[pairs[:, 1]]])

    def fit_threshold(self, codes: np.ndarray, people: np.ndarray, rows: np.ndarray) -> None:
        """Set the threshold on the people of these rows, whom the network has not trained on."""
        self.set(impostors=Tail.of(self.impostor_scores(codes, people, rows)))

    def pair_graph(self, a_bytes: tf.Tensor, b_bytes: tf.Tensor) -> dict[str, tf.Tensor]:
        """The served outputs, one row a pair."""
        faces = self.crop_graph(image_bytes=tf.reshape(tf.stack([a_bytes, b_bytes], 1), [-1]))
        a, b = ({name: values[side::2] for name, values in faces.items()} for side in (0, 1))
        status = first_refusal(
            *((f["status"] != "ok", f"{side}: " + f["status"]) for side, f in (("a", a), ("b", b)))
        )

        def score(crops: tf.Tensor) -> tf.Tensor:
            codes = self.encode(crops)
            return self.compare(codes[0::2], codes[1::2])

        scores = tf.where(status == "ok", in_chunks(score, faces["inputs"], 16, tf.zeros([0])), NO_SCORE)
        outputs = {"status": status, "score": scores, "a_box": a["box"], "b_box": b["box"]}
        if not self.is_calibrated:
            return outputs
        rate = self.settings.false_accept_rate
        fixed = {
            "threshold": self.manifest.threshold,
            "false_accept_rate": tf.constant(rate, tf.float64),
            "extrapolated": not self.settings.impostors.supports(rate),
        }
        return {
            **outputs,
            "same": scores >= self.manifest.threshold,
            **{name: tf.fill(tf.shape(status), value) for name, value in fixed.items()},
        }

    def read_pair(self, pair: Sequence[Any]) -> Feed:
        """Two photos as the graph's inputs."""
        feed = {}
        for side, source in zip("ab", pair, strict=True):
            try:
                feed[f"{side}_bytes"] = self.read(source)["image_bytes"]
            except InputError as error:
                raise InputError(f"{side}: {error}") from error
        return feed

    def sample(self) -> tuple[str, Any]:
        about, file = portrait()
        return f"{about} and its mirror image", (file, decode_pixels(file.read_bytes())[::2, ::-2])

    def signatures(self) -> dict[str, Signature]:
        pairs = Signature(VERIFY, PAIR_INPUTS, self.pair_graph, self.read_pair, lambda: self.sample()[1])
        return {DEFAULT_SIGNATURE: pairs, VERIFY: pairs}

    def stream(self, inputs: Any, server: str | None = None, name: str | None = None) -> Iterator[Any]:
        """As for any model. A list of 2-tuples is a list of pairs to verify."""
        sources = self.expand(inputs)
        if all(isinstance(source, tuple) and len(source) == 2 for source in sources):
            answers = zip(sources, self.ask(VERIFY, sources, server, name), strict=True)
            return (self.pair_result(pair, *answer) for pair, answer in answers)
        if self.signature_name == VERIFY:
            raise ModelError(f"{self.name} only compares two photos. Use: zoo verify {self.name} A B")
        return super().stream(sources, server, name)

    def pair_result(self, pair: Sequence[Any], row: Row | str, model: Identity) -> PairResult | PairFailure:
        """The typed answer in one row of `pair_graph`'s outputs, or in a refusal."""
        a, b = (label_of(source, f"photo {side}") for side, source in zip("ab", pair, strict=True))
        about = (f"{a} and {b}", model, a, b)
        if isinstance(row, str):
            culprit = {"a: ": a, "b: ": b}.get(row[:3])
            return PairFailure(*about, f"{culprit}: {row[3:]}." if culprit else f"{a} or {b}: {row}.")
        score = round(float(row["score"]), 5)
        a_box, b_box = (tuple(round(float(edge), 1) for edge in row[name]) for name in ("a_box", "b_box"))
        if "threshold" not in row:
            return PairResult(*about, None, score, None, None, False, a_box, b_box)
        threshold, rate = round(float(row["threshold"]), 5), float(row["false_accept_rate"])
        return PairResult(
            *about, bool(row["same"]), score, threshold, rate, bool(row["extrapolated"]), a_box, b_box
        )

    def verify(self, a: Any, b: Any, server: str | None = None, name: str | None = None) -> PairResult:
        """Say whether two photos are of one person.

        Args:
            a, b: Each a path, bytes or an array.
            server, name: As for `predict`.

        Returns:
            A `PairResult`, with `same`, the `score` and the `threshold`.

        Raises:
            InputError: Unless each photo is clearly of one face.

        Example:
            >>> zoo.load("face-embed").verify("a.jpg", "b.jpg").same
        """
        return self.predict([(a, b)], server, name)[0]

    def judge(self, photos: Sequence[Example], pairs: Pairs) -> np.ndarray:
        """The scores of pairs of these photos, each of which is read once. NaN where one is refused."""
        used, places = np.unique(pairs.rows, return_inverse=True)
        codes, usable = self.collect([photos[row].source for row in used.tolist()], self.code_graph, "code")
        return self.scores_of(codes, places.reshape(-1, 2), usable)

    def evaluate(self, data: StrPath, report: StrPath | None = None) -> Evaluation:
        """Figures on pairs of photos."""
        self.refresh()
        listed, wanted = labelled_pairs(data), Report.at(report)
        same, threshold = listed.pairs.same, self.manifest.threshold
        scores = self.judge(listed.photos, listed.pairs)
        # Where a table names no people, the photos are resampled.
        people = join_groups([photo.person for photo in listed.photos], [])[listed.pairs.rows]
        figures = scoring.pair_figures(same, scores, threshold, people=people)
        if listed.folds is not None and listed.folds.any():
            figures += share(
                "accuracy over the folds", scoring.right_over_folds(same, scores, listed.folds), groups=people
            )
        seen = self.has_seen(listed.photos)[listed.pairs.rows].any(axis=1)
        answers = scoring.pair_answers(listed, scores, threshold)
        evaluation = Evaluation(
            self.manifest.identity, len(same), int(np.isnan(scores).sum()), int(seen.sum()), figures, answers
        )
        if wanted:
            from zoo.tasks.face.plots import draw_pair_scores

            wanted.write(evaluation, lambda folder: draw_pair_scores(same, scores, threshold, folder))
        return evaluation
