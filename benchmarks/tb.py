"""`tb-fast` beside `tb-ensemble`, and a full-size film beside its decoding."""

from argparse import Namespace
from collections.abc import Iterator
from functools import partial

import cv2
import numpy as np
import tensorflow as tf

import zoo
from benchmarks.timing import Comparison, beside, medians


def run(arguments: Namespace) -> Iterator[Comparison]:
    """The large film is a real one, enlarged and given a detector's grain, as 12 bits in a 16-bit PNG."""
    file = min((arguments.data / "tb").glob("*/images/*"))
    fast, ensemble, film = zoo.load("tb-fast"), zoo.load("tb-ensemble"), file.read_bytes()
    ours, theirs = medians(lambda: fast.predict(film), lambda: ensemble.predict(film), repeats=10)
    yield beside("tb-fast, a 512 px film", ours, "tb-ensemble", theirs)
    ours, theirs = medians(
        lambda: fast.predict([film] * 16), lambda: ensemble.predict([film] * 16), repeats=3
    )
    yield beside("the same, a film of 16 in one call", ours / 16, "tb-ensemble", theirs / 16)

    pixels = cv2.resize(
        np.asarray(cv2.imread(str(file), 0), np.float32), (4020, 4892), interpolation=cv2.INTER_CUBIC
    )
    pixels = pixels + np.random.default_rng(0).standard_normal(pixels.shape, np.float32)
    for bits, kind in ((16, np.uint16), (8, np.uint8)):
        large = cv2.imencode(".png", (pixels.clip(0, 255) * (16 if bits == 16 else 1)).astype(kind))[
            1
        ].tobytes()
        ours, decoding, small = medians(
            partial(fast.predict, large),
            partial(tf.io.decode_png, large, 1, kind),
            partial(fast.predict, film),
            repeats=7,
        )
        yield beside(
            f"tb-fast, a 4,892 px PNG of {bits} bits",
            ours,
            "decoding it, and a 512 px film",
            decoding + small,
        )
