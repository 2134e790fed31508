"""The chest X-ray task's steps in fine-tuning."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
from scipy.special import expit

from zoo.data.examples import Example, fingerprints
from zoo.data.splits import join_groups, stratified_split
from zoo.errors import DataError
from zoo.inference.batching import Tensors
from zoo.learning import updates
from zoo.learning.by_label import LabelTrainer
from zoo.learning.classifier.train import ClassifierTrainer
from zoo.learning.comparison import Scores, compare
from zoo.learning.datasets import Supervision
from zoo.learning.job import UNUSED, VALIDATION, Job, TrainingResult
from zoo.learning.loop import History, Schedule
from zoo.learning.prepare import prepare
from zoo.learning.request import Request
from zoo.learning.trainer import Shares, Trainer
from zoo.store.manifest import Measurement
from zoo.store.weights import copy_layers
from zoo.tasks.tb.evaluate import scored
from zoo.tasks.tb.films.masks import dice
from zoo.tasks.tb.fitting import heads
from zoo.tasks.tb.fitting.network import overview_masks, predict_logits, train_classifier, train_segmenter
from zoo.tasks.tb.model import ABNORMAL, LABELS, LungSegmenter, ScreeningModel, TbFast, ViewModel
from zoo.tasks.tb.results import NOT_A_DEVICE, TbResult
from zoo.tasks.tb.screening import calibration
from zoo.vision import augment
from zoo.vision.dinov2 import block_end

FOLDS = 5
# A few hundred films cannot improve a backbone's first stage, which is slow to train. Each ends here.
STEMS = {"resnet18": "layer1-1-bn2", "dinov2": block_end(2)}
_ONE_PICTURE = 0.96


def _stem(network: keras.Model) -> str:
    return next((layer.name for layer in network.layers if layer.name in STEMS.values()), "none")


def _schedule(model: ViewModel[Any], job: Job) -> Schedule:
    """A convolutional network's rate wrecks DINOv2's features."""
    if model.manifest.config.get("backbone") == "dinov2" and not job.head_only:
        return job.gentle_schedule(12, 4e-6, 16)
    return job.schedule(12, 5e-5, 16)


class FilmClassifierTrainer(ClassifierTrainer):
    """New labels for chest films."""

    architecture = "film-classifier"
    summary = "A label for a chest X-ray."
    limits = (NOT_A_DEVICE, "For upright frontal chest films. It refuses other pictures.")
    duplicate_likeness = _ONE_PICTURE

    def kept_settings(self) -> dict[str, Any]:
        return self.parent.view_settings.model_dump()

    def stem(self, network: keras.Model) -> str:
        return _stem(network)

    def schedule(self, job: Job) -> Schedule:
        return _schedule(self.parent, job)

    def kept_files(self) -> dict[str, bytes]:
        return {name: content for name, content in self.parent.files.items() if name != ABNORMAL}

    def augment(self, picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return augment.jitter(picture.astype(np.float32), rng, degrees=4, zoom=0.04, shift=0.02)[..., None]


class SegmenterTrainer(LabelTrainer[LungSegmenter]):
    """Trains the U-Net. The film check is kept."""

    merit_name = "Dice"
    duplicate_likeness = _ONE_PICTURE

    def merits(self, examples: Sequence[Example], results: Sequence[Any]) -> np.ndarray:
        return dice(examples, results)

    def targets(self, examples: Sequence[Example], prepared: Tensors, rows: np.ndarray) -> np.ndarray:
        return overview_masks(prepared, [example.label for example in examples], rows)

    def supervision(self, examples: Sequence[Example], prepared: Tensors, rows: np.ndarray) -> Supervision:
        """Each pixel's share of lung, from 0 to 1."""
        masks = self.targets(examples, prepared, rows)
        return Supervision(
            rows, lambda batch: (prepared["inputs"][batch], masks[batch, ..., None] / np.float32(255))
        )

    def fit(self, model: LungSegmenter, job: Job) -> TrainingResult:
        notes = []
        if self.request.from_scratch:
            model.restart()
            notes = ["The film check is still the parent's, so its terms still apply."]
        job.freeze(model.network)
        masks = self.targets(job.examples, job.prepared, np.concatenate(job.rows))
        schedule = job.schedule(epochs=20, learning_rate=2e-4, batch_size=8)
        history = train_segmenter(
            model.network, job.prepared["inputs"], masks, job.rows, schedule, job.checkpoint
        )
        return TrainingResult(history, notes)


class ScreeningTrainer(LabelTrainer[ScreeningModel]):
    """Trains on some films, and sets the calibration and the threshold on others."""

    options = frozenset({"sensitivity"})
    merit_name = "probability score (1 less the Brier score)"
    duplicate_likeness = _ONE_PICTURE

    def __init__(self, parent: ScreeningModel, request: Request) -> None:
        super().__init__(parent, request)
        self.sensitivity = calibration.require_sensitivity(
            request.options.get("sensitivity", parent.settings.sensitivity)
        )

    @classmethod
    def for_request(cls, parent: ScreeningModel, request: Request) -> Trainer[Any]:
        if request.new_labels:
            return FilmClassifierTrainer.for_request(parent, request)
        return (Recalibration if request.calibrate_only else cls)(parent, request)

    def strata(self, examples: Sequence[Example]) -> np.ndarray:
        return np.array([example.label for example in examples], int)

    def validation_lack(self, job: Job, rows: np.ndarray) -> str:
        return calibration.shortfall(self.strata(job.take(rows)), self.sensitivity)

    def check(self, job: Job) -> None:
        super().check(job)
        if len(kinds := set(self.strata(job.take(job.training)))) < 2:
            raise DataError(
                f"Training needs films with TB and films without; these are all {LABELS[min(kinds)]}."
            )

    def train_network(self, network: keras.Model, job: Job, schedule: Schedule) -> History:
        """Train on the films themselves."""
        films, truth = job.prepared["inputs"], self.strata(job.examples)
        return train_classifier(network, films, truth, job.rows, schedule, job.checkpoint)

    def calibrate(self, model: ScreeningModel, job: Job) -> list[str]:
        notes = ["The segmenter and the film check are still the parent's, so its terms still apply."]
        notes = notes if self.request.from_scratch else []
        if not len(job.validation):
            kept = (
                "There are too few films to set a threshold, so the parent's threshold and calibration "
                "are kept."
            )
            return [kept, *notes]
        members = expit(predict_logits(model.network, job.prepared["inputs"], job.validation))
        return [
            model.fit_calibration(members, self.strata(job.take(job.validation)), self.sensitivity),
            *notes,
        ]

    def merits(self, examples: Sequence[Example], results: Sequence[Any]) -> np.ndarray:
        truth, probabilities, _ = scored(examples, results)
        return 1 - (probabilities - truth) ** 2

    def targets(self, examples: Sequence[Example], prepared: Tensors, rows: np.ndarray) -> np.ndarray:
        """1 for TB and 0 for none, once for each member."""
        return np.tile(self.strata(examples)[:, None], len(self.parent.members)).astype(np.float32)


class TbFastTrainer(ScreeningTrainer):
    """Trains all but the first stage."""

    def fit(self, model: ScreeningModel, job: Job) -> TrainingResult:
        if self.request.from_scratch:
            model.restart()
        elif isinstance(model, TbFast):
            model.fold_calibration()
        job.freeze(model.network, _stem(model.network))
        history, notes = self.train_network(model.network, job, _schedule(model, job)), []
        if ABNORMAL in model.files and not job.head_only:
            model.drop_abnormal_head()
            notes = ["The parent's head for any disease does not fit the new features, and was dropped."]
        return TrainingResult(history, notes)


class TbEnsembleTrainer(ScreeningTrainer):
    """Trains low-rank updates and the heads. `freeze` chooses the heads alone, or whole layers."""

    def fit(self, model: ScreeningModel, job: Job) -> TrainingResult:
        anew = self.request.from_scratch
        if anew:
            model.restart()
        history = []
        if anew or job.head_only:
            table = heads.features(model.network, job.prepared["inputs"], np.concatenate(job.rows))
            top, truth = heads.heads_model(model.network), self.strata(job.examples)
            if anew:
                heads.fit_heads(top, table, truth, job.rows)
            else:
                schedule = job.schedule(epochs=60, learning_rate=3e-4)
                history = train_classifier(
                    top, table, truth, job.rows, schedule, job.checkpoint, augmentation=None
                )
            copy_layers(top, model.network)
        if job.head_only:
            return TrainingResult(history, ["The backbones stayed frozen."])
        if self.request.freeze is not None:
            job.freeze(model.network)
            return TrainingResult(self.train_network(model.network, job, job.gentle_schedule(4, 1e-5, 4)))
        with updates.low_rank_updates(model) as learner:
            history = self.train_network(learner, job, job.gentle_schedule(4, 2e-4, 4))
        return TrainingResult(history, [updates.NOTE])


class Recalibration(ScreeningTrainer):
    """A new calibration and threshold from all the films that the parent has not seen.

    The figures are cross-validated, so that no film is spent on a test part.
    """

    def prepare(
        self, model: ScreeningModel, examples: Sequence[Example], folder: Path | None
    ) -> tuple[Tensors, np.ndarray]:
        return prepare(model, [example.path for example in examples], None, model.graph)

    def group(self, examples: Sequence[Example], prepared: Tensors, usable: np.ndarray) -> np.ndarray:
        return join_groups([example.person for example in examples], [])

    def split(self, job: Job, rows: np.ndarray, seen: np.ndarray, shares: Shares) -> tuple[np.ndarray, str]:
        """Each film once, less the patients that the model trained on: it is too sure of those."""
        first = np.isin(rows, np.unique(fingerprints(job.examples)[:, 0], return_index=True)[1])
        parts = np.where(first & ~seen, VALIDATION, UNUSED)
        return parts, self.validation_lack(job, rows[job.usable & (parts == VALIDATION)])

    def check(self, job: Job) -> None:
        """Too few films leave the threshold as it is, and the card says so."""

    def fit(self, model: ScreeningModel, job: Job) -> TrainingResult:
        return TrainingResult()

    def _calibrated(self, model: ScreeningModel, job: Job, rows: np.ndarray) -> str:
        return model.fit_calibration(
            job.prepared["member_scores"][rows], self.strata(job.take(rows)), self.sensitivity
        )

    def _changed(self, model: ScreeningModel) -> bool:
        return model.settings.calibrations != self.parent.settings.calibrations

    def calibrate(self, model: ScreeningModel, job: Job) -> list[str]:
        notes = [self._calibrated(model, job, job.validation)]
        if left_out := int((job.parts == UNUSED).sum()):
            notes.append(
                f"{left_out:,} film(s) were left out: copies, or of patients that {self.parent.name} "
                "has seen."
            )
        return notes

    def learnt_from(self, model: ScreeningModel, job: Job) -> np.ndarray:
        return job.validation if self._changed(model) else job.validation[:0]

    def compare(self, model: ScreeningModel, job: Job) -> tuple[str, list[Measurement]]:
        if not self._changed(model):
            return "Result: not measured.", []
        rows = job.validation
        folds = stratified_split(
            job.groups[rows], self.strata(job.take(rows)), [1 / FOLDS] * FOLDS, self.request.seed
        )
        siblings = [self.parent.copy() for _ in range(FOLDS)]
        for fold, sibling in enumerate(siblings):
            self._calibrated(sibling, job, rows[folds != fold])
        if not all(map(self._changed, siblings)):
            return "Result: not measured. Measuring takes a quarter more films than calibrating does.", []
        before = self._scores(job, [(self.parent, rows)]) if self.parent.is_calibrated else None
        after = self._scores(job, [(sibling, rows[folds == fold]) for fold, sibling in enumerate(siblings)])
        return compare(self.parent.name, self.merit_name, before, after)

    def _scores(self, job: Job, judges: Sequence[tuple[ScreeningModel, np.ndarray]]) -> Scores:
        """How the films do, each judged by the model that its rows are given to."""
        answers: dict[int, TbResult] = {}
        for model, rows in judges:
            answers |= dict(
                zip(rows.tolist(), model.results_for(job.prepared["member_scores"][rows]), strict=True)
            )
        rows = np.flatnonzero(job.parts == VALIDATION)
        films, results = job.take(rows), [answers.get(row) for row in rows.tolist()]
        about = f"{len(rows):,} films, each with a calibration and threshold from the other four fifths"
        return Scores(
            self.parent.figures(films, results), self.merits(films, results), job.groups[rows], about
        )
