"""`expression-kasm`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import tee
from pathlib import Path
from typing import Any, ClassVar

import keras
import numpy as np
import tensorflow as tf
from safetensors.numpy import load

from zoo.data.examples import Example
from zoo.errors import InputError, ModelError
from zoo.gallery.metric import Distance
from zoo.gallery.model import Enrolling
from zoo.gallery.results import match_in
from zoo.inference.batching import Feed, Row
from zoo.inference.results import Failure
from zoo.inference.signature import Signature
from zoo.ops.procrustes import align
from zoo.ops.refusals import first_refusal
from zoo.store.folder import WEIGHTS
from zoo.store.manifest import Figure, Identity
from zoo.tasks.expression import architecture as network
from zoo.tasks.expression.architecture import NEUTRAL, OTHER, Settings
from zoo.tasks.expression.data import labelled_shapes, load_shapes
from zoo.tasks.expression.evaluate import Assessment, Neighbours
from zoo.tasks.expression.pipeline import Outputs, Reading, Shapes, each_shape
from zoo.tasks.expression.results import ShapeResult
from zoo.tasks.expression.scans.register import Registration
from zoo.tasks.expression.scans.registrar import MESH, Registrar
from zoo.tasks.expression.shapes.files import is_shape_file, read_shape, render_new, written_suffix
from zoo.tasks.expression.shapes.meshes import Mesh

REPAIR, ADD, KNOWN = "repair", "add_expression", "known_neutral"

Change = Callable[[Shapes, tf.Tensor, Reading, tf.Tensor], Outputs]


def _points(name: str) -> dict[str, tf.TensorSpec]:
    return {name: tf.TensorSpec([None, None, None], tf.float32, name)}


class ExpressionKasm(Enrolling[ShapeResult]):
    """The neutral shape behind an expression, from that one shape alone."""

    inputs: ClassVar = _points("points")
    item = "shape"
    max_people = 2000
    metric = Distance()
    job: tuple[str, Any] | None = (
        None  # what `predict` does in place of neutralising: a signature, and with what
    )

    @property
    def settings(self) -> Settings:
        """The manifest's settings, checked."""
        return self.manifest.read_settings(Settings)

    def load_network(self) -> keras.Model:
        parts = {name.removeprefix("model/"): value for name, value in load(self.files[WEIGHTS]).items()}
        return network.filled_network(self.settings, parts)

    @property
    def shapes(self) -> Shapes:
        """The graph's steps."""
        return Shapes(self._network.get_layer("model"), self.settings, self.manifest.labels)

    @property
    def width(self) -> int:
        """The length of a template."""
        return self.shapes.model["metric"].shape[1]

    @cached_property
    def registrar(self) -> Registrar | None:
        """What takes raw scans, if this model holds a mesh to register them to."""
        return Registrar(self.files, self.settings.full_points) if MESH in self.files else None

    def _each(self, points: tf.Tensor, change: Change) -> Outputs:
        """What is found in each shape, with `change(steps, row, reading, displacement)` laid over it."""

        def row(steps: Shapes, i: tf.Tensor) -> Outputs:
            reading = steps.read(points[i])
            displacement = steps.model.displacement(reading.reduced)
            return {
                "status": reading.status,
                "expression": steps.named(reading, displacement)[1],
                "missing": reading.missing,
                "template": steps.template(reading, displacement),
            } | change(steps, i, reading, displacement)

        blank = {"expression": tf.constant(""), "missing": tf.constant(0), "template": tf.zeros([self.width])}
        return each_shape(self.shapes, points, row, blank)

    def template_graph(self, **inputs: tf.Tensor) -> Outputs:
        return self._each(
            inputs["points"], lambda steps, _, shape, move: {"points": steps.moved(shape, -move)}
        )

    def graph(self, **inputs: tf.Tensor) -> Outputs:
        outputs = self.template_graph(**inputs)
        templates = outputs.pop("template")
        return outputs | self.identify_rows(outputs["status"], templates)

    def _repair_graph(self, points: tf.Tensor) -> Outputs:
        return self._each(points, lambda _, __, shape, ___: {"points": shape.repaired})

    def _add_graph(self, points: tf.Tensor, amounts: tf.Tensor) -> Outputs:
        def change(steps: Shapes, i: tf.Tensor, shape: Reading, _: tf.Tensor) -> Outputs:
            return {"points": steps.moved(shape, amounts[i][None] @ steps.model["expressions"])}

        return self._each(points, change)

    def _known_graph(self, points: tf.Tensor, neutral: tf.Tensor) -> Outputs:
        """The paper's form, z = n + P b, in the pose of `points`. It names no one: it was told who it is."""
        neutral = tf.reshape(neutral, tf.shape(points))

        def change(shapes: Shapes, i: tf.Tensor, shape: Reading, displacement: tf.Tensor) -> Outputs:
            given = shapes.read(neutral[i])
            made = shapes.moved(given, shapes.paper_change(shape, shapes.named(shape, displacement)[0]))[None]
            blind = shapes.moved(shape, -displacement)[None]
            status = first_refusal(
                (shape.status != "ok", shape.status), (given.status != "ok", "the neutral: " + given.status)
            )
            return {
                "status": status,
                "points": align(made, blind, tf.ones_like(made[..., :1])).apply(made)[0],
            }

        return self._each(points, change)

    def _read_known(self, pair: Sequence[Any]) -> Feed:
        points, neutral = (self.read(source)["points"] for source in pair)
        if points.shape != neutral.shape:
            raise InputError(f"the shape has the form {points.shape}, and its neutral {neutral.shape}")
        return {"points": points, "neutral": neutral}

    def _amounts(self, expression: str, intensity: float) -> np.ndarray:
        names = [label for label in self.manifest.labels if label not in (NEUTRAL, OTHER)]
        if expression.casefold() not in names or not 0 <= intensity <= 2:
            raise ModelError(
                f"An expression is one of {', '.join(names)}, at an intensity of 0 to 2; got {expression!r} "
                f"at {intensity}."
            )
        return np.float32(intensity) * (np.array(self.manifest.labels) == expression.casefold())

    def signatures(self) -> dict[str, Signature]:
        count, sample = len(self.manifest.labels), lambda: self.sample()[1]
        adding = self.inputs | {"amounts": tf.TensorSpec([None, count], tf.float32, "amounts")}
        extra = [
            Signature(REPAIR, self.inputs, self._repair_graph, self.read, sample),
            Signature(
                ADD,
                adding,
                self._add_graph,
                lambda job: self.read(job[0]) | {"amounts": job[1]},
                lambda: (sample(), np.ones(count, np.float32)),
            ),
            Signature(
                KNOWN,
                self.inputs | _points("neutral"),
                self._known_graph,
                self._read_known,
                lambda: (sample(), sample()),
            ),
        ]
        return super().signatures() | {signature.name: signature for signature in extra}

    def _once(self, signature: str, source: Any) -> np.ndarray:
        ((row, _),) = self.ask(signature, [source])
        if isinstance(row, str):
            raise InputError(f"The shape cannot be used: {row}.")
        return row["points"]

    def neutralise(self, shape: Any, neutral: Any = None) -> np.ndarray:
        """The neutral points. Blind, or in the paper's form if you give that person's own `neutral`."""
        return (
            self._once(self.signature_name, shape) if neutral is None else self._once(KNOWN, (shape, neutral))
        )

    def repair(self, shape: Any) -> np.ndarray:
        """The shape with its missing points filled in, and its expression kept."""
        return self._once(REPAIR, shape)

    def add_expression(self, shape: Any, expression: str, intensity: float = 1.0) -> np.ndarray:
        """A neutral shape with an expression. An intensity of 1 is its mean in the training data."""
        return self._once(ADD, (shape, self._amounts(expression, intensity)))

    def configure(self, **options: Any) -> None:
        """Make `predict` `repair` shapes, `add` an expression to them, or use a known `neutral`."""
        chosen = {name: options.pop(name) for name in ("repair", "add", "neutral") if name in options}
        super().configure(**options)
        if len(chosen) > 1:
            raise ModelError(f"Choose one of {' and '.join(chosen)}.")
        if "add" in chosen:
            self.job = ADD, self._amounts(chosen["add"], 1.0)
        elif "neutral" in chosen:
            try:
                self.job = KNOWN, self.read(chosen["neutral"])["points"]
            except InputError as error:
                raise ModelError(f"The neutral shape cannot be used: {error}.") from error
        elif chosen["repair"]:
            self.job = REPAIR, None

    def ask(
        self, signature_name: str, sources: Iterable[Any], *where: Any, **more: Any
    ) -> Iterator[tuple[Row | str, Identity]]:
        if signature_name != self.signature_name:
            yield from super().ask(signature_name, sources, *where, **more)
            return
        # A scan is registered here, before the graph, and its fit joins its row.
        shapes, fits = tee(map(self._opened, sources))
        signature_name, given = self.job or (signature_name, None)
        jobs = shapes if given is None else ((shape, given) for shape in shapes)
        for (row, identity), fit in zip(super().ask(signature_name, jobs, *where, **more), fits, strict=True):
            if isinstance(row, dict) and isinstance(fit, Registration) and fit.residual is not None:
                row = row | {"residual": fit.residual, "registered": fit.points.astype(np.float32)}
            yield row, identity

    @cached_property
    def _neighbours(self) -> Neighbours:
        return Neighbours(self.gallery.means)

    def networks(self) -> list[Any]:
        return [*super().networks(), *([self._neighbours] if len(self.people) > 1 else [])]

    def choose(self, templates: tf.Tensor, scores: tf.Tensor) -> tf.Tensor:
        return self._neighbours(templates) if len(self.people) > 1 else super().choose(templates, scores)

    def _opened(self, source: Any) -> Registration | InputError:
        if isinstance(source, Registration | InputError):
            return source
        try:
            return self.registrar.open(source) if self.registrar else Registration(read_shape(source).points)
        except InputError as error:
            return error

    def read(self, source: Any) -> Feed:
        if isinstance(shape := self._opened(source), InputError):
            raise shape
        with np.errstate(over="ignore"):  # such a point counts as missing
            return {"points": shape.points.astype(np.float32)}

    def takes(self, file: Path) -> bool:
        return is_shape_file(file)

    def expand(self, inputs: Any) -> list[Any]:
        """As for any model; an array of three axes is a batch of shapes."""
        return super().expand(list(inputs) if getattr(inputs, "ndim", 0) == 3 else inputs)

    def find_people(self, data: Path) -> Iterable[Example]:
        return labelled_shapes(data)

    def result(self, row: Row, source: str, model: Identity) -> ShapeResult:
        found = row["expression"].decode(), int(row["missing"]), np.asarray(row["points"], np.float32)
        return ShapeResult(source, model, *match_in(row), *found, row.get("residual"), row.get("registered"))

    def sample(self) -> tuple[str, np.ndarray]:
        model, labels = self.shapes.model, self.manifest.labels
        label = "happy" if "happy" in labels else labels[-1]
        rested = tf.reduce_mean(model["points"] - model.displacement(model["points"]), 0)
        flat = model["mean"] + model.expand((rested + model["expressions"][labels.index(label)])[None])[0]
        return f"the mean training face, made {label}", flat.numpy().reshape(self.settings.points, -1)

    def output_ending(self, source: str) -> str:
        return written_suffix(source)

    def write(self, source: Any, result: ShapeResult, file: Path) -> None:
        if self.registrar and result.registered is not None:
            file.write_bytes(render_new(Mesh(result.points, self.registrar.triangles), file.suffix))
        else:
            file.write_bytes(read_shape(source).render(result.points))

    def plot(self, source: Any, result: ShapeResult, file: Path) -> None:
        from zoo.tasks.expression.plots import draw_change

        settings, (count, dimensions) = self.settings, result.points.shape
        mean = self.shapes.model["mean"].numpy().reshape(settings.points, -1)
        given = self.repair(source) if result.registered is None else result.registered
        if dimensions != settings.dimensions:
            mean = given  # landmarks of a photo are drawn as they lie in it
        elif count == len(settings.landmarks):
            mean = mean[settings.landmarks]
        triangles = self.registrar.triangles if self.registrar and count >= settings.points else None
        title = f"input: {result.expression}"
        draw_change(given[: len(mean)], result.points[: len(mean)], mean, title, file, triangles)

    def among_themselves(
        self, examples: Sequence[Example]
    ) -> tuple[list[Figure], dict[str, np.ndarray], int]:
        """Each person's neutral shape is the gallery, and the truth for their other shapes."""
        data, _ = load_shapes(examples, self.registrar)
        found, posed = Assessment.of(self, data), data.labels != NEUTRAL
        if found.refused.all():
            raise InputError(next(r.error for r in self.stream([examples[0].path]) if isinstance(r, Failure)))
        distances = {
            "distance to the neutral, as captured": found.before[posed],
            "neutralised": found.after[posed],
        }
        return found.figures(), distances, int(found.refused.sum())
