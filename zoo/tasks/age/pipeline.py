"""From encoded photos to ages, in TensorFlow ops."""

from collections.abc import Callable
from typing import Annotated, Literal

import keras
import tensorflow as tf
from pydantic import BaseModel, Field

from zoo.ops.batches import in_chunks, pad_rows
from zoo.tasks.age.labels.groups import OLDEST, PAPER_GROUPS, Groups
from zoo.vision.faces import FaceBatch

_LEAST_LOGIT = 1.0  # of the face check; it drops 0.3% of FairFace's validation faces

Years = Callable[[tf.Tensor], tf.Tensor]  # from crops to a distribution over the years for each

Chance = Annotated[float, Field(gt=0, lt=1)]


class Settings(BaseModel):
    """An age model's `settings` in its manifest. The defaults are those of soma-zoo 0.1's folders."""

    detector: Literal["mtcnn", "yunet", "haar"] = "mtcnn"
    one_view: bool = False  # a photo's faces are judged without their mirror images
    interval_tail: Chance = 0.1  # of a face's distribution, on either side of its 80% interval
    child_chance: Chance = 0.8  # the pooled probabilities that raise an alert
    older_chance: Chance = 0.8


def year_probabilities(network: keras.Model, inputs: tf.Tensor, mirror: bool = True) -> tf.Tensor:
    """For each input, a distribution over the years: with `mirror`, the mean of a face's and its mirror's."""
    values = tf.cast(inputs, tf.float32)
    views = [values, tf.reverse(values, [2])] if mirror else [values]
    years = tf.nn.softmax(network(tf.concat(views, 0), training=False))
    return tf.reduce_mean(tf.reshape(years, [len(views), -1, OLDEST + 1]), 0)


def judge_crops(years: Years, crops: tf.Tensor) -> tf.Tensor:
    """`years` for any number of crops, none included."""
    return in_chunks(years, crops, 32, tf.zeros([0, OLDEST + 1]))


def are_faces(check: keras.Model, crops: tf.Tensor) -> tf.Tensor:
    """Which crops the face check takes for upright human faces."""

    def logits(some: tf.Tensor) -> tf.Tensor:
        return check(tf.image.resize(some, check.input_shape[1:3], antialias=True), training=False)[:, 0]

    return in_chunks(logits, crops, 32, tf.zeros([0])) > _LEAST_LOGIT


def quantile(years: tf.Tensor, share: float) -> tf.Tensor:
    """The age below which each distribution has this share. A year runs from half a year before it."""
    below = tf.cumsum(years, 1, exclusive=True)
    return tf.reduce_sum(tf.clip_by_value((share - below) / (years + 1e-12), 0.0, 1.0), 1) - 0.5


def summarise(years: tf.Tensor, groups: Groups = PAPER_GROUPS) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Ages (n,), group numbers (n,) and group probabilities (n, groups) of distributions over years.

    The group is the likeliest one. The age is the median, moved into that group if it lies outside.
    """
    probabilities = years @ groups.membership
    group = tf.argmax(probabilities, 1)
    span = tf.gather(tf.constant(groups.spans, tf.float32), group)
    return tf.minimum(tf.maximum(quantile(years, 0.5), span[:, 0]), span[:, 1]), group, probabilities


def describe_faces(years: tf.Tensor, groups: Groups, tail: float) -> dict[str, tf.Tensor]:
    """What is said of each face. Its interval leaves out a `tail` of the distribution on either side."""
    ages, group, probabilities = summarise(years, groups)
    low, high = tf.minimum(quantile(years, tail), ages), tf.maximum(quantile(years, 1 - tail), ages)
    return {
        "ages": ages,
        "intervals": tf.nn.relu(tf.stack([low, high], 1)),
        "groups": tf.gather(groups.names, group),
        "probabilities": probabilities,
    }


def estimate_ages(faces: FaceBatch, years: Years, groups: Groups, tail: float) -> dict[str, tf.Tensor]:
    """The served outputs, one row a photo, with faces padded to the most in the batch."""
    each_face = {"boxes": faces.boxes, **describe_faces(judge_crops(years, faces.crops), groups, tail)}
    return {
        "status": faces.status,
        "num_faces": faces.counts,
        "dominant_face": faces.dominant,
        "group_names": tf.tile([groups.names], [tf.size(faces.status), 1]),
        **{name: pad_rows(values, faces.counts) for name, values in each_face.items()},
    }
