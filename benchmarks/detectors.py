"""YuNet beside MTCNN: faces found, pets taken for faces, the accuracy of the models behind them, and time.

DATA also needs `fairface/`, `samples/crowd.jpg`, and photos of cats and dogs in `negatives/pets/`.
"""

from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

import zoo
from benchmarks.timing import Comparison, beside, each, medians
from training.face.lfw import Lfw
from training.face.people import fairface
from zoo.data.examples import Example, read_examples
from zoo.metrics.evaluation import answers
from zoo.tasks.age.data import find_examples
from zoo.tasks.face.data import Pairs
from zoo.tasks.face.evaluate import right_at
from zoo.vision.faces import Detector, Framing, detect
from zoo.vision.files import decode_pixels

DETECTORS: tuple[Detector, ...] = ("yunet", "mtcnn")
AGE_PHOTOS = 400


def _row(what: str, yunet: str, mtcnn: str) -> Comparison:
    return what, f"YuNet: {yunet}", f"MTCNN: {mtcnn}", ""


def _pixels(files: list[Path]) -> list[np.ndarray]:
    photos = (decode_pixels(file.read_bytes()) for file in files)
    return [photo if photo.ndim == 3 else np.dstack([photo] * 3) for photo in photos]


def _detectors() -> list:
    signature = [tf.TensorSpec([None, None, 3], tf.uint8)]
    framings = (Framing((), 0, 40, name) for name in DETECTORS)
    return [tf.function(partial(detect, framing=framing), signature, autograph=False) for framing in framings]


def times(data: Path) -> Iterator[Comparison]:
    """From pixels to landmarks, for faces of 40 px or more."""
    detectors = _detectors()
    photos = {name: [data / "samples" / name] for name in ("family.jpg", "crowd.jpg")}
    for name, files in {"an LFW photo": sorted((data / "lfw").glob("*/*.jpg"))[::1000], **photos}.items():
        pixels = _pixels(files)
        ours, theirs = medians(*(partial(each, detector, pixels) for detector in detectors), repeats=3)
        yield beside(f"detect faces in {name} with YuNet", ours / len(files), "MTCNN", theirs / len(files))
        if name in photos:
            yield _row(f"faces found in {name}", *(str(len(find(pixels[0]).boxes)) for find in detectors))


def _found(data: Path) -> Iterator[Comparison]:
    detectors = _detectors()
    sets = {
        "FairFace test crops": fairface(data / "fairface", "test", 30, 30).paths,
        "photos of pets": sorted((data / "negatives/pets").iterdir()),
    }
    for name, files in sets.items():
        pixels = _pixels(files)
        shares = (np.mean([len(faces.boxes) > 0 for faces in each(find, pixels)]) for find in detectors)
        yield _row(f"of {len(files)} {name}, those with a face found", *(f"{share:.1%}" for share in shares))


def _verification(data: Path) -> Iterator[Comparison]:
    lfw, infants = Lfw.read(data / "lfw", data, quick=False), fairface(data / "fairface", "test", 0, 200)
    listed = lfw.pairs_of(lfw.last_fold)
    within = np.argwhere(np.triu(infants.groups[:, None] == infants.groups, 1))
    photos = [*lfw.photos, *(Example(path, None) for path in infants.paths)]
    pairs = Pairs(
        np.r_[listed.rows, len(lfw.photos) + within], np.r_[listed.same, np.zeros(len(within), bool)]
    )
    columns = []
    for name in DETECTORS:
        model: Any = zoo.load("face-embed", detector=name)
        scores, children = np.split(model.judge(photos, pairs), [len(listed.same)])
        right = right_at(listed.same, scores, model.manifest.threshold)
        accepted = children[~np.isnan(children)] >= model.manifest.threshold
        columns.append([right[listed.same].mean(), 1 - right[~listed.same].mean(), accepted.mean()])
    names = ("true accepts on LFW fold 10", "false accepts there", "false accepts among FairFace's children")
    for what, values in zip(names, zip(*columns, strict=True), strict=True):
        yield _row(f"face-embed: {what}", *(f"{value:.1%}" for value in values))


def _ages(data: Path) -> Iterator[Comparison]:
    models = [zoo.load("age-fast", detector=name) for name in DETECTORS]
    photos = read_examples(data / "utkface", find_examples)
    files = np.array([photo.path for photo in photos])[~models[0].has_seen(photos)]
    files = files[:: len(files) // AGE_PHOTOS][:AGE_PHOTOS].tolist()
    truth, cells = np.array([int(file.name.split("_")[0]) for file in files]), []
    for model in models:
        ages = np.array([r.faces[r.dominant_face].age if r else np.nan for r in answers(model, files)])
        cells.append(f"{np.nanmean(np.abs(ages - truth)):.2f} years, {np.isnan(ages).sum()} refused")
    yield _row(f"age-fast: mean error on {len(files)} unseen UTKFace photos", *cells)


def run(arguments: Namespace) -> Iterator[Comparison]:
    """The times first."""
    for part in (times, _found, _verification, _ages):
        yield from part(arguments.data)
