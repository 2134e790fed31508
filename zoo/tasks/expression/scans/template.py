"""The mesh that is fitted to a scan: the shape model's mean and modes, and smooth bends beyond them.

Lengths are in sizes: a face's root mean square radius, about 6 cm. The face looks along z, with y up.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from zoo.tasks.expression.scans.cloud import area_vectors, dot, unit

_BENDS = 40  # smooth fields, each of which can act along x, y and z


def spread_out(points: np.ndarray, count: int, priority: np.ndarray | None = None) -> np.ndarray:
    """Rows of points far from each other, closer where `priority` is high. The first few are spread too."""
    priority = np.ones(len(points)) if priority is None else priority
    rows, gaps = [int(np.argmax(priority))], np.full(len(points), np.inf)
    while len(rows) < min(count, len(points)):
        offsets = points - points[rows[-1]]
        gaps = np.minimum(gaps, dot(offsets, offsets))
        rows.append(int(np.argmax(gaps * priority)))
    return np.array(rows)


def smooth_fields(points: np.ndarray, count: int = _BENDS) -> np.ndarray:
    """(points, count): the leading modes of a Gaussian process, whose random sums have a variance near 1."""
    centres = points[spread_out(points, 4 * count)]

    def kernel(a: np.ndarray) -> np.ndarray:
        squared = cdist(a, centres, "sqeuclidean")
        return 0.75 * np.exp(-squared / (2 * 0.6**2)) + 0.25 * np.exp(-squared / (2 * 0.25**2))

    values, vectors = np.linalg.eigh(kernel(centres))
    return np.asarray(kernel(points) @ (vectors[:, -count:] / np.sqrt(values[-count:])), np.float32)


@dataclass(frozen=True)
class Template:
    """A face is `mean + modes @ weights`: identity's, of variance 1, then action units, from 0 to 1."""

    mean: np.ndarray  # (points, 3)
    modes: np.ndarray  # (points, 3, identities + units)
    starts: np.ndarray  # (expressions, units): strong expressions, from which a fit is also tried
    triangles: np.ndarray

    @property
    def units(self) -> slice:
        """Which of the modes are action units."""
        return slice(self.modes.shape[2] - self.starts.shape[1], self.modes.shape[2])

    @cached_property
    def _corners(self) -> sparse.csr_array:
        """Which triangles meet at each point."""
        columns = np.arange(len(self.triangles)).repeat(3)
        return sparse.csr_array((np.ones(len(columns), np.float32), (self.triangles.ravel(), columns)))

    @cached_property
    def _edges(self) -> sparse.csr_array:
        """For two points, how many triangles they share."""
        shared = self._corners @ self._corners.T
        return sparse.csr_array(shared - sparse.diags_array(shared.diagonal()))

    def normals_of(self, points: np.ndarray) -> np.ndarray:
        """The outward normals of a face with this mesh."""
        return unit(self._corners @ area_vectors(points, self.triangles))

    @cached_property
    def normals(self) -> np.ndarray:
        """Those of the mean face."""
        return self.normals_of(self.mean)

    @cached_property
    def areas(self) -> np.ndarray:
        """Each point's share of the surface."""
        areas = self._corners @ np.linalg.norm(area_vectors(self.mean, self.triangles), axis=1)
        return areas / areas.sum()

    @cached_property
    def rim(self) -> np.ndarray:
        """Which points are on an edge of the mesh: around the face, the eyes and the mouth."""
        return (self._edges == 1).sum(axis=1) > 0

    @cached_property
    def laplacian(self) -> sparse.csr_array:
        """The mesh's graph Laplacian."""
        return sparse.csr_array(sparse.diags_array(self._edges.sum(axis=1)) - self._edges) / 2

    @cached_property
    def blank_normals(self) -> np.ndarray:
        """The normals of a head without features. The real ones differ from them by the face's relief."""
        rows = spread_out(self.mean, 400)
        nearness = np.exp(-cdist(self.mean, self.mean[rows], "sqeuclidean").astype(np.float32) / (2 * 0.3**2))
        return unit(nearness @ unit(nearness.T @ (self.normals * self.areas[:, None])))

    @cached_property
    def nose(self) -> np.ndarray:
        """The tip of the nose."""
        return self.mean[np.argmax(self.mean[:, 2])]

    @cached_property
    def outer(self) -> np.ndarray:
        """Which points a scanner can see: not those inside the lips, nostrils and eyelids."""
        facing = dot(self.normals, self.blank_normals) > 0.15
        return facing & ~self.rim & (self._edges @ ~facing == 0)

    @cached_property
    def central(self) -> np.ndarray:
        """Which points are from the brows to the chin, between the eyes' outer corners. Hair seldom is."""
        x, y, z = (self.mean - self.nose).T
        return self.outer & ((x / 0.95) ** 2 + (y / 1.25) ** 2 < 1) & (z > -1)

    def _sample(self, chosen: np.ndarray, count: int) -> np.ndarray:
        rows, relief = np.flatnonzero(chosen), np.linalg.norm(self.normals - self.blank_normals, axis=1)
        return rows[spread_out(self.mean[rows], count, 0.15 + relief[rows])]

    @cached_property
    def probes(self) -> np.ndarray:
        """Rows of the central face, most of them on its features."""
        return self._sample(self.central, 400)

    @cached_property
    def probe_modes(self) -> np.ndarray:
        """(probes, 3, 12): the few ways in which the probes vary most, with weights of variance 1."""
        modes = self.modes[self.probes]
        modes[..., self.units] *= 0.25
        vectors, sizes, _ = np.linalg.svd(modes.reshape(-1, modes.shape[2]), full_matrices=False)
        return (vectors * sizes)[:, :12].reshape(len(modes), 3, -1)

    @cached_property
    def sample(self) -> np.ndarray:
        """Rows from all over the face."""
        return self._sample(self.outer, 900)

    @cached_property
    def bends(self) -> np.ndarray:
        """Smooth fields, for what the modes cannot follow."""
        return smooth_fields(self.mean)
