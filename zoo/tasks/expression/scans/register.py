"""From a raw scan to the same face on the model's mesh."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from zoo.errors import InputError
from zoo.tasks.expression.scans.cloud import Cloud, at_most, principal_frame, surface_points, without_strays
from zoo.tasks.expression.scans.fit import Fit
from zoo.tasks.expression.scans.search import Placement, candidates
from zoo.tasks.expression.scans.template import Template

LEAST_POINTS = 500
DENSE = 150_000  # points, from which a mesh's triangles add nothing
_SEARCHED, _FITTED = 40_000, 60_000  # points
_SIZES = 1.5 / 1.3 ** np.arange(11)  # of a face, in the scan's own sizes: from part of a face to a whole body
# Each search's sizes, its places at each size, and whether those are anywhere or are likely noses.
_SEARCHES = ((_SIZES[:8], 12, False), (_SIZES[8:], 30, False), (_SIZES[:7], 60, True))
_SURE, _LIKELY, _LEAST_LIKENESS = 0.8, 0.62, 0.55
_EVIDENCE, _EVIDENCE_IF_UNLIKELY = 0.3, 0.4  # the least likeness times coverage of a face's close fit


@dataclass(frozen=True)
class Registration:
    """A face on the model's mesh, in its scan's pose and units. No `residual` if it came on that mesh."""

    points: np.ndarray
    residual: float | None = None


def _near(points: np.ndarray, placed: Placement, most: int) -> np.ndarray:
    """Points that may belong to a face so placed."""
    return at_most(points[np.linalg.norm(points - placed.shift, axis=1) < 2.4 * placed.size], most)


def _rough_fits(template: Template, sample: np.ndarray, points: np.ndarray) -> Iterator[tuple[Fit, float]]:
    """Fits to refine, with the evidence that each needs. A slower search runs only if it is needed."""
    best, doubtful = 0.0, None
    for sizes, seeds, anywhere in _SEARCHES:
        for placed in candidates(template, sample, sizes, seeds, anywhere)[:4]:
            cloud = Cloud.thinned(_near(points, placed, _FITTED // 2), 0.05 * float(placed.size))
            fit = Fit.at(template, placed).pulled(cloud, (0.08, 0.06, 0.05, 0.04, 0.03, 0.025))
            if (likeness := fit.likeness(cloud)) > best:
                best, doubtful = likeness, fit
            if best >= _SURE:
                break
        if doubtful and best >= _LIKELY:
            yield doubtful, _EVIDENCE
            best, doubtful = 0.0, None
    if doubtful:
        yield doubtful, _EVIDENCE_IF_UNLIKELY


def _refined(fit: Fit, points: np.ndarray, evidence: float) -> tuple[np.ndarray, float] | None:
    """The face and the residual, or None for no face. Each expression is a start, lest lips stray."""
    size = float(fit.placed.size)
    if len(points := _near(points, fit.placed, _FITTED)) < LEAST_POINTS // 2:
        return None
    coarse, fine = Cloud.thinned(points, 0.045 * size), Cloud.thinned(points, 0.025 * size)
    starts = [fit, *(Fit.at(fit.template, fit.placed, units) for units in fit.template.starts)]
    tried = [start.pulled(coarse, (0.06, 0.045, 0.03, 0.02, 0.015)) for start in starts]
    fit = min(tried, key=lambda fit: fit.misfit(coarse)).pulled(coarse, [0.02] * 3 + [0.012] * 3)
    fit = fit.settled(fine, 12)
    likeness = fit.likeness(coarse)
    if likeness < _LEAST_LIKENESS or likeness * fit.coverage(coarse) < evidence:
        return None
    return fit.draped(fine)


def register(template: Template, points: np.ndarray, triangles: np.ndarray | None = None) -> Registration:
    """Find the face in a scan, and give it on the template's mesh.

    Args:
        template: The mesh and shape model to fit.
        points: (n, 3), in any order, pose and unit. Rows that are not finite, or are zero, are left out.
        triangles: (m, 3) rows of `points`, if the scan is a mesh.

    Raises:
        InputError: If the scan holds no face.
    """
    points = np.where((np.abs(points) < 1e15) & points.any(axis=1, keepdims=True), points, np.nan)
    if triangles is not None:
        points = np.r_[
            at_most(points, DENSE), surface_points(points, triangles, DENSE, np.random.default_rng(0))
        ]
    points = points[np.isfinite(points).all(axis=1)]
    sample = np.unique(at_most(points, _SEARCHED), axis=0)
    if len(sample) < LEAST_POINTS:
        raise InputError(f"a scan needs {LEAST_POINTS} different points or more; this has {len(sample):,}")
    sample = without_strays(sample)
    points = points if len(points) > _SEARCHED else sample
    # In this frame, the scan's own pose and unit cannot sway the search.
    centre, size = sample.mean(axis=0), float(np.sqrt(sample.var(axis=0).sum()))
    frame = principal_frame(sample - centre)
    sample, points = ((part - centre) @ frame / size for part in (sample, points))
    for fit, evidence in _rough_fits(template, sample, points):
        if found := _refined(fit, points, evidence):
            return Registration(found[0] @ frame.T * size + centre, found[1] * size)
    raise InputError("no face was found in the scan")
