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


def _write_clip(data: Path, file: Path, minutes: float, pan: int = 0) -> None:
    """LFW faces of about 60 px walk through five lanes, over scenery that moves by `pan` pixels a frame."""
    from sklearn.datasets import load_sample_image

    scenery = cv2.resize(load_sample_image("china.jpg")[..., ::-1], (1280, 720))
    photos = sorted((data / "lfw").glob("*/*_0001.jpg"))
    heads = [
        cv2.resize(np.asarray(cv2.imread(str(photo)))[25:225, 50:200], (105, 140)) for photo in photos[:500]
    ]
    writer = cv2.VideoWriter(str(file), cv2.VideoWriter.fourcc(*"mp4v"), RATE, (1280, 720))
    for number in range(round(minutes * 60 * RATE)):
        frame = np.roll(scenery, pan * number, 1)
        for lane in range(5):
            walker, x = divmod((4 + lane) * number + 230 * lane, 1280 - 105)
            frame[144 * lane : 144 * lane + 140, x : x + 105] = heads[(5 * walker + lane) % len(heads)]
        writer.write(frame)
    writer.release()


def _watch(model: object, clip: Path, *options: object) -> tuple[float, list[float]]:
    """Frames a second from the first frame on, and the memory after each minute."""
    frames, times, memory = 0, [0.0, 0.0], []
    with subprocess.Popen(
        zoo_command("predict", model, clip, "--json", *options), stdout=subprocess.PIPE
    ) as process:
        for _ in (line for line in process.stdout or () if b'"frame"' in line):
            times[frames > 0], frames = time.perf_counter(), frames + 1
            if frames % (60 * RATE) == 60 * RATE - 50:
                memory.append(megabytes(process.pid))
    return frames / (times[1] - times[0]), memory


def _row(what: str, rate: float) -> Comparison:
    ratio = f"{rate / RATE:.1f} times as fast"
    return f"720p video, five faces{what}", f"{rate:.0f} frames a second", f"real time: {RATE}", ratio


def _gallery(data: Path, folder: Path) -> Path:
    """A face-sface gallery of every second walker."""
    photos = sorted((data / "lfw").glob("*/*_0001.jpg"))[:100:2]
    table = folder / "staff.csv"
    table.write_text(
        "path,person\n" + "".join(f"{photo.resolve()},{photo.parent.name}\n" for photo in photos)
    )
    subprocess.run(
        zoo_command("enroll", "face-sface", table, "--out", folder / "staff"), capture_output=True, check=True
    )
    return folder / "staff"


def run(arguments: Namespace) -> Iterator[Comparison]:
    """The peer is the video's own clock."""
    with tempfile.TemporaryDirectory() as folder:
        clip = Path(folder, "clip.mp4")
        _write_clip(arguments.data, clip, 1, pan=3)
        yield _row(", a moving camera", _watch("age-fast", clip)[0])
        _write_clip(arguments.data, clip, 1)
        yield _row(", with --out", _watch("age-fast", clip, "--out", folder)[0])
        yield _row(", with --detector yunet", _watch("age-fast", clip, "--detector", "yunet")[0])
        yield _row(", named by face-sface", _watch(_gallery(arguments.data, Path(folder)), clip)[0])
        _write_clip(arguments.data, clip, MINUTES)
        rate, memory = _watch("age-fast", clip)
    yield _row("", rate)
    yield growth(f"its memory after {MINUTES} minutes", memory[-1], "after one", memory[0])
