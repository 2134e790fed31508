"""What both gait models share: from raw frames to one vector a walk, and on to a name."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import tensorflow as tf

from zoo.data.examples import Example
from zoo.errors import InputError
from zoo.gallery.model import Enrolling
from zoo.gallery.results import Match, match_in
from zoo.inference.batching import Feed, Row
from zoo.model import StrPath
from zoo.ops.batches import map_concat, pad_rows
from zoo.store.manifest import Identity
from zoo.tasks.gait.data import SUFFIXES, read_walk
from zoo.tasks.gait.pipeline import Walk, find_cycles
from zoo.tasks.gait.skeletons.simulate import simulated_walk

if TYPE_CHECKING:
    from zoo.learning.job import Request

Outputs = dict[str, tf.Tensor]


@dataclass(frozen=True)
class GaitResult(Match):
    """`cycles` holds the first and last frame of each gait cycle. One starts at every step."""

    cycles: list[tuple[int, ...]]

    def describe(self) -> str:
        """Who it is, and how much there was to go on."""
        return f"{super().describe()}; {len(self.cycles)} gait cycle(s)"


def map_walks(frames: tf.Tensor, function: Callable[[Walk], tf.Tensor], width: int) -> Outputs:
    """For each walk its `status`, its `cycles`, and as `inputs` the vector that `function` makes of it."""

    def row(i: tf.Tensor) -> tuple[tf.Tensor, ...]:
        walk = find_cycles(frames[i])
        none = tf.zeros([width]), walk.bounds[:0]
        vector, bounds = tf.cond(walk.status == "ok", lambda: (function(walk), walk.bounds), lambda: none)
        return walk.status[None], vector[None], tf.shape(bounds)[:1], bounds

    empty = (
        tf.zeros([0], tf.string),
        tf.zeros([0, width]),
        tf.zeros([0], tf.int32),
        tf.zeros([0, 2], tf.int32),
    )
    status, inputs, counts, bounds = map_concat(row, tf.shape(frames)[0], empty)
    return {"status": status, "inputs": inputs, "num_cycles": counts, "cycles": pad_rows(bounds, counts)}


class GaitModel(Enrolling[GaitResult]):
    """Walks of unequal length share a batch when padded with zeros, which are empty frames."""

    inputs: ClassVar = {"frames": tf.TensorSpec([None, None, None, 3], tf.float32, "frames")}
    item = "walk"

    @abstractmethod
    def pooled(self, walk: Walk) -> tf.Tensor:
        """The network's input for a walk."""

    @abstractmethod
    def learn(self, paths: Sequence[Path], people: np.ndarray, request: "Request") -> list[str]:
        """Fit the network to these walks, and say what was done."""

    def pooled_graph(self, **inputs: tf.Tensor) -> Outputs:
        """The graph's front half."""
        return map_walks(inputs["frames"], self.pooled, self.network.input_shape[1])

    def template_graph(self, **inputs: tf.Tensor) -> Outputs:
        outputs = self.pooled_graph(**inputs)
        return {"template": self.network(outputs.pop("inputs"), training=False), **outputs}

    def graph(self, **inputs: tf.Tensor) -> Outputs:
        outputs = self.template_graph(**inputs)
        template = tf.where((outputs["status"] == "ok")[:, None], outputs.pop("template"), 0.0)
        return outputs | (self.identify_rows(outputs["status"], template) or {"template": template})

    def read(self, source: Any) -> Feed:
        return {"frames": read_walk(source)}

    def takes(self, file: Path) -> bool:
        return file.suffix.lower() in SUFFIXES

    def expand(self, inputs: Any) -> list[Any]:
        """As for any model; an array of four axes is a batch of walks."""
        return super().expand(list(inputs) if getattr(inputs, "ndim", 0) == 4 else inputs)

    def find_people(self, data: Path) -> Iterable[Example]:
        for example in super().find_people(data):
            in_kgbd = example.path.parent.name[:6] == "Person" and example.path.suffix == ".txt"
            in_kgbd = in_kgbd and example.path.parents[1].name.casefold() == "kgbd"
            yield replace(example, public_id="/".join(example.path.parts[-3:])) if in_kgbd else example

    def result(self, row: Row, source: str, model: Identity) -> GaitResult:
        cycles = [tuple(map(int, bounds)) for bounds in row["cycles"][: row["num_cycles"]]]
        return GaitResult(source, model, *match_in(row), cycles)

    def sample(self) -> tuple[str, np.ndarray]:
        return "a simulated walker, who is no real person", simulated_walk()

    def plot(self, source: Any, result: GaitResult, file: Path) -> None:
        from zoo.tasks.gait.plots import draw_walk

        if (walk := find_cycles(tf.constant(read_walk(source)))).status != "ok":
            raise InputError(walk.status.numpy().decode())
        draw_walk(walk, result.describe(), file)

    def finetune(self, data: StrPath, **options: Any) -> Self:
        from zoo.learning.job import Request
        from zoo.tasks.gait.train import finetune

        request = Request.checked(self.name, options)
        self.require_no_gallery()
        self.store_weights()
        return finetune(self, data, request)
