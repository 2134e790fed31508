"""`tb-fast`, `tb-ensemble` and `lung-segmenter`, and a classifier of films made from the first two."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import keras
import numpy as np
import tensorflow as tf
from pydantic import BaseModel

from zoo.data.examples import Example
from zoo.errors import ModelError
from zoo.inference.batching import Row
from zoo.inference.results import R
from zoo.learning.classifier.model import Classifier, LabelResult
from zoo.learning.supervised import Supervised
from zoo.ops.batches import in_chunks
from zoo.store import weights
from zoo.store.manifest import Figure, Identity
from zoo.tasks.tb.architecture import MEMBERS, abnormal_head
from zoo.tasks.tb.data import labelled_films, masked_films
from zoo.tasks.tb.evaluate import screening_figures, segmentation_figures
from zoo.tasks.tb.films.masks import dice
from zoo.tasks.tb.films.views import Contrast, Film, Region, view
from zoo.tasks.tb.pipeline import (
    LungFinder,
    Outputs,
    lung_masks,
    overviews,
    stored_check,
    stored_segmenter,
    to_bytes,
    viewer,
)
from zoo.tasks.tb.results import NOT_A_DEVICE, NOTICE, UNCALIBRATED, LungResult, TbResult
from zoo.tasks.tb.screening import calibration
from zoo.tasks.tb.screening.calibration import Calibration, Vote
from zoo.vision.checkpoints import INCEPTION_V3, RESNET18, VGG16
from zoo.vision.dinov2 import DINOV2_SMALL
from zoo.vision.hub_backbones import HubBackbones
from zoo.vision.model import ImageModel

SEGMENTER = "segmenter.safetensors"
FILM_CHECK = "film_check.safetensors"
ABNORMAL = "abnormal.safetensors"
AVERAGE_FILM = Path(__file__).with_name("average_film.png")
LABELS = ("not_tb", "tb")

Answers = Sequence[TbResult | None]


class ViewSettings(BaseModel):
    """Which part of a film a network sees, and in what contrast."""

    region: Region
    contrast: Contrast


class Settings(ViewSettings):
    """A screening model's `settings` in its manifest."""

    vote: Vote = "soft"
    sensitivity: float = 0.9
    calibrations: dict[Vote, Calibration] = {}


class FilmModel(ImageModel[R], Supervised[R]):
    """A model that checks a film and finds its lungs before anything else."""

    notice = NOTICE

    @cached_property
    def backbones(self) -> HubBackbones:
        if self.builder != "tb-ensemble":
            is_dino = self.manifest.config.get("backbone") == "dinov2"
            return HubBackbones([(DINOV2_SMALL if is_dino else RESNET18, "")])
        custom = (VGG16, "custom-") if self.manifest.config["form"] == "paper" else (RESNET18, "")
        return HubBackbones([(INCEPTION_V3, ""), (VGG16, ""), custom], stay_on_hub=True)

    def file(self, name: str) -> bytes:
        """One of the model folder's files."""
        if name not in self.files:
            raise ModelError(f"{self.name} is damaged: its manifest lists no {name}.")
        return self.files[name]

    @cached_property
    def _film_check(self) -> keras.Model:
        """Held here too: the shared cache may drop it, and a traced graph holds its variables weakly."""
        return stored_check(self.file(FILM_CHECK))

    @cached_property
    def _segmenter(self) -> keras.Model:
        return stored_segmenter(self.file(SEGMENTER))

    @property
    def finder(self) -> LungFinder:
        """The film check and the segmenter."""
        return LungFinder(self._segmenter, self._film_check)

    def networks(self) -> list[keras.Model]:
        return [self._network, self.finder.unet, self.finder.check]

    def sample(self) -> tuple[str, Path]:
        return "the average of many chest films, which is no patient's film", AVERAGE_FILM


class LungSegmenter(FilmModel[LungResult]):
    """The lungs of a chest film, as a mask of the image's size."""

    @property
    def finder(self) -> LungFinder:
        return LungFinder(self._network, self._film_check)

    def graph(self, **inputs: tf.Tensor) -> Outputs:
        return lung_masks(inputs["image_bytes"], self.finder)

    def training_graph(self, **inputs: tf.Tensor) -> Outputs:
        return overviews(inputs["image_bytes"], lambda film: self.finder(film)[0])

    def result(self, row: Row, source: str, model: Identity) -> LungResult:
        fraction = round(float(row["lung_fraction"]), 5)
        return LungResult(source, model, tuple(map(int, row["box"])), fraction, row["mask_bytes"])

    def output_ending(self, source: str) -> str:
        return ".mask.png"

    def write(self, source: Any, result: LungResult, file: Path) -> None:
        file.write_bytes(result.mask_png)

    def plot(self, source: Any, result: LungResult, file: Path) -> None:
        from zoo.tasks.tb.plots import draw_film

        draw_film(source, result.mask, None, "lung outline", file)

    def find_examples(self, data: Path) -> Iterable[Example]:
        return masked_films(data)

    def figures(self, examples: Sequence[Example], results: Sequence[LungResult | None]) -> list[Figure]:
        return segmentation_figures(examples, results)

    def draw_report(
        self, examples: Sequence[Example], results: Sequence[LungResult | None], folder: Path
    ) -> list[Path]:
        from zoo.tasks.tb.plots import draw_dice

        draw_dice(dice(examples, results), file := folder / "dice.png")
        return [file]


class ViewModel(FilmModel[R]):
    """A model whose network sees one view of each film."""

    @property
    def view_settings(self) -> ViewSettings:
        """The manifest's choice of view."""
        return self.manifest.read_settings(ViewSettings)

    def view(self, film: Film, lungs: tf.Tensor) -> tf.Tensor:
        """What the network sees of a film."""
        settings = self.view_settings
        return view(film.pixels, lungs, self._network.input_shape[1], settings.region, settings.contrast)

    def views(self, image_bytes: tf.Tensor) -> Outputs:
        """Each film's `status`, and its view as `inputs`."""
        settings = self.view_settings
        return viewer(self.finder, self._network.input_shape[1:], settings.region, settings.contrast)(
            image_bytes
        )

    def training_graph(self, **inputs: tf.Tensor) -> Outputs:
        views = self.views(**inputs)
        return {**views, "inputs": to_bytes(views["inputs"])}


class FilmClassifier(ViewModel[LabelResult], Classifier):
    """The user's own label for a chest film."""

    notice = NOT_A_DEVICE


class ScreeningModel(ViewModel[TbResult]):
    """A TB probability and a label for each film."""

    votes: ClassVar[tuple[Vote, ...]]
    has_threshold = True

    @property
    @abstractmethod
    def members(self) -> tuple[str, ...]:
        """The names of the networks whose logits are its network's output."""

    @property
    def settings(self) -> Settings:
        """The manifest's settings, checked."""
        return self.manifest.read_settings(Settings)

    def drop_calibration(self) -> None:
        self.drop_abnormal_head()
        self._set(calibrations={})

    def drop_abnormal_head(self) -> None:
        """Forget the head for any disease, once the features that it was fitted to have changed."""
        self.files = {name: content for name, content in self.files.items() if name != ABNORMAL}
        for name in ("_explainer", "_scorer"):  # they hold the earlier network
            self.__dict__.pop(name, None)

    @cached_property
    def _scorer(self) -> keras.Model:
        """From views to the members' logits, and then the logit of any disease if it has that head."""
        if ABNORMAL not in self.files:
            return self._network
        pooled = self._network.get_layer("pooled").output
        abnormal = weights.unpack(abnormal_head(pooled.shape[1]), self.files[ABNORMAL])(pooled)
        return keras.Model(self._network.input, keras.layers.concatenate([self._network.output, abnormal]))

    def replace_network(self, network: keras.Model) -> None:
        super().replace_network(network)
        self.drop_abnormal_head()

    def networks(self) -> list[keras.Model]:
        return super().networks() + [self._scorer] * (ABNORMAL in self.files)

    def _set(self, **changes: Any) -> None:
        settings = self.settings.model_copy(update=changes)
        fitted = settings.calibrations.get(settings.vote)
        calibration.require_sensitivity(settings.sensitivity)
        self.revise(
            settings=settings.model_dump(),
            threshold=fitted.threshold(settings.sensitivity) if fitted else None,
        )

    def configure(self, **options: Any) -> None:
        """Choose the `sensitivity` that the threshold is set for, or the ensemble's `vote`."""
        chosen = {name: options.pop(name) for name in ("sensitivity", "vote") if name in options}
        super().configure(**options)
        if chosen.get("vote", self.votes[0]) not in self.votes:
            raise ModelError(f"The vote of {self.name} is {' or '.join(self.votes)}; got {chosen['vote']!r}.")
        if any(getattr(self.settings, name) != value for name, value in chosen.items()):
            self._set(**chosen)
            changed = " and ".join(f"{name} {value}" for name, value in chosen.items())
            self.revise(
                limits=[f"Set to {changed} after the figures below were measured.", *self.manifest.limits]
            )

    def fit_calibration(self, members: np.ndarray, truth: np.ndarray, sensitivity: float) -> str:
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
        logits = calibration.vote(members, settings.vote)
        if self.is_calibrated:
            probability = settings.calibrations[settings.vote].probability(logits)
            threshold = tf.fill(tf.shape(probability), self.manifest.threshold)
            label = tf.gather(LABELS, tf.cast(probability >= threshold, tf.int32))
        else:
            probability = tf.cast(tf.sigmoid(logits), tf.float32)
            threshold, label = (tf.fill(tf.shape(probability), value) for value in (-1.0, UNCALIBRATED))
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

    def graph(self, **inputs: tf.Tensor) -> Outputs:
        views = self.views(**inputs)
        ok = views["status"] == "ok"
        none, count = tf.zeros([0, self._scorer.output_shape[1]]), len(self.members)
        logits = in_chunks(lambda films: self._scorer(films, training=False), views["inputs"][ok], 4, none)
        decided = self.decide(tf.sigmoid(logits[:, :count]))
        if ABNORMAL in self.files:  # TB is one of the diseases
            decided["abnormal_probability"] = tf.maximum(
                tf.sigmoid(logits[:, count]), decided["tb_probability"]
            )
        # A refused row takes the last entry, which no client can mistake for an answer.
        source = tf.where(ok, tf.cumsum(tf.cast(ok, tf.int32), exclusive=True), tf.shape(logits)[0])
        outputs = {"status": views["status"]}
        for name, values in decided.items():
            refused = tf.fill([1, *values.shape[1:]], "refused" if name == "label" else -1.0)
            outputs[name] = tf.gather(tf.concat([values, refused], 0), source)
        return outputs

    def result(self, row: Row, source: str, model: Identity) -> TbResult:
        members = dict(zip(self.members, map(float, row["member_scores"]), strict=True))
        probability, threshold = (round(float(row[name]), 7) for name in ("tb_probability", "threshold"))
        abnormal = round(float(row["abnormal_probability"]), 7) if "abnormal_probability" in row else None
        label = row["label"].decode()
        return TbResult(
            source, model, probability, label, None if threshold < 0 else threshold, members, abnormal
        )

    def plot(self, source: Any, result: TbResult, file: Path) -> None:
        from zoo.tasks.tb.plots import draw_film

        caption = f"{result.label}: probability {result.tb_probability:.2f}"
        caption += "" if result.threshold is None else f", threshold {result.threshold:.2f}"
        draw_film(source, *self._explainer(self.read(source)["image_bytes"]), caption, file)

    @cached_property
    def _explainer(self) -> Callable[[bytes], tuple[np.ndarray, np.ndarray]]:
        from zoo.tasks.tb.screening.heat import explainer

        return explainer(self._network, self.finder, self.view, self.settings.region)

    def find_examples(self, data: Path) -> Iterable[Example]:
        return labelled_films(data)

    def figures(self, examples: Sequence[Example], results: Answers) -> list[Figure]:
        return screening_figures(examples, results)

    def draw_report(self, examples: Sequence[Example], results: Answers, folder: Path) -> list[Path]:
        from zoo.tasks.tb.plots import draw_calibration, draw_roc

        draw_roc(examples, results, roc := folder / "roc.png")
        draw_calibration(examples, results, reliability := folder / "calibration.png")
        return [roc, reliability]


class TbFast(ScreeningModel):
    """One small network. Its manifest says which view of the film it sees."""

    votes = ("soft",)

    @property
    def members(self) -> tuple[str, ...]:
        return (self.manifest.config["backbone"],)

    def fold_calibration(self) -> None:
        """Move the calibration into the head, which changes no probability.

        Training then need not bend the features to put the logits' scale right.
        """
        head = next((layer for layer in self.network.layers if layer.name == "head"), None)
        if head is not None and (fitted := self.settings.calibrations.get("soft")):
            kernel, bias = head.get_weights()
            head.set_weights([fitted.slope * kernel, fitted.slope * bias + fitted.intercept])
            self._set(calibrations={"soft": fitted.model_copy(update={"slope": 1.0, "intercept": 0.0})})


class TbEnsemble(ScreeningModel):
    """The paper's three networks on the masked lungs, and their vote."""

    members = MEMBERS
    votes = ("majority", "soft")
