"""Text on pictures, in a font that has the letters of people's names: OpenCV's own has only ASCII."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

_LONGEST = 60  # letters


class Caption(NamedTuple):
    """A face's box (x0, y0, x1, y1), the text above it, and the colour of both, such as "#3cc9a0"."""

    box: tuple[float, ...]
    text: str
    colour: str


@lru_cache(256)
def text_strip(text: str, height: int, colour: str) -> np.ndarray:
    """One line of black text on a colour, as RGB pixels that are `height` high."""
    import matplotlib

    font = ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), 0.8 * height)
    line = " ".join(text.split())[:_LONGEST]
    strip = Image.new("RGB", (round(font.getlength(line)) + 4, height), colour)
    ImageDraw.Draw(strip).text((2, height / 2), line, "black", font, "lm")
    return np.asarray(strip)


def draw_caption(pixels: np.ndarray, caption: Caption) -> None:
    """Draw a box and its text on RGB pixels, in place. The text stays inside the picture."""
    x0, y0, x1, y1 = map(round, caption.box)
    height, width = pixels.shape[:2]
    cv2.rectangle(pixels, (x0, y0), (x1, y1), ImageColor.getrgb(caption.colour), max(height // 360, 2))
    strip = text_strip(caption.text, height // 60 + 10, caption.colour)[:height, :width]
    top, left = max(y0 - len(strip), 0), min(x0, width - strip.shape[1])
    pixels[top : top + len(strip), left : left + strip.shape[1]] = strip
