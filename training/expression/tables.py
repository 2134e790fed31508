"""The tables that set the kernel model beside the linear one, the paper's form and real people."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from training.expression.faces import EMOTIONS, INTENSITIES, TEST_SEED, FaceKit
from zoo.data.examples import read_examples
from zoo.gallery.people import turns
from zoo.metrics.intervals import bootstrap, share
from zoo.store.manifest import Figure, Measurement
from zoo.tasks.expression.architecture import NEUTRAL, OTHER, filled_network
from zoo.tasks.expression.data import labelled_shapes, load_shapes
from zoo.tasks.expression.evaluate import Assessment, captured, gap, on_target, recognised
from zoo.tasks.expression.fitting.kernel_model import Labelled, Reduction
from zoo.tasks.expression.model import KNOWN, ExpressionKasm

Models = Mapping[str, ExpressionKasm]


def kernel_and_linear(meshes: Mapping[str, Assessment], landmarks: Mapping[str, Assessment]) -> Measurement:
    """The overall figures of both models, on meshes and on 68 landmarks in 3D."""
    figures = [
        figure.model_copy(update={"slice": f"{name}, {form}"})
        for form, found in {"mesh": meshes, "68 landmarks in 3D": landmarks}.items()
        for name in found
        for figure in found[name].figures()
        if figure.slice == "all"
    ]
    return Measurement(
        title="Kernel and linear",
        method="The same people. The kernel model is the shipped one.",
        figures=figures,
    )


def repair(model: ExpressionKasm, test: Labelled) -> Measurement:
    """How near the filled-in points lie to the real ones."""
    rng, errors = np.random.default_rng(0), []
    for shape in test.shapes[::13]:
        hole = np.argsort(np.linalg.norm(shape - shape[rng.integers(len(shape))], axis=1))[: len(shape) // 5]
        holed = shape.copy()
        holed[hole] = np.nan
        errors.append(10 * np.linalg.norm(model.repair(holed) - shape, axis=1)[hole].mean())
    return Measurement(
        title="Repair",
        method="Test scans that lack a patch of a fifth of their points.",
        figures=bootstrap(
            "mean error of a filled-in point", np.mean, np.array(errors), unit="mm", groups=test.people[::13]
        ),
    )


def _known(model: ExpressionKasm, test: Labelled, given: np.ndarray, scans: np.ndarray) -> np.ndarray:
    pairs = ((shape, test.shapes[row]) for shape, row in zip(test.shapes, given, strict=True))
    made = [row["points"] for row, _ in model.ask(KNOWN, pairs) if not isinstance(row, str)]
    return recognised(np.stack([on_target(shape, test.shapes[0]).ravel() for shape in made]), test, scans)


def paper(models: Models, blind: Mapping[str, Assessment], intensities: np.ndarray) -> list[Measurement]:
    """The paper's six tables of rank-1, one an emotion, with the blind form and the control."""
    test = blind["kernel"].data
    scans, rows = captured(test), np.unique(test.neutrals)
    someone_else = rows[(test.people + 1) % len(rows)]
    right = {"as captured": blind["kernel"].right_before}
    for name, model in models.items():
        right[f"blind, {name}"] = blind[name].right
        right[f"paper's form, {name}"] = _known(model, test, test.neutrals, scans)
        right[f"control, {name}"] = _known(model, test, someone_else, scans)
    method = (
        "Rank-1 by intensity. The paper's form is given the probe's own gallery entry; the control is the "
        "same form given someone else's."
    )
    tables = []
    for emotion in EMOTIONS:
        chosen = np.flatnonzero(test.labels == emotion)
        figures = [
            figure
            for row, hits in right.items()
            for level, intensity in enumerate(intensities)
            for figure in share(f"{intensity:g}", hits[chosen][turns(test.people[chosen]) == level], row)
        ]
        tables.append(Measurement(title=f"The paper's table: {emotion}", method=method, figures=figures))
        method = "As above."
    return tables


def on_meshes(models: Models, kit: FaceKit, count: int) -> list[Measurement]:
    """Every table of generated people in correspondence. The first is the headline's."""
    test, truths = kit.people(count, TEST_SEED, complete=True)
    blind = {name: Assessment.of(model, test, truths) for name, model in models.items()}
    sparse = Labelled(test.shapes[:, kit.landmarks], test.people, test.labels)
    landmarks = {name: Assessment.of(m, sparse, truths[:, kit.landmarks]) for name, m in models.items()}
    method = (
        "The shipped weights, on people it was not trained on: six emotions at four intensities, and mixes "
        "of action units (other). The gallery is one neutral scan each. The distance is to the true, "
        "noiseless neutral in the input's own frame, with no aligning; a size is a face's root mean square "
        "radius."
    )
    return [
        Measurement(
            title=f"Blind, on {count} generated people", method=method, figures=blind["kernel"].figures()
        ),
        kernel_and_linear(blind, landmarks),
        repair(models["kernel"], test),
        *paper(models, blind, np.array(INTENSITIES)),
    ]


def _left_out(
    data: Labelled, person: int, reduction: Reduction, linear: bool
) -> tuple[np.ndarray, np.ndarray]:
    """For the person's shapes: whether each is recognised, and its distance to their neutral after."""
    settings, _, parts, _ = reduction.fit(linear)
    model = filled_network(settings, parts).get_layer("model")
    reduced = model.reduce(reduction.aligned(data.shapes))
    rested = reduced - model.displacement(reduced)
    shapes = (model.expand(rested) + model["mean"]).numpy().reshape(data.shapes.shape)
    rows = np.flatnonzero(data.people == person)
    distances = np.array([gap(shapes[row], data.shapes[rows[0]]) for row in rows])
    return recognised((rested @ model["metric"]).numpy(), data)[rows], distances


def imm(folder: Path, quick: bool) -> Measurement:
    """Real people in 2D, leaving one person out."""
    data, _ = load_shapes(read_examples(folder, labelled_shapes))
    people = np.unique(data.people)[: 1 if quick else None]
    tested = np.isin(data.people, people)
    before = np.array(
        [gap(shape, data.shapes[row]) for shape, row in zip(data.shapes, data.neutrals, strict=True)]
    )
    found = {"as captured": (recognised(captured(data), data)[tested], before[tested])}
    reductions = [Reduction.of(data.where(data.people != person)) for person in people]
    for name in ("kernel", "linear"):
        each = [_left_out(data, p, r, name == "linear") for p, r in zip(people, reductions, strict=True)]
        found[name] = np.concatenate([hits for hits, _ in each]), np.concatenate([gaps for _, gaps in each])
    figures: list[Figure] = []
    for name, (hits, gaps) in found.items():
        labels = data.labels[tested]
        for column, label in {"rank-1, happy": "happy", "rank-1, any expression": OTHER}.items():
            figures += share(column, hits[labels == label], name)
        figures += bootstrap("distance, happy", np.mean, gaps[labels == "happy"], unit="", part=name)
    method = (
        f"Not the shipped weights: for each of {len(people)} real people, a model of 58 points in 2D is "
        f"fitted, and all its settings chosen, on the others. The gallery is everyone's first {NEUTRAL} "
        "shape. Distances are in sizes."
    )
    return Measurement(title="Fine-tuned on IMM, leaving one person out", method=method, figures=figures)
