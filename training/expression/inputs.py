"""The tables for inputs other than the model's own mesh: whole heads, raw scans and landmarks in 2D."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from training.expression import clouds, photos
from training.expression.clouds import RawScan
from training.expression.faces import EMOTIONS, FACE_POINTS, FaceKit
from zoo.data.examples import read_examples
from zoo.errors import InputError
from zoo.metrics.intervals import bootstrap, share
from zoo.progress import track
from zoo.store.manifest import Figure, Measurement
from zoo.tasks.expression.architecture import NEUTRAL
from zoo.tasks.expression.data import labelled_shapes, load_shapes
from zoo.tasks.expression.evaluate import Assessment, gap_in_place, recognised
from zoo.tasks.expression.fitting.kernel_model import Labelled
from zoo.tasks.expression.model import ExpressionKasm

HEAD_SEED, SCAN_SEED = 7, 8
# ICT-FaceKit's own division of its vertices.
PARTS = {"face": slice(FACE_POINTS), "teeth": slice(17039, 21451), "eyeballs": slice(21451, 24591)}

Scanner = Callable[[np.ndarray, np.ndarray, int, Generator], tuple[RawScan, np.ndarray]]


def _mean(name: str, values: np.ndarray, part: str, people: np.ndarray, unit: str = "mm") -> list[Figure]:
    return bootstrap(name, np.mean, values, unit=unit, part=part, groups=people)


def whole_heads(model: ExpressionKasm, head: FaceKit, count: int) -> Measurement:
    """How far the face, teeth and eyes end up from where they rest."""
    rng, distances = np.random.default_rng(HEAD_SEED), []
    for neutral in head.faces(count, rng):
        for amounts in (head.amounts({"jawOpen": 1}), head.mix(rng, 8, 1.0)):
            shape, truth = head.scan(neutral, amounts, rng)
            distances.append(
                [10 * np.linalg.norm(each - truth, axis=1) for each in (shape, model.neutralise(shape))]
            )
    people, table = np.arange(count), np.reshape(distances, (count, 2, 2, -1))
    figures = [
        figure
        for kind, expression in enumerate(("jaw fully open", "8 action units"))
        for step, when in enumerate(("as captured", "neutralised"))
        for name, rows in PARTS.items()
        for figure in _mean(name, table[:, kind, step, rows].mean(axis=1), f"{expression}, {when}", people)
    ]
    method = (
        f"The mean distance from the true neutral, in the input's own frame, on the mesh of "
        f"{len(head.generic):,} vertices. The people are mixes of its {len(head.identities)} whole "
        "identities, and the action units are those that the model learnt."
    )
    return Measurement(title="Whole heads", method=method, figures=figures)


def _answers(
    model: ExpressionKasm, kit: FaceKit, scanner: Scanner, count: int
) -> Iterator[tuple[int, np.ndarray, float]]:
    """Each scan's person, its template, and its neutral's distance from the truth. A refusal gives NaN."""
    rng, run = np.random.default_rng(SCAN_SEED), model.runner(model.template_graph)
    for person, neutral in enumerate(track(kit.faces(count, rng), "Scanning", count)):
        emotion = list(EMOTIONS)[person % len(EMOTIONS)]
        strong = kit.habit(emotion, rng) if person % 5 else kit.mix(rng, 8, 1.0)
        for amounts in (np.zeros(len(kit.units)), strong):
            scan, truth = scanner(neutral, amounts, person, rng)
            (row,) = model.rows([scan.points], run)
            if isinstance(row, str):
                yield person, np.full(model.width, np.nan), np.nan
            else:
                yield (
                    person,
                    row["template"],
                    10 * np.linalg.norm(scan.back(row["points"]) - truth, axis=1).mean(),
                )


def _open_set(
    model: ExpressionKasm, templates: np.ndarray, data: Labelled, rows: np.ndarray, part: str
) -> list[Figure]:
    """At the usual threshold. As a stranger, a probe is tried with its own person left out."""
    gallery = np.unique(data.neutrals)
    scores = -np.sqrt(np.mean((templates[rows, None] - templates[gallery]) ** 2, axis=2))
    own, passed = gallery == data.neutrals[rows, None], scores >= model.settings.usual_threshold
    named = (passed & own).any(axis=1) & (
        gallery[np.nan_to_num(scores, nan=-np.inf).argmax(axis=1)] == data.neutrals[rows]
    )
    people = data.people[rows]
    return share("known people named", named, part, people) + share(
        "strangers named", (passed & ~own).any(axis=1), part, people
    )


def _scan_figures(
    model: ExpressionKasm, answers: Iterator[tuple[int, np.ndarray, float]], part: str
) -> list[Figure]:
    people, templates, distances = map(np.array, zip(*answers, strict=True))
    probes, found = np.r_[False, np.diff(people) == 0], np.isfinite(distances)
    data = Labelled(templates, people, np.where(probes, "", NEUTRAL))
    right = recognised(np.nan_to_num(templates), data) & found & found[data.neutrals]
    return [
        *share("rank-1", right[probes], part, people[probes]),
        *_mean("distance from the neutral", distances[probes & found], part, people[probes & found]),
        *share("face found", found[probes], part, people[probes]),
        *_open_set(model, templates, data, probes, part),
    ]


def raw_scans(model: ExpressionKasm, kit: FaceKit, head: FaceKit, count: int) -> Measurement:
    """Recognition and neutral faces from clouds, of faces and of busts."""

    def face(neutral: np.ndarray, amounts: np.ndarray, _: int, rng: Generator) -> tuple[RawScan, np.ndarray]:
        return clouds.face_scan(kit.posed(neutral, amounts), kit.triangles, rng), neutral

    def bust(
        neutral: np.ndarray, amounts: np.ndarray, person: int, rng: Generator
    ) -> tuple[RawScan, np.ndarray]:
        posed = clouds.warped(head.posed(clouds.whole_head(neutral, head.generic), amounts), person)
        return clouds.bust_scan(posed, head.triangles, rng), clouds.warped(neutral, person)

    figures = _scan_figures(model, _answers(model, kit, face, count), "faces")
    figures += _scan_figures(model, _answers(model, kit, bust, count // 4), "warped busts")
    method = (
        f"Clouds of new generated people, in any rotation and unit, with a hole 2 to 4 cm wide, "
        f"{10 * clouds.NOISE:g} mm of noise and {clouds.OUTLIERS:.0%} outliers. A face is {clouds.POINTS:,} "
        "points. A bust has rough hair and shoulders, and its person is warped by 2 mm, which takes them out "
        "of the model's span. The gallery is one neutral cloud each; the probe is an emotion at full "
        "intensity or, one time in five, a mix. The distance is from each vertex to the same vertex of the "
        "true neutral, in the scan's own frame, so the distance to its surface is no greater. Names are at "
        "the usual threshold."
    )
    return Measurement(title="Raw scans", method=method, figures=figures)


def two_rotations(model: ExpressionKasm, kit: FaceKit, count: int) -> Measurement:
    """How far apart the answers for one cloud lie."""
    rng, gaps = np.random.default_rng(SCAN_SEED + 1), []
    for neutral in kit.faces(count, rng):
        points = clouds.face_scan(kit.posed(neutral, kit.expression(rng)[1]), kit.triangles, rng).points
        turn = Rotation.random(rng=rng).as_matrix()
        try:
            again = model.neutralise(rng.permutation(points @ turn).astype(np.float32)) @ turn.T
            gaps.append(gap_in_place(again, model.neutralise(points)))
        except InputError:
            gaps.append(1.0)
    figures = _mean("distance between the answers, in sizes", np.array(gaps), "all", np.arange(count), "%")
    figures += share("within 1%", np.array(gaps) < 0.01)
    method = "One cloud of a face, and the same points turned, shuffled and rounded to float32."
    return Measurement(title="Two rotations of a scan", method=method, figures=figures)


def scan_tables(model: ExpressionKasm, kit: FaceKit, head: FaceKit, count: int) -> list[Measurement]:
    """Both tables of raw scans. They take most of the script's time."""
    return [raw_scans(model, kit, head, count), two_rotations(model, kit, count // 6)]


def generated_photos(model: ExpressionKasm, kit: FaceKit, count: int) -> Measurement:
    """The 68 landmarks in 2D."""
    found = Assessment.of(model, *photos.photos(kit, photos.curves(kit)[0], count, photos.TEST_SEED))
    method = (
        f"{count} new generated people through a pinhole camera, with turns of the head and errors in the "
        "landmarks. The distance is in the image, and includes those errors, which no model can take out."
    )
    figures = [figure for figure in found.figures() if figure.slice == "all"]
    return Measurement(title="68 landmarks in 2D", method=method, figures=figures)


def real_smiles(model: ExpressionKasm, folder: Path) -> Measurement:
    """The shipped weights on IMM."""
    data, _ = load_shapes(read_examples(folder, labelled_shapes))
    found, smiles = Assessment.of(model, data), data.labels == "happy"
    figures = [f.model_copy(update={"slice": "all"}) for f in found.figures() if f.slice == "happy"]
    figures += _open_set(model, model.templates(list(data.shapes))[0], data, smiles, "all")
    method = (
        f"The shipped weights, on 58 landmarks in 2D of {smiles.sum()} real people. The gallery is each "
        "one's first photo, a neutral one, and the probe their second, a smile. No weight was fitted to IMM. "
        "Its other four photos of each person placed its landmarks on our mesh, and chose how much error the "
        "generated photos have and the scale of the scores. The distance is to the aligned neutral photo. "
        "Names are at the usual threshold."
    )
    return Measurement(title="Real smiles: IMM", method=method, figures=figures)
