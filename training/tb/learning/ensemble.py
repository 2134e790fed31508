"""Train `tb-ensemble`'s low-rank updates: in each fold, without each site, and on all films."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from keras import ops

import zoo
from training.accelerated import pictures
from training.accelerated.banks import film_bank
from training.accelerated.jobs import Workshop, main, recipe_of
from training.accelerated.loop import Batch, Learner, Pace
from training.accelerated.pictures import Variation
from training.accelerated.plan import TEST, Plan, write_arrays
from training.tb.learning import films
from training.tb.learning.fast import ALL_SITES, BANK_SIDE
from training.tb.learning.films import SITES
from zoo.metrics.intervals import auc
from zoo.store.low_rank import add_updates
from zoo.tasks.tb.architecture import ENSEMBLE_SIDE
from zoo.vision.checkpoints import INCEPTION_V3, VGG16

RANK = 8
FILMS = 32
TRIAL = "trial"


@dataclass(frozen=True)
class Recipe:
    """How the three networks learn."""

    pace: Pace = Pace(400, 1e-3, 0.05)
    variation: Variation = films.MILD
    opacities: float = 0.0
    final: bool = False  # or else one trial, which never sees the first fold


RECIPES = {"ensemble": Recipe(), "ensemble-final": Recipe(Pace(320, 1e-3, 0.05), final=True)}


def side_for(shop: Workshop) -> int:
    """The side of the networks' input."""
    return 75 if shop.quick else ENSEMBLE_SIDE


def trainings(plan: Plan, final: bool) -> Iterator[tuple[str, np.ndarray]]:
    """The name and the films of each network. The NLM's films have a `fold`; Sakha's serve in all folds."""
    free = np.isin(plan["site"], SITES) & (plan["part"] != TEST)
    pooled = (plan["fold"] >= 0) | free
    if not final:
        yield TRIAL, pooled & ~np.isin(plan["fold"], (0, 1))
        return
    yield ALL_SITES, free
    yield from ((f"fold-{fold}", pooled & (plan["fold"] != fold)) for fold in range(plan["fold"].max() + 1))
    yield from ((site, free & (plan["site"] != site)) for site in SITES)


def learn(shop: Workshop, runs: Sequence[str]) -> None:
    """Train each run, and store its networks' scores of every film."""
    plan, side, size = shop.plan, side_for(shop), shop.batch(FILMS)
    network = zoo.build("tb-ensemble", input_shape=(side, side, 1))
    sources = (INCEPTION_V3, ""), (VGG16, ""), (VGG16, "custom-")
    add_updates(
        network, set().union(*(source.load_into(network, prefix) for source, prefix in sources)), RANK
    )
    start, camera, truth = network.get_weights(), pictures.Camera(), plan["label"] == "tb"
    rng = np.random.default_rng(0)

    def outputs(bank: Any, batch: Batch, training: bool = False) -> dict[str, Any]:
        film, lungs = ops.split(pictures.cut(bank, batch, side), 2, axis=3)
        masked = films.standardised(camera(films.with_opacities(film, lungs, batch), batch), lungs) * lungs
        return {"logits": ops.cast(network(masked, training=training), "float32")}

    def loss(bank: Any, batch: Batch) -> Any:
        logits = outputs(bank, batch, training=True)["logits"]
        targets = 0.02 + 0.96 * batch["targets"][:, None] + ops.zeros_like(logits)
        return ops.mean(ops.binary_crossentropy(targets, logits, from_logits=True), 1)

    def seen(rows: np.ndarray, variation: Variation = Variation(), opacities: float = 0.0) -> Batch:
        drawn = ~truth[rows] & (rng.random(len(rows)) < opacities)
        draws = pictures.draw(rows, pictures.whole(len(rows)), variation, rng) | films.draw_opacities(
            drawn, rng
        )
        return draws | {"targets": np.float32(truth[rows] | drawn)}

    def train(name: str, recipe: Recipe, allowed: np.ndarray) -> np.ndarray:
        chances = films.balanced(plan, allowed, np.unique(plan["site"][allowed]).tolist())
        network.set_weights(start)
        learner.run(
            name,
            shop.pace(recipe.pace),
            lambda _: seen(rng.choice(len(truth), size, p=chances), recipe.variation, recipe.opacities),
        )
        rows, logits = np.flatnonzero(np.isin(plan["site"], SITES)), np.zeros((len(truth), 3), np.float32)
        logits[rows] = learner.answer(rows, size, seen)["logits"]
        return logits

    learner = Learner([network, camera], film_bank(shop.data, shop.work, plan, BANK_SIDE), loss, outputs)
    for run in runs:
        recipe = recipe_of(run, RECIPES)
        logits = {}
        for name, allowed in trainings(plan, recipe.final):
            logits[name] = train(f"{run} {name}", recipe, allowed)
            write_arrays(shop.file(run, ".npz"), logits)
            if name == ALL_SITES:
                shop.keep(run, network)
        if not recipe.final:
            rows = plan["fold"] == 1
            columns = [*logits[TRIAL][rows].T, np.median(logits[TRIAL][rows], axis=1)]
            shop.report(
                run,
                auc=[auc(truth[rows], c) for c in columns],
                accuracy=[np.mean((c > 0) == truth[rows]) for c in columns],
            )


if __name__ == "__main__":
    main()
