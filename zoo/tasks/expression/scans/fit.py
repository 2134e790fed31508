"""Fitting the shape model to a scan, by robust point-to-plane ICP over pose, modes and smooth bends."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve
from scipy.sparse.linalg import cg
from scipy.spatial import KDTree

from zoo.tasks.expression.scans.cloud import Cloud, dot, unit
from zoo.tasks.expression.scans.search import Placement, pose_slopes, relief_match
from zoo.tasks.expression.scans.template import Template

_BEND, _BEND_LIMITS = 0.02, (0.002, 0.04)  # the deviation of the bends, in sizes: at first, and at most
_UNIT, _UNIT_LIMITS = 0.3, (0.02, 0.6)  # the same for an action unit
_INDEPENDENT = 1500  # how many independent measurements a whole face is worth
_LEAST_TOLERANCE = 0.004


class Pairs(NamedTuple):
    """Points of the mesh, and how far the scan lies from each along a direction. Weights sum to 1 at most."""

    rows: np.ndarray
    along: np.ndarray
    errors: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class Fit:
    """The template, shaped by weights for its modes (axes,) and its bends (3, bends), and placed."""

    template: Template
    placed: Placement
    modes: np.ndarray
    bends: np.ndarray
    unit_sizes: np.ndarray | float = _UNIT
    bend_size: float = _BEND

    @classmethod
    def at(cls, template: Template, placed: Placement, units: np.ndarray | float = 0) -> Self:
        """The mean face, with these action units."""
        modes = np.zeros(template.modes.shape[2])
        modes[template.units] = units
        return cls(template, placed, modes, np.zeros((3, template.bends.shape[1])))

    @cached_property
    def points(self) -> np.ndarray:
        """The face, in the template's frame."""
        modes = self.template.modes.reshape(-1, len(self.modes)) @ self.modes.astype(np.float32)
        return (
            self.template.mean + modes.reshape(-1, 3) + self.template.bends @ self.bends.T.astype(np.float32)
        )

    @cached_property
    def normals(self) -> np.ndarray:
        """Its normals."""
        return self.template.normals_of(self.points)

    def _nearest(self, cloud: Cloud, rows: np.ndarray, tolerance: float) -> tuple[Pairs, np.ndarray]:
        """Each of these points with the scan's nearest, and the normals of those."""
        points, normals = self.points[rows], self.normals[rows]
        nearest, found, within = cloud.nearest(self.placed.apply(points), 0.4 * float(self.placed.size))
        gaps, found = self.placed.undo(nearest) - points, self.placed.unturn(found)
        along = unit(normals + found * np.sign(dot(found, normals))[:, None])
        errors = dot(gaps, along)
        aside = (dot(gaps, gaps) - errors**2) / (0.05 + tolerance) ** 2  # large over a hole or past an edge
        weights = within / (1 + (errors / tolerance) ** 2 / 4 + aside**2) ** 2
        return Pairs(rows, along, errors, weights), found

    def pulled(self, cloud: Cloud, tolerances: Iterable[float]) -> "Fit":
        """After a step for each tolerance, in which a sample of the face's points seek the scan."""
        fit = self
        for tolerance in tolerances:
            pairs, found = fit._nearest(cloud, self.template.sample, tolerance)
            weights = pairs.weights * dot(found, fit.normals[pairs.rows]) ** 2 / len(found)
            weights *= np.where(self.template.central[pairs.rows], 1, 0.4)
            fit = fit._stepped(pairs._replace(weights=weights), 2 * tolerance)
        return fit

    def misfit(self, cloud: Cloud) -> float:
        """A cost by which to choose among fits to one scan."""
        pairs, found = self._nearest(cloud, self.template.sample, 0.015)
        matched = pairs.weights * dot(found, self.normals[pairs.rows]) ** 2
        return float(1 - matched.mean() + 1e-4 * self.modes @ self.modes)

    def likeness(self, cloud: Cloud) -> float:
        """How well the scan's relief matches the fitted eyes, nose and mouth, up to 1."""
        rows = self.template.probes
        pairs, found = self._nearest(cloud, rows, 0.025)
        return float(
            relief_match(found, self.normals[rows], self.template.blank_normals[rows], pairs.weights)
        )

    def coverage(self, cloud: Cloud) -> float:
        """How much of the fitted eyes, nose and mouth lies on the scan, up to 1."""
        return float(self._nearest(cloud, self.template.probes, 0.01)[0].weights.mean())

    def claims(self, cloud: Cloud, tolerance: float) -> tuple[Pairs, float]:
        """Each point of the face with the mean of the scan's points nearest to it; and their noise."""
        scan, template = self.placed.undo(cloud.points), self.template
        distances, rows = KDTree(self.points, balanced_tree=False).query(scan, distance_upper_bound=0.1)
        kept = np.flatnonzero(np.isfinite(distances))
        kept = kept[~template.rim[rows[kept]]]
        rows, found = rows[kept], self.placed.unturn(cloud.normals[kept])
        agreement = dot(found, self.normals[rows])
        along = unit(self.normals[rows] + found * np.sign(agreement)[:, None])
        errors = dot(scan[kept] - self.points[rows], along)
        weights = agreement**2 / (1 + (errors / tolerance) ** 2 / 9) ** 2
        totals, sums = (np.bincount(rows, part, len(self.points)) for part in (weights, weights * errors))
        seen = np.flatnonzero(totals > 1e-6)
        pairs = Pairs(seen, self.normals[seen], sums[seen] / totals[seen], totals[seen] / len(self.points))
        return pairs, 1.48 * float(np.median(np.abs(errors))) if len(errors) else np.inf

    def settled(self, cloud: Cloud, steps: int) -> "Fit":
        """After steps in which the scan's points seek the face, so that holes cannot mislead it."""
        fit, tolerance = self, 0.015
        for _ in range(steps):
            pairs, noise = fit.claims(cloud, tolerance)
            tolerance = float(np.clip(noise, max(0.7 * tolerance, _LEAST_TOLERANCE), 0.03))
            weights = pairs.weights / max(pairs.weights.sum(), 1)
            # A face that needs bending is unlike the model in its detail too, which the modes must not chase.
            noise = max(tolerance, fit.bend_size)
            fit = fit._stepped(pairs._replace(weights=weights), noise, learn=True)
        return fit

    def _stepped(self, pairs: Pairs, noise: float, learn: bool = False) -> "Fit":
        """One Gauss-Newton step to the likeliest face.

        With `learn`, MacKay's rule finds which action units this scan uses, and how far it needs bending.
        """
        rows, units, bends = pairs.rows, self.template.units, slice(len(self.modes), -7)
        roots = (np.sqrt(pairs.weights * _INDEPENDENT) / noise).astype(np.float32)
        along = pairs.along.astype(np.float32) * roots[:, None]
        slopes = np.concatenate(
            [
                (along[:, None] @ self.template.modes[rows])[:, 0],
                (along[:, :, None] * self.template.bends[rows, None]).reshape(len(rows), self.bends.size),
                pose_slopes(self.points[rows], along),
            ],
            axis=1,
        )
        weights = np.r_[self.modes, self.bends.ravel(), np.zeros(7)]
        sizes = np.ones(len(weights))
        sizes[units], sizes[bends], sizes[-7:] = self.unit_sizes, self.bend_size, 0.1
        normal = (slopes.T @ slopes).astype(float)
        wanted = slopes.T @ (pairs.errors * roots).astype(np.float32) + normal @ weights
        for _ in range(3):  # a unit cannot act in reverse, so one that tries is held near 0
            factor = cho_factor(normal + np.diag(sizes**-2), check_finite=False)
            weights = cho_solve(factor, wanted, check_finite=False)
            sizes[units] = np.where(weights[units] < 0, _UNIT_LIMITS[0], sizes[units])
        placed, modes = self.placed.stepped(weights[-7:]), weights[: len(self.modes)]
        fit = replace(self, placed=placed, modes=modes, bends=weights[bends].reshape(3, -1))
        if not learn:
            return fit
        measured = (1 - np.diag(cho_solve(factor, np.eye(len(sizes)))) / sizes**2).clip(0.01)
        return replace(
            fit,
            unit_sizes=np.clip(weights[units] / np.sqrt(measured[units]), *_UNIT_LIMITS),
            bend_size=np.clip(np.linalg.norm(weights[bends]) / np.sqrt(measured[bends].sum()), *_BEND_LIMITS),
        )

    def draped(self, cloud: Cloud) -> tuple[np.ndarray, float]:
        """The face in the scan's frame, moved along its normals onto the scan's own detail; and the residual.

        The residual is the fit's distance from the scan before that move: a robust root mean square.
        """
        _, noise = self.claims(cloud, 0.015)
        pairs, _ = self.claims(cloud, float(np.clip(1.5 * noise, _LEAST_TOLERANCE, 0.03)))
        trust, wanted = np.zeros((2, len(self.points)))
        trust[pairs.rows], wanted[pairs.rows] = np.minimum(pairs.weights * len(trust), 2), pairs.errors
        heights, _ = cg(self.template.laplacian + sparse.diags_array(trust + 0.02), trust * wanted, rtol=1e-4)
        return self.placed.apply(self.points + heights[:, None] * self.normals), noise * float(
            self.placed.size
        )
