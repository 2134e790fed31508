"""A face embedder as video and clustering see it. The model imports them, so they cannot import the model."""

from collections.abc import Iterable, Iterator
from typing import Any, Protocol

import tensorflow as tf

from zoo.gallery.metric import Cosine
from zoo.gallery.store import Gallery
from zoo.inference.batching import Row, Runner
from zoo.inference.signature import Graph
from zoo.store.manifest import Manifest
from zoo.vision.faces import Framing


class Embedder(Protocol):
    """The parts of `FaceEmbed` that they use."""

    manifest: Manifest

    @property
    def framing(self) -> Framing: ...

    @property
    def metric(self) -> Cosine: ...

    @property
    def settings(self) -> Any: ...

    @property
    def gallery(self) -> Gallery: ...

    @property
    def stranger_threshold(self) -> float: ...

    def networks(self) -> list[Any]: ...

    def embed(self, crops: tf.Tensor) -> tf.Tensor: ...

    def expand(self, inputs: Any) -> list[Any]: ...

    def runner(self, graph: Graph) -> Runner: ...

    def rows(self, sources: Iterable[Any], run: Runner) -> Iterator[Row | str]: ...
