"""Cross-validation of a screening model, with its calibration and threshold fitted inside each fold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from training.tb import texts
from training.tb.study import Fold, Study
from zoo import registry
from zoo.data.examples import fingerprints, pack_seen
from zoo.learning.prepare import prepare
from zoo.model import Model
from zoo.store.folder import SEEN, WEIGHTS
from zoo.store.manifest import Figure, Manifest, Measurement
from zoo.store.weights import copy_layers
from zoo.tasks.tb.films.views import Contrast, Film, Region, view
from zoo.tasks.tb.model import FILM_CHECK, LABELS, SEGMENTER, ScreeningModel, Settings
from zoo.tasks.tb.pipeline import map_films, to_bytes
from zoo.tasks.tb.results import TbResult
from zoo.tasks.tb.screening.calibration import Calibration, vote

Scorer = Callable[[Fold, np.ndarray], np.ndarray]  # the fold's networks' probabilities for some rows

ONE_SEGMENTER = "One segmenter serves all folds; it saw most of these films' masks, and no label."


@dataclass(frozen=True)
class Views:
    """One view of every film, made by the serving graph, and which films that graph accepts."""

    films: np.ndarray
    usable: np.ndarray

    def rows(self, fold: Fold) -> tuple[np.ndarray, np.ndarray]:
        """The fold's usable training and validation rows."""
        return fold.training[self.usable[fold.training]], fold.validation[self.usable[fold.validation]]


def make_views(study: Study, segmenter: Any, side: int, region: Region, contrast: Contrast) -> Views:
    """The films as a classifier with these settings sees them."""

    def row(film: Film) -> dict[str, tf.Tensor]:
        status, lungs = segmenter.finder(film)
        # A quick run's film check is too raw to let any film through.
        status = tf.constant("ok") if study.quick else status
        return {"status": status, "inputs": to_bytes(view(film.pixels, lungs, side, region, contrast))}

    def graph(image_bytes: tf.Tensor) -> dict[str, tf.Tensor]:
        return map_films(image_bytes, row, {"inputs": tf.zeros([side, side, 1], tf.uint8)})

    prepared, usable = prepare(segmenter, study.paths, study.work, graph)
    return Views(prepared["inputs"], usable)


@dataclass(frozen=True)
class CrossValidation:
    """A screening model's class and settings, and the way to score films in any fold."""

    study: Study
    views: Views
    kind: type[ScreeningModel]
    name: str
    settings: Settings
    score: Scorer

    def calibrated(self, fold: Fold) -> Manifest:
        """A manifest whose calibration and threshold come from the fold's validation films."""
        _, rows = self.views.rows(fold)
        members, truth = self.score(fold, rows), self.study.truth[rows]
        fitted = {kind: Calibration.fit(vote(members, kind).numpy(), truth) for kind in self.kind.votes}
        sensitivity = 0.5 if self.study.quick else self.settings.sensitivity
        settings = self.settings.model_copy(update={"calibrations": fitted, "sensitivity": sensitivity})
        return Manifest(
            name=self.name,
            architecture=self.name,
            summary="",
            labels=list(LABELS),
            settings=settings.model_dump(),
            threshold=fitted[settings.vote].threshold(sensitivity),
        )

    def figures(self, folds: Sequence[Fold]) -> list[Figure]:
        """The figures over all the folds' test films."""
        results: list[TbResult | None] = []
        for fold in folds:
            model = self.kind(self.calibrated(fold), {})
            answers = model.results_for(self.score(fold, fold.test))
            results += [
                r if ok else None for r, ok in zip(answers, self.views.usable[fold.test], strict=True)
            ]
        return model.figures([self.study.examples[row] for fold in folds for row in fold.test], results)

    def measurements(self, folds: Sequence[Fold], caveat: str = "") -> list[Measurement]:
        """Cross-validation on both sites pooled, and the test at a new site."""
        pooled = (
            f"Not the shipped weights: {len(folds)} models made the same way, each tested on the films that "
            "it did not see. Each has its own calibration and its own threshold for 90% sensitivity, from "
            "its own validation films. Sensitivity, specificity and accuracy are at those thresholds. "
            f"{ONE_SEGMENTER}"
        )
        new_site = (
            "Not the shipped weights: a model trained, calibrated and given its threshold on Shenzhen alone."
        )
        overall = [figure for figure in self.figures([self.study.new_site]) if figure.slice == "all"]
        return [
            Measurement(
                title=f"{len(folds)}-fold cross-validation, both sites",
                method=pooled,
                figures=self.figures(folds),
            ),
            Measurement(
                title="At a new site: Montgomery", method=f"{new_site} {caveat}".strip(), figures=overall
            ),
        ]

    def shipped(self, segmenter: Model[Any], network: Any, **card: Any) -> ScreeningModel:
        """The model to ship: `network`, trained on the shipped fold, with that fold's calibration."""
        study = self.study
        files = {
            SEGMENTER: segmenter.files[WEIGHTS],
            FILM_CHECK: segmenter.files[FILM_CHECK],
            SEEN: pack_seen(fingerprints(study.examples)),
        }
        model = self.kind(self.calibrated(study.shipped), files)
        model.restart(**registry.config_of(network, self.name) or {})
        copy_layers(network, model.network)
        model.store_weights()
        training, validation = self.views.rows(study.shipped)
        card["training"] += [
            f"The shipped weights trained on {len(training)} films. Another {len(validation)}, "
            f"{study.truth[validation].sum()} of them with TB, set the calibration and the threshold. No "
            "film was left to test them on, so the figures above are those of their siblings.",
            "Reproduce with: python -m training.tb",
        ]
        model.revise(limits=texts.SCREENING_LIMITS, data=texts.data(study), **card)
        return model
