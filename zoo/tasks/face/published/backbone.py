"""A published ONNX embedder in place of ours."""

import os
from pathlib import Path
from typing import TypeVar

import numpy as np

from zoo.errors import InputError, ModelError
from zoo.model import StrPath
from zoo.store.folder import SEEN
from zoo.store.hub import download
from zoo.store.manifest import Terms
from zoo.tasks.face.data import draw_pairs
from zoo.tasks.face.model import BACKBONE, EmbedSettings, FaceEmbed
from zoo.tasks.face.published.layer_graph import PIXELS
from zoo.vision.files import read_file

M = TypeVar("M", bound=FaceEmbed)

_PAIRS_TRIED = 60  # of each kind, for each way of giving the pixels


def _fetch(source: str) -> bytes:
    if source.startswith("hf://"):
        parts = source.removeprefix("hf://").split("/", 2)
        if len(parts) < 3:
            raise ModelError("a file on the hub is named hf://owner/repo/file")
        source = os.fspath(download("/".join(parts[:2]), parts[2]))
    return read_file(source)


def published_terms(source: StrPath) -> Terms:
    """The terms of a model that is built on this file."""
    return Terms(
        licence="LicenseRef-Backbone",
        text=f"Built on {Path(source).name}. Its own licence, and its training data's, apply.",
    )


def with_backbone(parent: M, source: StrPath) -> M:
    """A model around the embedder in an ONNX file, or at hf://owner/repo/file. It has no threshold yet."""
    from zoo.tasks.face.published.onnx_import import convert

    try:
        layer_graph, network = convert(_fetch(os.fspath(source)), PIXELS[0])
    except (ModelError, InputError) as error:
        raise ModelError(f"{os.fspath(source)} cannot be used: {str(error).rstrip('.')}.") from error
    changes = {
        "summary": "Same person or not, and who it is, from a published embedder.",
        "settings": EmbedSettings(pixels=PIXELS[0]).model_dump(),
        "threshold": None,
        "limits": [
            "The backbone's training data is not known to us. People in it flatter any figure.",
            *parent.manifest.limits[1:],
        ],
    }
    files = {SEEN: parent.files[SEEN], BACKBONE: layer_graph.model_dump_json().encode()}
    return type(parent)(parent.manifest.model_copy(update=changes), files, network)


def choose_pixels(model: FaceEmbed, crops: np.ndarray, people: np.ndarray, rows: np.ndarray) -> str:
    """Give the backbone its pixels in the way that best parts these rows' pairs, and say which.

    The measure is d', the gap between the two kinds of score in deviations: unlike AUC, it has no ceiling.
    """
    pairs, gaps = draw_pairs(people, rows, most=_PAIRS_TRIED), {}

    def use(pixels: str) -> None:
        model.set(pixels=pixels)
        model.replace_network(model.load_network())
        model.store_weights()

    for pixels in PIXELS:
        use(pixels)
        scores = model.scores_of(model.codes_of(crops, np.unique(pairs.rows)), pairs.rows)
        same, other = scores[pairs.same], scores[~pairs.same]
        gap = (same.mean() - other.mean()) / np.sqrt((same.var() + other.var()) / 2 + 1e-8)
        gaps[pixels] = float(np.nan_to_num(gap))
    best, second = sorted(gaps, key=lambda pixels: -gaps[pixels])[:2]
    use(best)
    return (
        f"The backbone gets its pixels as {best}, which parted {len(pairs.same)} validation pairs best (d' "
        f"{gaps[best]:.2f}; next came {second}, with {gaps[second]:.2f})."
    )
