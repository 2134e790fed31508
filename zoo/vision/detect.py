"""Face detection: the MTCNN cascade, in TensorFlow ops."""

from typing import NamedTuple

import tensorflow as tf

from zoo.ops.batches import in_chunks
from zoo.vision import mtcnn
from zoo.vision.decode import image_size

MIN_FACE = 20  # pixels of the working image
WORKING_PIXELS = 2_500_000  # a larger photo is searched at this size; 1080p is below it
PYRAMID_STEP = 0.709
Thresholds = tuple[float, float, float]  # one for each of the cascade's networks
THRESHOLDS = (0.6, 0.7, 0.8)
LENIENT = (0.4, 0.05, 0.05)  # finds most profiles too, and much that is no face
_WINDOW = 12
_MARGIN = 2  # grey pixels around each level, so that a face which fills the frame fits a window
_MAX_CANDIDATES = 8000


class Faces(NamedTuple):
    """Faces from left to right, in pixels."""

    boxes: tf.Tensor  # (n, 4): x0, y0, x1, y1, inside the image
    landmarks: tf.Tensor  # (n, 5, 2): eyes, nose, mouth corners, as x, y
    scores: tf.Tensor  # (n,)


def shrink(image: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """The image as floats, averaged down to `size` (width, height)."""
    return tf.image.resize(image, tf.maximum(tf.cast(tf.round(size[::-1]), tf.int32), 1), "area")


def _scaled(pixels: tf.Tensor) -> tf.Tensor:
    return (pixels - 127.5) / 128


def extent(boxes: tf.Tensor) -> tf.Tensor:
    """Each box's width and height."""
    return boxes[:, 2:] - boxes[:, :2]


def _shift(boxes: tf.Tensor, offsets: tf.Tensor) -> tf.Tensor:
    return boxes + offsets * tf.tile(extent(boxes), [1, 2])


def _square(boxes: tf.Tensor) -> tf.Tensor:
    centre = (boxes[:, :2] + boxes[:, 2:]) / 2
    half = tf.reduce_max(extent(boxes), axis=1, keepdims=True) / 2
    return tf.concat([centre - half, centre + half], axis=1)


def _best(boxes: tf.Tensor, scores: tf.Tensor, overlap: float, least: float = 0.0) -> tf.Tensor:
    return tf.image.non_max_suppression(boxes, scores, _MAX_CANDIDATES, overlap, least)


def cut_patches(image: tf.Tensor, boxes: tf.Tensor, side: int) -> tf.Tensor:
    """The pixels in each box, as floats of shape (n, side, side, 3). Past the image's edge they are 0."""
    # crop_and_resize runs from the first pixel's centre to the last one's.
    inset = extent(boxes) / (2 * side)
    centres = boxes + tf.concat([inset, -inset], axis=1) - 0.5
    x0, y0, x1, y1 = tf.unstack(centres / tf.tile(tf.maximum(image_size(image) - 1, 1), [2]), 4, axis=1)
    corners = tf.stack([y0, x0, y1, x1], axis=1)
    return tf.image.crop_and_resize(image[None], corners, tf.zeros_like(x0, tf.int32), [side, side])


def _refine(image: tf.Tensor, boxes: tf.Tensor) -> tuple[tf.Tensor, ...]:
    # Chunks stay in the processor's cache, and two run at once.
    empty = tf.zeros([0, 4]), tf.zeros([0])
    return in_chunks(lambda some: mtcnn.refine(cut_patches(image, some, 24)), boxes, 64, empty)


def _locate(image: tf.Tensor, boxes: tf.Tensor) -> tuple[tf.Tensor, ...]:
    """The last network, on a scaled image or on a uint8 photo."""

    def chunk(some: tf.Tensor) -> tuple[tf.Tensor, ...]:
        patches = cut_patches(image, some, 48)
        return mtcnn.locate(_scaled(patches) if image.dtype == tf.uint8 else patches)

    return in_chunks(chunk, boxes, 16, (tf.zeros([0, 4]), tf.zeros([0, 10]), tf.zeros([0])))


def _candidates(image: tf.Tensor, min_face: int, threshold: float) -> tf.Tensor:
    """Square boxes that the first network proposes, over all levels of the pyramid."""

    def search(level: tf.Tensor, found: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        offsets, scores = mtcnn.propose(tf.pad(level, [[_MARGIN] * 2] * 2 + [[0, 0]])[None])
        cells = tf.where(scores[0] > threshold)
        corner = tf.cast(cells[:, ::-1], tf.float32) * 2 - _MARGIN
        windows = tf.concat([corner, corner + _WINDOW], axis=1)
        windows *= tf.tile(image_size(image) / image_size(level), [2])
        scores = tf.gather_nd(scores[0], cells)
        rows = tf.concat([windows, tf.gather_nd(offsets[0], cells), scores[:, None]], axis=1)
        found = tf.concat([found, tf.gather(rows, _best(windows, scores, 0.5))], axis=0)
        return shrink(level, image_size(level) * PYRAMID_STEP), found

    _, found = tf.while_loop(
        lambda level, _: tf.reduce_min(image_size(level)) >= _WINDOW - 2 * _MARGIN,
        search,
        (shrink(image, image_size(image) * _WINDOW / min_face), tf.zeros([0, 9])),
        shape_invariants=(tf.TensorShape([None, None, 3]), tf.TensorShape([None, 9])),
    )
    found = tf.gather(found, _best(found[:, :4], found[:, 8], 0.7))
    return _square(_shift(found[:, :4], found[:, 4:8]))


def outermost(boxes: tf.Tensor, scores: tf.Tensor) -> tf.Tensor:
    """The boxes to keep, from left to right.

    Overlap is measured over the smaller box, which also drops a box inside a better one.
    """
    low = tf.maximum(boxes[:, None, :2], boxes[None, :, :2])
    high = tf.minimum(boxes[:, None, 2:], boxes[None, :, 2:])
    areas = tf.reduce_prod(extent(boxes), axis=1)
    overlaps = tf.reduce_prod(tf.nn.relu(high - low), axis=2) / tf.minimum(areas[:, None], areas)
    kept = tf.image.non_max_suppression_overlaps(overlaps, scores, _MAX_CANDIDATES, 0.7)
    return tf.gather(kept, tf.argsort(tf.gather(boxes[:, 0], kept), stable=True))


def correct_boxes(photo: tf.Tensor, boxes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The last network's boxes and scores for faces whose rough `boxes` in a uint8 photo are known."""
    squares = _square(boxes)
    offsets, _, scores = _locate(photo, squares)
    return _shift(squares, offsets), scores


def find_landmarks(photo: tf.Tensor, boxes: tf.Tensor) -> tf.Tensor:
    """The five points (n, 5, 2) of the faces in these boxes."""
    squares = _square(boxes)
    points = tf.transpose(tf.reshape(_locate(photo, squares)[1], [-1, 2, 5]), [0, 2, 1])
    return squares[:, None, :2] + points * extent(squares)[:, None]


def detect_faces(
    photo: tf.Tensor,
    min_face: int = MIN_FACE,
    working_pixels: int = WORKING_PIXELS,
    thresholds: Thresholds = THRESHOLDS,
) -> Faces:
    """Find the faces in an upright uint8 RGB photo of shape (height, width, 3)."""
    size = image_size(photo)
    scale = tf.sqrt(working_pixels / tf.reduce_prod(size))
    image = tf.cond(
        scale < 1,
        lambda: shrink(photo, size * scale),
        lambda: tf.cast(photo, tf.float32),
    )
    image = _scaled(image)

    boxes = _candidates(image, min_face, thresholds[0])
    offsets, scores = _refine(image, boxes)
    boxes = tf.gather(_square(_shift(boxes, offsets)), _best(boxes, scores, 0.7, thresholds[1]))

    offsets, _, scores = _locate(image, boxes)
    passed = scores > thresholds[2]
    boxes, scores = _shift(boxes, offsets)[passed], scores[passed]
    kept = outermost(boxes, scores)
    boxes, scores = tf.gather(boxes, kept), tf.gather(scores, kept)

    # Landmarks come from a second look at the final box, so they depend little on which
    # candidate won, and so on how the photo was framed.
    landmarks = find_landmarks(image, boxes)

    back = size / image_size(image)
    boxes = tf.clip_by_value(boxes * tf.tile(back, [2]), 0.0, tf.tile(size, [2]))
    return Faces(boxes, landmarks * back, scores)


def detect_with_second_look(photo: tf.Tensor, min_face: int = MIN_FACE) -> Faces:
    """As `detect_faces`. Where that finds none, a lenient look for a face that fills a third of the photo.

    It finds most close profiles, and much that is no face: a face check must follow.
    """
    settings = tf.constant([[min_face, WORKING_PIXELS, *THRESHOLDS], [36, 112**2, *LENIENT]])

    def look(number: tf.Tensor, _: Faces) -> tuple[tf.Tensor, Faces]:
        least, pixels, *thresholds = tf.unstack(settings[number])
        return number + 1, detect_faces(photo, least, pixels, tuple(thresholds))

    none = Faces(tf.zeros([0, 4]), tf.zeros([0, 5, 2]), tf.zeros([0]))
    shapes = Faces(*(tf.TensorShape([None, *part.shape[1:]]) for part in none))
    return tf.while_loop(  # a loop, so that the cascade is traced once
        lambda number, faces: (number < 2) & (tf.size(faces.scores) == 0),
        look,
        (0, none),
        shape_invariants=(tf.TensorShape([]), shapes),
    )[1]


def prominence(boxes: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """Each face's area times its nearness to the centre of a photo of `size` (width, height)."""
    offset = (boxes[:, :2] + boxes[:, 2:]) / 2 / size - 0.5
    return tf.reduce_prod(extent(boxes), 1) * tf.exp(-8 * tf.reduce_sum(offset**2, 1))


def dominant_face(prominences: tf.Tensor) -> tf.Tensor:
    """Along the last axis: the index of the face that is twice as prominent as any other, or -1."""
    top, index = tf.math.top_k(tf.pad(prominences, [[0, 0]] * (prominences.shape.rank - 1) + [[0, 2]]), 2)
    return tf.where(top[..., 0] > 2 * top[..., 1], index[..., 0], -1)
