"""`gait-embed` and `gait-ols`: from raw frames to one vector a walk, and on to a name."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import Any, ClassVar, Literal

import keras
import numpy as np
import tensorflow as tf
from pydantic import Field
from safetensors.numpy import load

from zoo.data.examples import Example
from zoo.errors import InputError, ModelError
from zoo.gallery import cohort
from zoo.gallery.metric import Cosine, DampedCosine
from zoo.gallery.model import Enrolling
from zoo.gallery.probes import ProbeScores, held_out_rounds
from zoo.gallery.results import match_in
from zoo.gallery.store import Gallery, find_file, gallery_file
from zoo.inference.batching import Feed, Row, Runner
from zoo.ops.kernels import Kernel
from zoo.ops.svm import Svm
from zoo.store import weights
from zoo.store.manifest import Identity
from zoo.tasks.gait.data import SUFFIXES, Recording, read_walk
from zoo.tasks.gait.pipeline import Outputs, Tracking, Walk, find_cycles, map_walks
from zoo.tasks.gait.results import GaitResult
from zoo.tasks.gait.skeletons import features
from zoo.tasks.gait.skeletons.joints import HIP, POINTS
from zoo.tasks.gait.skeletons.rates import MAX_FPS, MIN_FPS
from zoo.tasks.gait.skeletons.simulate import simulated_walk

STATISTICS = "statistics.safetensors"
DAMPING = "damping.safetensors"
PROJECTION = "projection.safetensors"


class GaitSettings(Tracking):
    """How skeletons are read, and how strangers are told. With no `prior`, scores are cosines."""

    prior: cohort.Prior | None = None
    usual_threshold: float = 0.0
    least_threshold: float = 0.0  # under which no calibration takes the usual one
    threshold_growth: float = 0.0  # for each factor of e in a gallery's size


class GaitModel(Enrolling[GaitResult]):
    """Walks of unequal length share a batch when padded with zeros, which are empty frames."""

    inputs: ClassVar = {"frames": tf.TensorSpec([None, None, None, 3], tf.float32, "frames")}
    item = "walk"
    reading_options = frozenset({"fps"})
    fps: float | None = None

    @abstractmethod
    def pooled_graph(self, **inputs: tf.Tensor) -> Outputs:
        """The graph's front half: each walk's `status`, its `cycles`, and the network's `inputs`."""

    @property
    @abstractmethod
    def compared_width(self) -> int:
        """How many of a template's columns the cohort score compares."""

    @property
    def settings(self) -> GaitSettings:
        """The manifest's settings, checked."""
        return self.manifest.read_settings(GaitSettings)

    def change_settings(self, **changes: Any) -> None:
        """Change some of the manifest's settings."""
        self.revise(settings=self.settings.model_copy(update=changes).model_dump())

    def configure(self, **options: Any) -> None:
        """Give the frame rate, `fps`, of walks that have no column of times."""
        if "fps" in options:
            fps = options.pop("fps")
            if not isinstance(fps, Real) or not MIN_FPS <= float(fps) <= MAX_FPS:
                raise ModelError(f"fps is a frame rate from {MIN_FPS} to {MAX_FPS:,}; got {fps!r}.")
            self.fps = float(fps)
        super().configure(**options)

    def _recording(self, source: Any) -> Recording:
        return read_walk(source, self.fps, self.settings.any_rate)

    def read(self, source: Any) -> Feed:
        return {"frames": self._recording(source).frames}

    def rows(
        self, sources: Iterable[Any], run: Runner, read: Callable[[Any], Feed] | None = None
    ) -> Iterator[Row | str]:
        """As for any model. The cycles of a resampled walk are counted in its own frames again."""
        resampled: dict[int, np.ndarray | None] = {}

        def read_numbered(numbered: tuple[int, Any]) -> Feed:
            frames, resampled[numbered[0]] = self._recording(numbered[1])
            return {"frames": frames}

        for number, row in enumerate(super().rows(enumerate(sources), run, read_numbered)):
            places = resampled.pop(number, None)
            if places is None or isinstance(row, str):
                yield row
            else:
                yield row | {"cycles": places[row["cycles"]].round().astype(np.int32)}

    def stretches_graph(self, **inputs: tf.Tensor) -> Outputs:
        """As `inputs`, the features of the whole walk and then of some short stretches of it."""
        width = features.BODY_FEATURES if self.settings.joints == "core" else features.BONE_FEATURES

        def stretches(walk: Walk) -> tf.Tensor:
            each, whole = self.features(walk)
            return tf.concat([whole, tf.reshape(features.stretch_means(each), [-1])], 0)

        return map_walks(inputs["frames"], self.settings, stretches, (1 + features.STRETCHES) * width)

    def features(self, walk: Walk) -> tuple[tf.Tensor, tf.Tensor]:
        """The features of each cycle, and of the whole walk."""
        if self.settings.joints == "core":
            return (each := features.body_features(walk.cycles)), features.robust_mean(each)
        return (each := features.bone_features(walk.cycles, walk.bounds)), tf.reduce_mean(each, 0)

    def _parts(self, outputs: Outputs) -> list[tf.Tensor]:
        """The columns of a template, taking what they need out of `pooled_graph`'s outputs."""
        steps = tf.cast(outputs["num_cycles"][:, None] + 1, tf.float32)
        return [self._network(outputs.pop("inputs"), training=False), *[steps] * bool(self.settings.prior)]

    def template_graph(self, **inputs: tf.Tensor) -> Outputs:
        outputs = self.pooled_graph(**inputs)
        template = tf.concat(self._parts(outputs), 1)
        return outputs | {"template": template}

    def graph(self, **inputs: tf.Tensor) -> Outputs:
        outputs = self.template_graph(**inputs)
        template = tf.where((outputs["status"] == "ok")[:, None], outputs.pop("template"), 0.0)
        embedding = {"template": template[:, : self._network.output_shape[1]]}
        return outputs | (self.identify_rows(outputs["status"], template) or embedding)

    def cosine(self) -> Cosine:
        """The metric of a model that has no prior."""
        return Cosine()

    @cached_property
    def metric(self) -> Cosine:  # type: ignore[override]
        """What scores a probe against the enrolled people."""
        prior = self.settings.prior
        return cohort.Cohort.fit(self.gallery, prior, self.compared_width) if prior else self.cosine()

    def held_out_scores(self, gallery: Gallery, rows: np.ndarray) -> ProbeScores:
        if prior := self.settings.prior:
            return cohort.held_out(gallery, prior, self.compared_width, rows)
        return super().held_out_scores(gallery, rows)

    def threshold_for_gallery(self, probes: ProbeScores) -> float:
        if (settings := self.settings).prior:
            return cohort.gallery_threshold(
                probes, settings.usual_threshold, settings.threshold_growth, len(self.people)
            )
        return super().threshold_for_gallery(probes)

    def takes(self, file: Path) -> bool:
        return file.suffix.lower() in SUFFIXES

    def expand(self, inputs: Any) -> list[Any]:
        """As for any model; an array of four axes is a batch of walks."""
        return super().expand(list(inputs) if getattr(inputs, "ndim", 0) == 4 else inputs)

    def find_people(self, data: Path) -> Iterable[Example]:
        for example in super().find_people(data):
            in_kgbd = example.path.parent.name[:6] == "Person" and example.path.suffix == ".txt"
            in_kgbd = in_kgbd and example.path.parents[1].name.casefold() == "kgbd"
            yield replace(example, public_id="/".join(example.path.parts[-3:])) if in_kgbd else example

    def result(self, row: Row, source: str, model: Identity) -> GaitResult:
        cycles = [tuple(bounds) for bounds in row["cycles"][: row["num_cycles"]].tolist()]
        return GaitResult(source, model, *match_in(row), cycles)

    def sample(self) -> tuple[str, np.ndarray]:
        return "a simulated walker, who is no real person", simulated_walk()

    def plot(self, source: Any, result: GaitResult, file: Path) -> None:
        from zoo.tasks.gait.plots import draw_walk

        frames, places = self._recording(source)
        if (walk := find_cycles(tf.constant(frames), self.settings)).status != "ok":
            raise InputError(walk.status.numpy().decode())
        if places is not None:
            walk = walk._replace(bounds=places[walk.bounds.numpy()], frames=places[walk.frames.numpy()])
        draw_walk(walk, result.describe(), file)


class GaitEmbed(GaitModel):
    """A discriminant projection of features that do not depend on where the sensor stands."""

    max_people = 100_000

    @property
    def compared_width(self) -> int:
        return self._network.output_shape[1]

    def pooled_graph(self, **inputs: tf.Tensor) -> Outputs:
        width = self._network.input_shape[1]
        return map_walks(inputs["frames"], self.settings, lambda walk: self.features(walk)[1], width)


class OlsSettings(GaitSettings):
    """The points by falling error reduction, how many are kept, and the SVM's settings."""

    ranking: list[int] = Field(default_factory=lambda: list(range(len(POINTS))))
    k: int = len(POINTS)
    kernel: Kernel = Kernel()
    penalty: float = 1.0
    cycles: Literal["all", "one"] = "all"


def _machine(svm: Svm, width: int) -> keras.Model:
    return keras.Model(templates := keras.Input((width,)), svm(templates))


class GaitOls(GaitModel):
    """The paper's selected joint points, and an SVM that `enroll` fits.

    An SVM names a stranger too. So a template goes on with a projection like `gait-embed`'s, for the score.
    """

    max_people = 500

    @property
    def settings(self) -> OlsSettings:
        return self.manifest.read_settings(OlsSettings)

    @property
    def compared_width(self) -> int:
        return len(load(self.files[PROJECTION])["bias"])

    def cosine(self) -> Cosine:
        return DampedCosine(**load(self.files[DAMPING]))

    def _points(self, walk: Walk) -> tf.Tensor:
        """The network's input: the mean cycle, or the one a quarter into the walk."""
        if self.settings.joints == "core":  # from the hips, which names more people than from the head
            from_hips = walk.cycles - walk.cycles[:, :, HIP, None]
            mean = features.robust_mean(tf.reshape(from_hips, [-1, features.PHASES * len(POINTS)]))
            return features.as_points(tf.reshape(mean, [features.PHASES, -1, 3]))
        one = walk.cycles[tf.shape(walk.cycles)[0] // 4]
        return features.as_points(one if self.settings.cycles == "one" else tf.reduce_mean(walk.cycles, 0))

    def pooled_graph(self, **inputs: tf.Tensor) -> Outputs:
        width = self._network.input_shape[1]
        if not self.settings.prior:
            return map_walks(inputs["frames"], self.settings, self._points, width)

        def both(walk: Walk) -> tf.Tensor:
            return tf.concat([self._points(walk), self.features(walk)[1]], 0)

        outputs = map_walks(inputs["frames"], self.settings, both, width + features.BODY_FEATURES)
        return outputs | {"inputs": outputs["inputs"][:, :width], "body": outputs["inputs"][:, width:]}

    def _parts(self, outputs: Outputs) -> list[tf.Tensor]:
        points, *steps = super()._parts(outputs)
        if not steps:
            return [points]
        projection = load(self.files[PROJECTION])
        return [points, outputs.pop("body") @ projection["kernel"] + projection["bias"], *steps]

    def _fitted(self, gallery: Gallery) -> Svm:
        points = gallery.templates[:, : self._network.output_shape[1]]
        return Svm.fit(self.settings.kernel, self.settings.penalty, points, gallery.people, name="svm")

    def _classified(self, machine: Svm, templates: tf.Tensor) -> tf.Tensor:
        return machine.classify(templates[:, : self._network.output_shape[1]])

    @cached_property
    def svm(self) -> Svm:
        """The enrolled people's machine."""
        content = find_file(self.files, "svm")
        vectors, width = load(content)["svm/support"].shape
        svm = Svm(self.settings.kernel, len(self.people), vectors, width, name="svm")
        weights.unpack(_machine(svm, width), content)
        return svm

    def networks(self) -> list[Any]:
        return [*super().networks(), *([self.svm] if len(self.people) > 1 else [])]

    def choose(self, templates: tf.Tensor, scores: tf.Tensor) -> tf.Tensor:
        """The SVM names the person."""
        if len(self.people) > 1:
            return self._classified(self.svm, templates)
        return super().choose(templates, scores)

    def held_out_scores(self, gallery: Gallery, rows: np.ndarray) -> ProbeScores:
        """In each round, one walk of every person who has more is held out of a new machine."""
        probes, right = super().held_out_scores(gallery, rows), np.zeros(len(gallery.people), bool)
        rounds = held_out_rounds(gallery)
        for number in range(rounds.max() + 1 if len(gallery.names) > 1 else 0):
            machine = self._fitted(gallery.take(np.flatnonzero(rounds != number)))
            for row in np.array_split(np.flatnonzero(rounds == number), 1 + len(rounds) // 300):
                named = self._classified(machine, tf.constant(gallery.templates[row]))
                right[row] = named.numpy() == gallery.people[row]
        return replace(probes, right=right[rows]) if len(gallery.names) > 1 else probes

    def calibrate_gallery(self, probes: ProbeScores) -> str:
        if len(self.people) > 1:
            machine = _machine(self._fitted(self.gallery), self._network.output_shape[1])
            self.files = self.files | gallery_file("svm", weights.pack(machine))
        return super().calibrate_gallery(probes)
