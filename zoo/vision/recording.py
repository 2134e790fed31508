"""What is kept of a video, and only on request: an annotated copy, and a picture of each track."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from zoo.errors import ZooError
from zoo.store.staging import staged
from zoo.vision.captions import Caption, draw_caption
from zoo.vision.files import encode_png

if TYPE_CHECKING:
    from zoo.vision.video_decoder import Frame

CODECS = {".mp4": "mp4v", ".m4v": "mp4v", ".mov": "mp4v", ".mkv": "mp4v", ".avi": "MJPG"}
_WAITING = 8  # frames that the encoder may be behind


@contextmanager
def recording(file: Path, first: "Frame") -> Iterator[Callable[["Frame", Sequence[Caption]], None]]:
    """A function that adds a frame, with its faces labelled, to a video. `file` appears at the end."""
    size, written = first.pixels.shape[1::-1], 0
    with staged(file) as stage:
        stage.touch()  # OpenCV would not say why it cannot write
        codec = cv2.VideoWriter.fourcc(*CODECS[file.suffix.lower()])
        writer = cv2.VideoWriter(os.path.abspath(stage), cv2.CAP_FFMPEG, codec, round(first.rate, 2), size)

        def write(frame: "Frame", captions: Sequence[Caption]) -> None:
            nonlocal written
            for caption in captions:
                draw_caption(frame.pixels, caption)
            pixels = cv2.cvtColor(cv2.resize(frame.pixels, size), cv2.COLOR_RGB2BGR)
            for _ in range(frame.number + 1 - written):  # a frame stands in for those dropped before it
                writer.write(pixels)
            written = frame.number + 1

        pending: deque[Future[None]] = deque()

        def add(frame: "Frame", captions: Sequence[Caption]) -> None:
            pending.append(encoder.submit(write, frame, captions))
            if len(pending) > _WAITING:
                pending.popleft().result()

        try:
            with ThreadPoolExecutor(1) as encoder:
                yield add
            for future in pending:
                future.result()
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
