"""A model's way from any shape file to points that its graph takes. It does not import TensorFlow."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from safetensors.numpy import load, save

from zoo.store.folder import WEIGHTS
from zoo.tasks.expression.scans.register import DENSE, LEAST_POINTS, Registration, register
from zoo.tasks.expression.scans.template import Template
from zoo.tasks.expression.shapes.files import read_shape

MESH = "mesh.safetensors"  # in a model's folder. A model without it takes no raw scans.
_OUT_OF_PLACE = 1.0  # sizes; no expression moves a point so far
_LANDMARKS = 100  # points, up to which a mesh is one of landmarks


def in_order(points: np.ndarray, reference: np.ndarray) -> bool:
    """Whether, once aligned, each point lies near the reference's of the same row. Missing ones may."""
    known = np.ones(len(points), bool)
    for shape in (points, reference):
        known &= (np.abs(shape).max(axis=1) < 1e15) & shape.any(axis=1)
    if known.sum() < 4:
        return True
    a, b = (shape[known] - shape[known].mean(axis=0) for shape in (points, reference))
    a, b = (shape / (np.sqrt((shape**2).sum() / len(shape)) + 1e-30) for shape in (a, b))
    u, _, v = np.linalg.svd(a.T @ b)
    return bool(((a @ (u @ v) - b) ** 2).sum(axis=1).max() < _OUT_OF_PLACE**2)


def _affine_fields(mean: np.ndarray) -> np.ndarray:
    """(flat points, 12): the changes of pose, which alignment took out of the model's axes."""
    return np.kron(np.c_[mean, np.ones(len(mean))], np.eye(3)).astype(np.float32)


def pack_mesh(template: Template, axes: np.ndarray) -> bytes:
    """The content of MESH. To be small, the modes are mixes of a model's axes (flat points, axes)."""
    basis = np.c_[axes, _affine_fields(template.mean)].astype(float)
    mixes = np.linalg.solve(basis.T @ basis, basis.T @ template.modes.reshape(len(basis), -1))
    arrays = {"mean": template.mean, "mixes": mixes, "starts": template.starts}
    floats = {name: np.ascontiguousarray(array, np.float32) for name, array in arrays.items()}
    return save(floats | {"triangles": np.ascontiguousarray(template.triangles, np.uint16)})


class Registrar:
    """Registers raw scans to a model's mesh.

    Args:
        files: The model folder's files, with MESH among them.
        full_points: The count of a larger mesh that starts with the model's points, if it takes one.
    """

    def __init__(self, files: Mapping[str, bytes], full_points: int = 0) -> None:
        self._arrays, self._weights, self._full_points = load(files[MESH]), files[WEIGHTS], full_points
        self.triangles = self._arrays["triangles"].astype(np.int64)

    def _axes(self) -> np.ndarray:
        return self._arrays["axes"] if "axes" in self._arrays else load(self._weights)["model/axes"]

    def with_own_axes(self) -> bytes:
        """The content of MESH for a model whose weights will have other axes."""
        return save(self._arrays | {"axes": self._axes()})

    @cached_property
    def template(self) -> Template:
        """The mesh and its shape model."""
        mean = self._arrays["mean"]
        modes = np.c_[self._axes(), _affine_fields(mean)] @ self._arrays["mixes"]
        return Template(mean, modes.reshape(*mean.shape, -1), self._arrays["starts"], self.triangles)

    def has_order(self, points: np.ndarray) -> bool:
        """Whether these are the mesh's own points, in its order."""
        mean = self._arrays["mean"]
        return len(points) in (len(mean), self._full_points) and in_order(points[: len(mean) : 3], mean[::3])

    def open(self, source: Any) -> Registration:
        """The points of a file or an array: registered if they are a raw scan, and otherwise as they are.

        Raises:
            InputError: If the file cannot be read, or is a scan with no face in it.
        """
        shape = read_shape(source)
        if shape.points.shape[1] == 2 or self.has_order(shape.points):
            return Registration(shape.points)
        if (
            len(shape.points) > _LANDMARKS
            and (len(shape.points) < DENSE or shape.is_soup)
            and (mesh := shape.mesh())
        ):
            return register(self.template, *mesh)
        if len(shape.points) < LEAST_POINTS:
            return Registration(shape.points)
        return register(self.template, shape.points)
