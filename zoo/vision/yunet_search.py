"""Face detection with YuNet, in TensorFlow ops: a quick search of a reduced photo, then a close look.

The close look shows each face at one size. So its points and its score depend little on the photo's size.
"""

from collections.abc import Callable
from functools import cache

import tensorflow as tf

from zoo.ops.batches import in_chunks
from zoo.vision.decode import image_size
from zoo.vision.detect import MIN_FACE, Faces, cut_patches, extent, outermost, shrink
from zoo.vision.yunet import STRIDES, published_yunet

PROPOSED, ACCEPTED = 0.4, 0.85  # the least scores: in the search, and in the close look
SEARCHED_FACE = 14  # pixels that the smallest wanted face has in the search
SEARCHED_PIXELS = 1_250_000  # at most; a larger photo's smallest face grows
_LEAST_SIDE = 96  # a photo is not reduced below this
_LARGEST_FACE = 256  # pixels; where a larger face would fit, a coarser level is searched too
_PYRAMID_STEP = 4
_LOOK_SIDE, _LOOK_FACE = 96, 68
_OVERLAP = 0.3
_MAX_FACES = 5000
_SHARPNESS = 30.0  # of the weights by score with which a close look's guesses are averaged


def _decode(maps: list[tf.Tensor], least: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """As OpenCV's `FaceDetectorYN` does, for the cells whose score is over `least`."""
    images, rows = [], []
    for cells, stride in zip(maps, STRIDES, strict=True):
        scores = tf.sqrt(tf.sigmoid(cells[..., 0]) * tf.sigmoid(cells[..., 5]))
        places = tf.where(scores > least)
        found, corner = tf.gather_nd(cells, places), tf.cast(places[:, :0:-1], tf.float32)
        half = tf.exp(found[:, 3:5]) / 2
        points = tf.concat([found[:, 1:3] - half, found[:, 1:3] + half, found[:, 6:]], 1)
        points = (points + tf.tile(corner, [1, 7])) * stride
        rows.append(tf.concat([points, tf.gather_nd(scores, places)[:, None]], 1))
        images.append(places[:, 0])
    return tf.concat(images, 0), tf.concat(rows, 0)


@cache
def _guesser() -> Callable[[tf.Tensor, float], tuple[tf.Tensor, tf.Tensor]]:
    """From a batch and a least score to guesses: each one's image, and its box, points and score (n, 15)."""
    with tf.init_scope():
        network = published_yunet()
    signature = [tf.TensorSpec([None, None, None, 3]), tf.TensorSpec([])]
    return tf.function(lambda images, least: _decode(network(images), least), signature, autograph=False)


def _suppress(rows: tf.Tensor) -> tf.Tensor:
    return tf.gather(rows, tf.image.non_max_suppression(rows[:, :4], rows[:, 14], _MAX_FACES, _OVERLAP))


def scan(image: tf.Tensor, least: float) -> tf.Tensor:
    """One pass over a float RGB image at its own size: rows (n, 15) of a box, five points and a score."""
    spare = -tf.shape(image)[:2] % STRIDES[-1]
    return _suppress(_guesser()(tf.pad(image, [[0, spare[0]], [0, spare[1]], [0, 0]])[None], least)[1])


def _candidates(photo: tf.Tensor, min_face: int) -> tf.Tensor:
    size = image_size(photo)
    scale = tf.minimum(SEARCHED_FACE / min_face, tf.sqrt(SEARCHED_PIXELS / tf.reduce_prod(size)))
    scale = tf.minimum(tf.maximum(scale, _LEAST_SIDE / tf.reduce_max(size)), 1.0)

    def search(level: tf.Tensor) -> tf.Tensor:
        rows = scan(level, PROPOSED)
        return rows * tf.concat([tf.tile(size / image_size(level), [7]), [1.0]], 0)

    def coarser(level: tf.Tensor, found: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        level = shrink(level, image_size(level) / _PYRAMID_STEP)
        return level, _suppress(tf.concat([found, search(level)], 0))

    first = shrink(photo, size * scale)
    _, found = tf.while_loop(
        lambda level, _: tf.reduce_min(image_size(level)) > _LARGEST_FACE,
        coarser,
        (first, search(first)),
        shape_invariants=(tf.TensorShape([None, None, 3]), tf.TensorShape([None, 15])),
    )
    return found[:, :4]


def look_closely(photo: tf.Tensor, boxes: tf.Tensor) -> Faces:
    """The face in each rough box of a uint8 photo. Where there is none, the score is near 0."""

    def look(some: tf.Tensor) -> tf.Tensor:
        centres, sides = (some[:, :2] + some[:, 2:]) / 2, tf.reduce_max(extent(some), 1, keepdims=True)
        zoom = sides / _LOOK_FACE
        # The window keeps inside the photo where it can: a blank border lowers a face's score.
        last = tf.maximum(image_size(photo) - zoom * _LOOK_SIDE, 0.0)
        low = tf.minimum(tf.maximum(centres - zoom * _LOOK_SIDE / 2, 0.0), last)
        patches = cut_patches(photo, tf.concat([low, low + zoom * _LOOK_SIDE], 1), _LOOK_SIDE)
        owners, rows = _guesser()(patches, 0.05)
        points = rows[:, :14] * tf.gather(zoom, owners) + tf.tile(tf.gather(low, owners), [1, 7])
        astray = tf.abs((points[:, :2] + points[:, 2:4]) / 2 - tf.gather(centres, owners))
        scores = tf.where(tf.reduce_all(astray < tf.gather(sides, owners) / 3, 1), rows[:, 14], 0.0)
        weights, count = tf.exp(_SHARPNESS * scores[:, None]), tf.shape(some)[0]
        sums = tf.math.unsorted_segment_sum(tf.concat([points * weights, weights], 1), owners, count)
        best = tf.nn.relu(tf.math.unsorted_segment_max(scores, owners, count))
        return tf.concat([tf.math.divide_no_nan(sums[:, :14], sums[:, 14:]), best[:, None]], 1)

    rows = in_chunks(look, boxes, 8, tf.zeros([0, 15]))
    return Faces(rows[:, :4], tf.reshape(rows[:, 4:14], [-1, 5, 2]), rows[:, 14])


def detect_faces(photo: tf.Tensor, min_face: int = MIN_FACE) -> Faces:
    """Find the faces in an upright photo.

    Args:
        photo: RGB, uint8, of shape (height, width, 3).
        min_face: The longer side, in pixels, of the smallest face to give. The search is quicker for more.
    """
    faces = look_closely(photo, _candidates(photo, min_face))
    passed = tf.where((faces.scores > ACCEPTED) & (tf.reduce_max(extent(faces.boxes), 1) >= min_face))[:, 0]
    kept = tf.gather(passed, outermost(tf.gather(faces.boxes, passed), tf.gather(faces.scores, passed)))
    boxes, landmarks, scores = (tf.gather(values, kept) for values in faces)
    return Faces(tf.clip_by_value(boxes, 0.0, tf.tile(image_size(photo), [2])), landmarks, scores)
