"""`tb-ensemble`, and the paper's tables."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import keras
import numpy as np
from scipy.special import expit

from training.tb import texts
from training.tb.crossval import CrossValidation, Scorer, Views, make_views
from training.tb.study import Fold, Study
from zoo.learning.cache import keyed
from zoo.learning.loop import Schedule
from zoo.metrics.intervals import auc, bootstrap
from zoo.model import Model
from zoo.store.manifest import Manifest, Measurement
from zoo.store.staging import staged
from zoo.store.weights import copy_layers
from zoo.tasks.tb.architecture import ENSEMBLE_SIDE, MEMBERS
from zoo.tasks.tb.evaluate import call_figures
from zoo.tasks.tb.fitting import heads
from zoo.tasks.tb.fitting.network import Rows, predict_logits, train_classifier
from zoo.tasks.tb.model import ScreeningModel, Settings, TbEnsemble
from zoo.tasks.tb.screening.calibration import vote
from zoo.vision.checkpoints import INCEPTION_V3, VGG16

FOLDS = 10
PAPER = Schedule(
    epochs=150, learning_rate=1e-5, batch_size=8, weight_decay=0, keep_last=True, constant_rate=True
)


def imagenet_ensemble(shared: bool) -> keras.Model:
    """The three networks with ImageNet weights from the hub, and untrained heads."""
    model = TbEnsemble(Manifest(name="tb-ensemble", architecture="tb-ensemble", summary=""), {})
    model.restart(shared_trunk=shared)
    return model.network


def fit_whole(
    films: np.ndarray, truth: np.ndarray, rows: Rows, schedule: Schedule, checkpoint: Path
) -> keras.Model:
    """The paper's way: three whole networks from ImageNet weights. They share no layer."""
    network = imagenet_ensemble(shared=False)
    train_classifier(network, films, truth, rows, schedule, checkpoint, augmentation="light")
    return network


def frozen_features(study: Study, segmenter: Model[Any]) -> tuple[Views, keras.Model, np.ndarray]:
    """The masked films, the frozen network, and its features of each film."""
    views = make_views(study, segmenter, ENSEMBLE_SIDE, "masked", "standard")
    network = imagenet_ensemble(shared=True)
    if not (file := keyed(study.work / "features.npy", network, views.films, heads.features)).exists():
        with staged(file) as stage, stage.open("wb") as handle:
            np.save(handle, heads.features(network, views.films, np.flatnonzero(views.usable)))
    return views, network, np.load(file)


def _paper_table(study: Study, views: Views, folds: Sequence[Fold], score: Scorer) -> Measurement:
    rows = np.concatenate([fold.test for fold in folds])
    members, truth = np.concatenate([score(fold, fold.test) for fold in folds]), study.truth[rows]
    columns = dict(zip(MEMBERS, members.T, strict=True))
    columns |= {f"{kind} vote": expit(vote(members, kind).numpy()) for kind in TbEnsemble.votes}
    figures = []
    for name, column in columns.items():
        scores = np.where(views.usable[rows], column, 1 - truth)
        figures += call_figures(truth, scores >= 0.5, name) + bootstrap(
            "AUC", auc, truth, scores, unit="", part=name
        )
    method = "The same folds and models, scored as the paper does: uncalibrated, with every threshold at 0.5."
    return Measurement(title="Each member, and the vote", method=method, figures=figures)


def train(study: Study, segmenter: Model[Any], paper_schedule: bool) -> ScreeningModel:
    """Cross-validate the ensemble, then make the one to ship."""
    folds = study.folds(FOLDS)
    by_name = {fold.name: fold for fold in (*folds, study.new_site, study.shipped)}
    if paper_schedule:
        views = make_views(study, segmenter, ENSEMBLE_SIDE, "masked", "standard")
        inputs = views.films
        note = (
            f"All three networks were trained whole, for {PAPER.epochs} epochs at a rate of "
            f"{PAPER.learning_rate}."
        )
    else:
        views, network, inputs = frozen_features(study, segmenter)
        note = (
            "The backbones keep their ImageNet weights, and only a logistic regression on each one's "
            "pooled features was trained. The paper trains them whole. They are downloaded from the hub on "
            "first use."
        )

    def fitted(fold: Fold) -> keras.Model:
        if paper_schedule:
            checkpoint = study.work / f"whole-{fold.name}.npz"
            return fit_whole(inputs, study.truth, views.rows(fold), study.schedule(PAPER), checkpoint)
        heads.fit_heads(top := heads.heads_model(network), inputs, study.truth, views.rows(fold))
        return top

    @cache
    def scores(name: str) -> np.ndarray:
        fold, table = by_name[name], np.zeros((len(inputs), len(MEMBERS)), np.float32)
        rows = np.concatenate([fold.validation, fold.test])
        table[rows] = expit(predict_logits(fitted(fold), inputs, rows))
        return table

    settings = Settings(region="masked", contrast="standard", vote="majority")
    trial = CrossValidation(
        study, views, TbEnsemble, "tb-ensemble", settings, lambda fold, rows: scores(fold.name)[rows]
    )
    pooled, new_site = trial.measurements(folds)
    if paper_schedule:
        network = fitted(study.shipped)
    else:
        copy_layers(fitted(study.shipped), network)
    return trial.shipped(
        segmenter,
        network,
        summary="TB score for a chest X-ray, by the vote of three networks (Hijazi et al., 2020).",
        measurements=[pooled, _paper_table(study, views, folds, trial.score), new_site],
        terms=[*texts.TERMS, VGG16.terms, INCEPTION_V3.terms],
        training=[
            f"InceptionV3, VGG16 and a 15-layer network on the masked lungs at {ENSEMBLE_SIDE} px. The "
            "paper does not describe the last: ours is VGG16 up to its tenth convolution, a global mean "
            "and a dense layer.",
            note,
        ],
    )
