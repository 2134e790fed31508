"""A batch of training pictures: its random settings are drawn with NumPy, and rendered on the accelerator."""

from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from keras import ops

Draws = dict[str, np.ndarray]
_CELLS = 4  # a side of the grids that bend and shade a picture
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


@dataclass(frozen=True)
class Variation:
    """How far pictures vary. Lengths are shares of the side; a `_share` is a probability."""

    mirror_share: float = 0.0
    degrees: float = 0.0
    zoom: float = 0.0
    stretch: float = 0.0
    shift: float = 0.0
    bend: float = 0.0
    trim_share: float = 0.0  # of being cropped closer, so that the edge repeats
    trim: float = 0.12
    blur_share: float = 0.0
    blur: float = 0.02
    sharpen: float = 0.0
    gamma: float = 0.0
    tone: float = 0.0  # of a wavy tone curve; below 1 it always rises
    dark_share: float = 0.0
    exposure: float = 0.0
    cast: float = 0.0
    shade: float = 0.0
    grey_share: float = 0.0
    saturation: float = 0.0
    noise: float = 0.0  # grey levels
    cover_share: float = 0.0
    cover: float = 0.45


def whole(count: int, scale: float = 1.0, lift: float = 0.0) -> np.ndarray:
    """Views (count, 2, 3), from a picture's x, y to its source's. Both run from -0.5 to 0.5."""
    return np.tile(np.array([[scale, 0, 0], [0, scale, lift]], np.float32), (count, 1, 1))


def turns(angles: np.ndarray) -> np.ndarray:
    """The matrices (n, 2, 2) that turn by these angles, in radians."""
    return np.stack([np.cos(angles), -np.sin(angles), np.sin(angles), np.cos(angles)], 1).reshape(-1, 2, 2)


def draw(rows: np.ndarray, views: np.ndarray, variation: Variation, rng: np.random.Generator) -> Draws:
    """The settings that `cut` and `Camera` take for these rows of a bank."""
    n, v = len(rows), variation

    def within(most: float, *shape: int) -> np.ndarray:
        return rng.uniform(-most, most, (n, *shape))

    def sometimes(share: float, *shape: int) -> np.ndarray:
        return (rng.random(n) < share).reshape(n, *[1] * len(shape)) * rng.random((n, *shape))

    turn = turns(np.radians(within(v.degrees)))
    scales = np.exp(within(v.zoom, 1) + within(v.stretch, 2))
    scales[rng.random(n) < v.mirror_share, 0] *= -1
    trims = v.trim * sometimes(v.trim_share, 2, 2)
    trimmed = trims.any(axis=(1, 2), keepdims=True)
    sigma = v.blur * sometimes(v.blur_share, 1) * np.exp(within(0.4, 2))
    size = (rng.random((n, 1)) < v.cover_share) * rng.uniform(0.1, v.cover, (n, 2))
    corner = rng.random((n, 2)) * (1 - size) - 0.5
    draws = {
        "view": views,
        "move": np.concatenate([turn * scales[:, None], within(v.shift, 2, 1)], 2),
        "bend": rng.normal(0, v.bend, (n, _CELLS, _CELLS, 2)),
        "edges": np.where(trimmed, (0.5 - trims) * [[-1], [1]], [[-9], [9]]),
        # A picture that is not blurred may be sharpened: its difference from a blurred copy is added.
        "sigma": np.where(sigma > 0, sigma, rng.uniform(0.003, 0.012, (n, 1))),
        "detail": np.where(sigma[:, 0] > 0, 0, 1 + v.sharpen * sometimes(0.5)),
        "gamma": np.exp(within(v.gamma)),
        "tone": within(v.tone / 3, 3),
        "gain": np.exp(within(v.exposure, 1) + within(v.cast, 3)) * (1 - 0.75 * sometimes(v.dark_share, 1)),
        "black": within(v.exposure / 4),
        "shade": rng.normal(0, v.shade, (n, _CELLS, _CELLS, 1)) * rng.random((n, 1, 1, 1)),
        "colour": (rng.random(n) >= v.grey_share) * (1 + within(v.saturation)),
        "noise": v.noise * sometimes(0.4) / 255,
        "cover": np.stack([corner, corner + size], 1),
        "paint": rng.random((n, 3)),
    }
    return {"rows": rows.astype(np.int32)} | {name: value.astype(np.float32) for name, value in draws.items()}


def _places(side: int) -> np.ndarray:
    return ((np.arange(side) + 0.5) / side - 0.5).astype(np.float32)


def grid(side: int) -> np.ndarray:
    """Each pixel's x and y: (1, side, side, 2)."""
    return np.stack(np.meshgrid(_places(side), _places(side)), 2)[None]


def smooth(cells: Any, side: int) -> Any:
    """A smooth field (n, side, side, c) through coarse values (n, k, k, c)."""
    count = cells.shape[1]
    weights = np.exp(-(((_places(side)[:, None] - np.linspace(-0.5, 0.5, count)) * count) ** 2))
    weights = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
    return ops.einsum("xj,nyjc->nyxc", weights, ops.einsum("yi,nijc->nyjc", weights, cells))


def _mapped(points: Any, matrices: Any) -> Any:
    columns = matrices[:, None, None]
    return points[..., :1] * columns[..., 0] + points[..., 1:] * columns[..., 1] + columns[..., 2]


def per_picture(values: Any) -> Any:
    """One value, or one for each channel, to go with each picture."""
    return values[:, None, None] if len(values.shape) == 2 else values[:, None, None, None]


def source_points(draws: Draws, side: int) -> Any:
    """Where each pixel comes from: x and y in its source, from -0.5 to 0.5."""
    points = _mapped(grid(side), draws["move"]) + smooth(draws["bend"], side)
    return _mapped(
        ops.clip(points, per_picture(draws["edges"][:, 0]), per_picture(draws["edges"][:, 1])), draws["view"]
    )


def cut(bank: Any, draws: Draws, side: int) -> Any:
    """The drawn parts of square pictures, from 0 to 1. Past a picture's edge, the edge repeats."""
    _, size, _, channels = bank.shape
    points = ops.clip((source_points(draws, side) + 0.5) * size - 0.5, 0, size - 1.001)
    corner = ops.floor(points)
    right, down = ops.split(points - corner, 2, axis=3)
    corner = ops.cast(corner, "int32")
    starts = ops.cumsum(ops.ones_like(draws["rows"]))[:, None, None] - 1
    first = (starts * size + corner[..., 1]) * size + corner[..., 0]
    pixels = ops.reshape(ops.take(bank, draws["rows"], axis=0), (-1, channels))
    a, b, c, d = (
        ops.cast(ops.take(pixels, first + step, axis=0), "float32") for step in (0, 1, size, size + 1)
    )
    return ((a + (b - a) * right) * (1 - down) + (c + (d - c) * right) * down) / 255


def _blurred(images: Any, sigma: Any) -> Any:
    places = _places(images.shape[1])
    across, down = (
        ops.softmax(-0.5 * ((places[:, None] - places) / (sigma[:, axis, None, None] + 1e-4)) ** 2)
        for axis in (0, 1)
    )
    return ops.einsum("nxj,nyjc->nyxc", across, ops.einsum("nyi,nijc->nyjc", down, images))


class Camera(keras.layers.Layer):
    """Gives pictures from 0 to 1 their drawn light, focus, colour and grain. The result runs to 255."""

    def __init__(self) -> None:
        super().__init__(dtype="float32", autocast=False)
        self.seeds = keras.random.SeedGenerator(0)
        self.built = True

    def call(self, images: Any, draws: Draws) -> Any:
        _, side, _, channels = images.shape
        place, cover = grid(side), draws["cover"]
        covered = ops.all(
            (place > per_picture(cover[:, 0])) & (place < per_picture(cover[:, 1])), axis=3, keepdims=True
        )
        images = ops.where(covered, per_picture(draws["paint"][:, :channels]), images)
        soft = _blurred(images, draws["sigma"])
        images = ops.clip(soft + per_picture(draws["detail"]) * (images - soft), 1e-5, 1) ** per_picture(
            draws["gamma"]
        )
        images += sum(
            per_picture(draws["tone"][:, k - 1]) * ops.sin(k * np.pi * images) / (k * np.pi)
            for k in (1, 2, 3)
        )
        images = images * per_picture(draws["gain"][:, :channels]) * ops.exp(smooth(draws["shade"], side))
        images += per_picture(draws["black"]) + per_picture(draws["noise"]) * keras.random.normal(
            (*ops.shape(images)[:3], 1), dtype="float32", seed=self.seeds
        )
        if channels == 3:
            grey = ops.sum(images * _LUMA, axis=3, keepdims=True)
            images = grey + per_picture(draws["colour"]) * (images - grey)
        return 255 * ops.clip(images, 0, 1)


def draw_blends(count: int, share: float, rng: np.random.Generator) -> np.ndarray:
    """For `blend`: a partner's weight above a line, its weight below, and the line's height. (count, 3)."""
    weight, line = rng.uniform(0, 0.5, count), rng.uniform(-0.08, 0.2, count)
    faded = np.stack([weight, weight, line], 1)
    spliced = np.stack([np.zeros(count), np.ones(count), line], 1)
    blends = np.where(rng.random((count, 1)) < 0.5, faded, spliced)
    return (blends * (rng.random((count, 1)) < share)).astype(np.float32)


def blend(images: Any, blends: Any) -> tuple[Any, Any]:
    """Each picture mixed with the one before it, and that one's share of it."""
    above, below, line = (per_picture(blends[:, column]) for column in range(3))
    weights = above + (below - above) * ops.sigmoid((grid(images.shape[1])[:, :, :1, 1:] - line) * 40)
    return images + weights * (ops.roll(images, 1, 0) - images), ops.mean(weights, (1, 2, 3))


def stacked(*draws: Draws) -> Draws:
    """Several lots of pictures as one batch."""
    return {name: np.concatenate([each[name] for each in draws]) for name in draws[0]}


def resized(images: Any, side: int) -> Any:
    """Square pictures at another side."""
    return images if images.shape[1] == side else ops.image.resize(images, (side, side), antialias=True)
