"""The expression task's steps in fine-tuning: a new pre-image, or for other points a new model."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from zoo.data.examples import Example
from zoo.errors import DataError, ModelError
from zoo.inference.batching import Tensors
from zoo.learning.by_person import GalleryTrainer
from zoo.learning.comparison import Scores
from zoo.learning.datasets import Supervision
from zoo.learning.job import Job, TrainingResult
from zoo.learning.request import Request
from zoo.tasks.expression.architecture import NEUTRAL, filled_network
from zoo.tasks.expression.data import correspond, load_shapes
from zoo.tasks.expression.evaluate import Assessment
from zoo.tasks.expression.fitting.kernel_model import Labelled, Reduction
from zoo.tasks.expression.model import ExpressionKasm
from zoo.tasks.expression.scans.registrar import MESH

MIN_TO_FIT = 5  # people


def fit_anew(
    model: ExpressionKasm, reduction: Reduction, linear: bool = False, width: float | None = None
) -> str:
    """Give `model` the best network for these shapes, and say what that is."""
    settings, labels, parts, recipe = reduction.fit(linear, width)
    model.replace_network(filled_network(settings, parts))
    model.revise(settings=settings.model_dump(), labels=labels, threshold=settings.usual_threshold)
    model.store_weights()
    kernel = (
        f"a Gaussian kernel {recipe.width:g} typical distances wide" if recipe.width else "the linear kernel"
    )
    return (
        f"{len(reduction.reduced):,} shapes of {len(set(reduction.data.people))} people, along "
        f"{len(parts['spread'])} axes. Holding out people chose {kernel}, whitening to the power "
        f"{recipe.whitening:g} and a ridge of {recipe.ridge:g}, and set the metric and the thresholds."
    )


def _adapt(model: ExpressionKasm, data: Labelled) -> str:
    """Refit the pre-image as if these shapes had been among the training shapes."""
    shapes, layer = model.shapes, model.network.get_layer("model")
    read = tf.function(shapes.read, autograph=False)
    readings = [read(tf.constant(shape)) for shape in data.shapes]
    if refusals := [reading.status.numpy().decode() for reading in readings if reading.status != "ok"]:
        raise DataError(f"In {len(refusals)} of the shapes, {refusals[0]}: add --from-scratch.")
    reduced = np.concatenate([reading.reduced for reading in readings])
    components = shapes.model.components(reduced).numpy().astype(float)
    errors = reduced - reduced[data.neutrals] - shapes.model.displacement(reduced).numpy()
    normal = components.T @ components + np.diag(shapes.model["eigenvalues"])
    layer["pre_image"].assign_add(np.linalg.solve(normal, components.T @ errors).astype(np.float32))
    return f"Only the pre-image was refitted, with {len(reduced):,} more shapes."


class ShapeTrainer(GalleryTrainer[ExpressionKasm]):
    """The fit holds out people of its own to choose its settings, so there is no validation part."""

    options = frozenset({"kernel", "width"})
    merit_name = "distance cut"
    shares = (0.75, 0, 0.25)
    min_people = 20
    closed_form = True

    def __init__(self, parent: ExpressionKasm, request: Request) -> None:
        super().__init__(parent, request)
        self.kernel, self.width = request.options.get("kernel", "gaussian"), request.options.get("width")
        if self.kernel not in ("gaussian", "linear") or (self.width is not None and not self.width > 0):
            raise ModelError(
                f"The kernel is gaussian or linear, and a width is above 0; got {self.kernel!r} and "
                f"{self.width}."
            )

    def prepare(
        self, model: ExpressionKasm, examples: Sequence[Example], folder: Path | None
    ) -> tuple[Tensors, np.ndarray]:
        """The usable shapes stay in memory, as `data`."""
        raw = self.parent.registrar and not correspond(examples)
        self.data, kept = load_shapes(examples, self.parent.registrar if raw else None)
        self.alike = self.data.shapes.shape[1:] == (model.settings.points, model.settings.dimensions)
        self.anew = self.request.from_scratch or bool(self.request.options) or not self.alike
        whole = set(map(id, kept))
        return {}, np.array([id(example) in whole for example in examples])

    def _of(self, job: Job, rows: np.ndarray) -> Labelled:
        return self.data.where(np.isin(np.flatnonzero(job.usable), rows))

    def seen(self, examples: Sequence[Example]) -> np.ndarray:
        return super().seen(examples) & self.alike

    def check(self, job: Job) -> None:
        data = self._of(job, job.training)
        if (
            self.trains
            and self.anew
            and (count := len(set(data.people[data.labels != NEUTRAL]))) < MIN_TO_FIT
        ):
            raise DataError(
                f"A new shape model takes {MIN_TO_FIT} people with a neutral shape and another; got {count}."
            )

    def fit(self, model: ExpressionKasm, job: Job) -> TrainingResult:
        training = self._of(job, job.training)
        if not self.anew:
            return TrainingResult([], [_adapt(model, training)])
        note = fit_anew(model, Reduction.of(training), self.kernel == "linear", self.width)
        # The new axes are too few to register with, so the parent's go with its mesh, if the points are its.
        model.files = {name: content for name, content in model.files.items() if name != MESH}
        if (registrar := self.parent.registrar) and self.alike and registrar.has_order(training.shapes[0]):
            model.files[MESH] = registrar.with_own_axes()
        model.revise(personal=True, limits=self.parent.manifest.limits[1:])
        return TrainingResult([], [note], [])

    def calibrate(self, model: ExpressionKasm, job: Job) -> list[str]:
        """A new model has set its own threshold, unless there is validation data."""
        return [] if self.trains and self.anew and not len(job.validation) else super().calibrate(model, job)

    def _scores(self, found: Assessment) -> Scores:
        posed, people = found.data.labels != NEUTRAL, found.data.people
        about = f"{posed.sum():,} shapes of {len(set(people))} people whom neither was trained on"
        return Scores(found.figures(), -found.after[posed] / found.before[posed].mean(), people[posed], about)

    def score(self, model: ExpressionKasm, job: Job) -> Scores:
        self.found = Assessment.of(model, self._of(job, job.test))
        return self._scores(self.found)

    def baseline_name(self, job: Job) -> str:
        return self.parent.name if self.alike else "leaving the shapes as captured"

    def baseline(self, job: Job) -> Scores | None:
        return super().baseline(job) if self.alike else self._scores(self.found.without_a_model())

    def supervision(self, examples: Sequence[Example], prepared: Tensors, rows: np.ndarray) -> Supervision:
        """Flat, aligned shapes, and each one's displacement from its person's neutral."""
        if not self.alike:
            raise DataError(f"The shapes do not have the points of {self.parent.name}. Fine-tune it on them.")
        read = tf.function(self.parent.shapes.read, autograph=False)
        readings = (read(tf.constant(shape)) for shape in self.data.shapes)
        flat = np.stack([reading.pose.apply(reading.whole).numpy().ravel() for reading in readings])
        neutrals = self.data.neutrals
        return Supervision(
            np.arange(len(flat)), lambda batch: (flat[batch], flat[batch] - flat[neutrals[batch]])
        )
