"""From an encoded chest film to grey pixels without borders, and the views that networks see."""

from typing import Literal, NamedTuple

import tensorflow as tf

from zoo.vision.decode import decode_8_bit, is_deep, upright
from zoo.vision.header import Header

# "lungs" is both masked and cropped. "chest" also keeps a rim, with the pleura, the apices and the hila.
Region = Literal["whole", "masked", "cropped", "lungs", "chest"]
Contrast = Literal["standard", "equalised", "local"]

_WORKING = 672  # a larger film is reduced to this many pixels a side
_FLAT = 0.015  # a border's line varies by less than this share of the picture's range
_MARGINS = (-0.07, -0.07, 0.07, 0.07)  # around the lungs, as shares of their extent
_RIM = 6  # pixels of the segmenter's map, or 4% of the film


class Film(NamedTuple):
    """A film without its borders."""

    pixels: tf.Tensor  # (height, width, 1), float32, in the file's own units
    frame: tf.Tensor  # y0, x0, y1, x1: where it lies in the upright image, in pixels
    size: tf.Tensor  # the upright image's height and width


def _content(lines: tf.Tensor, tolerance: tf.Tensor) -> tf.Tensor:
    """From the first to past the last of the rows that are not flat, or all if there are none."""
    count, length = tf.shape(lines)[0], tf.shape(lines)[1]
    middle = lines[:, length // 50 : length - length // 50]  # the ends may hold another border's edge
    busy = tf.cast(tf.reduce_max(middle, 1) - tf.reduce_min(middle, 1) > tolerance, tf.int32)
    return tf.stack([tf.argmax(busy, 0, tf.int32), count - tf.argmax(busy[::-1], 0, tf.int32)])


def _frame(image: tf.Tensor) -> tf.Tensor:
    """What is left of an image when plain borders of any shade are cut, one inside another."""
    size = tf.shape(image)[:2]
    step = tf.where(size > 2048, size // 256, (size + 511) // 512)
    # Every line is looked at, so that the cut is exact, but only at some of its pixels.
    lines = tf.reshape(image, [size[0], -1])  # gathering is several times quicker than slicing with a step
    rows = tf.gather(lines, tf.range(0, size[1], step[1]) * tf.shape(image)[2], axis=1)
    columns = tf.transpose(tf.gather(image, tf.range(0, size[0], step[0]))[..., 0])

    def trim(box: tf.Tensor, _: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        y0, x0, y1, x1 = tf.unstack((box + tf.tile(step, [2]) - 1) // tf.tile(step, [2]))
        across = tf.cast(rows[box[0] : box[2], x0:x1], tf.float32)
        down = tf.cast(columns[box[1] : box[3], y0:y1], tf.float32)
        tolerance = _FLAT * (tf.reduce_max(across) - tf.reduce_min(across))
        edges = tf.stack([_content(across, tolerance), _content(down, tolerance)], 1)
        trimmed = tf.reshape(edges + box[:2], [4])
        return trimmed, tf.reduce_any(trimmed != box)

    whole = tf.ensure_shape(tf.concat([[0, 0], size], 0), [4])
    return tf.while_loop(lambda _, changed: changed, trim, (whole, True), maximum_iterations=4)[0]


def _trimmed(stored: tf.Tensor, orientation: tf.Tensor) -> Film:
    image = upright(tf.ensure_shape(stored, [None, None, None]), orientation)
    frame = _frame(image)
    sides = frame[2:] - frame[:2]

    def reduced() -> tf.Tensor:
        # Sampling, then averaging, costs a fraction of averaging all of a 24-megapixel film.
        inset = tf.maximum(tf.cast(sides, tf.float32) / (4 * _WORKING) - 0.5, 0.01)
        centres = tf.cast(frame, tf.float32) + tf.concat([inset, -1 - inset], 0)
        box = centres / tf.tile(tf.cast(tf.maximum(tf.shape(image)[:2] - 1, 1), tf.float32), [2])
        samples = tf.image.crop_and_resize(image[None], box[None], [0], [2 * _WORKING] * 2)
        return tf.image.resize(samples[0], [_WORKING] * 2)

    pixels = tf.cond(
        tf.reduce_max(sides) > 2 * _WORKING,
        reduced,
        lambda: tf.cast(image[frame[0] : frame[2], frame[1] : frame[3]], tf.float32),
    )
    grey = tf.cond(tf.shape(pixels)[2] > 1, lambda: tf.reduce_mean(pixels, 2, True), lambda: pixels)
    return Film(tf.ensure_shape(grey, [None, None, 1]), frame, tf.shape(image)[:2])


def decode_film(data: tf.Tensor, header: Header) -> Film:
    """The film in a file that `read_header` has passed, at its full bit depth."""
    return tf.cond(
        is_deep(data, header),
        lambda: _trimmed(tf.io.decode_png(data, 1, tf.uint16), header.orientation),
        lambda: _trimmed(decode_8_bit(data, header, 1), header.orientation),
    )


def resample(pixels: tf.Tensor, side: int, box: tf.Tensor = (0.0, 0.0, 1.0, 1.0)) -> tf.Tensor:
    """The part of (height, width, 1) pixels in `box` (y0, x0, y1, x1 as fractions), as a square."""
    box = tf.convert_to_tensor(box)
    zoom = side / (box[2:] - box[:2])
    scale = zoom / tf.cast(tf.shape(pixels)[:2], tf.float32)
    square = tf.raw_ops.ScaleAndTranslate(
        images=pixels[None],
        size=[side, side],
        scale=scale,
        translation=-box[:2] * zoom,
        kernel_type="triangle",
    )
    return tf.ensure_shape(square[0], [side, side, 1])


def standardise(pixels: tf.Tensor, weights: tf.Tensor = 1.0) -> tf.Tensor:
    """Each image with mean 128 and deviation 50 where it has weight, whatever its units were."""
    weights = tf.ones_like(pixels) * weights + 1e-6
    mean, variance = tf.nn.weighted_moments(
        pixels, [pixels.shape.rank - axis for axis in (3, 2)], weights, keepdims=True
    )
    return tf.clip_by_value(128 + 50 * (pixels - mean) * tf.math.rsqrt(variance + 1e-6), 0.0, 255.0)


def _equalise(pixels: tf.Tensor) -> tf.Tensor:
    """Histogram equalisation, which also undoes a device's tone curve."""
    low, high = tf.reduce_min(pixels), tf.reduce_max(pixels)
    place = tf.clip_by_value((pixels - low) / (high - low + 1e-6) * 128, 0.0, 127.999)
    bins = tf.cast(place, tf.int32)
    shares = tf.math.bincount(bins, minlength=128, dtype=tf.float32) / pixels.shape.num_elements()
    return 255 * (tf.gather(tf.cumsum(shares, exclusive=True), bins) + tf.gather(shares, bins) * (place % 1))


def _local(pixels: tf.Tensor) -> tf.Tensor:
    """Equalised, with most of the broad shading taken out so that texture stands out."""
    even = _equalise(pixels)
    return standardise(even - 0.75 * tf.image.resize(resample(even, 12), pixels.shape[:2], "bicubic"))


def lung_box(lungs: tf.Tensor) -> tf.Tensor:
    """A box (y0, x0, y1, x1 as fractions) around a square map of lung probabilities.

    Its edges are quantiles of the lungs' area, so they move smoothly and ignore specks.
    """
    solid = tf.clip_by_value(2 * lungs[..., 0] - 0.5, 1e-6, 1.0)
    profiles = tf.stack([tf.reduce_sum(solid, 1), tf.reduce_sum(solid, 0)]) / tf.reduce_sum(solid)
    before = tf.cumsum(profiles, 1, exclusive=True)
    low, high = (
        tf.reduce_mean(tf.clip_by_value((q - before) / profiles, 0.0, 1.0), 1) for q in (0.005, 0.995)
    )
    return tf.clip_by_value(tf.concat([low, high], 0) + tf.tile(high - low, [2]) * _MARGINS, 0.0, 1.0)


def with_rim(lungs: tf.Tensor) -> tf.Tensor:
    """Maps of lung probabilities (n, side, side, 1), widened all round."""
    for window in ((2 * _RIM + 1, 1), (1, 2 * _RIM + 1)):
        lungs = tf.nn.max_pool2d(lungs, window, 1, "SAME")
    return lungs


def view_box(lungs: tf.Tensor, region: Region) -> tf.Tensor:
    """The part of the film that a view shows."""
    return tf.constant([0.0, 0.0, 1.0, 1.0]) if region in ("whole", "masked") else lung_box(lungs)


def view(pixels: tf.Tensor, lungs: tf.Tensor, side: int, region: Region, contrast: Contrast) -> tf.Tensor:
    """What a classifier sees of a film: (side, side, 1), from 0 to 255.

    A masked view blanks all but the lungs, and always has the standard contrast, set by the lungs.
    """
    square = resample(pixels, side, box := view_box(lungs, region))
    if region in ("masked", "lungs", "chest"):
        lungs = with_rim(lungs[None])[0] if region == "chest" else lungs
        mask = tf.image.resize(lungs, [side, side]) if region == "masked" else resample(lungs, side, box)
        return standardise(square, mask) * mask
    return {"standard": standardise, "equalised": _equalise, "local": _local}[contrast](square)
