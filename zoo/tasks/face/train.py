"""The face task's steps in fine-tuning."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar, get_args

import numpy as np

from zoo.data.examples import Example, read_examples
from zoo.data.splits import stratified_split
from zoo.errors import DataError, ModelError
from zoo.gallery.enrol import distinct
from zoo.gallery.store import Gallery
from zoo.inference.batching import Tensors
from zoo.learning.by_person import MIN_TO_CALIBRATE, PeopleTrainer
from zoo.learning.comparison import Scores
from zoo.learning.datasets import Supervision
from zoo.learning.job import Job, TrainingResult
from zoo.learning.prepare import prepare
from zoo.learning.request import Request
from zoo.model import StrPath
from zoo.store.manifest import Measurement
from zoo.tasks.face.architecture import Pairing, start_by_comparing
from zoo.tasks.face.data import draw_pairs, face_photos
from zoo.tasks.face.evaluate import pair_figures, right_at
from zoo.tasks.face.fitting import embed
from zoo.tasks.face.fitting.hybrid import features_of, train_convnets
from zoo.tasks.face.model import BACKBONE, FaceEmbed, FaceHybrid
from zoo.tasks.face.published.backbone import choose_pixels, published_terms, with_backbone
from zoo.tasks.face.verification.rates import require_rate
from zoo.tasks.face.verification.tops import Top, fit_top
from zoo.tasks.face.verification.verifier import Verifier

M = TypeVar("M", bound=Verifier)


class FaceTrainer(PeopleTrainer[M]):
    """Trains on some people, sets the threshold on others, and compares on pairs of the rest."""

    options = frozenset({"false_accept_rate"})
    merit_name = "accuracy"
    min_people = 50

    def __init__(self, parent: M, request: Request) -> None:
        super().__init__(parent, request)
        require_rate(request.options.get("false_accept_rate", 0.01))

    def read(self, data: StrPath) -> list[Example]:
        return distinct(read_examples(data, face_photos), Gallery.unpack({}))[0]

    def prepare(
        self, model: M, examples: Sequence[Example], folder: Path | None
    ) -> tuple[Tensors, np.ndarray]:
        return prepare(model, [example.source for example in examples], folder, model.crop_graph)

    def check(self, job: Job) -> None:
        if not len(job.validation) and (
            self.request.from_scratch or self.request.options.keys() & {"pairing", "top"}
        ):
            raise DataError(f"New networks need their own threshold, which takes {job.lack}.")
        people = job.groups[job.training]
        if self.trains and (len(set(people)) < 2 or np.bincount(people).max() < 2):
            raise DataError("Training needs usable photos of two people, and two of one of them.")

    def calibrate(self, model: M, job: Job) -> list[str]:
        if len(rows := job.validation):
            model.fit_threshold(model.codes_of(job.prepared["inputs"], rows), job.groups, rows)
        model.set(
            false_accept_rate=self.request.options.get("false_accept_rate", model.settings.false_accept_rate)
        )
        kept = "" if len(rows) else "There are too few people to set a threshold on, so it is the parent's. "
        notes = [kept + model.threshold_note]
        if self.parent.crowding and not model.crowding:
            notes.append(
                "The parent's correction for look-alikes does not fit these scores, and was dropped."
            )
        return notes

    def score(self, model: M, job: Job) -> Scores:
        pairs, threshold = (
            draw_pairs(job.groups, job.test, self.request.seed),
            model.manifest.threshold or 0.0,
        )
        scores, people = model.judge(job.examples, pairs), job.groups[pairs.rows]
        count = len(set(job.groups[job.test]))
        about = f"{len(scores):,} pairs of {count} people whom neither model was trained or tuned on"
        figures = pair_figures(pairs.same, scores, threshold, people=people)
        return Scores(figures, right_at(pairs.same, scores, threshold).astype(float), people, about)


class EmbedTrainer(FaceTrainer[FaceEmbed]):
    """Trains the embedder, or puts a published one in its place."""

    options = FaceTrainer.options | {"backbone"}

    def __init__(self, parent: FaceEmbed, request: Request) -> None:
        """A backbone that cannot be used is refused before any data is read."""
        super().__init__(parent, request)
        if request.from_scratch and (self.backbone or BACKBONE in parent.files):
            raise ModelError("A published backbone cannot be trained from scratch. Start from face-embed.")
        self._published = with_backbone(parent, self.backbone) if self.backbone else None

    @property
    def backbone(self) -> StrPath | None:
        """The published embedder that was asked for."""
        return self.request.options.get("backbone")

    @property
    def trains(self) -> bool:
        """A published embedder trains only for the epochs asked for."""
        return super().trains and not (self.backbone and not self.request.epochs)

    def start(self, examples: Sequence[Example]) -> FaceEmbed:
        self.parent.require_no_gallery()
        return self._published or super().start(examples)

    def seen(self, examples: Sequence[Example]) -> np.ndarray:
        return super().seen(examples) & (not self.backbone)

    def check(self, job: Job) -> None:
        if self.backbone and not len(job.validation):
            least = self.min_people if self.trains else MIN_TO_CALIBRATE
            raise DataError(
                f"A new backbone needs its own threshold, which takes {least} people with two usable "
                "photos each."
            )
        super().check(job)

    def keep_weights(self, model: FaceEmbed, job: Job) -> TrainingResult:
        if not self.backbone:
            return super().keep_weights(model, job)
        note = choose_pixels(model, job.prepared["inputs"], job.groups, job.validation)
        return TrainingResult([], [note], [published_terms(self.backbone)])

    def fit(self, model: FaceEmbed, job: Job) -> TrainingResult:
        started = self.keep_weights(model, job) if self.backbone else TrainingResult()
        data = job.prepared["inputs"], job.groups, job.rows
        notes, terms, schedule = (
            list(started.notes),
            started.terms,
            job.schedule(epochs=12, learning_rate=3e-5),
        )
        if self.request.from_scratch:
            history, terms = embed.train_anew(model, *data, schedule, job.checkpoint), model.backbones.terms
        else:
            job.freeze(model.network)
            history = embed.train(model, *data, schedule, job.checkpoint)
        if len(job.validation) and not model.crowding:  # which was fitted to the scoring that it has
            notes.append(embed.choose_metric(model, *data))
        return TrainingResult(history, notes, terms)

    def compare(self, model: FaceEmbed, job: Job) -> tuple[str, list[Measurement]]:
        verdict, measurements = super().compare(model, job)
        if self.backbone and measurements and self.parent.has_seen(job.take(job.test)).any():
            verdict += f" But {self.parent.name} did train on some of them, which flatters it."
        return verdict, measurements


class SFaceTrainer(EmbedTrainer):
    """Trains on from OpenCV's weights."""

    options = FaceTrainer.options

    def start(self, examples: Sequence[Example]) -> FaceEmbed:
        if self.request.from_scratch:
            raise ModelError("SFace cannot be trained from scratch. Start from face-embed.")
        return super().start(examples)


class HybridTrainer(FaceTrainer[FaceHybrid]):
    """Trains the ConvNets on 70% of the training people, and the top classifier on the rest."""

    options = FaceTrainer.options | {"pairing", "top"}

    def __init__(self, parent: FaceHybrid, request: Request) -> None:
        super().__init__(parent, request)
        for name, kinds in {"pairing": get_args(Pairing), "top": get_args(Top)}.items():
            if name in request.options and (request.options[name] not in kinds or request.calibrate_only):
                raise ModelError(
                    f"The {name} is one of {', '.join(kinds)}, and needs training; got "
                    f"{request.options[name]!r}."
                )
        self.pairing = request.options.get("pairing", parent.pairing)
        if self.pairing != parent.pairing and not request.from_scratch:
            raise DataError("Another pairing needs new networks: add --from-scratch.")

    def fit(self, model: FaceHybrid, job: Job) -> TrainingResult:
        people, seed = job.groups, self.request.seed
        if (
            self.request.from_scratch
            or self.request.options.get("top", model.settings.top) != model.settings.top
        ):
            model.use_crowding(None)  # the scores will have another scale
        if self.request.from_scratch:
            model.replace_network(start_by_comparing(model.build_network(pairing=self.pairing), self.pairing))
        faces = model.codes_of(job.prepared["inputs"], job.training)
        job.freeze(model.network)
        schedule = job.schedule(epochs=20, learning_rate=2e-4, batch_size=64)
        persons = np.unique(people[job.training])
        repeated = np.bincount(people[job.training])[persons] > 1
        if not len(job.validation) or repeated.sum() < 2 * MIN_TO_CALIBRATE:
            if self.request.from_scratch or "top" in self.request.options:
                raise DataError(
                    f"A new top classifier takes {2 * MIN_TO_CALIBRATE} training people with two photos each."
                )
            pairs = draw_pairs(people, job.training, seed)
            return TrainingResult(train_convnets(model, faces, pairs, None, schedule, job.checkpoint))

        for_top = np.isin(
            people[job.training], persons[stratified_split(persons, repeated, (0.7, 0.3), seed) == 1]
        )
        first, second = (draw_pairs(people, job.training[part], seed) for part in (~for_top, for_top))
        history = train_convnets(model, faces, first, second, schedule, job.checkpoint)
        features, kind = (
            features_of(model, faces, second.rows),
            self.request.options.get("top", model.settings.top),
        )
        model.use_top(fit_top(kind, features, second.same, job.folder / "top.npz"))
        note = (
            f"The top classifier ({kind}) was fitted on {len(second.same):,} pairs of people whom the "
            "ConvNets did not see."
        )
        return TrainingResult(history, [note], [] if self.request.from_scratch else None)

    def supervision(self, examples: Sequence[Example], prepared: Tensors, rows: np.ndarray) -> Supervision:
        """Joined pairs, as many of one person as of two, and for each ConvNet whether they are of one."""
        pairs = draw_pairs(self.group(examples, prepared, rows), rows, self.request.seed, most=3 * len(rows))
        if pairs.same.all():
            raise DataError("Pairs need usable photos of two people, and two of one of them.")
        faces, convnets = (
            self.parent.codes_of(prepared["inputs"], rows),
            self.parent.networks()[0].output_shape[1],
        )

        def take(batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            joined = np.concatenate([faces[side] for side in pairs.rows[batch].T], 3)
            return joined, np.tile(pairs.same[batch, None], convnets).astype(np.int32)

        return Supervision(np.arange(len(pairs.same)), take)
