"""Raw scans of generated faces: clouds with a hole, noise and outliers. Lengths are centimetres."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from zoo.tasks.expression.scans.cloud import surface_points, unit

POINTS, NOISE, OUTLIERS = 30_000, 0.02, 0.02
HOLE = (1.0, 2.0)  # the least and the greatest radius


@dataclass(frozen=True)
class RawScan:
    """A cloud, and the similarity `points @ matrix + shift` that took it out of its face's frame."""

    points: np.ndarray
    matrix: np.ndarray
    shift: np.ndarray

    def back(self, points: np.ndarray) -> np.ndarray:
        """Points in the scan's pose and units, in the face's frame."""
        return (points - self.shift) @ np.linalg.inv(self.matrix)


def scanned(surface: np.ndarray, face: np.ndarray, rng: Generator) -> RawScan:
    """Points of a surface as a scanner gives them, with a hole in `face`, in any rotation and unit."""
    kept = surface[np.linalg.norm(surface - rng.choice(face), axis=1) > rng.uniform(*HOLE)]
    strays = rng.uniform(kept.min(axis=0) - 2, kept.max(axis=0) + 2, (int(OUTLIERS * len(kept)), 3))
    points = rng.permutation(np.r_[kept + rng.normal(0, NOISE, kept.shape), strays])
    scale = rng.choice([0.01, 1 / 2.54, 1, 10])
    matrix, shift = Rotation.random(rng=rng).as_matrix() * scale, rng.normal(0, 30, 3) * scale
    return RawScan(points @ matrix + shift, matrix, shift)


def face_scan(face: np.ndarray, triangles: np.ndarray, rng: Generator, count: int = POINTS) -> RawScan:
    """A scan of the face alone."""
    return scanned(surface_points(face, triangles, count, rng), face, rng)


def warped(points: np.ndarray, seed: int, amount: float = 0.2) -> np.ndarray:
    """The points, moved by waves 8 to 25 cm long. It is not the kind of bend that the model is trained on."""
    rng = np.random.default_rng(seed)
    waves = unit(rng.normal(size=(12, 3))) * 2 * np.pi / rng.uniform(8, 25, (12, 1))
    return points + np.sin(points @ waves.T + rng.uniform(0, 7, 12)) @ rng.normal(
        0, amount / 18**0.5, (12, 3)
    )


def whole_head(face: np.ndarray, generic: np.ndarray) -> np.ndarray:
    """The generic head, bent to join this face."""
    offsets, rest = face - generic[: len(face)], generic[len(face) :]
    distances, near = KDTree(generic[: len(face) : 8]).query(rest, 16)
    weights = 1 / (distances + 0.05) ** 3
    return np.r_[face, rest + np.einsum("nk,nki->ni", weights / weights.sum(1)[:, None], offsets[::8][near])]


def bust_scan(head: np.ndarray, triangles: np.ndarray, rng: Generator, count: int = 4 * POINTS) -> RawScan:
    """A scan of a whole head, with rough hair, a fringe and shoulders."""
    skin = surface_points(head, triangles, count // 2, rng)
    _, y, z = skin.T
    depth = np.maximum(y - rng.uniform(7, 9.5), rng.uniform(0, 3) - z).clip(0, 1) * (y > rng.uniform(-12, -2))
    locks = np.sin(skin @ rng.normal(0, 1.5, (3, 6))).mean(axis=1) + rng.normal(0, 0.1, len(skin))
    skin += unit(skin - (0, 2, 1)) * (depth * (rng.uniform(0.8, 2.5) + locks))[:, None]
    trunk = unit(rng.normal(size=(count, 3))) * (22, 16, 12) + (0, -29, -2)
    return scanned(np.r_[skin, trunk[trunk[:, 1] > -29]], head[:6706], rng)
