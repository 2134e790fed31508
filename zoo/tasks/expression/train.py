"""Fine-tuning a shape model: a new pre-image for the parent's points, or a new model for other points."""

from typing import TypeVar

import numpy as np
import tensorflow as tf

from zoo.data.examples import fingerprints, read_examples
from zoo.data.splits import split_people
from zoo.errors import DataError, ModelError
from zoo.learning.comparison import not_measured, verdict
from zoo.learning.job import Request, TrainingResult
from zoo.learning.runs import adopt
from zoo.metrics.intervals import bootstrap
from zoo.model import StrPath
from zoo.store.manifest import Measurement
from zoo.tasks.expression.architecture import NEUTRAL, filled_network
from zoo.tasks.expression.data import labelled_shapes, load_shapes
from zoo.tasks.expression.evaluate import Assessment
from zoo.tasks.expression.fitting.kernel_model import Labelled, Reduction
from zoo.tasks.expression.model import ExpressionKasm

M = TypeVar("M", bound=ExpressionKasm)

MIN_TO_FIT, MIN_TO_MEASURE = 5, 20  # people


def fit_anew(
    model: ExpressionKasm, reduction: Reduction, linear: bool = False, width: float | None = None
) -> str:
    """Give `model` the best network for these shapes, and say what that is."""
    settings, labels, parts, recipe = reduction.fit(linear, width)
    model.network = filled_network(settings.kernel, parts)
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
    shapes = model.shapes
    read = tf.function(shapes.read, autograph=False)
    readings = [read(tf.constant(shape)) for shape in data.shapes]
    if refusals := [reading.status.numpy().decode() for reading in readings if reading.status != "ok"]:
        raise DataError(f"In {len(refusals)} of the shapes, {refusals[0]}: add --from-scratch.")
    reduced = np.concatenate([reading.reduced for reading in readings])
    components = shapes.model.components(reduced).numpy().astype(float)
    errors = reduced - reduced[data.neutrals] - shapes.model.displacement(reduced).numpy()
    normal = components.T @ components + np.diag(shapes.model["eigenvalues"])
    shapes.model["pre_image"].assign_add(np.linalg.solve(normal, components.T @ errors).astype(np.float32))
    return (
        f"Only the pre-image was refitted, with {len(reduced):,} more shapes. The parent's threshold is kept."
    )


def finetune(parent: M, source: StrPath, request: Request) -> M:
    """A new model for the shapes in `source`. It takes seconds to minutes, so there is nothing to resume."""
    kernel, width = request.options.get("kernel", "gaussian"), request.options.get("width")
    if kernel not in ("gaussian", "linear") or (width is not None and not width > 0):
        raise ModelError(
            f"The kernel is gaussian or linear, and a width is above 0; got {kernel!r} and {width}."
        )
    data, examples = load_shapes(read_examples(source, labelled_shapes))
    alike = data.shapes.shape[1:] == (parent.settings.points, parent.settings.dimensions)
    anew = request.from_scratch or bool(request.options) or not alike
    if anew and (count := len(set(data.people[data.labels != NEUTRAL]))) < MIN_TO_FIT:
        raise DataError(
            f"A new shape model takes {MIN_TO_FIT} people with a neutral shape and another; got {count}."
        )
    usable, seen = np.ones(len(examples), bool), parent.has_seen(examples) & alike
    parts, lack = split_people(data.people, usable, seen, (0.75, 0.25), MIN_TO_MEASURE, request.seed)

    tuned, training = type(parent)(parent.manifest, parent.files), data.where(parts == 0)
    if anew:
        note = fit_anew(tuned, Reduction.of(training), kernel == "linear", width)
        tuned.revise(personal=True, limits=parent.manifest.limits[1:])
    else:
        note = _adapt(tuned, training)
    result, baseline = "", parent.name if alike else "leaving the shapes as captured"
    measurements: list[Measurement] = []
    if not lack:
        test = data.where(parts == 1)
        after, posed = Assessment.of(tuned, test), test.labels != NEUTRAL
        before = Assessment.of(parent, test) if alike else after.without_a_model()
        gains = ((before.after - after.after) / after.before[posed].mean())[posed]
        (change,) = bootstrap("change in distance cut", np.mean, gains, groups=test.people[posed])
        held_out = f"{posed.sum():,} shapes of {len(set(test.people))} people whom neither was trained on"
        result, measurements = verdict(baseline, change, before.figures(), after.figures(), held_out)
    notes = [note, result or not_measured(baseline, lack)]
    return adopt(
        parent,
        tuned,
        fingerprints(examples)[parts == 0],
        notes,
        measurements,
        TrainingResult([], terms=[] if anew else None),
    )
