"""Where the detector sees faces in a data set's photos. A training run cuts its own crops around them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from training.accelerated.plan import read_arrays, write_arrays
from zoo.data.examples import Example, fingerprints
from zoo.learning.cache import keyed
from zoo.progress import track
from zoo.vision.decode import image_size
from zoo.vision.detect import THRESHOLDS, Thresholds, detect_faces, dominant_face, prominence

MIN_FACE = 40  # pixels


def sight(
    paths: Sequence[Path], work: Path, thresholds: Thresholds = THRESHOLDS, turns: int = 0
) -> dict[str, np.ndarray]:
    """A row for each face in the photos, after so many quarter turns: `photo`, `landmarks`, `subject`."""
    if not paths:
        return {"photo": np.zeros(0, int), "landmarks": np.zeros((0, 5, 2)), "subject": np.zeros(0, bool)}

    def faces(number: tf.Tensor, path: tf.Tensor) -> dict[str, tf.Tensor]:
        photo = tf.io.decode_image(tf.io.read_file(path), 3, expand_animations=False)
        photo = tf.ensure_shape(tf.image.rot90(photo, turns), [None, None, 3])
        boxes, landmarks, scores = detect_faces(photo, MIN_FACE, thresholds=thresholds)
        subject = tf.range(tf.size(scores)) == dominant_face(prominence(boxes, image_size(photo)))
        return {"photo": tf.fill([tf.size(scores)], number), "landmarks": landmarks, "subject": subject}

    content = fingerprints([Example(path, None) for path in paths])
    if not (file := keyed(work / "sightings.npz", content, thresholds, turns, MIN_FACE)).exists():
        photos = tf.data.Dataset.from_tensor_slices(list(map(str, paths))).enumerate()
        found = photos.map(tf.autograph.experimental.do_not_convert(faces), tf.data.AUTOTUNE)
        rows = list(track(found.as_numpy_iterator(), "Finding faces", len(paths)))
        write_arrays(file, {name: np.concatenate([row[name] for row in rows]) for name in rows[0]})
    return read_arrays(file)


def subjects(
    paths: Sequence[Path], work: Path, thresholds: Thresholds = THRESHOLDS
) -> tuple[np.ndarray, np.ndarray]:
    """The landmarks (n, 5, 2) of the face that each photo is of, and whether there is one."""
    faces, landmarks = sight(paths, work, thresholds), np.full((len(paths), 5, 2), np.nan, np.float32)
    landmarks[faces["photo"][faces["subject"]]] = faces["landmarks"][faces["subject"]]
    return landmarks, ~np.isnan(landmarks[:, 0, 0])
