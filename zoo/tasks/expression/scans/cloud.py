"""A scan as a cloud of points: sampled from its mesh, freed of stray points, and thinned to a spacing."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial import KDTree

_NEIGHBOURS = 10


def unit(vectors: np.ndarray) -> np.ndarray:
    """The vectors along the last axis, at length 1."""
    return vectors / (np.sqrt(dot(vectors, vectors))[..., None] + 1e-20)


def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Dot products along the last axis."""
    return np.einsum("...i,...i->...", a, b)


def area_vectors(points: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """Each triangle's normal, as long as its area."""
    a, b, c = (points[corner] for corner in triangles.T)
    return np.cross(b - a, c - a) / 2


def surface_points(
    points: np.ndarray, triangles: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Points spread evenly over a mesh. There are none if it has no area."""
    areas = np.nan_to_num(np.linalg.norm(area_vectors(points, triangles), axis=1), posinf=0)
    if not areas.sum() > 0:
        return np.zeros((0, 3))
    corners = points[triangles[rng.choice(len(areas), count, p=areas / areas.sum())]]
    return np.einsum("nc,nci->ni", rng.dirichlet(np.ones(3), count), corners)


def at_most(points: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` of the rows, always the same ones."""
    if len(points) <= count:
        return points
    return points[np.sort(np.random.default_rng(0).choice(len(points), count, replace=False))]


def planes(offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For groups of centred points (n, k, 3): each one's normal, and its share of variance along that."""
    values, vectors = np.linalg.eigh(offsets.transpose(0, 2, 1) @ offsets)
    return vectors[..., 0], values[:, 0] / (values.sum(axis=1) + 1e-30)


def without_strays(points: np.ndarray) -> np.ndarray:
    """The points that lie on a surface. A stray one has far neighbours, which lie in no plane with it."""
    distances, near = KDTree(points).query(points, _NEIGHBOURS)
    reach = distances[:, 3:].mean(axis=1)
    usual = np.median(reach)
    doubtful = np.flatnonzero(reach > 1.5 * usual)
    _, thickness = planes(points[near[doubtful]] - points[doubtful, None])
    lonely = reach[doubtful] > np.minimum(2.5 * np.median(reach[near[doubtful]], axis=1), 15 * usual)
    return np.delete(points, doubtful[(thickness > 0.04) | lonely], axis=0)


def principal_frame(points: np.ndarray) -> np.ndarray:
    """A rotation for centred points, after which they lie the same however they lay before."""
    axes = np.linalg.eigh(points.T @ points)[1]
    axes *= np.where(((points @ axes) ** 3).sum(axis=0) < 0, -1, 1)
    axes[:, 2] *= np.linalg.det(axes)
    return axes


def cell_means(points: np.ndarray, side: float) -> np.ndarray:
    """The mean of the points in each cube of a grid."""
    cells = np.floor(points / side).astype(np.int64)
    _, members, counts = np.unique(cells @ [1, 2**20, 2**40], return_inverse=True, return_counts=True)
    return np.stack([np.bincount(members, column) for column in points.T], 1) / counts[:, None]


@dataclass(frozen=True)
class Cloud:
    """Evenly spaced points with their normals, whose signs mean nothing."""

    points: np.ndarray
    normals: np.ndarray
    tree: KDTree

    @classmethod
    def thinned(cls, points: np.ndarray, spacing: float) -> Self:
        """The points, averaged so that they are about `spacing` apart or more."""
        tree = KDTree(means := cell_means(points, spacing), balanced_tree=False)
        groups = means[tree.query(means, range(1, min(_NEIGHBOURS, len(means)) + 1))[1]]
        return cls(means, planes(groups - groups.mean(axis=1, keepdims=True))[0], tree)

    def nearest(self, places: np.ndarray, reach: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each place (..., 3): the nearest point, its normal, and whether there is one within reach."""
        distances, rows = self.tree.query(places, eps=0.2, distance_upper_bound=reach)
        found = np.isfinite(distances)
        rows = np.where(found, rows, 0)
        return self.points[rows], self.normals[rows], found
