"""How far a film's answer moves when its file does."""

import io
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from training.tb.refusals import in_viewer, off_screen
from zoo.metrics.evaluation import answers
from zoo.metrics.intervals import bootstrap, share
from zoo.store.manifest import Measurement
from zoo.tasks.tb.model import ScreeningModel


def _saved(image: Image.Image, kind: str, **options: int) -> bytes:
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def _resized(side: int) -> Callable[[Image.Image], bytes]:
    return lambda image: _saved(image.resize((side, side), Image.Resampling.LANCZOS), "PNG", compress_level=1)


COPIES: dict[str, Callable[[Image.Image], bytes]] = {
    "resized to 320 px": _resized(320),
    "resized to 2,048 px": _resized(2048),
    "12 bits in a 16-bit PNG": lambda image: _saved(
        Image.fromarray(np.asarray(image, np.uint16) * 16), "PNG"
    ),
    "JPEG, quality 90": lambda image: _saved(image, "JPEG", quality=90),
}


def steadiness(model: ScreeningModel, films: Sequence[Path]) -> Measurement:
    """The change of `tb_probability` in copies of these films, and of the label in pictures of them."""
    images, rng, figures = [Image.open(film).convert("L") for film in films], np.random.default_rng(0), []
    first = answers(model, films)
    for name, copy in COPIES.items():
        pairs = zip(first, answers(model, [copy(image) for image in images]), strict=True)
        moved = np.array([abs(a.tb_probability - b.tb_probability) for a, b in pairs if a and b])
        figures += bootstrap("mean change", np.mean, moved, unit="", part=name)
        figures += bootstrap("largest change", np.max, moved, unit="", part=name)
    for name, picture in {
        "inside a viewer's window": in_viewer,
        "photographed off a screen": off_screen,
    }.items():
        second = answers(model, [picture(np.asarray(image), rng) for image in images])
        changed = [bool(a and b and a.label != b.label) for a, b in zip(first, second, strict=True)]
        figures += share("given another label", np.array(changed), name)
    method = "The shipped weights, on the NLM's test films. The windows and the photos are made."
    return Measurement(title="The same film in another file", method=method, figures=figures)
