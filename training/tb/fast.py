"""`tb-fast`: choose a view and a recipe on validation films, then cross-validate the choice."""

import logging
from collections.abc import Sequence
from functools import cache
from typing import Any

import keras
import numpy as np
from scipy.special import expit

from training.tb import texts
from training.tb.crossval import CrossValidation, Views, make_views
from training.tb.ensemble import frozen_features
from training.tb.study import Fold, Study
from zoo.learning.freezing import freeze_layers
from zoo.learning.heads import logistic_head
from zoo.learning.loop import History, Schedule
from zoo.metrics.intervals import auc, bootstrap
from zoo.model import Model
from zoo.store.manifest import Figure, Measurement
from zoo.store.weights import round_kernels
from zoo.tasks.tb.architecture import FAST_SIDE, tb_fast
from zoo.tasks.tb.films.views import Contrast, Region
from zoo.tasks.tb.fitting import heads
from zoo.tasks.tb.fitting.network import predict_logits, train_classifier
from zoo.tasks.tb.model import ScreeningModel, Settings, TbFast
from zoo.tasks.tb.train import STEMS
from zoo.vision.checkpoints import RESNET18

log = logging.getLogger("zoo.training")

FOLDS = 3
SCHEDULE = Schedule(epochs=12, learning_rate=3e-4, batch_size=16, weight_decay=0.1, keep_last=True)
View = tuple[Region, Contrast]
VIEWS: list[View] = [
    ("cropped", "standard"),
    ("cropped", "equalised"),
    ("cropped", "local"),
    ("whole", "standard"),
    ("masked", "standard"),
]
# The teacher's share of the target.
RECIPES = {"strong augmentation": 0.0, "strong augmentation, taught by the ensemble": 0.4}


def _imagenet_network() -> keras.Model:
    keras.utils.set_random_seed(0)
    RESNET18.load_into(network := tb_fast())
    return network


def _validation_auc(
    study: Study, views: Views, folds: Sequence[Fold], scores: Sequence[np.ndarray], name: str
) -> Figure:
    """The AUC over the folds' validation films. A film in two of them is resampled as one."""
    rows = np.concatenate([views.rows(fold)[1] for fold in folds])
    (figure,) = bootstrap(
        "AUC", auc, study.truth[rows], np.concatenate(scores), unit="", part=name, groups=rows
    )
    log.info("%s: validation AUC %s", name, figure.text())
    return figure


def probe(study: Study, views: Views, folds: Sequence[Fold], name: str) -> Figure:
    """How well a view does with frozen ImageNet features and logistic regression."""
    table = heads.features(_imagenet_network(), views.films, np.flatnonzero(views.usable))
    scores = []
    for fold in folds:
        kernel, bias = logistic_head(table, study.truth, views.rows(fold), 1)
        scores.append(table[views.rows(fold)[1]] @ kernel[:, 0] + bias)
    return _validation_auc(study, views, folds, scores, name)


def teach(study: Study, segmenter: Model[Any], rows: np.ndarray) -> np.ndarray:
    """The ensemble's soft vote on each of these rows, from heads fitted on the others of them."""
    _, network, table = frozen_features(study, segmenter)
    top, votes = heads.heads_model(network), np.zeros(len(table))
    for part in study.split(rows, [0.2] * 5):
        heads.fit_heads(top, table, study.truth, (np.setdiff1d(rows, part), part[:0]))
        votes[part] = expit(top(table[part])).mean(axis=1)
    return votes


def fit(
    study: Study, segmenter: Model[Any], views: Views, fold: Fold, recipe: str, key: str
) -> tuple[keras.Model, History]:
    """A network trained on the fold's training films. A finished checkpoint is only read."""
    share = RECIPES[recipe]
    rows, targets = views.rows(fold), study.truth.astype(float)
    if share:
        targets += (
            share * (teach(study, segmenter, rows[0]) - targets) * np.isin(np.arange(len(targets)), rows[0])
        )
    freeze_layers(network := _imagenet_network(), STEMS["resnet18"], train_norms=True)
    checkpoint = study.work / f"fast-{key}-{share}-{fold.name}.npz"
    history = train_classifier(
        network, views.films, study.truth, rows, study.schedule(SCHEDULE), checkpoint, targets=targets
    )
    round_kernels(network)
    return network, history


def train(study: Study, segmenter: Model[Any]) -> ScreeningModel:
    """Compare the variants, cross-validate the best, then make the one to ship."""
    folds = study.folds(FOLDS)
    by_name = {fold.name: fold for fold in (*folds, study.new_site, study.shipped)}
    candidates = {
        view: make_views(study, segmenter, FAST_SIDE, *view) for view in VIEWS[: 1 if study.quick else None]
    }
    probes = {
        view: probe(study, views, folds, f"frozen: {view[0]}, {view[1]} contrast")
        for view, views in candidates.items()
    }

    @cache
    def fitted(name: str, view: View, recipe: str) -> tuple[keras.Model, History]:
        return fit(study, segmenter, candidates[view], by_name[name], recipe, "-".join(view))

    def score(fold: Fold, rows: np.ndarray, view: View, recipe: str) -> np.ndarray:
        return expit(predict_logits(fitted(fold.name, view, recipe)[0], candidates[view].films, rows))

    tried: dict[tuple[View, str], Figure] = {}

    def best_after(view: View, recipe: str) -> tuple[View, str]:
        views, name = candidates[view], f"fine-tuned: {view[0]}, {view[1]} contrast, {recipe}"
        scores = [score(fold, views.rows(fold)[1], view, recipe)[:, 0] for fold in folds]
        tried[view, recipe] = _validation_auc(study, views, folds, scores, name)
        return max(tried, key=lambda variant: tried[variant].value)

    plain, taught = RECIPES
    for finalist in sorted(probes, key=lambda view: -probes[view].value)[:2]:
        view, _ = best_after(finalist, plain)
    view, recipe = best_after(view, taught)
    (region, contrast), views = view, candidates[view]

    settings = Settings(region=region, contrast=contrast)
    trial = CrossValidation(
        study, views, TbFast, "tb-fast", settings, lambda fold, rows: score(fold, rows, view, recipe)
    )
    variants = Measurement(
        title="Variants, on validation films",
        method="The two best views with frozen features were fine-tuned, and the better also with a "
        "teacher. One choice serves all folds, and one fold's validation films are another's test films, "
        "which may flatter the figures a little.",
        figures=[*probes.values(), *tried.values()],
    )
    network, history = fitted(study.shipped.name, view, recipe)
    caveat = "Its view and recipe are those chosen on both sites' validation films."
    model = trial.shipped(
        segmenter,
        network,
        summary="TB score for a chest X-ray, from one small network.",
        measurements=[*trial.measurements(folds, caveat), variants],
        history=history,
        terms=texts.TERMS,
        training=[
            f"ResNet-18's first three stages from ImageNet weights, at {FAST_SIDE} px. View: {region}, "
            f"{contrast} contrast. Recipe: {recipe}, {study.schedule(SCHEDULE).epochs} epochs, the last one "
            "kept."
        ],
    )
    if region == "whole":
        model.revise(limits=[*model.manifest.limits, texts.WHOLE_FILM])
    return model
