"""Our detector beside the paper's Haar cascade: faces found, false detections and speed."""

from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike
from PIL import Image
from sklearn.datasets import load_sample_images

from benchmarks.timing import Comparison, beside, each, medians
from zoo.vision.detect import detect_faces
from zoo.vision.frame_search import FRAME
from zoo.vision.haar import haar_boxes


def _pixels(folder: Path, pattern: str, count: int) -> list[np.ndarray]:
    files = sorted(folder.glob(pattern))
    return [np.asarray(Image.open(file).convert("RGB")) for file in files[:: len(files) // count][:count]]


def is_inside(point: ArrayLike, boxes: np.ndarray) -> bool:
    """Whether any of the boxes holds the point."""
    return bool(np.any(np.all((boxes[:, :2] < np.array(point)) & (np.array(point) < boxes[:, 2:]), axis=1)))


def run(arguments: Namespace) -> Iterator[Comparison]:
    """Both work from pixels. The scenery is scikit-learn's two sample photos, turned and mirrored."""
    graph = tf.function(detect_faces, [FRAME], autograph=False)
    detectors: list[Callable[[np.ndarray], np.ndarray]] = [
        lambda photo: graph(photo).boxes.numpy(),
        haar_boxes,
    ]
    lfw = _pixels(arguments.data / "lfw", "*/*.jpg", 500)
    small = [np.asarray(Image.fromarray(photo).resize((75, 75), Image.Resampling.BOX)) for photo in lfw]
    faces = {
        "LFW photos": lfw,
        "of those at 30% size": small,
        "UTKFace crops": _pixels(arguments.data / "utkface", "*.jpg", 500),
    }
    for name, photos in faces.items():
        ours, theirs = (
            np.mean([is_inside([len(p) / 2] * 2, detect(p)) for p in photos]) for detect in detectors
        )
        yield (
            f"central face found, {len(photos)} {name}",
            f"{ours:.1%}",
            f"Haar: {theirs:.1%}",
            f"{100 * (ours - theirs):+.1f} points",
        )

    scenery = [
        np.rot90(p[:, ::way], turns)
        for p in load_sample_images().images
        for way in (1, -1)
        for turns in range(4)
    ]
    for name, photos in {
        "views of scenery": scenery,
        "chest films": _pixels(arguments.data / "tb", "*/images/*", 100),
    }.items():
        counts = [sum(len(detect(photo)) for photo in photos) for detect in detectors]
        yield (
            f"false detections in {len(photos)} {name}",
            str(counts[0]),
            f"Haar: {counts[1]}",
            f"{counts[0] - counts[1]:+}",
        )

    family = np.asarray(Image.open(arguments.data / "samples/family.jpg"))
    for name, photos in {"an LFW photo": lfw[:30], "family.jpg": [family]}.items():
        times = medians(*(partial(each, detect, photos) for detect in detectors), repeats=5)
        yield beside(f"detect faces in {name}", times[0] / len(photos), "Haar", times[1] / len(photos))
