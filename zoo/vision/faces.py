"""From a batch of encoded photos to aligned face crops: the front half of every face model."""

from collections.abc import Callable
from functools import cache
from typing import Literal, NamedTuple

import tensorflow as tf

from zoo.ops.batches import map_concat, pad_rows
from zoo.ops.refusals import first_refusal
from zoo.vision import yunet, yunet_search
from zoo.vision.align import Template, align_faces
from zoo.vision.decode import decode_photo, image_size
from zoo.vision.detect import (
    MIN_FACE,
    Faces,
    correct_boxes,
    detect_faces,
    detect_with_second_look,
    dominant_face,
    find_landmarks,
    prominence,
)
from zoo.vision.header import read_header

Detector = Literal["mtcnn", "yunet"]


class Framing(NamedTuple):
    """How a model wants its faces: where the points go, the crop's side, the smallest face, the detector."""

    template: Template
    side: int
    min_face: int = MIN_FACE
    detector: Detector = "mtcnn"
    second_look: bool = False  # MTCNN's, for a model that checks what it is given


class FaceBatch(NamedTuple):
    """The faces of n photos, m in all, in the photos' order."""

    status: tf.Tensor  # (n,)
    counts: tf.Tensor  # (n,)
    prominence: tf.Tensor  # (m,)
    boxes: tf.Tensor  # (m, 4)
    crops: tf.Tensor  # (m, side, side, 3), uint8

    @property
    def dominant(self) -> tf.Tensor:
        """For each photo, the index among its faces of the one that it is of, or -1."""
        return dominant_face(tf.ensure_shape(pad_rows(self.prominence, self.counts), [None, None]))

    def only(self, kept: tf.Tensor) -> "FaceBatch":
        """Without the faces that are not `kept` (m,)."""
        photos = tf.size(self.counts)
        counts = tf.math.unsorted_segment_sum(
            tf.cast(kept, tf.int32), tf.repeat(tf.range(photos), self.counts), photos
        )
        return FaceBatch(self.status, counts, *(values[kept] for values in self[2:]))


def load_detector(framing: Framing) -> None:
    """Fetch the detector's weights now, so that a missing file stops the work before it starts."""
    if framing.detector == "yunet":
        yunet.published_yunet()


def detect(photo: tf.Tensor, framing: Framing) -> Faces:
    """The faces that the framing's detector finds in an upright uint8 RGB photo (height, width, 3)."""
    if framing.detector == "yunet":
        return yunet_search.detect_faces(photo, framing.min_face)
    return (detect_with_second_look if framing.second_look else detect_faces)(photo, framing.min_face)


def landmarks_in(photo: tf.Tensor, boxes: tf.Tensor, framing: Framing) -> tf.Tensor:
    """The five points (n, 5, 2) of the faces whose rough boxes (n, 4) are known."""
    if framing.detector == "yunet":
        return yunet_search.look_closely(photo, boxes).landmarks
    return find_landmarks(photo, correct_boxes(photo, boxes)[0])


def find_faces(image_bytes: tf.Tensor, framing: Framing, found: tf.Tensor | None = None) -> FaceBatch:
    """Decode each photo, find its faces and align them. A refused photo has no faces.

    `found` are the boxes (photos, faces, 4) of another detector, to take in place of ours.
    """
    return _traced(framing)(image_bytes) if found is None else _find(image_bytes, framing, found)


@cache
def _traced(framing: Framing) -> Callable[[tf.Tensor], FaceBatch]:
    """Tracing the detector is slow, so all the graphs of one framing share it."""
    signature = [tf.TensorSpec([None], tf.string)]
    return tf.function(lambda image_bytes: _find(image_bytes, framing, None), signature, autograph=False)


def _find(image_bytes: tf.Tensor, framing: Framing, found: tf.Tensor | None) -> FaceBatch:
    template, side = framing.template, framing.side
    no_faces = tf.zeros([0]), tf.zeros([0, 4]), tf.zeros([0, side, side, 3], tf.uint8)

    def row(i: tf.Tensor) -> FaceBatch:
        data = image_bytes[i]
        header = read_header(data)

        def search() -> tuple[tf.Tensor, ...]:
            photo = decode_photo(data, header)
            if found is None:
                boxes, landmarks, _ = detect(photo, framing)
            else:
                boxes, landmarks = found[i], landmarks_in(photo, found[i], framing)
            crops = align_faces(photo, landmarks, template, side)
            return prominence(boxes, image_size(photo)), boxes, crops

        faces = tf.cond(header.status == "ok", search, lambda: no_faces)
        return FaceBatch(header.status[None], tf.shape(faces[0]), *faces)

    empty = FaceBatch(tf.zeros([0], tf.string), tf.zeros([0], tf.int32), *no_faces)
    return map_concat(row, tf.size(image_bytes), empty)


def subject_faces(faces: FaceBatch) -> dict[str, tf.Tensor]:
    """The face that each photo is of: a `status`, its crop as `inputs`, and its `box`."""
    dominant = faces.dominant
    status = first_refusal(
        (faces.status != "ok", faces.status),
        (faces.counts == 0, "no face was found"),
        (dominant < 0, "there are several faces, and none is clearly the subject"),
    )
    crops, boxes = (
        tf.gather(pad_rows(values, faces.counts), tf.maximum(dominant, 0), batch_dims=1)
        for values in (faces.crops, faces.boxes)
    )
    return {"status": status, "inputs": crops, "box": boxes}
