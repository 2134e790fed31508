"""Fine-tune DINOv2-small on ages, as a teacher for `age-fast`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import keras
from keras import layers

from training.accelerated import pictures
from training.accelerated.jobs import Workshop, main, recipe_of
from training.accelerated.loop import Batch, Learner, Pace, layer_depths
from training.accelerated.pictures import Variation
from training.age.learning.faces import STREET, Faces, label_loss, years_of
from zoo.tasks.age.labels.groups import OLDEST
from zoo.vision.dinov2 import BLOCKS, DINOV2_SMALL, dinov2

SIDE = 140


@dataclass(frozen=True)
class Recipe:
    """How the teacher learns."""

    pace: Pace = Pace(2600, 2.5e-4, 0.05, 0.8)
    variation: Variation = replace(STREET, blur_share=0.2)
    balance: float = 0.15


RECIPES = {"teacher": Recipe()}


def teacher_network(quick: bool) -> keras.Model:
    """From a face to the years' logits."""
    face = keras.Input((28, 28, 3) if quick else (SIDE, SIDE, 3))
    token, patches = dinov2(face, 1 if quick else BLOCKS)
    pooled = layers.concatenate([token, layers.GlobalAveragePooling2D()(patches)])
    return keras.Model(face, layers.Dense(OLDEST + 1, kernel_initializer="zeros", name="head")(pooled))


def learn(shop: Workshop, runs: Sequence[str]) -> None:
    """Train each run, and store its network."""
    network, camera = teacher_network(shop.quick), pictures.Camera()
    DINOV2_SMALL.load_into(network)
    faces, start = Faces(shop), network.get_weights()

    def outputs(bank: Any, batch: Batch, training: bool = False) -> dict[str, Any]:
        crops = camera(pictures.cut(bank, batch, network.input_shape[1]), batch)
        return {"years": years_of(network(crops, training=training))}

    def loss(bank: Any, batch: Batch) -> Any:
        return label_loss(batch, outputs(bank, batch, True)["years"])

    learner = Learner([network, camera], faces.bank, loss, outputs, layer_depths(network, BLOCKS))
    for run in runs:
        recipe = recipe_of(run, RECIPES)
        network.set_weights(start)
        chances = faces.chances(recipe.balance)
        learner.run(run, shop.pace(recipe.pace), lambda _: faces.drawn(chances, 192, recipe.variation))  # noqa: B023
        shop.keep(run, network)
        faces.validate(learner, run)


if __name__ == "__main__":
    main()
