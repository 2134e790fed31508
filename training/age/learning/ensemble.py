"""Fine-tune `age-ensemble`'s two networks by low-rank updates, and then its logistic regression."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import keras
import numpy as np
from keras import layers, ops

import zoo
from training.accelerated import pictures
from training.accelerated.jobs import Workshop, main, recipe_of
from training.accelerated.loop import Batch, Learner, Pace
from training.accelerated.pictures import Variation
from training.accelerated.plan import TRAINING
from training.age.learning.faces import SOURCES, STREET, Faces, label_loss, years_of
from zoo.store.low_rank import add_updates
from zoo.store.weights import copy_layers
from zoo.tasks.age.architecture import ENSEMBLE_SIDE, MEMBERS, ensemble_head, head_scale
from zoo.tasks.age.labels.groups import OLDEST
from zoo.vision.checkpoints import RESNET50, VGG16

RANK = 16
FACES = 192  # in a batch
COLUMNS = {**MEMBERS, "both": slice(None)}  # each regression's features


@dataclass(frozen=True)
class Recipe:
    """How the networks learn, and then the regressions."""

    pace: Pace = Pace(2800, 1.5e-3, 0.05)
    regression: Pace = Pace(500, 4e-3, 0.0)
    variation: Variation = replace(STREET, blur_share=0.2)
    balance: float = 0.15


RECIPES = {"ensemble": Recipe()}


def regression(name: str) -> keras.Model:
    """The paper's head alone, in float32, on one member's features or on both's."""
    policy = keras.config.dtype_policy()
    keras.config.set_dtype_policy("float32")
    features = keras.Input((len(range(MEMBERS["resnet50"].stop)[COLUMNS[name]]),))
    head = keras.Model(features, ensemble_head(features))
    keras.config.set_dtype_policy(policy)
    return head


def side_for(shop: Workshop) -> int:
    """The side of the networks' input."""
    return 32 if shop.quick else ENSEMBLE_SIDE


def learn(shop: Workshop, runs: Sequence[str]) -> None:
    """Train each run, and store its network and its members' own regressions."""
    side = side_for(shop)
    network, camera = zoo.build("age-ensemble", input_shape=(side, side, 3)), pictures.Camera()
    add_updates(network, VGG16.load_into(network) | RESNET50.load_into(network), RANK)
    own = [
        layers.Dense(OLDEST + 1, kernel_initializer="zeros")(layers.Dropout(0.1)(network.get_layer(m).output))
        for m in MEMBERS
    ]
    members = keras.Model(network.input, [network.get_layer("features").output, *own])
    heads, faces = {name: regression(name) for name in COLUMNS}, Faces(shop)
    starts = [(model, model.get_weights()) for model in (members, *heads.values())]

    def looked_at(bank: Any, batch: Batch, training: bool = False) -> list[Any]:
        return members(camera(pictures.cut(bank, batch, side), batch), training=training)

    def features(bank: Any, batch: Batch) -> dict[str, Any]:
        return {"features": ops.stop_gradient(ops.cast(looked_at(bank, batch)[0], "float32"))}

    def member_loss(bank: Any, batch: Batch) -> Any:
        return sum(label_loss(batch, years_of(logits)) for logits in looked_at(bank, batch, True)[1:])

    def answers(bank: Any, batch: Batch) -> dict[str, Any]:
        table = features(bank, batch)["features"]
        return {name: years_of(head(table[:, COLUMNS[name]])) for name, head in heads.items()}

    def head_loss(bank: Any, batch: Batch) -> Any:
        return sum(label_loss(batch, years) for years in answers(bank, batch).values())

    first = Learner([members, camera], faces.bank, member_loss, features)
    second = Learner([*heads.values(), camera], faces.bank, head_loss, answers, fixed=[members])
    for run in runs:
        recipe = recipe_of(run, RECIPES)
        for model, start in starts:
            model.set_weights(start)
        chances = faces.chances(recipe.balance)

        def draw(_: float) -> Batch:
            return faces.drawn(chances, FACES, recipe.variation)  # noqa: B023

        first.run(run, shop.pace(recipe.pace), draw)
        table = first.answer(faces.rows(TRAINING, *SOURCES)[::16], shop.batch(FACES), faces.seen)["features"]
        for name, head in heads.items():
            head.get_layer("head-scale").set_weights(head_scale(table[:, COLUMNS[name]]))
            head.get_layer("head-age").bias.assign(np.array([1.6], np.float32))
        second.run(f"{run} regression", shop.pace(recipe.regression), draw)
        copy_layers(heads["both"], network)
        shop.keep(run, network)
        for member in MEMBERS:
            shop.keep(f"{run}/{member}", heads[member])
        faces.validate(second, run)


if __name__ == "__main__":
    main()
