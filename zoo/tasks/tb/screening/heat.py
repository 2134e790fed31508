"""Grad-CAM (Selvaraju et al., 2017): where a screening model finds its evidence for TB."""

from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf

from zoo.tasks.tb.architecture import outputs_of
from zoo.tasks.tb.films.views import Film, Region, decode_film, view_box
from zoo.tasks.tb.pipeline import LungFinder, place
from zoo.vision.header import read_header

_SIDE = 256


def _evidence(maps: tf.Tensor, gradient: tf.Tensor) -> tf.Tensor:
    """One member's map, scaled to a peak of 1. Its median is taken as no evidence.

    The gradient is averaged along each row, since a head may weigh the lungs' zones differently.
    """
    cam = tf.reduce_sum(maps * tf.reduce_mean(gradient, 2, keepdims=True), 3, keepdims=True)[0]
    cam -= tf.sort(tf.reshape(cam, [-1]))[tf.size(cam) // 2]
    cam = tf.nn.relu(tf.image.resize(cam, [_SIDE, _SIDE], "bicubic"))
    return cam / (tf.reduce_max(cam) + 1e-9)


def explainer(
    network: keras.Model, finder: LungFinder, view: Callable[[Film, tf.Tensor], tf.Tensor], region: Region
) -> Callable[[bytes], tuple[np.ndarray, np.ndarray]]:
    """A function from an encoded film to its lung mask and heat map, both over the whole image.

    Each member's map is weighted by that member's probability, so a clear film stays nearly bare.
    """
    probe = keras.Model(network.input, [network.output, *outputs_of(network, "maps")])

    @tf.function(input_signature=[tf.TensorSpec([], tf.string)], autograph=False)
    def explain(data: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        film = decode_film(data, read_header(data))
        _, lungs = finder(film)
        seen = view(film, lungs)[None]
        with tf.GradientTape() as tape:
            logits, *maps = probe(seen, training=False)
        cams = tf.stack([_evidence(*pair) for pair in zip(maps, tape.gradient(logits, maps), strict=True)])
        heat = tf.reduce_mean(cams * tf.sigmoid(logits[0])[:, None, None, None], 0)
        box = tf.cast(view_box(lungs, region) * _SIDE, tf.int32)
        heat = tf.image.resize(heat, box[2:] - box[:2])
        heat = tf.image.pad_to_bounding_box(heat, box[0], box[1], _SIDE, _SIDE)
        return place(lungs, film)[..., 0] > 0.5, place(heat, film)[..., 0]

    return lambda data: tuple(part.numpy() for part in explain(data))
