"""Judge views and recipes for a DINOv2 `tb-fast` by leaving one site out.

    python -m training.tb.leave_site_out --data DATA --out OUT [--probe] [--recipe NAME ...]

DATA holds `tb/`, as for `python -m training.tb`, and `films/` with Sakha-TB. Each recipe trains three
networks, about an hour each on one core, and OUT/NAME.md gets its figures. `--probe` compares views with the
frozen network and a logistic regression. No test film is used.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np

import zoo
from training.common import parser, start
from training.tb.crossval import Views, make_views
from training.tb.sites import SITES, Sites
from zoo.learning.cache import keyed
from zoo.learning.freezing import freeze_layers
from zoo.learning.heads import logistic_head
from zoo.learning.loop import Schedule
from zoo.metrics.intervals import auc, bootstrap
from zoo.store.card import figure_tables
from zoo.store.manifest import Figure
from zoo.store.staging import staged
from zoo.tasks.tb.architecture import FAST_SIDE
from zoo.tasks.tb.evaluate import call_figures, specificity_at_90
from zoo.tasks.tb.films.views import Contrast, Region
from zoo.tasks.tb.fitting import heads
from zoo.tasks.tb.fitting.network import predict_logits, train_classifier
from zoo.vision.dinov2 import DINOV2_SMALL, block_end

EPOCH = 960  # films
SENSITIVITY = 0.9


@dataclass(frozen=True)
class Recipe:
    """What a network sees, and how it is trained."""

    region: Region = "cropped"
    contrast: Contrast = "standard"
    blocks: int = 8
    frozen_blocks: int = 3
    epochs: int = 10
    learning_rate: float = 4e-5


RECIPES = {
    "standard": Recipe(),
    "equalised": Recipe(contrast="equalised"),
    "local": Recipe(contrast="local"),
    "masked": Recipe(region="masked"),
}


def published_network(recipe: Recipe) -> keras.Model:
    """DINOv2's first blocks under an untrained head."""
    network = zoo.build("tb-fast", backbone="dinov2", blocks=recipe.blocks)
    DINOV2_SMALL.load_into(network)
    return network


def balanced_rows(study: Sites, rows: np.ndarray) -> np.ndarray:
    """An epoch's films, repeated so that each site weighs as the root of its size."""
    each = [rows[study.sites[rows] == site] for site in np.unique(study.sites[rows])]
    shares = np.sqrt([len(films) for films in each])
    counts = np.rint((16 if study.quick else EPOCH) * shares / shares.sum()).astype(int)
    shuffle = np.random.default_rng(0).permutation
    return np.concatenate(
        [
            np.resize(shuffle(f), n if study.quick else max(n, len(f)))
            for f, n in zip(each, counts, strict=True)
        ]
    )


def train(study: Sites, views: Views, recipe: Recipe, site: str) -> keras.Model:
    """The network that never saw this site. A finished checkpoint is only read."""
    network, rows = published_network(recipe), study.leaving_out(site)[0]
    freeze_layers(network, block_end(recipe.frozen_blocks - 1), train_norms=False)
    schedule = study.schedule(Schedule(recipe.epochs, recipe.learning_rate, 16, 0.05, keep_last=True))
    rows = balanced_rows(study, rows[views.usable[rows]])
    train_classifier(
        network, views.films, study.truth, (rows, rows[:0]), schedule, study.work / f"without-{site}.npz"
    )
    return network


def site_figures(study: Sites, views: Views, logits: dict[str, np.ndarray]) -> list[Figure]:
    """Each left-out site's figures, at the threshold that finds 90% of TB at the worst of the others."""
    rows = {site: study.leaving_out(site)[1] for site in logits}
    truth = {site: study.truth[rows[site]] for site in logits}
    scores = {s: np.where(views.usable[rows[s]], logits[s], 1e9 * (1 - 2 * truth[s])) for s in logits}
    keeps = {
        site: np.quantile(scores[site][truth[site] == 1], 1 - SENSITIVITY, method="lower") for site in logits
    }
    figures = []
    for site in logits:
        columns, patients = (truth[site], scores[site]), study.patients[rows[site]]
        figures += bootstrap("AUC", auc, *columns, unit="", part=site, groups=patients)
        figures += bootstrap(
            "specificity at 90% sensitivity", specificity_at_90, *columns, part=site, groups=patients
        )
        if others := [keeps[other] for other in logits if other != site]:
            figures += call_figures(truth[site], scores[site] >= min(others), site, patients)[:2]
    return figures


def probe(study: Sites, views: Views, recipe: Recipe) -> dict[str, np.ndarray]:
    """Each left-out site's logits, from a logistic regression on the frozen network."""
    network, rows = published_network(recipe), np.flatnonzero(views.usable & ~study.is_test)
    if not (file := keyed(study.work / "frozen.npy", network, views.films, rows)).exists():
        with staged(file) as stage:
            np.save(stage, heads.features(network, views.films, rows))
    table, logits = np.load(file), {}
    for site in SITES:
        training, left_out = study.leaving_out(site)
        kernel, bias = logistic_head(table, study.truth, (training[views.usable[training]], rows[:0]), 1)
        logits[site] = table[left_out] @ kernel[:, 0] + bias
    return logits


def main(argv: Sequence[str] | None = None) -> None:
    """Run the script."""
    options = parser(__doc__)
    options.add_argument("--probe", action="store_true")
    options.add_argument("--recipe", nargs="+", choices=RECIPES, default=list(RECIPES))
    arguments = options.parse_args(argv)
    study = Sites.read(arguments.data, start(arguments, "tb-sites"), arguments.quick)
    segmenter: Any = zoo.load("lung-segmenter")

    def report(name: str, views: Views, logits: dict[str, np.ndarray]) -> None:
        text = figure_tables(site_figures(study, views, logits))
        with staged(arguments.out / f"{name}.md") as stage:
            stage.write_text(f"{text}\n", "utf-8")
        print(f"{name}\n{text}", flush=True)

    for name in arguments.recipe:
        recipe, logits = RECIPES[name], {}
        views = make_views(study, segmenter, FAST_SIDE, recipe.region, recipe.contrast)
        if arguments.probe:
            report(f"{name}-frozen", views, probe(study, views, recipe))
            continue
        for site in SITES:
            logits[site] = predict_logits(
                train(study, views, recipe, site), views.films, study.leaving_out(site)[1]
            )[:, 0]
            report(name, views, logits)


if __name__ == "__main__":
    main()
