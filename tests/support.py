"""Inputs that tests make for themselves, and ways to compare answers."""

import io
import json
import os
from functools import cache

import numpy as np
import pytest
from PIL import Image

import zoo
from zoo.tasks.tb.model import AVERAGE_FILM
from zoo.vision.model import portrait

PORTRAIT = portrait()[1]


@cache
def loaded(name):
    """A pretrained model that tests share, and must not change."""
    if name.endswith("-ensemble"):
        need_large_downloads()
    model = zoo.load(name)
    need_hub(model.networks)
    return model


def need_large_downloads():
    """Skip unless ZOO_TEST_DOWNLOADS allows the 840 MB of VGG16, ResNet-50, InceptionV3 and DINOv2."""
    if not os.environ.get("ZOO_TEST_DOWNLOADS"):
        pytest.skip("ZOO_TEST_DOWNLOADS is not set")


def need_hub(action):
    """`action()`, or a skip where the Hugging Face hub cannot be reached.

    OpenCV's two files are among the real data, so under ZOO_REQUIRE_DATA their tests never skip.
    """
    try:
        return action()
    except zoo.ModelError as error:
        required = "hf://opencv/" in str(error) and os.environ.get("ZOO_REQUIRE_DATA")
        if "could not be downloaded" in str(error) and not required:
            pytest.skip(str(error))
        raise


def encoded(image, kind="PNG", **options):
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def face(seed=0, side=128):
    """The portrait's head. Each seed but 0 turns it and adds blotches of its own."""
    rng = np.random.default_rng(seed)
    head = Image.open(PORTRAIT).rotate(rng.uniform(-8, 8) * bool(seed)).crop((110, 70, 410, 370))
    blotches = Image.fromarray(rng.normal(0, 22 * bool(seed), (16, 16)).astype(np.float32))
    pixels = np.asarray(head.resize((side, side))) + np.asarray(blotches.resize((side, side)))[..., None]
    return pixels.clip(0, 255).astype(np.uint8)


def film(seed=0, spots=False):
    """The average film with grain of its own and, if asked, white spots in the upper lungs."""
    rng = np.random.default_rng(seed)
    pixels = np.asarray(Image.open(AVERAGE_FILM), np.float32)
    grain = Image.fromarray(rng.normal(0, 5 * bool(seed), (32, 32)).astype(np.float32))
    pixels = pixels + np.asarray(grain.resize(pixels.shape))
    y, x = np.indices(pixels.shape, sparse=True)
    for _ in range(25 * spots):
        top, left, spread = rng.uniform((90, 120, 10), (190, 210, 90))
        pixels += 35 * np.exp(-((y - top) ** 2) / spread) * np.exp(-((x - left) ** 2) / spread)
    return pixels.clip(0, 255).astype(np.uint8)


def write(path, content):
    """Write text, bytes or pixels, making the folder."""
    path.parent.mkdir(parents=True, exist_ok=True)
    content = encoded(content, compress_level=1) if isinstance(content, np.ndarray) else content
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def leaves(value, place=""):
    if isinstance(value, dict | list | tuple):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(inner, f"{place}/{key}")
    else:
        yield place, value


def answer(result):
    """A result's fields as one flat dict, less what names its input and its model."""
    fields = {
        key: value for key, value in result.to_dict().items() if key not in ("input", "a", "b", "model")
    }
    return dict(leaves(fields))


def near(values, relative, absolute):
    """Equal to a dict with the same text and flags, and floats this close."""
    return {k: pytest.approx(v, relative, absolute) if isinstance(v, float) else v for k, v in values.items()}


def assert_same(got, wanted, tolerance=2e-3):
    assert answer(got) == near(answer(wanted), tolerance, tolerance)
