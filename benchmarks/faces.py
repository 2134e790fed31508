"""Detection beside the `mtcnn` package, detection and embedding beside dlib, and a large gallery."""

import subprocess
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import tensorflow as tf
from PIL import Image

import zoo
from benchmarks.haar import is_inside
from benchmarks.timing import Comparison, beside, each, medians
from zoo.gallery.store import Gallery
from zoo.vision.detect import detect_faces

_DLIB = """
import statistics, sys, time, face_recognition as f
def once(path):
    start = time.perf_counter()
    f.face_encodings(f.load_image_file(path))
    return time.perf_counter() - start
print(1000 * statistics.median([sum(map(once, sys.argv[1:])) for _ in range(4)][1:]))
"""


def run(arguments: Namespace) -> Iterator[Comparison]:
    """Photos are read from the file for dlib's rows and from pixels for the detector's."""
    from mtcnn import MTCNN

    data: Path = arguments.data
    photos = {
        "an LFW photo": sorted((data / "lfw").glob("*/*.jpg"))[::500],
        "family.jpg": [data / "samples/family.jpg"] * 3,
    }
    detect = tf.function(detect_faces, [tf.TensorSpec([None, None, 3], tf.uint8)], autograph=False)
    package, model = MTCNN(), zoo.load("face-embed")
    for name, files in photos.items():
        pixels = [np.asarray(Image.open(file)) for file in files]
        ours, theirs = medians(
            partial(each, detect, pixels), partial(each, package.detect_faces, pixels), repeats=5
        )
        yield beside(
            f"detect faces of 20 px or more in {name}", ours / len(files), "mtcnn", theirs / len(files)
        )
        found = [(detect(photo).boxes.numpy(), package.detect_faces(photo)) for photo in pixels]
        shared = sum(is_inside(face["keypoints"]["nose"], boxes) for boxes, faces in found for face in faces)
        counts = [sum(map(len, side)) for side in zip(*found, strict=True)]
        yield f"faces found in {len(files)} such", str(counts[0]), f"mtcnn: {counts[1]}", f"{shared} the same"
        if arguments.dlib_python:
            ours, together = medians(
                partial(each, model.predict, files), partial(model.predict, files), repeats=5
            )
            theirs = float(
                subprocess.check_output([arguments.dlib_python, "-W", "ignore", "-c", _DLIB, *files])
            )
            yield beside(
                f"detect and embed {name}", ours / len(files), "face_recognition", theirs / len(files)
            )
            yield beside(
                f"the same, one of {len(files)} in one call",
                together / len(files),
                "face_recognition",
                theirs / len(files),
            )

    rng, models = np.random.default_rng(0), []
    for count in (100_000, 1):
        templates = rng.standard_normal((count, model.network.output_shape[1]), np.float32)
        gallery = Gallery([str(n) for n in range(count)], templates, np.arange(count, dtype=np.uint64))
        models.append(type(model)(model.manifest, model.files | gallery.pack()))
    large, small = medians(*(partial(one.predict, photos["an LFW photo"][0]) for one in models), repeats=30)
    yield (
        "name a face among 100,000 people",
        f"{large:.1f} ms",
        f"among one: {small:.1f} ms",
        f"{large - small:.1f} ms longer",
    )
