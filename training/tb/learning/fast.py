"""Train `tb-fast`: once without each site, to judge a recipe, and once on all of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import keras
import numpy as np
from keras import ops

import zoo
from training.accelerated import pictures
from training.accelerated.banks import film_bank
from training.accelerated.jobs import Workshop, main, recipe_of
from training.accelerated.loop import Batch, Learner, Pace, layer_depths
from training.accelerated.pictures import Variation, per_picture
from training.accelerated.plan import TEST, Plan, write_arrays
from training.tb.learning import films
from training.tb.learning.films import SITES
from zoo.metrics.intervals import auc
from zoo.vision.dinov2 import DINOV2_SMALL

ALL_SITES = "all"
BANK_SIDE = 320
FILMS = 32  # in a batch, each seen twice
VIEWS = ("standard", "equalised", "masked")
PNEUMONIA_SITES = ("nih", "kermany")  # those with normal films too
OTHER_SITES = ("tbx11k", *PNEUMONIA_SITES, "cohen")


@dataclass(frozen=True)
class Recipe:
    """What the network sees, and what it is asked."""

    pace: Pace = Pace(500, 6e-5, 0.05, 0.75)
    blocks: int = 8
    side: int = 224
    view: str = "standard"
    first: Variation = films.MILD
    second: Variation = films.STRONG
    consistency: float = 0.0  # the weight of the difference between a film's two scores
    others: int = 0  # films in a batch from the sites that lack TB or normal films
    pooled: float = 0.0  # the weight of those films' labels, where they are TB or normal
    abnormal: float = 0.0  # the weight of a second head, for normal against any disease
    opacities: float = 0.0  # the share of normal films that get a drawn patch, and count as TB
    tbx11k: bool = False  # whether its labels are used, its few normal films weighing as much as the rest
    soup: int = 1  # runs whose weights are averaged
    final: bool = False  # also train on all sites, and keep features and weights


_MASKED = Recipe(Pace(700, 4e-5, 0.05, 0.75), view="masked", first=films.STRONG)
RECIPES = {
    "mild": Recipe(second=films.MILD),
    "strong": Recipe(first=films.STRONG),
    "mixed": Recipe(),
    "masked": _MASKED,
    "final": replace(_MASKED, others=12, pooled=0.5, consistency=0.5, soup=2, final=True),
}


class Screener:
    """The network, with one compiled step for all recipes of its shape."""

    def __init__(self, shop: Workshop, blocks: int, side: int) -> None:
        self.shop, self.plan, self.side = shop, shop.plan, side
        self.network = zoo.build("tb-fast", backbone="dinov2", blocks=blocks, input_shape=(side, side, 1))
        DINOV2_SMALL.load_into(self.network)
        pooled = self.network.get_layer("pooled").output
        abnormal = keras.layers.Dense(1, kernel_initializer="zeros")(pooled)
        self.both = keras.Model(self.network.input, [self.network.output, abnormal, pooled])
        self.start, self.camera = self.both.get_weights(), pictures.Camera()
        bank = film_bank(shop.data, shop.work, self.plan, BANK_SIDE)
        depths = layer_depths(self.network, blocks)
        self.learner = Learner([self.both, self.camera], bank, self._loss, self._outputs, depths)
        self.views = films.box_views(self.plan["box"])

    def _outputs(self, bank: Any, batch: Batch, training: bool = False) -> dict[str, Any]:
        film, lungs = ops.split(pictures.cut(bank, batch, self.side), 2, axis=3)
        film = self.camera(films.with_opacities(film, lungs, batch), batch)
        views = [films.standardised(film), films.equalised(film), films.standardised(film, lungs) * lungs]
        seen = sum(per_picture(batch["contrast"][:, n]) * view for n, view in enumerate(views))
        tb, abnormal, features = (ops.cast(x, "float32") for x in self.both(seen, training=training))
        return {"tb": tb[:, 0], "abnormal": abnormal[:, 0], "features": features}

    def _loss(self, bank: Any, batch: Batch) -> Any:
        out = self._outputs(bank, batch, training=True)
        logits = ops.stack([out["tb"], out["abnormal"]], 1)
        entropy = ops.binary_crossentropy(0.02 + 0.96 * batch["targets"], logits, from_logits=True)
        first, second = ops.split(logits, 2)
        apart = ops.tile(ops.sum(ops.sqrt(1 + (first - second) ** 2) - 1, 1), [2])
        return ops.sum(entropy * batch["weights"], 1) + batch["consistency"] * apart

    def _seen(
        self, rows: np.ndarray, variation: Variation, recipe: Recipe, rng: np.random.Generator
    ) -> Batch:
        contrast = np.eye(len(VIEWS), dtype=np.float32)[[VIEWS.index(recipe.view)] * len(rows)]
        return pictures.draw(rows, self.views[rows], variation, rng) | {"contrast": contrast}

    def train(self, name: str, recipe: Recipe, without: str) -> None:
        """Leave the network with the mean weights of the recipe's runs on the other sites."""
        plan, size = self.plan, self.shop.batch(FILMS)
        free, others = plan["part"] != TEST, recipe.others * size // FILMS
        labelled = [site for site in SITES if site != without] + ["tbx11k"] * recipe.tbx11k
        chances = films.balanced(plan, free, labelled), films.balanced(plan, free, OTHER_SITES)
        weights = np.column_stack([np.arange(size) < size - others, np.zeros(size)]) * size / (size - others)
        knows_abnormal = np.isin(plan["site"], [*labelled, *PNEUMONIA_SITES])

        def draw(rng: np.random.Generator, _: float) -> Batch:
            rows = np.concatenate(
                [rng.choice(len(free), n, p=p) for n, p in zip((size - others, others), chances, strict=True)]
            )
            drawn = (plan["label"][rows] == "normal") & (rng.random(size) < recipe.opacities)
            weights[size - others :, 0] = recipe.pooled * (plan["label"][rows[size - others :]] != "other")
            weights[:, 1] = recipe.abnormal * knows_abnormal[rows]
            shared = films.draw_opacities(drawn, rng) | {
                "targets": np.column_stack([plan["label"][rows] == "tb", plan["label"][rows] != "normal"])
                | drawn[:, None],
                "weights": weights,
                "consistency": np.full(size, recipe.consistency),
            }
            shared = {key: value.astype(np.float32) for key, value in shared.items()}
            return pictures.stacked(
                *(self._seen(rows, v, recipe, rng) | shared for v in (recipe.first, recipe.second))
            )

        runs = []
        for seed in range(recipe.soup):
            self.both.set_weights(self.start)
            self.learner.run(
                f"{name} without {without}",
                self.shop.pace(recipe.pace),
                partial(draw, np.random.default_rng(seed)),
            )
            runs.append(self.both.get_weights())
        self.both.set_weights([np.mean(each, axis=0) for each in zip(*runs, strict=True)])

    def answers(self, recipe: Recipe) -> dict[str, np.ndarray]:
        """The outputs for every row of the plan."""
        rng = np.random.default_rng(0)

        def batch_of(rows: np.ndarray) -> Batch:
            return self._seen(rows, Variation(), recipe, rng) | films.draw_opacities(np.zeros(len(rows)), rng)

        return self.learner.answer(np.arange(len(self.views)), self.shop.batch(256), batch_of)


def left_out_figures(plan: Plan, scores: dict[str, np.ndarray]) -> dict[str, Any]:
    """Figures on the films that are not for testing, at the one threshold that suits the worst site."""
    free, truth = plan["part"] != TEST, plan["label"] == "tb"
    rows = {site: free & (plan["site"] == site) for site in SITES}
    thresholds = [films.site_threshold(truth[rows[site]], scores[site][rows[site]]) for site in SITES]
    called = {site: scores[site] >= min(thresholds) for site in SITES}

    def share_called(site: str, label: str) -> float:
        return np.mean(
            [flags[free & (plan["site"] == site) & (plan["label"] == label)] for flags in called.values()]
        )

    areas = [auc(truth[rows[site]], scores[site][rows[site]]) for site in SITES]
    return {
        "auc": areas,
        "mean": np.mean(areas),
        "thresholds": thresholds,
        "specificity": [1 - called[site][rows[site] & ~truth].mean() for site in SITES],
        "tbx11k": [share_called("tbx11k", label) for label in ("tb", "normal")],
        "nih": [share_called("nih", label) for label in ("other", "normal")],
    }


def learn(shop: Workshop, runs: Sequence[str]) -> None:
    """Train each run, and store its networks' scores of every film."""
    screener_for = cache(partial(Screener, shop))
    for run in runs:
        recipe, answers = recipe_of(run, RECIPES), {}
        screener = screener_for(recipe.blocks, recipe.side)
        for without in (*SITES, *[ALL_SITES] * recipe.final):
            screener.train(run, recipe, without)
            answers[without] = screener.answers(recipe)
        if recipe.final:
            shop.keep(run, screener.network)
        kept = ("tb", "abnormal", *["features"] * recipe.final)
        write_arrays(
            shop.file(run, ".npz"),
            {
                f"{kind}-{site}": each[kind].astype(np.float16)
                for site, each in answers.items()
                for kind in kept
            },
        )
        shop.report(run, **left_out_figures(shop.plan, {site: answers[site]["tb"] for site in SITES}))


if __name__ == "__main__":
    main()
