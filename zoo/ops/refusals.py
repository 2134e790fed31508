"""A row's status inside a graph, where an error would fail the whole batch."""

import tensorflow as tf


def first_refusal(*checks: tuple[tf.Tensor, tf.Tensor]) -> tf.Tensor:
    """The reason of the first (failed, reason) check that failed, or "ok"."""
    status = tf.constant("ok")
    for failed, reason in reversed(checks):
        status = tf.where(failed, reason, status)
    return status
