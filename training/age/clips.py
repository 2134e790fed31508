"""A made video of still faces that move, shrink, blur and are hidden for a while."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

RATE = 10  # frames a second
SHOWN, GAP = 40, 20  # frames of each clip, and empty ones after it
CELL, ROWS, COLUMNS = 200, 2, 3  # each face keeps to a square of its own
AT_ONCE = ROWS * COLUMNS


def _cell_frames(face: np.ndarray, ground: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    sides = np.geomspace(rng.uniform(32, 48), rng.uniform(70, 110), SHOWN)[:: rng.choice([1, -1])]
    first, last = rng.uniform(62, CELL - 62, (2, 2))
    centres = np.linspace(first, last, SHOWN) + rng.normal(0, 0.7, (SHOWN, 2))
    blurred, hidden = (range(start := rng.integers(SHOWN - 8), start + rng.integers(3, 9)) for _ in range(2))
    # A tight crop lacks the head around it, so its edge is repeated and faded out.
    head = np.pad(face, [(len(face) // 8,) * 2] * 2 + [(0, 0)], "edge")
    fade = np.clip(8 * np.minimum(across := np.linspace(0, 1, len(head)), 1 - across), 0, 1)
    layer, frames = np.dstack([head, 255 * np.outer(fade, fade)]).astype(np.float32), []
    for number, (side, centre) in enumerate(zip(sides, centres, strict=True)):
        small = cv2.resize(layer, (size := round(1.25 * side), size), interpolation=cv2.INTER_AREA)
        small = cv2.blur(small, (max(size // 14, 2), 1)) if number in blurred else small
        placed = cv2.warpAffine(small, np.column_stack([np.eye(2), centre - size / 2]), (CELL, CELL))
        frames.append(ground + placed[..., 3:] / 255 * (placed[..., :3] - ground) * (number not in hidden))
    return [frame.clip(0, 255).astype(np.uint8) for frame in frames]


def write_clips(faces: Sequence[Path], file: Path) -> None:
    """One video with a clip for each `AT_ONCE` of these square face crops."""
    rng, size = np.random.default_rng(0), (COLUMNS * CELL, ROWS * CELL)
    ground = cv2.resize(
        rng.uniform(60, 180, (5, 5, 3)).astype(np.float32), (CELL, CELL), interpolation=cv2.INTER_CUBIC
    )
    empty = np.tile(ground.clip(0, 255).astype(np.uint8), (ROWS, COLUMNS, 1))
    writer = cv2.VideoWriter(str(file), cv2.VideoWriter.fourcc(*"MJPG"), RATE, size)
    for first in range(0, len(faces), AT_ONCE):
        frames = np.tile(empty, (SHOWN + GAP, 1, 1, 1))
        for place, path in enumerate(faces[first : first + AT_ONCE]):
            y, x = CELL * np.array(divmod(place, COLUMNS))
            frames[:SHOWN, y : y + CELL, x : x + CELL] = _cell_frames(
                np.asarray(cv2.imread(str(path))), ground, rng
            )
        for frame in frames:
            writer.write(frame)
    writer.release()


def locate(time: float, box: Sequence[float]) -> tuple[int, float]:
    """Which face is in this box at this time, and the seconds since it came into view."""
    clip, frame = divmod(round(time * RATE), SHOWN + GAP)
    row, column = (int((box[axis] + box[axis + 2]) / 2 // CELL) for axis in (1, 0))
    return clip * AT_ONCE + row * COLUMNS + column, frame / RATE
