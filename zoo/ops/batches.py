"""Run a function over the rows of a batch inside a graph, with bounded memory."""

from collections.abc import Callable
from typing import TypeVar

import tensorflow as tf

T = TypeVar("T")


def map_concat(function: Callable[[tf.Tensor], T], count: tf.Tensor, empty: T) -> T:
    """Call `function(i)` for each i below `count`, and join the results along their first axis.

    `empty` is a result with no rows: it gives the structure, types and shapes.
    """
    blanks = tf.nest.flatten(empty)
    shapes = [tf.TensorShape([None, *blank.shape[1:]]) for blank in blanks]

    def step(i: tf.Tensor, arrays: list[tf.TensorArray]) -> tuple[tf.Tensor, list[tf.TensorArray]]:
        parts = tf.nest.flatten(function(i))
        return i + 1, [array.write(i, part) for array, part in zip(arrays, parts, strict=True)]

    arrays = [
        tf.TensorArray(blank.dtype, count + 1, element_shape=shape, infer_shape=False).write(count, blank)
        for blank, shape in zip(blanks, shapes, strict=True)
    ]
    # Two at a time keeps both cores of a small server busy without holding many decoded images.
    _, arrays = tf.while_loop(lambda i, _: i < count, step, (0, arrays), parallel_iterations=2)
    joined = [tf.ensure_shape(array.concat(), shape) for array, shape in zip(arrays, shapes, strict=True)]
    return tf.nest.pack_sequence_as(empty, joined)


def in_chunks(function: Callable[[tf.Tensor], T], rows: tf.Tensor, size: int, empty: T) -> T:
    """`function(rows)`, at most `size` rows at a time, and never on an empty batch."""
    count = (tf.shape(rows)[0] + size - 1) // size
    return map_concat(lambda i: function(rows[i * size : (i + 1) * size]), count, empty)


def pad_rows(values: tf.Tensor, counts: tf.Tensor) -> tf.Tensor:
    """Deal `values` out to rows of `counts` each, padded with blanks to the longest, or to one."""
    mask = tf.sequence_mask(counts, tf.reduce_max(tf.concat([counts, [1]], 0)))
    blank = tf.zeros([1, *values.shape[1:]], values.dtype)
    place = tf.reshape(tf.cumsum(tf.reshape(tf.cast(mask, tf.int32), [-1])), tf.shape(mask))
    return tf.gather(tf.concat([blank, values], 0), tf.where(mask, place, 0))
