"""Face detection with OpenCV's Haar cascade (Viola and Jones), in Python."""

import threading
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from zoo.vision.detect import WORKING_PIXELS

_MARGIN = 0.12  # of the shorter side; the cascade's window is wider than a tightly cut face
_ONE_AT_A_TIME = threading.Lock()


@cache
def _cascade() -> cv2.CascadeClassifier:
    return cv2.CascadeClassifier(str(Path(cv2.__file__).parent / "data/haarcascade_frontalface_default.xml"))


def haar_boxes(pixels: np.ndarray, working_pixels: int = WORKING_PIXELS) -> np.ndarray:
    """The boxes (n, 4) of the faces in grey or RGB pixels of 8 or 16 bits, from left to right."""
    grey = pixels if pixels.ndim == 2 else cv2.cvtColor(np.ascontiguousarray(pixels), cv2.COLOR_RGB2GRAY)
    if grey.dtype != np.uint8:
        grey = cv2.convertScaleAbs(grey, alpha=255 / max(int(grey.max()), 1))
    size = np.array(grey.shape[::-1])
    working = np.ceil(size * min(np.sqrt(working_pixels / grey.size), 1)).astype(int)
    margin = int(_MARGIN * working.min())
    grey = np.pad(cv2.resize(grey, working.tolist(), interpolation=cv2.INTER_AREA), margin, "edge")
    with _ONE_AT_A_TIME:
        found = np.reshape(_cascade().detectMultiScale(grey, scaleFactor=1.1, minNeighbors=5), (-1, 4))
    corners = np.hstack([found[:, :2], found[:, :2] + found[:, 2:]]) - margin
    boxes = (corners * np.tile(size / working, 2)).clip(0, np.tile(size, 2))
    return np.array(sorted(boxes.tolist()), np.float32).reshape(-1, 4)
