"""Drawing films for a batch, and the views that the serving graph makes of them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from keras import ops

from training.accelerated.pictures import Variation, grid, per_picture, smooth
from training.accelerated.plan import Plan

SITES = ("Montgomery", "Shenzhen", "Sakha")  # those with TB and normal films from the same devices
SENSITIVITY = 0.9

MILD = Variation(
    mirror_share=0.5, degrees=8, zoom=0.08, stretch=0.04, shift=0.04, blur_share=0.3, blur=0.005,
    sharpen=0.6, gamma=0.4, tone=0.4, shade=0.05, noise=4,
)  # fmt: skip
STRONG = Variation(
    mirror_share=0.5, degrees=10, zoom=0.1, stretch=0.06, shift=0.05, bend=0.015, blur_share=0.4, blur=0.006,
    sharpen=2.0, gamma=0.8, tone=1.2, shade=0.15, noise=8,
)  # fmt: skip


def box_views(boxes: np.ndarray) -> np.ndarray:
    """The views that show boxes (n, 4): y0, x0, y1, x1 as fractions."""
    views = np.zeros((len(boxes), 2, 3), np.float32)
    views[:, [0, 1], [0, 1]] = (boxes[:, 2:] - boxes[:, :2])[:, ::-1]
    views[:, :, 2] = ((boxes[:, 2:] + boxes[:, :2]) / 2 - 0.5)[:, ::-1]
    return views


def balanced(plan: Plan, allowed: np.ndarray, sites: Sequence[str]) -> np.ndarray:
    """Each film's chance of being drawn. A site weighs as the root of its size, and its labels equally."""
    chances = np.zeros(len(allowed))
    for site in sites:
        here = allowed & (plan["site"] == site)
        _, labels, counts = np.unique(plan["label"][here], return_inverse=True, return_counts=True)
        chances[here] = np.sqrt(here.sum()) / len(counts) / counts[labels]
    return chances / chances.sum()


def standardised(films: Any, weights: Any = 1.0) -> Any:
    """Mean 128 and deviation 50 where a film has weight."""
    weights = ops.ones_like(films) * weights + 1e-6
    weights /= ops.sum(weights, (1, 2), keepdims=True)
    centred = films - ops.sum(films * weights, (1, 2), keepdims=True)
    variance = ops.sum(centred**2 * weights, (1, 2), keepdims=True)
    return ops.clip(128 + 50 * centred * ops.rsqrt(variance + 1e-6), 0, 255)


def equalised(films: Any) -> Any:
    """Histogram equalisation, with 64 bins."""
    low, high = ops.min(films, (1, 2), keepdims=True), ops.max(films, (1, 2), keepdims=True)
    place, bins = (films - low) / (high - low + 1e-6) * 63.999, np.arange(64, dtype=np.float32)
    shares = ops.mean(ops.cast(ops.floor(place[:, ::2, ::2]) == bins, "float32"), (1, 2), keepdims=True)
    return 255 * ops.sum(shares * ops.clip(place - bins, 0, 1), 3, keepdims=True)


def draw_opacities(wanted: np.ndarray, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """For `with_opacities`: a patch in an upper lung of each wanted film."""
    n = len(wanted)
    centre = np.stack([rng.choice([-1, 1], n) * rng.uniform(0.13, 0.3, n), rng.uniform(-0.36, -0.08, n)], 1)
    opacity = np.column_stack([centre, rng.uniform(0.03, 0.1, n), wanted * rng.uniform(0.12, 0.4, n)])
    return {
        "opacity": opacity.astype(np.float32),
        "mottle": rng.normal(0.3, 1, (n, 56, 56, 1)).astype(np.float32),
    }


def with_opacities(films: Any, lungs: Any, draws: dict[str, Any]) -> Any:
    """Films from 0 to 1 with their drawn, mottled patches."""
    side, opacity = films.shape[1], draws["opacity"]
    distance = ops.sum((grid(side) - per_picture(opacity[:, :2])) ** 2, 3, keepdims=True)
    patch = ops.exp(-0.5 * distance / per_picture(opacity[:, 2]) ** 2) * ops.clip(
        smooth(draws["mottle"], side) + 0.3, 0, 1.2
    )
    return films + per_picture(opacity[:, 3]) * patch * lungs * (1 - films)


def site_threshold(truth: np.ndarray, scores: np.ndarray) -> float:
    """The highest threshold that finds `SENSITIVITY` of these TB films."""
    return float(np.quantile(scores[truth], 1 - SENSITIVITY, method="lower"))
