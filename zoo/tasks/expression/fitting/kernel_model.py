"""Fitting a shape model to labelled shapes. Every choice is made on people held out of the fit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from scipy.spatial import KDTree

from zoo.metrics.intervals import balanced_threshold
from zoo.ops.kernel_pca import KernelPca, principal_axes
from zoo.ops.kernels import Kernel, squared_distances
from zoo.ops.procrustes import align
from zoo.tasks.expression.architecture import NEUTRAL, OTHER, Settings
from zoo.tasks.expression.fitting.drift import fit_drift

AXES, COMPONENTS, FOLDS = 176, 256, 4
WHITENINGS, WIDTHS, RIDGES = (0.5, 1.0), (1.0, 4.0, 16.0), (1e-4, 1e-2, 0.1, 1.0)
SHRINKAGES = (0.03, 0.1, 0.3, 1.0, 10.0)


class Hyperparameters(NamedTuple):
    """The power of the whitening, the Gaussian's width in typical distances (0 for linear), and the ridge."""

    whitening: float
    width: float
    ridge: float


@dataclass(frozen=True)
class Labelled:
    """Shapes (n, points, dimensions), each with a person's number and an expression's name."""

    shapes: np.ndarray
    people: np.ndarray
    labels: np.ndarray

    def where(self, chosen: np.ndarray) -> "Labelled":
        """Some of the shapes."""
        return Labelled(self.shapes[chosen], self.people[chosen], self.labels[chosen])

    @property
    def neutrals(self) -> np.ndarray:
        """For each shape, the row of its person's first neutral one."""
        first = {self.people[row]: row for row in np.flatnonzero(self.labels == NEUTRAL)[::-1]}
        return np.array([first[person] for person in self.people])


def _aligned(shapes: np.ndarray, target: Any, weights: Any) -> np.ndarray:
    moved = np.empty(shapes.shape, np.float32)
    for start in range(0, len(shapes), 16):
        part = tf.constant(shapes[start : start + 16], tf.float32)
        moved[start : start + 16] = align(part, target[None], weights[None, :, None]).apply(part)
    return moved


def common_frame(data: Labelled) -> tuple[np.ndarray, np.ndarray]:
    """The mean neutral shape, of size 1, and weights that favour the points that expressions move little."""
    sample = np.arange(len(data.shapes))[:: max(len(data.shapes) // 100, 1) | 1]
    shapes, neutrals = data.shapes[sample], data.shapes[data.neutrals[sample]]
    mean, weights = neutrals[0], np.ones(shapes.shape[1], np.float32)
    for _ in range(2):
        mean = np.float32((mean - mean.mean(axis=0)) / np.sqrt(mean.var(axis=0).sum()))
        rested = _aligned(neutrals, mean, weights)
        motion = np.mean((_aligned(shapes, mean, weights) - rested) ** 2, axis=0).sum(axis=1)
        mean, weights = rested.mean(axis=0), 1 / (motion + motion.mean() + 1e-9)
    usual = np.mean(neutrals - neutrals.mean(axis=1, keepdims=True), axis=0)  # the data's usual pose
    usual /= np.sqrt(usual.var(axis=0).sum())
    return _aligned(mean[None], usual.astype(np.float32), np.ones_like(weights))[0], weights / weights.mean()


def _basis(reduced: np.ndarray, recipe: Hyperparameters) -> tuple[np.ndarray, KernelPca]:
    spread = reduced.std(axis=0)
    whitening = (spread + 0.1 * np.median(spread)) ** -recipe.whitening
    whitening /= np.sqrt(2 * np.sum((spread * whitening) ** 2))  # so that two shapes are typically 1 apart
    kernel = Kernel(kind="rbf", gamma=0.5 / recipe.width**2) if recipe.width else Kernel()
    return whitening, KernelPca.fit(kernel, tf.constant(reduced * whitening), COMPONENTS)


def _held_out(
    reduced: np.ndarray, moves: np.ndarray, folds: np.ndarray, recipes: Sequence[Hyperparameters]
) -> Iterator[np.ndarray]:
    """For each recipe, each shape's displacement as a model fitted on the other folds sees it."""
    bases: dict[int, tuple[np.ndarray, KernelPca, tf.Tensor]] = {}
    for number, recipe in enumerate(recipes):
        guesses = np.zeros_like(moves)
        for fold in np.unique(folds):
            if not number or recipe[:2] != recipes[number - 1][:2]:
                whitening, pca = _basis(reduced[folds != fold], recipe)
                bases[fold] = whitening, pca, pca.project(tf.constant(reduced[folds == fold] * whitening))
            _, pca, components = bases[fold]
            matrix, shift = pca.pre_image(tf.constant(moves[folds != fold]), recipe.ridge)
            guesses[folds == fold] = components @ matrix + shift
        yield guesses


def _discount(errors: np.ndarray, shrinkage: float) -> np.ndarray:
    values, vectors = np.linalg.eigh(errors.T.astype(float) @ errors / len(errors))
    return np.asarray(vectors / np.sqrt(values + shrinkage * values.mean() + 1e-12), np.float32)


def _recognition(rested: np.ndarray, data: Labelled, folds: np.ndarray) -> tuple[np.ndarray, float]:
    """The metric that best finds held-out people's neutral shapes, and the threshold for a stranger."""
    gallery, own = np.unique(data.neutrals, return_inverse=True)
    errors, probes = rested - rested[data.neutrals], data.neutrals != np.arange(len(rested))

    def distances(shrinkage: float) -> tuple[np.ndarray, np.ndarray]:
        table = np.zeros((len(rested), len(gallery)))
        for fold in np.unique(folds):
            metric = _discount(errors[probes & (folds != fold)], shrinkage)
            table[folds == fold] = squared_distances(rested[folds == fold] @ metric, rested[gallery] @ metric)
        mine = np.arange(len(gallery)) == own[:, None]
        table = np.sqrt(table / rested.shape[1])
        return table[mine][probes], np.where(mine, np.inf, table)[probes]

    def merit(shrinkage: float) -> tuple[float, float]:
        mine, others = distances(shrinkage)
        return np.mean(1 / (1 + (others < mine[:, None]).sum(axis=1))), np.mean(
            others.min(axis=1) / (mine + 1e-6)
        )

    mine, others = distances(best := max(SHRINKAGES, key=merit))
    usual = -float(np.quantile(mine, 0.9) + np.quantile(others.min(axis=1), 0.1)) / 2
    return _discount(errors[probes], best), usual


def naming_limits(
    guesses: np.ndarray, expressions: np.ndarray, labels: np.ndarray, names: list[str]
) -> dict[str, float]:
    """The least displacement that is an expression, and the least likeness to a named one."""
    sizes, named = (
        np.linalg.norm(guesses, axis=1),
        [n for n, name in enumerate(names) if name not in (NEUTRAL, OTHER)],
    )
    limits = {"least_expression": balanced_threshold(labels != NEUTRAL, sizes)}
    if named and OTHER in names:
        directions = expressions[named] / np.linalg.norm(expressions[named], axis=1, keepdims=True)
        likeness, rows = (guesses @ directions.T).max(axis=1) / (sizes + 1e-9), labels != NEUTRAL
        limits["least_likeness"] = balanced_threshold(labels[rows] != OTHER, likeness[rows])
    return limits


def _paper(
    reduced: np.ndarray, labels: np.ndarray, names: list[str], kernel: Kernel
) -> dict[str, np.ndarray]:
    """Each expression's first kernel component, and its pre-image."""
    duals, offset, modes = (
        np.zeros((len(labels), len(names))),
        np.zeros(len(names)),
        np.zeros((len(names), reduced.shape[1])),
    )
    for number, name in enumerate(names):
        points = tf.constant(reduced[labels == name])
        if len(points) > 2 and len((pca := KernelPca.fit(kernel, points, 1)).eigenvalues):
            duals[labels == name, number], offset[number] = pca.duals[:, 0], pca.offset[0]
            modes[number] = pca.pre_image(points, 0.0)[0][0]
    return {"paper_duals": duals, "paper_offset": offset, "paper_modes": modes}


@dataclass(frozen=True)
class Reduction:
    """Shapes in a common frame, along their principal axes."""

    data: Labelled
    parts: dict[str, np.ndarray]
    settings: Settings
    reduced: np.ndarray

    @classmethod
    def of(cls, data: Labelled) -> "Reduction":
        """Align the shapes and find the axes, which are rounded to float16 to halve the model."""
        target, weights = common_frame(data)
        count, points, dimensions = data.shapes.shape
        flat = _aligned(data.shapes, target, weights).reshape(count, -1)
        flat -= (mean := flat.mean(axis=0))
        lengths = np.einsum("ij,ij->i", flat, flat)
        centred = tf.constant(flat)
        axes = principal_axes(centred, AXES).numpy().astype(np.float16).astype(np.float32)
        reduced = (centred @ axes).numpy()
        left = max(float(np.mean(lengths - (reduced**2).sum(axis=1))), 0) / flat.shape[1]
        settings = Settings(
            points=points,
            dimensions=dimensions,
            noise=max(left**0.5, 0.002),
            farthest=max(1.5 * float(np.sqrt(lengths.max() / points)), 0.3),
        )
        parts = {
            "mean": mean,
            "steadiness": weights.repeat(dimensions),
            "axes": axes,
            "spread": reduced.std(axis=0),
        }
        return cls(data, parts, settings, reduced)

    def aligned(self, shapes: np.ndarray) -> np.ndarray:
        """Other whole shapes in the common frame, flat."""
        target, weights = (self.parts[name].reshape(shapes.shape[1:]) for name in ("mean", "steadiness"))
        return _aligned(shapes, target, weights[:, 0]).reshape(len(shapes), -1)

    @property
    def moves(self) -> np.ndarray:
        """Each shape's true displacement."""
        return self.reduced - self.reduced[self.data.neutrals]

    def blind(self, recipe: Hyperparameters) -> tuple[Kernel, dict[str, Any]]:
        """The kernel, and the arrays that lead from a reduced shape to its displacement."""
        whitening, pca = _basis(self.reduced, recipe)
        matrix, shift = pca.pre_image(tf.constant(self.moves), recipe.ridge)
        fitted = {"whitening": whitening, "pre_image": matrix, "shift": shift, "points": self.reduced}
        return pca.kernel, fitted | {"duals": pca.duals, "offset": pca.offset, "eigenvalues": pca.eigenvalues}

    def fit(
        self, linear: bool = False, width: float | None = None
    ) -> tuple[Settings, list[str], dict[str, Any], Hyperparameters]:
        """The settings, labels, arrays and recipe of the best model. `width` is the paper form's."""
        data, moves = self.data, self.moves
        folds = np.unique(data.people, return_inverse=True)[1] % FOLDS
        recipes = [
            Hyperparameters(w, s, r)
            for w in WHITENINGS
            for s in ((0.0,) if linear else WIDTHS)
            for r in RIDGES
        ]
        tried = zip(recipes, _held_out(self.reduced, moves, folds, recipes), strict=True)
        recipe, guesses = min(tried, key=lambda pair: np.linalg.norm(pair[1] - moves, axis=1).mean())
        kernel, parts = self.blind(recipe)

        names = sorted(set(data.labels.tolist()), key=lambda name: (name != NEUTRAL, name == OTHER, name))
        expressions = np.stack([moves[data.labels == name].mean(axis=0) for name in names])
        metric, usual = _recognition(self.reduced - guesses, data, folds)
        size = float(np.mean(np.sqrt(data.shapes[:100].var(axis=1).sum(axis=1))))
        sigma = width / size if width else float(np.sqrt(2 * self.reduced.var(axis=0).sum()))
        paper_kernel = Kernel() if linear else Kernel(kind="rbf", gamma=0.5 / sigma**2)
        parts |= self.parts | {"metric": metric, "expressions": expressions}
        mean = parts["mean"].reshape(-1, self.settings.dimensions)
        parts["neighbours"] = KDTree(mean).query(mean, 2)[1][:, 1]
        if "drift" not in parts:
            parts["drift"] = fit_drift(parts, self.reduced, data.neutrals, self.settings)
        parts |= _paper(self.reduced, data.labels, names, paper_kernel)
        chosen = {"kernel": kernel, "paper_kernel": paper_kernel, "usual_threshold": usual}
        return (
            self.settings.model_copy(update=chosen | naming_limits(guesses, expressions, data.labels, names)),
            names,
            parts,
            recipe,
        )
