"""A small upright copy of an image to draw on."""

import cv2
import numpy as np

from zoo.vision.files import decode_pixels, read_image

_LONGEST = 1800


def preview(source: object) -> tuple[np.ndarray, tuple[int, int]]:
    """Pixels from 0 to 1, and the (width, height) of the image at its full size."""
    pixels = decode_pixels(read_image(source))
    height, width = pixels.shape[:2]
    if (scale := _LONGEST / max(height, width)) < 1:
        size = max(round(width * scale), 1), max(round(height * scale), 1)
        pixels = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    return pixels.astype(np.float32) / max(255, int(pixels.max())), (width, height)
