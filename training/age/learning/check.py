"""Train the face check: upright human faces against pets, turned faces and the detector's other mistakes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from keras import ops

from training.accelerated import pictures
from training.accelerated.jobs import Workshop, main, recipe_of
from training.accelerated.loop import Batch, Learner, Pace
from training.accelerated.plan import TRAINING, VALIDATION
from training.age.learning.faces import SOURCES, STREET, VIEW, Faces
from zoo.tasks.age.architecture import CHECK_SIDE, face_check
from zoo.vision.checkpoints import RESNET18

_VARIATION = replace(
    STREET,
    degrees=18,
    zoom=0.15,
    shift=0.07,
    blur=0.035,
    grey_share=0.25,
    cover_share=0.3,
    cover=0.6,
    cast=0.15,
)


@dataclass(frozen=True)
class Recipe:
    """How the check learns."""

    pace: Pace = Pace(2000, 7e-4, 0.05)


RECIPES = {"check": Recipe()}


def learn(shop: Workshop, runs: Sequence[str]) -> None:
    """Train each run, and store its network."""
    network, camera, faces = face_check(), pictures.Camera(), Faces(shop)
    RESNET18.load_into(network)
    start, rng, size = network.get_weights(), faces.rng, shop.batch(512) // 4
    people, pets = faces.rows(TRAINING, *SOURCES, "lfw", "fiw"), faces.rows(TRAINING, "pets")
    # Half of a batch is upright faces. The rest is faces that are turned here, and the detector's mistakes.
    mistakes = [pets, pets[faces.plan["found"][pets]], faces.rows(TRAINING, "turned")]

    def outputs(bank: Any, batch: Batch, training: bool = False) -> dict[str, Any]:
        crops = pictures.resized(camera(pictures.cut(bank, batch, 3 * CHECK_SIDE // 2), batch), CHECK_SIDE)
        return {"logit": ops.cast(network(crops, training=training), "float32")[:, 0]}

    def loss(bank: Any, batch: Batch) -> Any:
        return ops.binary_crossentropy(
            batch["targets"], outputs(bank, batch, True)["logit"], from_logits=True
        )

    def draw(_: float) -> Batch:
        count = 3 * size // 2
        wrong = np.concatenate([rng.choice(rows, count) for rows in mistakes if len(rows)])
        rows = np.concatenate([rng.choice(people, 4 * size - count), rng.choice(wrong, count)])
        angles, views = np.zeros(len(rows)), pictures.whole(len(rows), VIEW)
        angles[2 * size : -count] = rng.uniform(1.3, 2 * np.pi - 1.3, 2 * size - count)
        views[:, :, :2] = views[:, :, :2] @ pictures.turns(angles)
        targets = np.where(np.arange(len(rows)) < 2 * size, 0.998, 0.002)
        return pictures.draw(rows, views, _VARIATION, rng) | {"targets": np.float32(targets)}

    learner = Learner([network, camera], faces.bank, loss, outputs)
    for run in runs:
        network.set_weights(start)
        learner.run(run, shop.pace(recipe_of(run, RECIPES).pace), draw)
        shop.keep(run, network)
        rows = faces.rows(VALIDATION, *SOURCES, "pets", "turned")
        rows = rows[faces.plan["found"][rows]]
        passed, sources = learner.answer(rows, 4 * size, faces.seen)["logit"] > 0, faces.plan["source"][rows]
        shop.report(run, **{source: passed[sources == source].mean() for source in np.unique(sources)})


if __name__ == "__main__":
    main()
