"""The gait task's steps in fine-tuning."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
from safetensors.numpy import save

from zoo.data.examples import Example
from zoo.errors import DataError
from zoo.gallery import cohort
from zoo.gallery.enrol import distinct
from zoo.gallery.metric import DampedCosine
from zoo.inference.batching import Tensors
from zoo.learning.by_person import GalleryTrainer
from zoo.learning.comparison import Scores
from zoo.learning.datasets import Supervision
from zoo.learning.job import Job, TrainingResult
from zoo.learning.prepare import prepare
from zoo.model import StrPath
from zoo.tasks.gait.evaluate import walk_scores
from zoo.tasks.gait.fitting import selection
from zoo.tasks.gait.fitting.discriminant import Statistics
from zoo.tasks.gait.model import DAMPING, PROJECTION, STATISTICS, GaitEmbed, GaitModel, GaitOls
from zoo.tasks.gait.skeletons.features import BODY_FEATURES, STRETCHES, mirror_signs
from zoo.tasks.gait.skeletons.joints import POINTS

M = TypeVar("M", bound=GaitModel)

STRANGERS_REJECTED = 0.96  # in calibration, to leave room under the 5% that may be named


def walk_statistics(table: np.ndarray, people: np.ndarray) -> Statistics:
    """The statistics of rows of `stretches_graph`."""
    table = table.reshape(len(table), 1 + STRETCHES, -1)
    statistics = Statistics.of(table[:, 0], table[:, 1:], people)
    return statistics.with_mirror_images(mirror_signs()) if table.shape[2] == BODY_FEATURES else statistics


def fit_embed(model: GaitEmbed, table: np.ndarray, people: np.ndarray, from_scratch: bool) -> list[str]:
    """Fit the projection to rows of `stretches_graph`, and say what was done."""
    statistics, start = walk_statistics(table, people), "alone"
    if not from_scratch:
        statistics = statistics.blended(Statistics.unpack(model.files[STATISTICS]))
        start = "with the parent's"
    width = model.network.output_shape[1]
    model.network.get_layer("head").set_weights(statistics.projection(width))
    model.files = {**model.files, STATISTICS: statistics.pack()}
    return [
        f"A discriminant projection of {len(statistics.mean)} features to {width}, from the variation within "
        f"and between {len(set(people))} people in {len(table):,} walks, {start}."
    ]


def fit_ols(model: GaitOls, table: np.ndarray, people: np.ndarray) -> list[str]:
    """Rank the points and choose the SVM on `pooled_graph`'s inputs, and say what was done."""
    fitted = selection.fit(table, people)
    best = fitted.best(fitted.accuracies)
    model.change_settings(ranking=fitted.ranking, **best._asdict())
    model.replace_network(model.build_network(points=fitted.ranking[: best.k]))
    model.network.get_layer("head").set_weights([fitted.mean, fitted.variance])
    if not model.settings.prior:
        damped = DampedCosine.fit(model.network(table).numpy(), people)
        model.files = model.files | {DAMPING: save(vars(damped))}
    return [
        f"The points were ranked on {len(table):,} walks of {len(set(people))} people, and the SVM's "
        f"settings chosen by holding out whole walks of theirs: {best}.",
        f"The first points are: {', '.join(POINTS[point] for point in fitted.ranking[:5])}.",
    ]


def fit_projection(model: GaitOls, table: np.ndarray, people: np.ndarray, width: int) -> None:
    """Fit what `gait-ols` tells strangers by, to rows of `stretches_graph`."""
    kernel, bias = map(np.ascontiguousarray, walk_statistics(table, people).projection(width))
    model.files = model.files | {PROJECTION: save({"kernel": kernel, "bias": bias})}


class GaitTrainer(GalleryTrainer[M]):
    """Fits on some people, sets the threshold on others, and compares on the rest."""

    merit_name = "rank-1"
    min_people = 25
    closed_form = True

    def read(self, data: StrPath) -> list[Example]:
        return distinct(super().read(data), self.parent.gallery)[0]

    def prepare(
        self, model: M, examples: Sequence[Example], folder: Path | None
    ) -> tuple[Tensors, np.ndarray]:
        return prepare(model, [example.path for example in examples], None, model.pooled_graph, ["cycles"])

    def check(self, job: Job) -> None:
        if self.trains and (np.bincount(job.groups[job.training]) > 1).sum() < 2:
            raise DataError("Fine-tuning needs two usable walks each of at least two people.")
        if self.request.from_scratch and not len(job.validation):
            raise DataError(f"Starting anew needs a new threshold, which takes {job.lack}.")

    def training_data(self, job: Job) -> tuple[np.ndarray, np.ndarray]:
        """The training walks' rows, and their people, numbered from 0."""
        people = np.unique(job.groups[job.training], return_inverse=True)[1]
        return job.prepared["inputs"][job.training], people

    def fitted(self, model: M, job: Job, notes: list[str]) -> TrainingResult:
        """The result of a fit that these notes describe."""
        if job.lack:
            model.revise(personal=True)  # statistics of a few people are close to their templates
        return TrainingResult([], notes, [] if self.request.from_scratch else None)

    def calibrate(self, model: M, job: Job) -> list[str]:
        if not model.settings.prior or not len(job.validation):
            return super().calibrate(model, job)
        gallery, width = model.gather(job.take(job.validation), model.gallery)[0], model.compared_width
        prior = cohort.measure_prior(gallery.templates[:, -1 - width :], gallery.people)
        measured = cohort.stranger_quantile(gallery, prior, width, STRANGERS_REJECTED)
        usual = max(measured, model.settings.least_threshold)
        model.change_settings(prior=prior, usual_threshold=usual)
        model.revise(threshold=usual)
        return [
            f"The threshold that enroll starts from, {usual:.4f}, and the usual distances were set on "
            f"{len(gallery.names)} other people."
        ]

    def score(self, model: M, job: Job) -> Scores:
        return walk_scores(model.scores_among(job.take(job.test[job.usable[job.test]])))


class EmbedTrainer(GaitTrainer[GaitEmbed]):
    """Pools the walks' statistics with the parent's."""

    def prepare(
        self, model: GaitEmbed, examples: Sequence[Example], folder: Path | None
    ) -> tuple[Tensors, np.ndarray]:
        return prepare(model, [example.path for example in examples], None, model.stretches_graph, ["cycles"])

    def fit(self, model: GaitEmbed, job: Job) -> TrainingResult:
        return self.fitted(model, job, fit_embed(model, *self.training_data(job), self.request.from_scratch))

    def supervision(self, examples: Sequence[Example], prepared: Tensors, rows: np.ndarray) -> Supervision:
        whole = prepared["inputs"][:, : prepared["inputs"].shape[1] // (1 + STRETCHES)]
        return super().supervision(examples, {"inputs": whole}, rows)


class OlsTrainer(GaitTrainer[GaitOls]):
    """Ranks the points and searches the SVM's settings anew. What tells strangers stays the parent's."""

    def fit(self, model: GaitOls, job: Job) -> TrainingResult:
        table, people = self.training_data(job)
        if self.request.from_scratch and model.settings.prior:
            paths = [job.examples[row].path for row in job.training]
            stretches = model.collect(paths, model.stretches_graph, "inputs")[0]
            fit_projection(model, stretches, people, model.compared_width)
        return self.fitted(model, job, fit_ols(model, table, people))
