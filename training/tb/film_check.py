"""Train the film check, on real films and on pictures that must be refused."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import keras
import numpy as np
import tensorflow as tf
from numpy.random import Generator

from zoo.learning.loop import Schedule, fit
from zoo.tasks.tb.architecture import FILM_KINDS, OVERVIEW, film_check
from zoo.tasks.tb.films.views import standardise
from zoo.tasks.tb.fitting.network import simulate_device, with_opacity
from zoo.vision import augment

_KIND_SHARES = (0.4, 0.1, 0.15, 0.35)  # of FILM_KINDS
_DRAWS = 4  # of each film in an epoch


def _square(image: np.ndarray, side: int = OVERVIEW) -> np.ndarray:
    shrinks = len(image) > side
    return cv2.resize(
        image.astype(np.float32), (side, side), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC
    )


def _part(image: np.ndarray, rng: Generator, least: float, most: float) -> np.ndarray:
    size = (rng.uniform(least, most, 2) * image.shape).astype(int)
    top, left = rng.integers(0, image.shape - size + 1)
    return _square(image[top : top + size[0], left : left + size[1]])


def generated(rng: Generator, side: int = OVERVIEW) -> np.ndarray:
    """Noise of some grain, often under shapes or lines of text."""
    slope = rng.uniform(-0.5, 1.8)
    cells = [cells for cells in (2, 4, 8, 16, 40, side) if rng.random() < 0.6] or [side]
    grain = np.sum([_square(rng.normal(size=(n, n)), side) * n**-slope for n in cells], axis=0)
    image = (128 + (grain - grain.mean()) / grain.std() * rng.uniform(2, 60)).astype(np.float32)
    for _ in range(rng.choice([0, 0, 2, 5, 30])):
        at, to = (tuple(rng.integers(0, side, 2).tolist()) for _ in range(2))
        shade, shape = float(rng.uniform(0, 255)), rng.integers(3)
        if shape == 0:
            cv2.ellipse(image, at, (to[0] // 3, to[1] // 3), float(rng.uniform(0, 180)), 0, 360, shade, -1)
        elif shape == 1:
            cv2.rectangle(image, at, to, shade, int(rng.choice([-1, 2, 8])))
        else:
            cv2.putText(image, str(rng.integers(10**12)), (at[0] // 3, at[1]), 0, side / 300, shade)
    return image


def _picture(kind: str, film: np.ndarray, photos: Sequence[Path], rng: Generator) -> np.ndarray:
    if kind == "other":
        source = rng.random()
        if source < 0.45 and photos:
            image = _part(np.asarray(cv2.imread(str(photos[int(rng.integers(len(photos)))]), 0)), rng, 0.3, 1)
        elif source < 0.8:
            image = generated(rng)
        else:
            image = _part(film, rng, 0.2, 0.5)
        return np.rot90(255 - image if rng.random() < 0.2 else image, rng.choice([0, 0, 0, 1, 2, 3]))
    image = _part(film, rng, 0.8, 1) if rng.random() < 0.3 else film
    for _ in range(rng.choice([0, 0, 1, 4])):
        image = with_opacity(image, rng)
    image = augment.jitter(image, rng, degrees=14, zoom=0.25, shift=0.08)
    if kind == "turned":
        return np.rot90(255 - image if rng.random() < 0.15 else image, int(rng.integers(1, 4)))
    return 255 - image if kind == "negative" else image


def train(
    films: np.ndarray, rows: np.ndarray, photos: Sequence[Path], schedule: Schedule, checkpoint: Path
) -> keras.Model:
    """The film check, from the overviews of these rows and from photos of other things."""

    def example(row: int, kind: int, rng: Generator) -> np.ndarray:
        image = _picture(FILM_KINDS[kind], films[row, :, :, 0].astype(np.float32), photos, rng)
        image = np.ascontiguousarray(image[:, :: rng.choice([1, -1])], np.float32)
        if rng.random() < 0.25:
            image = augment.cover(image, rng, 0.25)
        if rng.random() < 0.2:  # a border that trimming left, because of a label in it
            pads = (rng.integers(0, 30, 4) * (rng.random(4) < 0.6)).tolist()
            image = _square(np.pad(image, (pads[:2], pads[2:]), constant_values=rng.choice([30, 230])))
        return simulate_device(image, rng)

    def make_batch(batch: np.ndarray, rng: Generator, _: float) -> tuple[tf.Tensor, np.ndarray]:
        kinds = rng.choice(len(FILM_KINDS), len(batch), p=_KIND_SHARES)
        images = np.stack([example(row, kind, rng) for row, kind in zip(batch, kinds, strict=True)])
        return standardise(tf.constant(images[..., None])), kinds

    network = film_check()
    fit(
        network,
        np.tile(rows, _DRAWS),
        make_batch,
        tf.nn.sparse_softmax_cross_entropy_with_logits,
        schedule,
        checkpoint,
        made_from=(films, example, [photo.name for photo in photos]),
    )
    return network
