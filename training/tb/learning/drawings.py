"""Made-up pictures that are no film: noise, shapes, and the windows of viewers."""

import cv2
import numpy as np
from numpy.random import Generator


def generated(rng: Generator, side: int) -> np.ndarray:
    """Noise of some grain, often under shapes or lines of text."""
    slope = rng.uniform(-0.5, 1.8)
    cells = [cells for cells in (2, 4, 8, 16, 40, side) if rng.random() < 0.6] or [side]
    layers = [
        cv2.resize(rng.normal(size=(n, n)), (side, side), interpolation=cv2.INTER_CUBIC) * n**-slope
        for n in cells
    ]
    grain = np.sum(layers, axis=0)
    image = (128 + (grain - grain.mean()) / grain.std() * rng.uniform(2, 60)).clip(0, 255).astype(np.uint8)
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


def _write(image: np.ndarray, rng: Generator, x: int, y: int, shade: int, size: float) -> None:
    words = "".join(rng.choice(list("ABCDEHLMPRSaeinorstu0123456789  :"), rng.integers(1, 16)))
    cv2.putText(image, words, (x, y), 0, size, shade, 1, cv2.LINE_AA)


def margin(rng: Generator, side: int) -> np.ndarray:
    """A plain border, with at most a few labels, as real films have."""
    image = np.full((side, side), shade := int(rng.choice([0, 0, 0, 20, 235, 255])), np.uint8)
    for x, y in rng.integers(0, side, (rng.integers(0, 8), 2)).tolist():
        _write(image, rng, x, y, 255 - shade, rng.uniform(0.3, 0.7) * side / 320)
    return image


def viewer(rng: Generator, side: int) -> np.ndarray:
    """A program's window: bars and panels along its edges, with buttons and text."""
    image = np.full((side, side), int(rng.integers(2) * rng.integers(256)), np.uint8)
    for edge in (0, *rng.integers(0, 4, rng.integers(1, 5)).tolist()):
        depth, shade = int(side * rng.uniform(0.03, 0.25 if edge % 2 else 0.12)), int(rng.integers(30, 250))
        y0, x0, y1, x1 = [
            (0, 0, depth, side),
            (0, 0, side, depth),
            (side - depth, 0, side, side),
            (0, side - depth, side, side),
        ][edge]
        panel, step = np.full((y1 - y0, x1 - x0), shade, np.uint8), int(side * rng.uniform(0.03, 0.2))
        for place in range(2, int(side * rng.uniform(0.2, 1)), step):
            x, y = (2, place) if edge % 2 else (place, 2)
            if rng.random() < 0.5:
                cv2.rectangle(
                    panel, (x, y), (x + step * 3 // 4, y + step * 3 // 4), int(rng.integers(256)), -1
                )
            else:
                _write(panel, rng, x, y + side // 40, 255 * (shade < 128), side / 1300)
        image[y0:y1, x0:x1] = panel
    return image
