"""The gait task's steps in fine-tuning."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
from safetensors.numpy import save

from zoo.data.examples import Example
from zoo.errors import DataError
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
from zoo.tasks.gait.model import DAMPING, STATISTICS, GaitEmbed, GaitModel, GaitOls
from zoo.tasks.gait.pipeline import FEATURES
from zoo.tasks.gait.skeletons.joints import POINTS

M = TypeVar("M", bound=GaitModel)


def fit_embed(model: GaitEmbed, table: np.ndarray, people: np.ndarray, from_scratch: bool) -> list[str]:
    """Fit the projection to rows of `contrasts_graph`, and say what was done."""
    table, width = table.reshape(len(table), -1, FEATURES), model.network.output_shape[1]
    statistics, start = Statistics.of(table[:, 0], table[:, 1:], people), "alone"
    if not from_scratch:
        statistics, start = (
            statistics.blended(Statistics.unpack(model.files[STATISTICS])),
            "with the parent's",
        )
    model.network.get_layer("head").set_weights(statistics.projection(width))
    model.files = {**model.files, STATISTICS: statistics.pack()}
    return [
        f"A discriminant projection of {FEATURES} features to {width}, from the variation within and "
        f"between {len(set(people))} people in {len(table):,} walks, {start}."
    ]


def fit_ols(model: GaitOls, table: np.ndarray, people: np.ndarray) -> list[str]:
    """Rank the points and choose the SVM on rows of `pooled_graph`, and say what was done."""
    fitted = selection.fit(table, people)
    best = fitted.best(fitted.accuracies)
    model.revise(
        settings=model.settings.model_copy(update={"ranking": fitted.ranking, **best._asdict()}).model_dump()
    )
    model.replace_network(model.build_network(points=fitted.ranking[: best.k]))
    model.network.get_layer("head").set_weights([fitted.mean, fitted.variance])
    model.metric = damped = DampedCosine.fit(model.network(table).numpy(), people)
    model.files = model.files | {DAMPING: save(vars(damped))}
    return [
        f"The points were ranked on {len(table):,} walks of {len(set(people))} people, and the SVM's "
        f"settings chosen by holding out whole walks of theirs: {best}.",
        f"The first points are: {', '.join(POINTS[point] for point in fitted.ranking[:5])}.",
    ]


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
        return job.prepared["inputs"][job.training], np.unique(job.groups[job.training], return_inverse=True)[
            1
        ]

    def fitted(self, model: M, job: Job, notes: list[str]) -> TrainingResult:
        """The result of a fit that these notes describe."""
        if job.lack:
            model.revise(personal=True)  # statistics of a few people are close to their templates
        return TrainingResult([], notes, [] if self.request.from_scratch else None)

    def score(self, model: M, job: Job) -> Scores:
        return walk_scores(model.scores_among(job.take(job.test[job.usable[job.test]])))


class EmbedTrainer(GaitTrainer[GaitEmbed]):
    """Pools the walks' statistics with the parent's."""

    def prepare(
        self, model: GaitEmbed, examples: Sequence[Example], folder: Path | None
    ) -> tuple[Tensors, np.ndarray]:
        return prepare(model, [example.path for example in examples], None, model.contrasts_graph, ["cycles"])

    def fit(self, model: GaitEmbed, job: Job) -> TrainingResult:
        return self.fitted(model, job, fit_embed(model, *self.training_data(job), self.request.from_scratch))

    def supervision(self, examples: Sequence[Example], prepared: Tensors, rows: np.ndarray) -> Supervision:
        return super().supervision(examples, {"inputs": prepared["inputs"][:, :FEATURES]}, rows)


class OlsTrainer(GaitTrainer[GaitOls]):
    """Ranks the points and searches the SVM's settings anew."""

    def fit(self, model: GaitOls, job: Job) -> TrainingResult:
        return self.fitted(model, job, fit_ols(model, *self.training_data(job)))
