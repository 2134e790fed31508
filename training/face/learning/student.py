"""Train `face-embed` to give its teachers' joint embedding, on the same spoilt and blended faces."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from keras import layers, ops
from sklearn.decomposition import TruncatedSVD

import zoo
from training.accelerated import pictures
from training.accelerated.jobs import Workshop, main, recipe_of
from training.accelerated.loop import Batch, Learner, Pace
from training.accelerated.pictures import Variation
from training.accelerated.plan import TRAINING
from training.face.learning import teacher
from training.face.learning.faces import NAMED, UNNAMED, VARIED, Faces, unit
from training.face.learning.teacher import WIDTH, teacher_network, validate
from zoo.store.weights import copy_layers
from zoo.tasks.face.architecture import EMBED_FRAME, EMBED_SIDE

FACES = 384  # in a batch
SHARES = {"embedding": 1.0, "components": 0.5}  # of a teacher's two outputs


@dataclass(frozen=True)
class Recipe:
    """How the student learns. Its crops are framed as the first teacher's."""

    pace: Pace = Pace(9000, 1.5e-3, 0.05)
    start: str = "resnet18"  # the run whose first blocks it starts with
    teachers: str = "dinov2"  # runs, with "+" between them
    variation: Variation = VARIED
    unnamed: float = 0.5
    blend: float = 0.4


RECIPES = {"student": Recipe()}


def train(faces: Faces, run: str, recipe: Recipe) -> None:
    """Train, store and validate one student."""
    shop, rng, camera = faces.shop, faces.rng, pictures.Camera()
    teachers = [
        shop.restore(name, teacher_network(recipe_of(name, teacher.RECIPES).backbone, shop.quick))
        for name in recipe.teachers.split("+")
    ]
    faces.frame = recipe_of(recipe.teachers.split("+")[0], teacher.RECIPES).frame
    network = zoo.build("face-embed", input_shape=(EMBED_SIDE, EMBED_SIDE, 3))
    copy_layers(shop.restore(recipe.start, teacher_network("resnet18", shop.quick)), network, skip=["head"])
    joint = layers.Dense(WIDTH, use_bias=False, dtype="float32")
    joint.build((None, 2 * WIDTH * len(teachers)))

    def crops_of(bank: Any, batch: Batch) -> Any:
        return camera(pictures.cut(bank, batch, teachers[0].input_shape[1]), batch)

    def taught(crops: Any) -> Any:
        answers = [each(crops, training=False) for each in teachers]
        return ops.concatenate(
            [weight * unit(answer[name]) for answer in answers for name, weight in SHARES.items()], 1
        )

    def outputs(bank: Any, batch: Batch) -> dict[str, Any]:
        crops = crops_of(bank, batch)
        small, every = pictures.resized(crops, EMBED_SIDE), taught(crops)
        own = network(small, training=False) + network(ops.flip(small, 2), training=False)
        return {"student": unit(own), "teachers": unit(joint(every)), "every": every}

    def loss(bank: Any, batch: Batch) -> Any:
        crops, _ = pictures.blend(crops_of(bank, batch), batch["blends"])
        codes = unit(network(pictures.resized(crops, EMBED_SIDE), training=True))
        return 1 - ops.sum(codes * ops.stop_gradient(unit(joint(taught(crops)))), 1)

    learner = Learner([network, camera], faces.bank, loss, outputs, fixed=[*teachers, joint])
    named, unnamed = faces.people(TRAINING, *NAMED).rows, faces.people(TRAINING, *UNNAMED).rows

    def rows(count: int) -> np.ndarray:
        return np.where(
            rng.random(count) < recipe.unnamed, rng.choice(unnamed, count), rng.choice(named, count)
        )

    every = learner.answer(rows(WIDTH if shop.quick else 8192), shop.batch(512), faces.seen)["every"]
    joint.set_weights([TruncatedSVD(WIDTH, random_state=0).fit(every).components_.T])
    size = shop.batch(FACES)
    learner.run(
        run,
        shop.pace(recipe.pace),
        lambda _: (
            faces.seen(rows(size), recipe.variation)
            | {"blends": pictures.draw_blends(size, recipe.blend, rng)}
        ),
    )
    shop.keep(run, network)
    validate(faces, learner, run, "student", "teachers")


def learn(shop: Workshop, runs: Sequence[str]) -> None:
    """Train each run."""
    faces = Faces(shop, EMBED_FRAME)
    for run in runs:
        train(faces, run, recipe_of(run, RECIPES))


if __name__ == "__main__":
    main()
