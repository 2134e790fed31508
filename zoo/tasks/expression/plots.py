"""A picture of a shape before and after."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.tri import Triangulation
from scipy.spatial import KDTree

from zoo.ops.procrustes import align

_DENSE = 1000  # points from which a 3D shape is drawn as a surface


def _triangles(mean: np.ndarray) -> np.ndarray:
    """A mesh over the outer points of a face of size 1 that looks along z, as seen from inside the head."""
    rays = mean + np.array([0, 0, 1.0])
    radii = np.linalg.norm(rays, axis=1)
    flat = rays[:, :2] / (radii + rays[:, 2])[:, None]
    outer = np.flatnonzero(radii > radii[KDTree(flat).query(flat, 10)[1]].max(axis=1) - 0.08)
    triangles = outer[Triangulation(flat[outer, 0], flat[outer, 1]).triangles]
    sides = np.linalg.norm(mean[triangles] - np.roll(mean[triangles], 1, axis=1), axis=2).max(axis=1)
    return triangles[sides < 6 * np.median(sides)]


def _surface(axes: Axes, points: np.ndarray, triangles: np.ndarray) -> None:
    corners = points[triangles]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    light = np.abs(normals @ (0.25, 0.35, 0.9)) / (np.linalg.norm(normals, axis=1) + 1e-12)
    order = np.argsort(corners[..., 2].mean(axis=1))
    axes.tripcolor(
        Triangulation(points[:, 0], points[:, 1], triangles[order]),
        facecolors=light[order],
        cmap="gray",
        vmin=0,
        vmax=1.1,
    )


def draw_change(
    given: np.ndarray,
    made: np.ndarray,
    mean: np.ndarray,
    title: str,
    file: Path,
    triangles: np.ndarray | None = None,
) -> None:
    """The input, the result and how far each point moved, all in the pose of the model's `mean` shape."""
    moved = np.linalg.norm(made - given, axis=1)
    pose = align(given[None], mean[None], np.ones((1, len(mean), 1), np.float32))
    shapes = [pose.apply(points[None])[0].numpy() for points in (given, made)]
    dense = len(mean) >= _DENSE and mean.shape[1] == 3
    figure = Figure((12, 4.8), layout="constrained")
    *panels, last = figure.subplots(1, 3, sharex=True, sharey=True)
    for axes, points in zip(panels, shapes, strict=True):
        if dense:
            _surface(axes, points, _triangles(mean) if triangles is None else triangles)
        else:
            axes.scatter(*points.T[:2], s=10, color="k")
    dots = last.scatter(*shapes[1].T[:2], c=moved, s=6 if dense else 25, cmap="viridis", vmin=0)
    figure.colorbar(dots, label="displacement, in the input's units")
    for axes, name in zip((*panels, last), (title, "result", "displacement"), strict=True):
        axes.set(aspect="equal", xticks=[], yticks=[])
        axes.set_title(name, parse_math=False)
    if mean.shape[1] == 2:  # an image's y runs down
        last.invert_yaxis()
    figure.savefig(file)
