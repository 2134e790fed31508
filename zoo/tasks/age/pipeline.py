"""From encoded photos to ages, in TensorFlow ops."""

from collections.abc import Callable

import keras
import tensorflow as tf

from zoo.ops.batches import in_chunks, pad_rows
from zoo.tasks.age.labels.groups import OLDEST, PAPER_GROUPS, Groups
from zoo.vision.faces import Framing, find_faces

Years = Callable[[tf.Tensor], tf.Tensor]  # from crops to a distribution over the years for each


def year_probabilities(network: keras.Model, inputs: tf.Tensor, mirror: bool = True) -> tf.Tensor:
    """For each input, a distribution over the years: with `mirror`, the mean of a face's and its mirror's."""
    values = tf.cast(inputs, tf.float32)
    views = [values, tf.reverse(values, [2])] if mirror else [values]
    years = tf.nn.softmax(network(tf.concat(views, 0), training=False))
    return tf.reduce_mean(tf.reshape(years, [len(views), -1, OLDEST + 1]), 0)


def judge_crops(years: Years, crops: tf.Tensor) -> tf.Tensor:
    """`years` for any number of crops, none included."""
    return in_chunks(years, crops, 32, tf.zeros([0, OLDEST + 1]))


def summarise(years: tf.Tensor, groups: Groups = PAPER_GROUPS) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Ages (n,), group numbers (n,) and group probabilities (n, groups) of distributions over years.

    The group is the likeliest one. The age is the median, moved into that group if it lies outside.
    """
    probabilities = years @ groups.membership
    group = tf.argmax(probabilities, 1)
    below = tf.cumsum(years, 1, exclusive=True)
    median = tf.reduce_sum(tf.clip_by_value((0.5 - below) / (years + 1e-12), 0.0, 1.0), 1) - 0.5
    span = tf.gather(tf.constant(groups.spans, tf.float32), group)
    return tf.minimum(tf.maximum(median, span[:, 0]), span[:, 1]), group, probabilities


def estimate_ages(
    years: Years, framing: Framing, groups: Groups, image_bytes: tf.Tensor, found: tf.Tensor | None = None
) -> dict[str, tf.Tensor]:
    """The served outputs, one row a photo, with faces padded to the most in the batch."""
    faces = find_faces(image_bytes, framing, found)
    ages, group, probabilities = summarise(judge_crops(years, faces.crops), groups)
    each_face = {
        "boxes": faces.boxes,
        "ages": ages,
        "groups": tf.gather(groups.names, group),
        "probabilities": probabilities,
    }
    return {
        "status": faces.status,
        "num_faces": faces.counts,
        "dominant_face": faces.dominant,
        "group_names": tf.tile([groups.names], [tf.size(image_bytes), 1]),
        **{name: pad_rows(values, faces.counts) for name, values in each_face.items()},
    }
