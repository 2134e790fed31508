"""From encoded films to checked films with their lungs, in TensorFlow ops."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import keras
import tensorflow as tf

from zoo.ops.batches import map_concat
from zoo.ops.refusals import first_refusal
from zoo.store import weights
from zoo.tasks.tb.architecture import FILM_KINDS, OVERVIEW, film_check, lung_segmenter
from zoo.tasks.tb.films.views import Contrast, Film, Region, decode_film, resample, standardise, view
from zoo.vision.header import read_header

Outputs = dict[str, tf.Tensor]

MIN_SIDE = 200  # pixels, without borders
MIN_LUNGS = 0.04  # of the film's area
NOT_A_FILM = "the image is not an upright chest film"
CAUSES = {
    "negative": f"{NOT_A_FILM}: it may be a negative, and bones must be white",
    "turned": f"{NOT_A_FILM}: it may be sideways or upside down",
    "other": NOT_A_FILM,
    "partial": "part of a lung is outside the picture",
    "framed": "the film is inside a viewer's window or a photo of a screen; give the film's own file",
}


def overview(film: Film) -> tf.Tensor:
    """The whole film as the segmenter and the film check see it."""
    return standardise(resample(film.pixels, OVERVIEW))


def map_films(image_bytes: tf.Tensor, function: Callable[[Film], Outputs], blank: Outputs) -> Outputs:
    """`function` of each film, stacked. A row whose `status` is not "ok" gets `blank` instead."""

    def row(i: tf.Tensor) -> Outputs:
        header = read_header(image_bytes[i])
        outputs = tf.cond(
            header.status == "ok",
            lambda: function(decode_film(image_bytes[i], header)),
            lambda: {**blank, "status": header.status},
        )
        ok = outputs["status"] == "ok"
        kept = {name: tf.where(ok, outputs[name], blank[name]) for name in blank}
        return {name: value[None] for name, value in {**kept, "status": outputs["status"]}.items()}

    empty = {name: tf.zeros([0, *value.shape], value.dtype) for name, value in blank.items()}
    return map_concat(row, tf.size(image_bytes), {**empty, "status": tf.zeros([0], tf.string)})


@dataclass(frozen=True)
class LungFinder:
    """The segmenter and the film check."""

    unet: keras.Model
    check: keras.Model

    def __call__(self, film: Film) -> tuple[tf.Tensor, tf.Tensor]:
        """The film's status, and its lung probabilities (OVERVIEW, OVERVIEW, 1)."""
        small = overview(film)
        kinds = tf.nn.softmax(self.check(small[None], training=False))[0]
        lungs = tf.sigmoid(self.unet(small[None], training=False))[0]
        status = first_refusal(
            (tf.math.reduce_std(small) < 5, f"{NOT_A_FILM}: it is blank"),
            (kinds[0] < 0.5, tf.gather([CAUSES[kind] for kind in FILM_KINDS[1:]], tf.argmax(kinds[1:]))),
            (tf.reduce_mean(lungs) < MIN_LUNGS, f"{NOT_A_FILM}: no lungs were found"),
            (
                tf.reduce_min(film.frame[2:] - film.frame[:2]) < MIN_SIDE,
                f"the film is under {MIN_SIDE} pixels a side",
            ),
        )
        return status, lungs


# A model, its copies and its fine-tuned children have the same files, so they share these three.


@lru_cache(4)
def stored_segmenter(content: bytes) -> keras.Model:
    """The U-Net in a folder's file."""
    return weights.unpack(lung_segmenter(), content)


@lru_cache(4)
def stored_check(content: bytes) -> keras.Model:
    """The film check in a folder's file."""
    return weights.unpack(film_check(first_form="down0-conv/kernel" in weights.read(content)), content)


@lru_cache(4)
def viewer(
    finder: LungFinder, shape: tuple[int, ...], region: Region, contrast: Contrast
) -> Callable[[tf.Tensor], Outputs]:
    """From encoded films to each one's `status`, and its view as `inputs`."""

    def row(film: Film) -> Outputs:
        status, lungs = finder(film)
        return {"status": status, "inputs": view(film.pixels, lungs, shape[0], region, contrast)}

    return tf.function(
        lambda image_bytes: map_films(image_bytes, row, {"inputs": tf.zeros(shape)}),
        [tf.TensorSpec([None], tf.string)],
        autograph=False,
    )


def place(square: tf.Tensor, film: Film) -> tf.Tensor:
    """A map over the film, at the size of the whole image, with zeros on the borders."""
    inner = tf.image.resize(square, film.frame[2:] - film.frame[:2])
    return tf.image.pad_to_bounding_box(inner, film.frame[0], film.frame[1], film.size[0], film.size[1])


def to_bytes(pixels: tf.Tensor) -> tf.Tensor:
    """Pixels from 0 to 255, rounded for a cache."""
    return tf.saturate_cast(pixels + 0.5, tf.uint8)


def overviews(image_bytes: tf.Tensor, status: Callable[[Film], tf.Tensor]) -> Outputs:
    """What the U-Net sees of each film, and where that lies in the image."""

    def row(film: Film) -> Outputs:
        return {
            "status": status(film),
            "inputs": to_bytes(overview(film)),
            "frame": film.frame,
            "size": film.size,
        }

    blank = {
        "inputs": tf.zeros([OVERVIEW, OVERVIEW, 1], tf.uint8),
        "frame": tf.zeros([4], tf.int32),
        "size": tf.zeros([2], tf.int32),
    }
    return map_films(image_bytes, row, blank)


def _span(filled: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    flags = tf.cast(filled > 0, tf.int32)
    return tf.argmax(flags, 0, tf.int32), tf.size(flags) - tf.argmax(flags[::-1], 0, tf.int32)


def lung_masks(image_bytes: tf.Tensor, finder: LungFinder) -> Outputs:
    """Each film's lungs as a PNG of the image's size, their box, and their share of the image."""

    def row(film: Film) -> Outputs:
        status, lungs = finder(film)
        mask = tf.cast(place(lungs, film) > 0.5, tf.uint8)
        (y0, y1), (x0, x1) = (_span(tf.reduce_max(mask, axes)) for axes in ([1, 2], [0, 2]))
        return {
            "status": status,
            "mask_bytes": tf.io.encode_png(mask * 255, compression=3),
            "box": tf.stack([x0, y0, x1, y1]),
            "lung_fraction": tf.cast(tf.math.count_nonzero(mask, dtype=tf.int32) / tf.size(mask), tf.float32),
        }

    blank = {"mask_bytes": tf.constant(b""), "box": tf.fill([4], -1), "lung_fraction": tf.constant(-1.0)}
    return map_films(image_bytes, row, blank)
