"""Train `age-fast` to answer as its teachers do, on the same spoilt faces (Beyer et al., 2022)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from keras import ops

import zoo
from training.accelerated import pictures
from training.accelerated.jobs import Workshop, main, recipe_of
from training.accelerated.loop import Batch, Learner, Pace
from training.accelerated.pictures import Variation
from training.age.learning.faces import STREET, Faces, label_loss, years_of
from training.age.learning.teacher import teacher_network
from zoo.tasks.age.architecture import SIDE
from zoo.vision.checkpoints import RESNET18

FACES = 384  # in a batch


@dataclass(frozen=True)
class Recipe:
    """How the student learns."""

    pace: Pace = Pace(8000, 1.5e-3, 0.05)
    teachers: str = "teacher"  # runs, with "+" between them
    side: int = SIDE
    variation: Variation = STREET
    balance: float = 0.2
    unlabelled: float = 0.2  # the share of faces from LFW and Families in the Wild
    blend: float = 0.4  # the share of faces that are mixed with another
    labels: float = 0.1  # the weight of the labels, beside 1 for the teachers


RECIPES = {"student": Recipe()}


class Student:
    """The network, with one compiled step for all recipes of its side and its number of teachers."""

    def __init__(self, faces: Faces, side: int, teachers: int) -> None:
        self.faces, self.side, self.camera = faces, side, pictures.Camera()
        self.network = zoo.build("age-fast", input_shape=(side, side, 3))
        RESNET18.load_into(self.network)
        self.start = self.network.get_weights()
        self.teachers = [teacher_network(faces.shop.quick) for _ in range(teachers)]
        self.learner = Learner(
            [self.network, self.camera], faces.bank, self._loss, self._outputs, fixed=self.teachers
        )

    def _crops(self, bank: Any, batch: Batch) -> Any:
        return self.camera(pictures.cut(bank, batch, self.teachers[0].input_shape[1]), batch)

    def _outputs(self, bank: Any, batch: Batch) -> dict[str, Any]:
        crops = pictures.resized(self._crops(bank, batch), self.side)
        years, mirrored = (
            years_of(self.network(view, training=False)) for view in (crops, ops.flip(crops, 2))
        )
        return {"years": years, "with mirror": (years + mirrored) / 2}

    def _loss(self, bank: Any, batch: Batch) -> Any:
        crops, mixed = pictures.blend(self._crops(bank, batch), batch["blends"])
        taught = ops.stop_gradient(
            sum(years_of(teacher(crops, training=False)) for teacher in self.teachers) / len(self.teachers)
        )
        years = years_of(self.network(pictures.resized(crops, self.side), training=True))
        divergence = ops.sum(taught * (ops.log(taught + 1e-7) - ops.log(years + 1e-7)), 1)
        moved = ops.sum(ops.abs(ops.cumsum(years - taught, 1)), 1)  # the earth mover's distance, in years
        return (
            divergence
            + 0.15 * moved
            + batch["labels"] * ops.cast(mixed == 0, "float32") * label_loss(batch, years)
        )

    def train(self, run: str, recipe: Recipe) -> None:
        """Train, store and validate the network."""
        faces, shop = self.faces, self.faces.shop
        for name, teacher in zip(recipe.teachers.split("+"), self.teachers, strict=True):
            shop.restore(name, teacher)
        self.network.set_weights(self.start)
        chances = faces.chances(recipe.balance, recipe.unlabelled)

        def draw(_: float) -> Batch:
            size = len((batch := faces.drawn(chances, FACES, recipe.variation))["rows"])
            return batch | {
                "blends": pictures.draw_blends(size, recipe.blend, faces.rng),
                "labels": np.full(size, recipe.labels, np.float32),
            }

        self.learner.run(run, shop.pace(recipe.pace), draw)
        shop.keep(run, self.network)
        faces.validate(self.learner, run)


def learn(shop: Workshop, runs: Sequence[str]) -> None:
    """Train each run."""
    student_for = cache(partial(Student, Faces(shop)))
    for run in runs:
        recipe = recipe_of(run, RECIPES)
        student_for(recipe.side, len(recipe.teachers.split("+"))).train(run, recipe)


if __name__ == "__main__":
    main()
