"""Train `tb-ensemble`'s members: in each fold, without each site, and on all films.

A member's first layers stay frozen, so their maps are computed once, for several variations of each film.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import layers, ops

import zoo
from training.accelerated import pictures
from training.accelerated.banks import film_bank
from training.accelerated.jobs import Workshop, main, recipe_of
from training.accelerated.loop import Batch, Learner, Pace
from training.accelerated.pictures import Variation
from training.accelerated.plan import TEST, Plan, read_arrays, rows_of, write_arrays
from training.tb.learning import films
from training.tb.learning.fast import ALL_SITES, BANK_SIDE
from training.tb.learning.films import SITES
from training.tb.learning.precision import mixed_precision
from zoo.learning.cache import keyed
from zoo.metrics.intervals import auc
from zoo.store.low_rank import add_updates
from zoo.store.staging import staged
from zoo.tasks.tb.architecture import ENSEMBLE_SIDE
from zoo.tasks.tb.films.views import with_rim
from zoo.vision.checkpoints import INCEPTION_V3, RESNET18, VGG16

RANK = 8
FILMS = 16
TRIAL, TRIAL_FOLDS = "trial", (0, 1)
_HEAD_GAIN = 8  # the length of the head's input, whatever its number of features
_NORM_EPSILON = 1e-4


@dataclass(frozen=True)
class Recipe:
    """How one member learns."""

    member: str
    first: str  # a layer that takes the last frozen maps
    pace: Pace
    variations: int = 8  # of each film, beside the film as it is
    variation: Variation = films.MILD
    dropout: float = 0.3
    sakha: float = 0.5  # the weight of that site's films
    final: bool = True  # or else one trial, which is scored on `TRIAL_FOLDS`


RECIPES = {
    "inception_v3": Recipe("inception_v3", "Mixed_6a-branch3x3-conv", Pace(500, 3e-3)),
    "vgg16": Recipe("vgg16", "features-17", Pace(400, 2e-3), variations=6),
    "custom": Recipe("custom", "layer2-0-downsample-0", Pace(700, 3e-3)),
}
CHECKPOINTS = {"inception_v3": INCEPTION_V3, "vgg16": VGG16, "custom": RESNET18}


def side_for(shop: Workshop) -> int:
    """The side of the networks' input."""
    return 75 if shop.quick else ENSEMBLE_SIDE


def trainings(plan: Plan, final: bool) -> Iterator[tuple[str, np.ndarray]]:
    """The name and the films of each network. The NLM's films have a `fold`; Sakha's serve in all folds."""
    free = np.isin(plan["site"], SITES) & (plan["part"] != TEST)
    pooled = (plan["fold"] >= 0) | free
    if not final:
        yield TRIAL, pooled & ~np.isin(plan["fold"], TRIAL_FOLDS)
        return
    yield ALL_SITES, free
    yield from ((f"fold-{fold}", pooled & (plan["fold"] != fold)) for fold in range(plan["fold"].max() + 1))
    yield from ((site, free & (plan["site"] != site)) for site in SITES)


def scores_file(shop: Workshop, run: str) -> Path:
    """Where each of a run's networks has its logits of every film. A run resumes after the last of them."""
    return keyed(shop.file(run, ".npz"), recipe_of(run, RECIPES))


def _frozen_maps(shop: Workshop, plan: Plan, trunk: keras.Model, recipe: Recipe) -> np.ndarray:
    """The trunk's maps (1 + variations, films, ...) of the "chest" view; the first are of unvaried films."""
    count = 1 if shop.quick else recipe.variations
    file = keyed(shop.work / f"{recipe.member}.npy", plan, trunk, recipe.variation, count, _frozen_maps)
    if file.exists():
        return np.load(file, mmap_mode="r")
    lungs = with_rim(plan["lungs"].astype(np.float32)).numpy().astype(np.uint8)
    camera, rng, views = pictures.Camera(), np.random.default_rng(0), films.box_views(plan["box"])

    def outputs(bank: Any, batch: Batch) -> dict[str, Any]:
        film, mask = ops.split(pictures.cut(bank, batch, side_for(shop)), 2, axis=3)
        return {"maps": trunk(films.standardised(camera(film, batch), mask) * mask)}

    def seen(variation: Variation, rows: np.ndarray) -> Batch:
        return pictures.draw(rows, views[rows], variation, rng)

    bank = film_bank(shop.data, shop.work, plan | {"lungs": lungs}, BANK_SIDE)
    viewer = Learner([], bank, outputs, outputs, fixed=[trunk, camera])
    with staged(file) as stage:
        maps = np.lib.format.open_memmap(
            stage, "w+", np.float16, (1 + count, len(bank), *trunk.output_shape[1:])
        )
        for place, variation in enumerate([Variation(), *[recipe.variation] * count]):
            maps[place] = viewer.answer(np.arange(len(bank)), shop.batch(8), partial(seen, variation))["maps"]
        maps.flush()
    return np.load(file, mmap_mode="r")


class Member:
    """The part of one network that trains. While it does, its head's features are standardised."""

    def __init__(self, shop: Workshop, recipe: Recipe) -> None:
        self.shop, self.recipe, side = shop, recipe, side_for(shop)
        self.rows = np.flatnonzero(np.isin(shop.plan["site"], SITES))
        self.plan = rows_of(shop.plan, self.rows)
        whole = zoo.build("tb-ensemble", input_shape=(side, side, 1))
        published = CHECKPOINTS[recipe.member].load_into(whole)
        cut, self.head = whole.get_layer(recipe.first).input, whole.get_layer(f"head-{recipe.member}")
        self.maps = _frozen_maps(shop, self.plan, keras.Model(whole.input, cut), recipe)
        self.network = keras.Model(cut, self.head.output)
        add_updates(self.network, published, RANK)
        self.norm = layers.BatchNormalization(momentum=0.9, epsilon=_NORM_EPSILON, center=False, scale=False)
        self.gain = _HEAD_GAIN / self.head.input.shape[1] ** 0.5
        features = layers.Dropout(recipe.dropout)(self.norm(self.head.input) * self.gain)
        self.pupil = keras.Model(cut, self.head(features))
        self.start = self.pupil.get_weights()
        self.learner = Learner([self.pupil], np.zeros(1, np.uint8), self._loss, self._outputs)

    def _outputs(self, _: Any, batch: Batch, training: bool = False) -> dict[str, Any]:
        logits = self.pupil(ops.cast(batch["maps"], "float32"), training=training)
        return {"logits": ops.cast(logits[:, 0], "float32")}

    def _loss(self, bank: Any, batch: Batch) -> Any:
        logits = self._outputs(bank, batch, training=True)["logits"]
        return ops.binary_crossentropy(0.02 + 0.96 * batch["targets"], logits, from_logits=True)

    def train(self, name: str, allowed: np.ndarray, checkpoint: Path) -> np.ndarray:
        """Train from the published weights on these of the plan's rows. Gives a logit for every row."""
        plan, here, size = self.plan, allowed[self.rows], self.shop.batch(FILMS)
        chances = films.balanced(plan, here, np.unique(plan["site"][here]).tolist())
        chances *= np.where(plan["site"] == "Sakha", self.recipe.sakha, 1)
        rng, truth = np.random.default_rng(0), (plan["label"] == "tb").astype(np.float32)

        def draw(_: float) -> Batch:
            rows = rng.choice(len(truth), size, replace=False, p=chances / chances.sum())
            return {"maps": self.maps[rng.integers(len(self.maps), size=size), rows], "targets": truth[rows]}

        self.pupil.set_weights(self.start)
        with mixed_precision():
            self.learner.run(name, self.shop.pace(self.recipe.pace), draw, checkpoint)
        logits = np.zeros(len(allowed), np.float32)
        answers = self.learner.answer(np.arange(len(truth)), size, lambda rows: {"maps": self.maps[0, rows]})
        logits[self.rows] = answers["logits"]
        return logits

    def folded(self) -> keras.Model:
        """The trained layers, with the standardising moved into the head. That spoils the pupil."""
        (mean, variance), (kernel, bias) = self.norm.get_weights(), self.head.get_weights()
        kernel = kernel * (self.gain / np.sqrt(variance + _NORM_EPSILON))[:, None]
        self.head.set_weights([kernel, bias - mean @ kernel])
        return self.network


def learn(shop: Workshop, runs: Sequence[str]) -> None:
    """Train each run, and store its networks' scores of every film."""
    for run in runs:
        recipe, file = recipe_of(run, RECIPES), scores_file(shop, run)
        member, logits = Member(shop, recipe), read_arrays(file) if file.exists() else {}
        for name, allowed in trainings(shop.plan, recipe.final):
            if name not in logits:
                checkpoint = file.with_suffix(f".{name}.npz")
                logits[name] = member.train(f"{run} {name}", allowed, checkpoint)
                if name == ALL_SITES:
                    shop.keep(run, member.folded())
                write_arrays(file, logits)
                checkpoint.unlink()
        if not recipe.final:
            rows = np.isin(shop.plan["fold"], TRIAL_FOLDS)
            truth, scores = shop.plan["label"][rows] == "tb", logits[TRIAL][rows]
            shop.report(run, auc=auc(truth, scores), accuracy=np.mean((scores > 0) == truth))


if __name__ == "__main__":
    main()
