"""Smoothing, resampling and gap filling of signals sampled at even steps."""

import numpy as np
import tensorflow as tf


def savitzky_golay(signal: tf.Tensor, window: int, order: int) -> tf.Tensor:
    """Each value of a vector, from the polynomial fitted to the nearest whole, odd `window`."""
    basis = np.vander(np.arange(window) - window // 2, order + 1).astype(float)
    fitted = tf.constant(basis @ np.linalg.pinv(basis), signal.dtype)
    places = tf.range(tf.size(signal))
    starts = tf.clip_by_value(places - window // 2, 0, tf.size(signal) - window)
    windows = tf.gather(signal, starts[:, None] + tf.range(window))
    return tf.reduce_sum(windows * tf.gather(fitted, places - starts), 1)


def cubic_spline(values: tf.Tensor, times: tf.Tensor) -> tf.Tensor:
    """The natural cubic spline through rows (n, channels) at times 0 to n - 1, at a vector of other times."""
    bends = 6 * (values[2:] - 2 * values[1:-1] + values[:-2])
    ones = tf.ones(tf.shape(bends)[0], values.dtype)
    curvature = tf.linalg.tridiagonal_solve(tf.stack([ones, 4 * ones, ones]), bends, partial_pivoting=False)
    curvature = tf.pad(curvature, [[1, 1], [0, 0]])
    left = tf.clip_by_value(tf.cast(times, tf.int32), 0, tf.shape(values)[0] - 2)
    after = (times - tf.cast(left, times.dtype))[:, None]
    return tf.add_n(
        [
            share * tf.gather(values, knot) + (share**3 - share) / 6 * tf.gather(curvature, knot)
            for knot, share in ((left, 1 - after), (left + 1, after))
        ]
    )


def fill_gaps(values: tf.Tensor, known: tf.Tensor) -> tf.Tensor:
    """Series (series, time, channels) with straight lines across the times not `known`, and level ends.

    Every series must have a known time.
    """
    length = tf.shape(known)[1]
    places, marks = tf.range(tf.size(known)), tf.cast(tf.where(tf.reshape(known, [-1]))[:, 0], tf.int32)
    before = tf.gather(marks, tf.maximum(tf.searchsorted(marks, places, "right") - 1, 0))
    after = tf.gather(marks, tf.minimum(tf.searchsorted(marks, places), tf.size(marks) - 1))
    before = tf.where(before // length == places // length, before, after)
    after = tf.where(after // length == places // length, after, before)
    share = tf.cast((places - before) / tf.maximum(after - before, 1), values.dtype)[:, None]
    flat = tf.reshape(values, [tf.size(known), -1])
    start, end = tf.gather(flat, before), tf.gather(flat, after)
    return tf.reshape(start + share * (end - start), tf.shape(values))


def median(values: tf.Tensor) -> tf.Tensor:
    """The upper median along the last axis."""
    return tf.ensure_shape(
        tf.raw_ops.NthElement(input=values, n=tf.shape(values)[-1] // 2), values.shape[:-1]
    )


def strongest_period(signal: tf.Tensor, shortest: float, longest: tf.Tensor) -> tf.Tensor:
    """The period, in samples, at which series (channels, time) swing most. Slow drift counts for less."""
    length = tf.cast(tf.shape(signal)[1], tf.float32)
    size = tf.cast(2 ** tf.math.ceil(tf.math.log(1.5 * length) / np.log(2)) + 0.5, tf.int32)
    spectrum = tf.signal.rfft(signal - tf.reduce_mean(signal, 1, keepdims=True), [size])
    frequencies = tf.cast(tf.range(size // 2 + 1) / size, tf.float32)
    power = tf.reduce_sum(tf.math.real(spectrum) ** 2 + tf.math.imag(spectrum) ** 2, 0) * tf.sqrt(frequencies)
    allowed = (frequencies * shortest <= 1) & (frequencies * longest >= 1)
    return 1 / frequencies[tf.argmax(tf.where(allowed, power, -1.0))]
