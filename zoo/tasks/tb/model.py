"""What `tb-fast` and `tb-ensemble` share: from a film's view to a calibrated call."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import tensorflow as tf
from pydantic import BaseModel

from zoo.data.examples import Example
from zoo.errors import DataError, ModelError
from zoo.inference.batching import Row
from zoo.model import StrPath
from zoo.ops.batches import in_chunks
from zoo.store.manifest import Figure, Identity
from zoo.tasks.tb.base import FilmModel
from zoo.tasks.tb.data import labelled_films
from zoo.tasks.tb.films.views import Contrast, Film, Region, view
from zoo.tasks.tb.pipeline import Outputs, map_films, to_bytes
from zoo.tasks.tb.results import TbResult
from zoo.tasks.tb.screening import calibration
from zoo.tasks.tb.screening.calibration import Calibration, Vote

if TYPE_CHECKING:
    from zoo.learning.job import Job, Request, TrainingResult
    from zoo.learning.loop import History

Results = Sequence[TbResult | None]
LABELS = ("not_tb", "tb")


class Settings(BaseModel):
    """A screening model's `settings` in its manifest."""

    region: Region
    contrast: Contrast
    vote: Vote = "soft"
    sensitivity: float = 0.9
    calibrations: dict[Vote, Calibration] = {}
    hub_backbones: bool = False  # the ensemble stores only its heads
    shared_trunk: bool = False  # its 15-layer member uses the VGG16 member's layers


class ScreeningModel(FilmModel[TbResult]):
    """A TB probability and a label for each film."""

    members: ClassVar[tuple[str, ...]]
    votes: ClassVar[tuple[Vote, ...]]
    merit_name = "probability score (1 less the Brier score)"
    finetune_options = frozenset({"sensitivity"})

    @abstractmethod
    def train(self, job: "Job", truth: np.ndarray) -> tuple["History", np.ndarray]:
        """Fit the network. Returns the history, and the logits of the validation films."""

    @property
    def settings(self) -> Settings:
        """The manifest's settings, checked."""
        return self.manifest.read_settings(Settings)

    def _set(self, **changes: Any) -> None:
        settings = self.settings.model_copy(update=changes)
        threshold = settings.calibrations[settings.vote].threshold(settings.sensitivity)
        self.revise(settings=settings.model_dump(), threshold=threshold)

    def configure(self, **options: Any) -> None:
        """Choose the `sensitivity` that the threshold is set for, or the ensemble's `vote`."""
        chosen = {name: options.pop(name) for name in ("sensitivity", "vote") if name in options}
        super().configure(**options)
        if chosen.get("vote", self.votes[0]) not in self.votes:
            raise ModelError(f"The vote of {self.name} is {' or '.join(self.votes)}; got {chosen['vote']!r}.")
        before = self.manifest.identity
        self._set(**chosen)
        if self.manifest.identity != before:
            changed = " and ".join(f"{name} {value}" for name, value in chosen.items())
            self.revise(
                limits=[f"Set to {changed} after the figures below were measured.", *self.manifest.limits]
            )

    def calibrate(self, members: np.ndarray, truth: np.ndarray, sensitivity: float) -> str:
        """Fit the calibration and threshold on held-out films' member scores, and say what was done."""
        if lack := calibration.shortfall(truth, sensitivity):
            return f"The calibration and the threshold are unchanged. New ones take {lack}."
        fitted = {
            kind: Calibration.fit(calibration.vote(members, kind).numpy(), truth) for kind in self.votes
        }
        if min(each.slope for each in fitted.values()) <= 0:
            return (
                "The calibration and the threshold are unchanged: the films with TB do not score higher. "
                "Check the labels."
            )
        self._set(calibrations=fitted, sensitivity=sensitivity)
        return (
            f"Calibrated on {len(truth):,} held-out films, {truth.sum():,} of them with TB. The threshold, "
            f"{self.manifest.threshold:.4f}, is set for {sensitivity * 100:g}% sensitivity."
        )

    def decide(self, members: tf.Tensor) -> Outputs:
        """The vote, the calibration and the threshold, for members' probabilities (n, members)."""
        settings = self.settings
        probability = settings.calibrations[settings.vote].probability(
            calibration.vote(members, settings.vote)
        )
        threshold = tf.fill(tf.shape(probability), self.manifest.threshold)
        label = tf.gather(LABELS, tf.cast(probability >= threshold, tf.int32))
        return {
            "tb_probability": probability,
            "label": label,
            "threshold": threshold,
            "member_scores": members,
        }

    def results_for(self, members: np.ndarray) -> list[TbResult]:
        """The results that these members' probabilities would get."""
        outputs, identity = (
            {k: np.asarray(v) for k, v in self.decide(members).items()},
            self.manifest.identity,
        )
        return [self.result({k: v[i] for k, v in outputs.items()}, "", identity) for i in range(len(members))]

    def view(self, film: Film, lungs: tf.Tensor) -> tf.Tensor:
        """What the network sees of a film."""
        settings = self.settings
        return view(film.pixels, lungs, self.network.input_shape[1], settings.region, settings.contrast)

    def _views(self, image_bytes: tf.Tensor) -> Outputs:
        def row(film: Film) -> Outputs:
            status, lungs = self.finder(film)
            return {"status": status, "inputs": self.view(film, lungs)}

        return map_films(image_bytes, row, {"inputs": tf.zeros(self.network.input_shape[1:])})

    def training_graph(self, **inputs: tf.Tensor) -> Outputs:
        views = self._views(**inputs)
        return {**views, "inputs": to_bytes(views["inputs"])}

    def graph(self, **inputs: tf.Tensor) -> Outputs:
        views = self._views(**inputs)
        ok = views["status"] == "ok"
        none = tf.zeros([0, len(self.members)])
        logits = in_chunks(lambda films: self.network(films, training=False), views["inputs"][ok], 4, none)
        # A refused row takes the last entry, which no client can mistake for an answer.
        source = tf.where(ok, tf.cumsum(tf.cast(ok, tf.int32), exclusive=True), tf.shape(logits)[0])
        outputs = {"status": views["status"]}
        for name, values in self.decide(tf.sigmoid(logits)).items():
            refused = tf.fill([1, *values.shape[1:]], "refused" if name == "label" else -1.0)
            outputs[name] = tf.gather(tf.concat([values, refused], 0), source)
        return outputs

    def result(self, row: Row, source: str, model: Identity) -> TbResult:
        members = dict(zip(self.members, map(float, row["member_scores"]), strict=True))
        probability, threshold = (round(float(row[name]), 7) for name in ("tb_probability", "threshold"))
        return TbResult(source, model, probability, row["label"].decode(), threshold, members)

    def plot(self, source: Any, result: TbResult, file: Path) -> None:
        from zoo.tasks.tb.plots import draw_film

        caption = f"{result.label}: probability {result.tb_probability:.2f}, threshold {result.threshold:.2f}"
        draw_film(source, *self._explainer(self.read(source)["image_bytes"]), caption, file)

    @cached_property
    def _explainer(self) -> Callable[[bytes], tuple[np.ndarray, np.ndarray]]:
        from zoo.tasks.tb.screening.heat import explainer

        return explainer(self)

    def find_examples(self, data: Path) -> Iterable[Example]:
        return labelled_films(data)

    def strata(self, examples: Sequence[Example]) -> np.ndarray:
        return np.array([example.label for example in examples])

    def figures(self, examples: Sequence[Example], results: Results) -> list[Figure]:
        from zoo.tasks.tb.evaluate import screening_figures

        return screening_figures(examples, results)

    def merit(self, examples: Sequence[Example], results: Results) -> np.ndarray:
        from zoo.tasks.tb.evaluate import scored

        truth, probabilities, _ = scored(examples, results)
        return 1 - (probabilities - truth) ** 2

    def draw_report(self, examples: Sequence[Example], results: Results, folder: Path) -> list[Path]:
        from zoo.tasks.tb.plots import draw_calibration, draw_roc

        draw_roc(examples, results, roc := folder / "roc.png")
        draw_calibration(examples, results, reliability := folder / "calibration.png")
        return [roc, reliability]

    def shortfall(self, validation: Sequence[Example], request: "Request") -> str:
        lack = calibration.shortfall(self.strata(validation), request.options["sensitivity"])
        return lack and f"a validation fifth of {lack}"

    def learn(self, job: "Job") -> "TrainingResult":
        from zoo.learning.job import TrainingResult

        truth = self.strata(job.examples)
        if len(set(truth[job.training])) < 2:
            raise DataError(
                "Training needs films with TB and films without; these are all "
                f"{LABELS[truth[job.training[0]]]}."
            )
        history, logits = self.train(job, truth)
        if job.head_only:
            notes = [
                "There are too few films to set a threshold, so the parent's threshold and calibration are "
                "kept."
            ]
        else:
            notes = [
                self.calibrate(
                    tf.sigmoid(logits).numpy(), truth[job.validation], job.request.options["sensitivity"]
                )
            ]
        if job.request.from_scratch:
            notes.append("The segmenter and the film check are still the parent's, so its terms still apply.")
        return TrainingResult(history, notes)

    def finetune(
        self, data: StrPath, *, calibrate_only: bool = False, sensitivity: float | None = None, **options: Any
    ) -> Self:
        """As for any model, with a new calibration and threshold. `calibrate_only` trains nothing."""
        wanted = calibration.require_sensitivity(
            self.settings.sensitivity if sensitivity is None else sensitivity
        )
        if not calibrate_only:
            return super().finetune(data, sensitivity=wanted, **options)
        from zoo.learning.job import Request

        request = Request.checked(self.name, options)
        if request.epochs or request.from_scratch:
            raise ModelError("Calibrating alone trains nothing, so it takes neither epochs nor from_scratch.")
        from zoo.tasks.tb.train import recalibrate

        self.store_weights()
        return recalibrate(self, self.read_data(data), wanted, request.seed)
