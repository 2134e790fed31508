"""The process that decodes a video for `zoo.vision.video`: frames on stdout, FFmpeg's complaints on stderr.

python video_decoder.py file|camera SOURCE
"""

import itertools
import os
import struct
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator

import cv2
import numpy as np

HEADER = struct.Struct("<qddii")  # frame number, seconds, frames a second, height, width; BGR bytes follow
SKIPPED = "frames are missing"
_TRIES = 100  # reads in a row that must fail before the video counts as ended

Frame = tuple[int, float, np.ndarray]


def _pictures(capture: cv2.VideoCapture) -> Iterator[np.ndarray]:
    failures = 0
    while failures < _TRIES:
        done, picture = capture.read()
        if done:
            if failures:
                print(SKIPPED, file=sys.stderr)
            yield picture
        failures = 0 if done else failures + 1


def _recorded(capture: cv2.VideoCapture, rate: float, counted: bool) -> Iterator[Frame]:
    last = -1 / rate
    for number, picture in enumerate(_pictures(capture)):
        stamp = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
        last = stamp if stamp > last else last + 1 / rate  # some containers have no time for some frames
        yield number, last, picture
    if counted and last * rate + 3 < capture.get(cv2.CAP_PROP_FRAME_COUNT):
        print(SKIPPED, file=sys.stderr)


def _live(capture: cv2.VideoCapture) -> Iterator[Frame]:
    """The newest frame each time, so that a slow reader drops frames and does not fall behind."""
    newest: deque[Frame | None] = deque(maxlen=1)
    arrived = threading.Semaphore(0)

    def grab() -> None:
        start = time.monotonic()
        for number in itertools.count():
            done, picture = capture.read()
            newest.append((number, time.monotonic() - start, picture) if done else None)
            arrived.release()
            if not done:
                return

    threading.Thread(target=grab, daemon=True).start()
    while arrived.acquire():
        if newest:
            if (frame := newest.pop()) is None:
                return
            yield frame


def main(kind: str, source: str) -> None:
    """Write every frame."""
    out = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # OpenCV prints FFmpeg's log on stdout
    device = kind == "camera" and source.isdigit()
    capture = cv2.VideoCapture(int(source)) if device else cv2.VideoCapture(source, cv2.CAP_FFMPEG)
    capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
    rate = capture.get(cv2.CAP_PROP_FPS)
    rate = rate if 0.01 <= rate <= 500 else 25.0
    if kind == "camera":
        frames = _live(capture)
    else:
        with open(source, "rb") as file:
            # Only AVI's count is exact. Others count sound, or frames that an edit has hidden.
            frames = _recorded(capture, rate, counted=file.read(4) == b"RIFF")
    for number, seconds, picture in frames:
        out.write(HEADER.pack(number, seconds, rate, *picture.shape[:2]))
        out.write(np.ascontiguousarray(picture).data)
        out.flush()


if __name__ == "__main__":
    main(*sys.argv[1:])
