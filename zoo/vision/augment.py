"""Random changes to training images. Each takes and returns float32 pixels from 0 to 255."""

import cv2
import numpy as np
from numpy.random import Generator


def jitter(image: np.ndarray, rng: Generator, degrees: float, zoom: float, shift: float) -> np.ndarray:
    """Turn, scale and move an image by up to these amounts. The edge repeats."""
    height, width = image.shape[:2]
    scale = np.exp(rng.uniform(-zoom, zoom))
    turn = cv2.getRotationMatrix2D((width / 2, height / 2), rng.uniform(-degrees, degrees), scale)
    matrix = np.asarray(turn, float)
    matrix[:, 2] += rng.uniform(-shift, shift, 2) * (width, height)
    return cv2.warpAffine(
        image, matrix, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )


def _smooth_noise(image: np.ndarray, rng: Generator, cells: int, deviation: float) -> np.ndarray:
    coarse = rng.normal(0, deviation, (cells, cells)).astype(np.float32)
    return cv2.resize(coarse, image.shape[1::-1], interpolation=cv2.INTER_CUBIC)


def warp(image: np.ndarray, rng: Generator, amount: float) -> np.ndarray:
    """Bend an image smoothly, by about this share of its side."""
    y, x = (
        axis + _smooth_noise(image, rng, 2, amount * len(image))
        for axis in np.indices(image.shape[:2], np.float32)
    )
    return cv2.remap(image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def shade(image: np.ndarray, rng: Generator, amount: float) -> np.ndarray:
    """Uneven light, whose logarithm deviates by about this much."""
    light = np.exp(_smooth_noise(image, rng, 3, amount))
    return image * (light[..., None] if image.ndim == 3 else light)


def trim_edges(image: np.ndarray, rng: Generator, most: float) -> np.ndarray:
    """As if the picture had been cropped closer, by up to `most` of its side at each edge."""
    side = len(image)
    top, bottom, left, right = (int(n) for n in rng.integers(0, int(most * side) + 1, 4))
    inner = image[top : side - bottom, left : side - right]
    return cv2.copyMakeBorder(inner, top, bottom, left, right, cv2.BORDER_REPLICATE)


def low_resolution(image: np.ndarray, rng: Generator, least: int, most: int) -> np.ndarray:
    """As if the picture had been taken with a side between `least` and `most` pixels."""
    side = round(np.exp(rng.uniform(np.log(least), np.log(most))))
    small = cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA)
    return cv2.resize(small, image.shape[1::-1], interpolation=cv2.INTER_LINEAR)


def blur(image: np.ndarray, rng: Generator) -> np.ndarray:
    """Poor focus, or movement along one axis."""
    if rng.random() < 0.5:
        return cv2.GaussianBlur(image, (0, 0), rng.uniform(0.5, 2))
    length = int(rng.choice([3, 5, 7]))
    return cv2.blur(image, (length, 1) if rng.random() < 0.7 else (1, length))


def desaturate(image: np.ndarray, colour: float) -> np.ndarray:
    """Keep this share of an RGB image's colour."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)[..., None]
    return grey + np.float32(colour) * (image - grey)


def relight(image: np.ndarray, rng: Generator, darkest: float, cast: float = 0.0) -> np.ndarray:
    """Another gamma, exposure, black level and colour cast."""
    gain = rng.uniform(darkest, 1.15) * rng.uniform(1 - cast, 1 + cast, image.shape[2:])
    curved = (image.clip(0, 255) / 255) ** np.float32(np.exp(rng.uniform(-0.35, 0.35)))
    return (curved * (255 * gain) + rng.uniform(-10, 20)).astype(np.float32)


def tone_curve(image: np.ndarray, rng: Generator, amount: float) -> np.ndarray:
    """A random rising curve, whose slope's logarithm deviates by about this much along the range."""
    levels = np.cumsum([0, *np.exp(rng.normal(0, amount, 6))])
    return np.interp(image, np.linspace(0, 255, len(levels)), 255 * levels / levels[-1]).astype(np.float32)


def noise(image: np.ndarray, rng: Generator, most: float) -> np.ndarray:
    """Sensor noise of up to this deviation."""
    return image + np.float32(rng.uniform(0, most)) * rng.standard_normal(image.shape, np.float32)


def compress(image: np.ndarray, rng: Generator) -> np.ndarray:
    """JPEG artefacts."""
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(25, 80))]
    encoded = cv2.imencode(".jpg", image.clip(0, 255).astype(np.uint8), quality)[1]
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_UNCHANGED), np.float32)


def cover(image: np.ndarray, rng: Generator, most: float) -> np.ndarray:
    """Hide a rectangle whose sides are up to `most` of the image's."""
    height, width = (rng.uniform(0.1, most, 2) * image.shape[:2]).astype(int)
    top, left = rng.integers(0, (image.shape[0] - height, image.shape[1] - width))
    covered = image.copy()
    covered[top : top + height, left : left + width] = rng.uniform(0, 255, image.shape[2:])
    return covered
