"""Whether pooling a track's looks names more strangers than a photo does.

    python -m benchmarks.naming --data DATA [--model face-sface]

We have no labelled video, so LFW photos are made to sway, zoom, blur and flicker for three seconds each, with
a cut between two people. Every fourth person is enrolled, from other photos. One frame of each second is also
given to `predict` as a photo. The gallery runs at a lenient rate, so that there are enough errors to compare.
For the stricter rates, a name counts only where its score reaches their threshold.
"""

import argparse
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

import zoo
from zoo.metrics.intervals import share
from zoo.store.card import table
from zoo.vision.watching import FrameResult

RATE, SECONDS, SIDE = 10, 3, 200
FRAMES = RATE * SECONDS
RATES = 0.01, 0.1, 0.5
ENROLLED, KNOWN, STRANGERS = 300, 100, 300


def _shot(photo: Path, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """BGR frames in which a photo drifts between sharp and blurred, near and far, and upright and tilted."""
    pixels, phases = np.asarray(cv2.imread(str(photo))), rng.uniform(0, 2 * np.pi, 6)
    for number in range(FRAMES):
        tilt, zoom, blur, light, x, y = np.sin(
            phases + number / RATE * np.array([2, 1.1, 2.7, 1.7, 1.3, 1.9])
        )
        matrix = cv2.getRotationMatrix2D((125, 125), 10 * tilt, 0.75 + 0.15 * zoom)
        matrix[:, 2] += SIDE / 2 - 125 + 10 * np.array([x, y])
        frame = cv2.warpAffine(pixels, matrix, (SIDE, SIDE), borderMode=cv2.BORDER_REPLICATE)
        frame = cv2.GaussianBlur(frame, (0, 0), 1.1 + 0.8 * blur) * (0.9 + 0.2 * light)
        yield (frame + 4 * rng.standard_normal(frame.shape, np.float32)).clip(0, 255).astype(np.uint8)


def _film(photos: Sequence[Path], file: Path) -> list[np.ndarray]:
    """Write the video, and return one RGB frame of each second."""
    writer = cv2.VideoWriter(str(file), cv2.VideoWriter.fourcc(*"MJPG"), RATE, (SIDE, SIDE))
    rng, stills = np.random.default_rng(0), []
    for number, frame in enumerate(frame for photo in photos for frame in _shot(photo, rng)):
        writer.write(frame)
        if number % RATE == RATE // 2:
            stills.append(frame[..., ::-1])
    writer.release()
    return stills


def _central(results: Iterable[Any], each: int) -> tuple[np.ndarray, np.ndarray]:
    """The name and the score of the named face in the middle of each picture, as (people, each)."""
    named = []
    for result in results:
        central = (f for f in result.faces if f.identity and max(f.box[:2]) < SIDE / 2 < min(f.box[2:]))
        named.append(next(((face.identity, face.score) for face in central), ("", -np.inf)))
    names, scores = zip(*named, strict=True)
    return np.reshape(names, (-1, each)), np.reshape(scores, (-1, each))


def _figures(names: np.ndarray, truth: np.ndarray, in_any: bool) -> Iterator[str]:
    """The shares of known people who get their name, and of strangers who get any."""
    for hits in ((names == truth[:, None])[truth != ""], (names != "")[truth == ""]):
        counted = hits.max(axis=1, keepdims=True) if in_any else hits
        yield share("", counted.ravel(), groups=np.indices(counted.shape)[0].ravel())[0].text()


def main() -> None:
    """Print the table of docs/video.md."""
    options = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    options.add_argument("--data", type=Path, default=os.environ.get("ZOO_DATA"))
    options.add_argument("--model", default="face-sface")
    arguments = options.parse_args()
    everyone = [sorted(folder.glob("*.jpg")) for folder in sorted((arguments.data / "lfw").glob("*/"))]
    everyone = [everyone[n] for n in np.random.default_rng(0).permutation(len(everyone))]
    staff = [photos for photos in everyone if len(photos) >= 3][:ENROLLED]
    others = iter(photos for photos in everyone if photos and photos not in staff)
    cast = [staff[n // 4] if n % 4 == 0 else next(others) for n in range(KNOWN + STRANGERS)]
    truth = np.array([photos[0].parent.name if photos in staff else "" for photos in cast])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        listed = "".join(f"{photo.resolve()},{photo.parent.name}\n" for own in staff for photo in own[1:3])
        (folder / "staff.csv").write_text(f"path,person\n{listed}")
        model: Any = zoo.load(arguments.model)
        model.enroll(folder / "staff.csv").save(folder / "staff")
        stills = _film([photos[0] for photos in cast], folder / "clip.avi")
        galleries: dict[float, Any] = {r: zoo.load(folder / "staff", false_alarm_rate=r) for r in RATES}
        lenient = galleries[max(RATES)]
        frames = (result for result in lenient.watch(folder / "clip.avi") if isinstance(result, FrameResult))
        answers = {
            "a frame as a photo": _central(lenient.predict(stills), SECONDS),
            "a track, in any frame": _central(frames, FRAMES),
        }
    rows = []
    for rate, gallery in galleries.items():
        for what, (names, scores) in answers.items():
            passed = np.where(scores >= gallery.stranger_threshold, names, "")
            rows.append([f"{rate:.0%}", what, *_figures(passed, truth, in_any="track" in what)])
    print(table(("false-alarm rate", "judged", "known people named", "strangers named"), rows))


if __name__ == "__main__":
    main()
