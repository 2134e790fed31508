"""Decode a file that `read_header` has passed into upright pixels, with TensorFlow ops."""

import tensorflow as tf

from zoo.vision.header import JPEG, PNG, Header


def image_size(image: tf.Tensor) -> tf.Tensor:
    """(width, height) as floats."""
    return tf.cast([tf.shape(image)[1], tf.shape(image)[0]], tf.float32)


def upright(image: tf.Tensor, orientation: tf.Tensor) -> tf.Tensor:
    """Undo an EXIF orientation on an image of shape (height, width, channels)."""

    def turn() -> tf.Tensor:
        turned = tf.cond(orientation > 4, lambda: tf.transpose(image, [1, 0, 2]), lambda: image)
        flips = tf.constant([[0, 0], [0, 1], [1, 1], [1, 0]])[(orientation - 1) % 4]
        return tf.reverse(turned, tf.where(flips)[:, 0])

    return tf.ensure_shape(tf.cond(orientation > 1, turn, lambda: image), [None, None, image.shape[2]])


def is_deep(data: tf.Tensor, header: Header) -> tf.Tensor:
    """Whether the file is a 16-bit PNG."""
    depth = tf.strings.substr(data, tf.minimum(24, tf.strings.length(data)), 1)
    return (header.format == PNG) & (depth == b"\x10")


def decode_8_bit(data: tf.Tensor, header: Header, channels: int) -> tf.Tensor:
    """The stored pixels as uint8, with three channels or, where the format allows it, one."""

    def jpeg() -> tf.Tensor:
        # The accurate transform is Pillow's and OpenCV's, so an array agrees with its file.
        return tf.io.decode_jpeg(data, 3, dct_method="INTEGER_ACCURATE")

    def other() -> tf.Tensor:
        pixels = tf.io.decode_image(data, 0, expand_animations=False)
        return tf.cond(tf.shape(pixels)[2] < 3, lambda: tf.tile(pixels, [1, 1, 3]), lambda: pixels[..., :3])

    branches = {JPEG: jpeg, PNG: lambda: tf.io.decode_png(data, channels)}
    return tf.switch_case(header.format, branches, default=other)


def decode_photo(data: tf.Tensor, header: Header) -> tf.Tensor:
    """Upright RGB, uint8, of shape (height, width, 3). Transparency is dropped."""

    def deep() -> tf.Tensor:
        pixels = tf.io.decode_png(data, 3, tf.uint16)
        # Cameras put 8, 10, 12 or 14 bits into the 16: white is the top of the range in use.
        whites = tf.constant([255.0, 1023.0, 4095.0, 16383.0, 65535.0])
        peak = tf.cast(tf.reduce_max(pixels), tf.float32)
        white = tf.reduce_min(tf.boolean_mask(whites, whites >= peak))
        return tf.cast(tf.cast(pixels, tf.float32) * (255 / white) + 0.5, tf.uint8)

    pixels = tf.cond(is_deep(data, header), deep, lambda: decode_8_bit(data, header, 3))
    return upright(tf.ensure_shape(pixels, [None, None, 3]), header.orientation)
