"""Finding where a face may lie in a cloud, at an unknown size and in any rotation.

At each size, the points that stand out most are tried as the nose, in twelve rolls. ICP with a few modes of
shape improves these guesses, all at once, and the worse ones are dropped as it goes.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from zoo.tasks.expression.scans.cloud import Cloud, cell_means, dot, unit
from zoo.tasks.expression.scans.template import Template, spread_out

SPACING = 0.075  # of the cloud that is searched, in sizes
_ROLLS = Rotation.from_rotvec(np.outer(np.arange(12) * np.pi / 6, [0, 0, 1])).as_matrix()
_PATCH, _TIP = 0.8, 0.4  # the radii that give a guess its plane, and that measure how a point stands out
_STIFFNESS = 0.005  # of the modes, against the squared tolerance
_LEAST_POINTS = 60  # in a patch


class Placement(NamedTuple):
    """Similarities from the template to the scan, `points @ turn * size + shift`, along any leading axes."""

    turn: np.ndarray
    size: np.ndarray
    shift: np.ndarray

    def apply(self, points: np.ndarray) -> np.ndarray:
        """The template's points, in the scan."""
        return points @ (self.turn * self.size[..., None, None]) + self.shift[..., None, :]

    def undo(self, points: np.ndarray) -> np.ndarray:
        """The scan's points, in the template's frame."""
        return self.unturn(points - self.shift[..., None, :]) / self.size[..., None, None]

    def unturn(self, directions: np.ndarray) -> np.ndarray:
        """The scan's directions, in the template's frame."""
        return directions @ self.turn.swapaxes(-1, -2)

    def stepped(self, step: np.ndarray) -> "Placement":
        """After a small turn, shift and growth (..., 7) of the template, as `pose_slopes` orders them."""
        turn = Rotation.from_rotvec(-step[..., :3]).as_matrix() @ self.turn
        shift = self.apply(step[..., None, 3:6])[..., 0, :]
        return Placement(turn, self.size * np.exp(step[..., 6].clip(-0.15, 0.15)), shift)

    def take(self, rows: np.ndarray | int) -> "Placement":
        """Some of the placements."""
        return Placement(*(part[rows] for part in self))


def pose_slopes(points: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """How far a turn, a shift and a growth move each point along its normal: (..., 7)."""
    return np.concatenate([np.cross(points, normals), normals, dot(points, normals)[..., None]], -1)


def relief_match(found: np.ndarray, own: np.ndarray, blank: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The correlation of a scan's relief with a face's: 1 for that face, and about 0 for anything smooth.

    The arguments are normals (..., points, 3): the scan's, the face's, and those of a head with no features.
    A point of no weight counts as one that does not match.
    """
    theirs, ours = found * np.sign(dot(found, own + blank))[..., None] - blank, own - blank
    energy = (weights * dot(theirs, theirs)).sum(axis=-1) * dot(ours, ours).sum(axis=-1)
    return (weights * dot(theirs, ours)).sum(axis=-1) / np.sqrt(energy + 1e-9)


def _patches(points: np.ndarray, seeds: np.ndarray, size: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The centre and frame of the surface around each seed, with z outward, and how many points it has."""
    inside = (cdist(seeds, points) < _PATCH * size).astype(float)
    counts = inside.sum(axis=1)
    centres = inside @ points / counts[:, None]
    moments = inside @ (points[:, :, None] * points[:, None]).reshape(-1, 9) / counts[:, None]
    axes = np.linalg.eigh(moments.reshape(-1, 3, 3) - centres[:, :, None] * centres[:, None])[1]
    out = axes[..., 0] * np.where(dot(axes[..., 0], seeds - centres) < 0, -1, 1)[:, None]
    return centres, np.stack([axes[..., 2], np.cross(out, axes[..., 2]), out], 1), counts


def _tips(cloud: Cloud, size: float, count: int) -> np.ndarray:
    """The points that stand furthest out of the surface around them, no two of them close."""
    coarse = cell_means(cloud.points, 2 * SPACING * size)
    tree = KDTree(coarse)
    near = tree.sparse_distance_matrix(tree, _TIP * size, output_type="coo_matrix")
    near.data[:] = 1
    around = near @ coarse / np.asarray(near.sum(axis=1))
    heights = np.abs(dot(coarse - around, cloud.nearest(coarse, size)[1]))
    tips: list[np.ndarray] = []
    while len(tips) < count and heights.max() > 0:
        tips.append(coarse[np.argmax(heights)])
        heights[tree.query_ball_point(tips[-1], _TIP * size)] = 0
    return np.reshape(tips, (-1, 3))


def _guesses(template: Template, cloud: Cloud, size: float, seeds: np.ndarray) -> Placement:
    """The template with its nose's patch on that of each seed, in each roll."""
    (centre,), (frame,), _ = _patches(
        cell_means(template.mean[template.outer], SPACING), template.nose[None], 1
    )
    centres, frames, counts = _patches(cloud.points, seeds, size)
    centres, frames = (part[counts >= _LEAST_POINTS] for part in (centres, frames))
    turns = (frame.T @ _ROLLS @ frames[:, None]).reshape(-1, 3, 3)
    return Placement(turns, np.full(len(turns), size), centres.repeat(len(_ROLLS), 0) - size * centre @ turns)


def _improved(
    template: Template, cloud: Cloud, size: float, placed: Placement, probes: int, tolerances: Iterable[float]
) -> tuple[Placement, np.ndarray]:
    """The placements after a step of point-to-plane ICP for each tolerance, and how like a face each is."""
    rows, modes = template.probes[:probes], template.probe_modes[:probes]
    normals, shapes = template.normals[rows], np.zeros((len(placed.size), modes.shape[2]))
    for tolerance in tolerances:
        points = template.mean[rows] + np.tensordot(shapes, modes, (1, 2))
        nearest, found, within = cloud.nearest(placed.apply(points), 3 * tolerance * size)
        gaps, found = placed.undo(nearest) - points, placed.unturn(found)
        agreement = dot(found, normals)
        along = unit(normals + found * np.sign(agreement)[..., None])
        errors = dot(gaps, along)
        weights = within / (1 + (errors**2 + dot(gaps, gaps) / 4) / tolerance**2) ** 2
        slopes = np.concatenate(
            [pose_slopes(points, along), (along.swapaxes(0, 1) @ modes).swapaxes(0, 1)], 2
        )
        weighted = (slopes * (weights * (0.1 + agreement**2) / probes)[..., None]).swapaxes(1, 2)
        prior = _STIFFNESS * tolerance**2
        normal = weighted @ slopes + np.diag(np.r_[[0.002] * 6, 0.006, [prior] * modes.shape[2]])
        wanted = weighted @ errors[..., None]
        wanted[:, 7:, 0] -= prior * shapes
        step = np.linalg.solve(normal, wanted)[..., 0]
        placed, shapes = placed.stepped(step[:, :7]), shapes + step[:, 7:]
    scores = relief_match(found, normals, template.blank_normals[rows], weights) * np.sqrt(
        weights.mean(axis=1)
    )
    return placed, scores * (np.abs(np.log(placed.size / size)) < 0.4)


def _best(placed: Placement, scores: np.ndarray, count: int) -> Placement:
    return placed.take(np.argsort(-scores)[:count])


def candidates(
    template: Template, points: np.ndarray, sizes: Iterable[float], seeds: int, anywhere: bool
) -> list[Placement]:
    """The likeliest placements of a face, best first, and each another.

    Args:
        template: The face to look for.
        points: The scan, (n, 3).
        sizes: The sizes to try, in the scan's units. Each finds a face up to a fifth larger or smaller.
        seeds: How many places to try at each size.
        anywhere: Whether those are spread evenly, for a face that lacks its nose, or are the likely noses.
    """
    found: list[tuple[float, Placement]] = []
    for size in sizes:
        cloud = Cloud.thinned(points, SPACING * size)
        if anywhere:
            places = cloud.points[spread_out(cloud.points, min(seeds, 1 + len(cloud.points) // 25))]
        else:
            places = _tips(cloud, size, min(seeds, 4 + len(cloud.points) // 500))
        placed = _guesses(template, cloud, size, places)
        if not len(placed.size):
            continue
        placed, scores = _improved(template, cloud, size, placed, 60, (0.15, 0.12, 0.1))
        placed, scores = _improved(template, cloud, size, _best(placed, scores, 30), 100, (0.1, 0.08, 0.07))
        placed, scores = _improved(
            template, cloud, size, _best(placed, scores, 5), 250, [0.07] * 3 + [0.05] * 3
        )
        found += [(score, placed.take(row)) for row, score in enumerate(scores) if score > 0]
    kept: list[Placement] = []
    marks = template.mean[template.probes[:10]]
    for _, placed in sorted(found, key=lambda pair: -pair[0]):
        if all(np.abs(other.undo(placed.apply(marks)) - marks).mean() > 0.08 for other in kept):
            kept.append(placed)
    return kept
