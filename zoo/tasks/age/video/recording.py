"""What is kept of a video, and only on request: an annotated copy, and a picture of each track."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np

from zoo.errors import ZooError
from zoo.store.staging import staged
from zoo.tasks.age.labels.groups import COLOURS
from zoo.tasks.age.video.results import TrackedFace
from zoo.vision.files import encode_png
from zoo.vision.video import Frame

CODECS = {".mp4": "mp4v", ".m4v": "mp4v", ".mov": "mp4v", ".mkv": "mp4v", ".avi": "MJPG"}
_WAITING = 8  # frames that the encoder may be behind
_FONT = cv2.FONT_HERSHEY_SIMPLEX


def _draw(pixels: np.ndarray, face: TrackedFace) -> None:
    x0, y0, x1, y1 = map(round, face.box)
    colour, scale = (
        tuple(bytes.fromhex(COLOURS.get(face.group, "#cccccc")[1:])[::-1]),
        len(pixels) / 1800 + 0.2,
    )
    thickness = max(round(1.5 * scale), 1)
    label = f"#{face.track} " + (face.group if face.age is None else f"{face.age:.0f} ({face.group})")
    (width, height), _ = cv2.getTextSize(label, _FONT, scale, thickness)
    base = max(y0, height + 6)
    cv2.rectangle(pixels, (x0, y0), (x1, y1), colour, thickness + 1)
    cv2.rectangle(pixels, (x0, base - height - 6), (x0 + width + 2, base), colour, cv2.FILLED)
    cv2.putText(pixels, label, (x0 + 1, base - 3), _FONT, scale, (0, 0, 0), thickness, cv2.LINE_AA)


@contextmanager
def recording(file: Path, first: Frame) -> Iterator[Callable[[Frame, Sequence[TrackedFace]], None]]:
    """A function that adds a frame, with its faces labelled, to a video. `file` appears at the end."""
    size, written = first.pixels.shape[1::-1], 0
    with staged(file) as stage:
        stage.touch()  # OpenCV would not say why it cannot write
        codec = cv2.VideoWriter.fourcc(*CODECS[file.suffix.lower()])
        writer = cv2.VideoWriter(os.path.abspath(stage), cv2.CAP_FFMPEG, codec, round(first.rate, 2), size)

        def write(frame: Frame, faces: Sequence[TrackedFace]) -> None:
            nonlocal written
            for face in faces:
                _draw(frame.pixels, face)
            pixels = frame.pixels if frame.pixels.shape[1::-1] == size else cv2.resize(frame.pixels, size)
            for _ in range(frame.number + 1 - written):  # a frame stands in for those dropped before it
                writer.write(pixels)
            written = frame.number + 1

        pending: deque[Future[None]] = deque()

        def add(frame: Frame, faces: Sequence[TrackedFace]) -> None:
            pending.append(encoder.submit(write, frame, faces))
            if len(pending) > _WAITING:
                pending.popleft().result()

        try:
            with ThreadPoolExecutor(1) as encoder:
                yield add
        finally:
            writer.release()
        if (
            cv2.VideoCapture(os.path.abspath(stage), cv2.CAP_FFMPEG).get(cv2.CAP_PROP_FRAME_COUNT)
            < written - 1
        ):
            raise ZooError(f"{file} could not be written. Check that the disk has room.")


def store_crop(folder: Path, track: int, crop: np.ndarray) -> None:
    """Write a track's face, for its owner's eyes only."""
    folder.mkdir(0o700, parents=True, exist_ok=True)
    with staged(folder / f"track-{track}.png") as stage:
        stage.touch(0o600)
        stage.write_bytes(encode_png(crop))
