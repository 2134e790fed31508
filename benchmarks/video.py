"""Ten minutes of 720p video with five faces in view."""

import subprocess
import tempfile
import time
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from benchmarks.timing import Comparison, growth, megabytes, zoo_command

RATE, MINUTES = 25, 10


def _write_clip(data: Path, file: Path, minutes: float) -> None:
    """LFW faces of about 60 px walk through five lanes, over a photo of scenery."""
    from sklearn.datasets import load_sample_image

    scenery = cv2.resize(load_sample_image("china.jpg")[..., ::-1], (1280, 720))
    photos = sorted((data / "lfw").glob("*/*_0001.jpg"))
    heads = [
        cv2.resize(np.asarray(cv2.imread(str(photo)))[25:225, 50:200], (105, 140)) for photo in photos[:500]
    ]
    writer = cv2.VideoWriter(str(file), cv2.VideoWriter.fourcc(*"mp4v"), RATE, (1280, 720))
    for number in range(round(minutes * 60 * RATE)):
        frame = scenery.copy()
        for lane in range(5):
            walker, x = divmod((4 + lane) * number + 230 * lane, 1280 - 105)
            frame[144 * lane : 144 * lane + 140, x : x + 105] = heads[(5 * walker + lane) % len(heads)]
        writer.write(frame)
    writer.release()


def _watch(clip: Path, *options: object) -> tuple[float, list[float]]:
    """Frames a second from the first frame on, and the memory after each minute."""
    frames, times, memory = 0, [0.0, 0.0], []
    with subprocess.Popen(
        zoo_command("predict", "age-fast", clip, "--json", *options), stdout=subprocess.PIPE
    ) as process:
        for _ in (line for line in process.stdout or () if b'"frame"' in line):
            times[frames > 0], frames = time.perf_counter(), frames + 1
            if frames % (60 * RATE) == 60 * RATE - 50:
                memory.append(megabytes(process.pid))
    return frames / (times[1] - times[0]), memory


def run(arguments: Namespace) -> Iterator[Comparison]:
    """The peer is the video's own clock."""
    with tempfile.TemporaryDirectory() as folder:
        clip = Path(folder, "clip.mp4")
        for minutes, options in ((1, ("--out", folder)), (MINUTES, ())):
            _write_clip(arguments.data, clip, minutes)
            rate, memory = _watch(clip, *options)
            what = "720p video, five faces" + ", with --out" * bool(options)
            yield (
                what,
                f"{rate:.0f} frames a second",
                f"real time: {RATE}",
                f"{rate / RATE:.1f} times as fast",
            )
    yield growth(f"its memory after {MINUTES} minutes", memory[-1], "after one", memory[0])
