"""Read an image file's header with TensorFlow ops, so that a graph can refuse it before decoding.

A failed op fails a whole batch, so nothing here may fail, whatever the bytes are.
"""

from typing import NamedTuple

import tensorflow as tf

from zoo.ops.refusals import first_refusal
from zoo.vision import formats

JPEG, PNG, WEBP, BMP, GIF, UNKNOWN = range(6)
_MAX_JPEG_SEGMENTS = 20_000
_PNG_CHUNKS_A_STEP = 256
_PLAIN_BMP = b"\x18\0\0\0\0\0"  # 24 bits, uncompressed: TensorFlow misreads a palette


class Header(NamedTuple):
    """Scalars that describe one file. Only `status` holds for a refused one."""

    status: tf.Tensor
    format: tf.Tensor
    orientation: tf.Tensor  # EXIF, 1 to 8


class _Facts(NamedTuple):
    height: tf.Tensor
    width: tf.Tensor
    whole: tf.Tensor
    animated: tf.Tensor
    exif: tf.Tensor  # a TIFF structure, or empty


def _facts(
    height: tf.Tensor,
    width: tf.Tensor,
    whole: tf.Tensor,
    animated: tf.Tensor = False,
    exif: tf.Tensor = b"",
) -> _Facts:
    sides = [tf.cast(side, tf.int64) for side in (height, width)]
    return _Facts(*sides, *map(tf.convert_to_tensor, (whole, animated, exif)))


def _length(data: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.strings.length(data), tf.int64)


def _part(data: tf.Tensor, start: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    """Up to `count` bytes from `start`, which may lie past the end."""
    start = tf.minimum(tf.cast(start, tf.int64), _length(data))
    return tf.strings.substr(data, start, tf.broadcast_to(tf.cast(count, tf.int64), tf.shape(start)))


def _number(data: tf.Tensor, start: tf.Tensor, size: int, little: tf.Tensor = False) -> tf.Tensor:
    """The unsigned integer of `size` bytes at each `start`. Bytes past the end read as zero."""
    digits = tf.io.decode_raw(_part(data, start, size), tf.uint8, fixed_length=size)
    places = [256**power for power in range(size)]
    weights = tf.where(little, tf.constant(places, tf.int64), tf.constant(places[::-1], tf.int64))
    return tf.reduce_sum(tf.cast(digits, tf.int64) * weights, axis=-1)


def _after(data: tf.Tensor, marker: bytes) -> tf.Tensor:
    """What follows the first `marker`: a vector of one string, or of none."""
    return tf.raw_ops.StringSplitV2(input=data[None], sep=marker, maxsplit=1).values[1:]


def _jpeg(data: tf.Tensor) -> _Facts:
    def more(at: tf.Tensor, *_: tf.Tensor) -> tf.Tensor:
        return (at < _length(data)) & (_number(data, at, 2) != 0xFFDA)

    def segment(at: tf.Tensor, frame: tf.Tensor, exif: tf.Tensor) -> tuple[tf.Tensor, ...]:
        marker, size = _number(data, at, 2), _number(data, at + 2, 2)
        is_frame = (marker // 16 == 0xFFC) & ((marker % 4 != 0) | (marker == 0xFFC0))
        is_exif = (marker == 0xFFE1) & (_part(data, at + 4, 6) == b"Exif\0\0") & (exif == b"")
        is_filler = (marker <= 0xFF00) | (marker == 0xFFFF)
        return (
            at + tf.where(is_filler, tf.ones_like(size), size + 2),
            tf.where(is_frame & (frame == 0), at, frame),
            tf.where(is_exif, _part(data, at + 10, size), exif),
        )

    start = (tf.constant(2, tf.int64), tf.constant(0, tf.int64), tf.constant(b""))
    scan, frame, exif = tf.while_loop(more, segment, start, maximum_iterations=_MAX_JPEG_SEGMENTS)
    # Thumbnails come before the scan, and a phone's motion clip may follow the end marker.
    whole = tf.size(_after(_part(data, scan, _length(data)), b"\xff\xd9")) > 0
    sides = _part(data, frame + 5, tf.where(frame > 0, 4, 0))
    return _facts(_number(sides, 0, 2), _number(sides, 2, 2), whole, exif=exif)


def _png(data: tf.Tensor) -> _Facts:
    def more(at: tf.Tensor, _: tf.Tensor) -> tf.Tensor:
        return (at < _length(data)) & (_part(data, at + 4, 4) != b"IEND")

    def chunk(at: tf.Tensor, exif: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        size = _number(data, at, 4)
        is_exif = _part(data, at + 4, 4) == b"eXIf"
        # A large film has thousands of chunks of one size and name. One step passes many.
        heads = _part(data, at + (size + 12) * tf.range(_PNG_CHUNKS_A_STEP, dtype=tf.int64), 8)
        run = tf.argmax(tf.cast(tf.concat([heads != heads[0], [True]], 0), tf.int32))
        return at + (size + 12) * run, tf.where(is_exif, _part(data, at + 8, tf.minimum(size, 2**16)), exif)

    # Hopping over the chunks costs less than searching the pixels for a name.
    end, exif = tf.while_loop(more, chunk, (tf.constant(8, tf.int64), tf.constant(b"")))
    animated = _part(data, 37, 4) == b"acTL"
    return _facts(_number(data, 20, 4), _number(data, 16, 4), end < _length(data), animated, exif)


def _webp(data: tf.Tensor) -> _Facts:
    kind = _part(data, 12, 4)
    extended, packed = kind == b"VP8X", _number(data, 21, 4, True)
    lossy = _number(data, [28, 26], 2, True) % 2**14
    lossless = tf.stack([packed // 2**14, packed]) % 2**14 + 1
    canvas = _number(data, [27, 24], 3, True) + 1
    sides = tf.where(extended, canvas, tf.where(kind == b"VP8L", lossless, lossy))
    whole = _number(data, 4, 4, True) + 8 <= _length(data)
    animated = extended & (_number(data, 20, 1) // 2 % 2 == 1)
    chunk = tf.strings.reduce_join(_after(data, b"EXIF"))
    exif = _part(chunk, tf.where(_part(chunk, 4, 4) == b"Exif", 10, 4), 2**16)
    return _facts(sides[0], sides[1], whole, animated, exif)


def _bmp(data: tf.Tensor) -> _Facts:
    width, height = _number(data, 18, 4, True), _number(data, 22, 4, True)
    height = tf.minimum(height, 2**32 - height)  # negative when the rows run top down
    return _facts(height, width, _number(data, 2, 4, True) <= _length(data))


def _gif(data: tf.Tensor) -> _Facts:
    frames = tf.raw_ops.StringSplitV2(input=data[None], sep=b"\x00\x21\xf9\x04", maxsplit=2)
    animated = (tf.size(frames.values) > 2) | (tf.size(_after(data, b"NETSCAPE2.0")) > 0)
    whole = _part(data, tf.maximum(_length(data) - 2, 0), 2) == b"\x00\x3b"
    return _facts(_number(data, 8, 2, True), _number(data, 6, 2, True), whole, animated)


def _orientation(exif: tf.Tensor) -> tf.Tensor:
    little = _part(exif, 0, 2) == b"II"
    directory = _number(exif, 4, 4, little)
    # One entry more than it declares, so that the vectors are never empty.
    count = tf.minimum(_number(exif, directory, 2, little), 1000)
    entries = directory + 2 + 12 * tf.range(count + 1)
    tagged = (_number(exif, entries, 2, little) == 0x0112) & (tf.range(count + 1) < count)
    value = tf.reduce_max(_number(exif, entries + 8, 2, little) * tf.cast(tagged, tf.int64))
    return tf.cast(tf.where((value >= 1) & (value <= 8), value, tf.ones_like(value)), tf.int32)


def read_header(data: tf.Tensor) -> Header:
    """Judge one encoded image (a scalar string) without decoding it."""
    signatures = [
        _part(data, 0, 3) == b"\xff\xd8\xff",
        _part(data, 0, 8) == b"\x89PNG\r\n\x1a\n",
        (_part(data, 0, 4) == b"RIFF") & (_part(data, 8, 4) == b"WEBP"),
        (_part(data, 0, 2) == b"BM") & (_part(data, 28, 6) == _PLAIN_BMP),
        (_part(data, 0, 6) == b"GIF87a") | (_part(data, 0, 6) == b"GIF89a"),
        True,
    ]
    kind = tf.argmax(tf.cast(signatures, tf.int32), output_type=tf.int32)
    readers = [_jpeg, _png, _webp, _bmp, _gif, lambda _: _facts(0, 0, False)]
    facts = tf.switch_case(kind, [lambda read=read: read(data) for read in readers])
    pixels = tf.cast(facts.height, tf.float64) * tf.cast(facts.width, tf.float64)
    status = first_refusal(
        (data == b"", formats.EMPTY),
        (kind == UNKNOWN, formats.NOT_SERVED),
        (pixels > formats.MAX_PIXELS, formats.TOO_LARGE),
        (~facts.whole, formats.TRUNCATED),
        (facts.animated, formats.ANIMATED),
        (pixels == 0, formats.DAMAGED),
    )
    return Header(status, kind, _orientation(facts.exif))
