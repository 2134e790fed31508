"""Landmarks in 2D: the layouts, generated photos of them, and what the model learns from those."""

from dataclasses import dataclass, replace

import numpy as np
import tensorflow as tf
from scipy.linalg import block_diag, eigh
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from training.expression.faces import FaceKit
from zoo.gallery.metric import person_means
from zoo.tasks.expression.architecture import NEUTRAL, Layout
from zoo.tasks.expression.fitting.kernel_model import Labelled, naming_limits
from zoo.tasks.expression.pipeline import Projections, Shapes
from zoo.tasks.expression.scans.cloud import unit

TRAINING_SEED, TEST_SEED = 4, 5
# The vertices at which IMM's 58 landmarks lie: the jaw, two eyes, two brows, the mouth and the nose.
_IMM = """379 229 759 1673 809 1447 966 3661 3050 3880 3000 2470 2620,
3721 3756 3752 2860 3742 2834 2818 2821, 1507 1542 1538 619 1528 593 577 580,
4198 2343 2725 3231 2297, 1998 102 484 1011 56,
5708 2081 0 4275 6213 6460 5518 5956, 1316 4937 4740 4869 4611 1147 5076 5327 5205 5394 3533"""
_DLIB_ENDS = (17, 22, 27, 31, 36, 42, 48, 60)  # where each of its curves but the last ends
# These were chosen on IMM's photos 3 to 6 of each person. Photos 1 and 2, the test pairs, had no say.
# In centimetres: a photo's errors (of one landmark, a curve's slide along itself, a smooth bend), and how far
# a person's landmarks lie from their vertices.
_ERROR, _SLIDE, _BEND, _OFFSET = 0.08, 0.2, 0.1, 0.15
_JAW = 1.7  # times a photo's errors, on the outline, which is no fixed place on the skin
_NOISE = 0.035  # what the fit allows for all of them, in sizes
_MORE_ERRORS, _MORE_OFFSETS = 2, 12  # how many times their variance the metric adds, for real photos
_CLOSER = 1.35  # how much closer real strangers' neutral photos lie than generated strangers
_TURNS = (0.1, 0.15, 0.1)  # the deviation of pitch, yaw and roll
_STRANGERS_NAMED, _GALLERY = 0.03, 50


def curves(kit: FaceKit) -> list[list[np.ndarray]]:
    """For dlib's 68 landmarks and IMM's 58, the vertices along each curve. The first is the jaw's."""
    imm = [np.array(curve.split(), int) for curve in _IMM.split(",")]
    return [np.split(np.array(kit.landmarks), _DLIB_ENDS), imm]


def _looseness(layout: list[np.ndarray]) -> np.ndarray:
    return np.where(np.arange(sum(map(len, layout))) < len(layout[0]), _JAW, 1.0)


def _covariances(kit: FaceKit, layout: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Of a photo's errors, and of a person's offsets: each is (3 x landmarks, 3 x landmarks)."""
    points = kit.generic[np.concatenate(layout)]
    near = np.exp(-cdist(points, points, "sqeuclidean") / (2 * 3.0**2))
    on_curve = near * block_diag(*(np.ones((len(curve),) * 2) for curve in layout))
    along = block_diag(*unit(np.concatenate([np.gradient(kit.generic[c], axis=0) for c in layout]))).T
    eye, loose = np.eye(len(points)), _looseness(layout).repeat(3)
    errors = np.kron(_ERROR**2 * eye + _BEND**2 * near, np.eye(3)) + _SLIDE**2 * along @ on_curve @ along.T
    return errors * np.outer(loose, loose), np.kron(_OFFSET**2 * (0.3 * eye + on_curve), np.eye(3))


def photos(kit: FaceKit, layout: list[np.ndarray], count: int, seed: int) -> tuple[Labelled, np.ndarray]:
    """New people's landmarks in pixels, neutral and in two expressions; and each one's true neutral there."""
    rng, rows = np.random.default_rng(seed), np.concatenate(layout)
    marks = replace(
        kit, generic=kit.generic[rows], identities=kit.identities[:, rows], units=kit.units[:, rows]
    )
    error, offset = map(np.linalg.cholesky, _covariances(kit, layout))
    seen, labels = [], []
    for face in marks.faces(count, rng):
        neutral = face + (offset @ rng.normal(size=face.size)).reshape(face.shape)
        for label, amounts in [(NEUTRAL, np.zeros(len(kit.units))), kit.expression(rng), kit.expression(rng)]:
            errors = (error @ rng.normal(size=face.size)).reshape(face.shape)
            pair = np.stack([marks.posed(neutral, amounts) + errors, neutral]) - neutral.mean(axis=0)
            pair = pair @ Rotation.from_rotvec(rng.normal(0, _TURNS)).as_matrix()
            pixels = pair[..., :2] / (1 - pair[..., 2:] / rng.uniform(60, 300)) * rng.uniform(8, 30)
            seen.append(pixels * (1, -1) + (320, 240))
            labels.append(label)
    shapes, truths = np.array(seen, np.float32).swapaxes(0, 1)
    return Labelled(shapes, np.arange(count).repeat(3), np.array(labels)), truths


@dataclass(frozen=True)
class Views:
    """What a model makes of photos."""

    fronts: np.ndarray
    rested: np.ndarray
    displacements: np.ndarray

    @classmethod
    def of(cls, shapes: Shapes, layout: Layout, points: np.ndarray) -> "Views":
        """With this as its one layout."""
        steps = Projections(
            shapes.model, shapes.settings.model_copy(update={"layouts": [layout]}), shapes.labels
        )

        def one(shape: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            reading = steps.read(shape)
            return steps.front_view(reading), reading.reduced[0]

        every = tf.function(
            lambda: tf.map_fn(one, points, fn_output_signature=(tf.float32,) * 2), autograph=False
        )
        fronts, reduced = every()
        displacements = shapes.model.displacement(reduced)
        return cls(fronts.numpy(), (reduced - displacements).numpy(), displacements.numpy())


def _discriminant(kit: FaceKit, layout: list[np.ndarray], views: Views, people: np.ndarray) -> np.ndarray:
    """The directions of a front view, each weighted by how well it tells people apart."""
    means = person_means(views.fronts, people).astype(float)
    within = np.cov((views.fronts - means[people]).T) * 1.5  # of three photos
    between = np.cov(means.T) - within / 3
    shown, variance = np.arange(len(within) // 2 * 3) % 3 < 2, kit.generic.var(axis=0).sum()
    errors, offsets = (part[shown][:, shown] / variance for part in _covariances(kit, layout))
    ratios, directions = eigh(between + _MORE_OFFSETS * offsets, within + _MORE_ERRORS * errors)
    return directions * np.sqrt(ratios.clip(0) / (ratios.clip(0) + 0.5))


def _as_templates(discriminant: np.ndarray, views: Views, shapes: Shapes) -> np.ndarray:
    """The discriminant, scaled so that the usual threshold turns strangers away.

    It is turned to lie along the templates of meshes, so that a photo's nearest mesh is no mere chance.
    """
    vectors = (views.fronts - views.fronts.mean(axis=0)) @ discriminant
    u, _, v = np.linalg.svd(vectors.T @ views.rested @ shapes.model["metric"].numpy(), full_matrices=False)
    count = len(vectors) // 3
    others = (
        np.arange(count)[:, None] + np.random.default_rng(0).integers(1, count, (count, _GALLERY))
    ) % count
    nearest = (
        np.linalg.norm(vectors[1::3, None] - vectors[::3][others], axis=2).min(axis=1) / v.shape[1] ** 0.5
    )
    return discriminant @ u @ v * -shapes.settings.usual_threshold / np.quantile(nearest, _STRANGERS_NAMED)


def fit_layouts(kit: FaceKit, shapes: Shapes, count: int) -> tuple[list[Layout], np.ndarray]:
    """The model's `layouts` and `layout_metrics`, from photos of `count` people."""
    layouts, expressions = [], shapes.model["expressions"].numpy()
    metrics = np.zeros((2, 2 * len(kit.landmarks), expressions.shape[1]), np.float32)
    for number, each in enumerate(curves(kit)):
        layout = Layout(
            vertices=np.concatenate(each).tolist(), noise=(_NOISE * _looseness(each)).round(4).tolist()
        )
        data, _ = photos(kit, each, count, TRAINING_SEED)
        views = Views.of(shapes, layout, data.shapes)
        limits = naming_limits(views.displacements, expressions, data.labels, list(shapes.labels))
        layouts.append(layout.model_copy(update=limits))
        metric = _as_templates(_discriminant(kit, each, views, data.people), views, shapes)
        metrics[number, : len(metric)] = metric
    return layouts, metrics * np.float32(_CLOSER)
