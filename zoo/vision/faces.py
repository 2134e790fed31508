"""From a batch of encoded photos to aligned face crops: the front half of every face model."""

from typing import NamedTuple

import tensorflow as tf

from zoo.ops.batches import map_concat
from zoo.vision.align import Template, align_faces
from zoo.vision.decode import decode_photo, image_size
from zoo.vision.detect import detect_faces, dominant_face
from zoo.vision.header import read_header


class FaceBatch(NamedTuple):
    """The faces of n photos, m in all, in the photos' order."""

    status: tf.Tensor  # (n,)
    counts: tf.Tensor  # (n,)
    dominant: tf.Tensor  # (n,): an index among that photo's faces, or -1
    boxes: tf.Tensor  # (m, 4)
    crops: tf.Tensor  # (m, side, side, 3), uint8


def find_faces(image_bytes: tf.Tensor, template: Template, side: int) -> FaceBatch:
    """Decode each photo, find its faces and align them. A refused photo has no faces."""
    no_faces = tf.zeros([0, 4]), tf.zeros([0, side, side, 3], tf.uint8)

    def row(i: tf.Tensor) -> FaceBatch:
        data = image_bytes[i]
        header = read_header(data)

        def search() -> tuple[tf.Tensor, ...]:
            photo = decode_photo(data, header)
            faces = detect_faces(photo)
            crops = align_faces(photo, faces.landmarks, template, side)
            return dominant_face(faces.boxes, image_size(photo)), faces.boxes, crops

        dominant, boxes, crops = tf.cond(header.status == "ok", search, lambda: (-1, *no_faces))
        return FaceBatch(header.status[None], tf.shape(boxes)[:1], dominant[None], boxes, crops)

    none = tf.zeros([0], tf.int32)
    empty = FaceBatch(tf.zeros([0], tf.string), none, none, *no_faces)
    return map_concat(row, tf.size(image_bytes), empty)
