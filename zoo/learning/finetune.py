"""Fine-tuning: split, train, and compare with the parent on examples that neither trained on."""

import hashlib
import logging
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import keras
import numpy as np
from filelock import FileLock

from zoo.errors import DataError, ModelError
from zoo.evaluation import answers
from zoo.examples import Example, fingerprints, pack_seen, unpack_seen
from zoo.figures import bootstrap
from zoo.folder import SEEN
from zoo.learning.loop import History, Schedule, best_epoch
from zoo.learning.prepare import prepare
from zoo.learning.split import deal, join_groups, near_duplicates
from zoo.manifest import Measurement, Terms
from zoo.storage import cache_folder

if TYPE_CHECKING:
    from zoo.model import Model

log = logging.getLogger(__name__)
M = TypeVar("M", bound="Model[Any]")

SHARES = (0.6, 0.2, 0.2)  # training, validation, test
MIN_TO_MEASURE = 100  # usable examples that the parent has not seen
MIN_GROUPS = 10  # different people or pictures in each held-out part
MIN_TO_TRAIN = 2


@dataclass(frozen=True)
class Request:
    """What the user asked for."""

    epochs: int | None = None
    from_scratch: bool = False
    seed: int = 0
    options: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Job:
    """What a task learns from. With too few examples `validation` is empty: train only the head."""

    request: Request
    examples: Sequence[Example]
    inputs: np.ndarray
    training: np.ndarray
    validation: np.ndarray
    folder: Path  # for checkpoints; it outlives a kill

    @property
    def head_only(self) -> bool:
        """Whether there is too little data to train more than the last layer."""
        return not len(self.validation)

    def schedule(self, epochs: int, learning_rate: float, batch_size: int = 32) -> Schedule:
        """The task's schedule for fine-tuning, adapted to the request and the amount of data."""
        if self.request.from_scratch:
            epochs, learning_rate = 2 * epochs, 1e-3
        elif self.head_only:
            epochs, learning_rate = 10, 3e-4
        patience = 8 if self.request.from_scratch else 4
        return Schedule(
            self.request.epochs or epochs,
            learning_rate,
            batch_size,
            patience=patience,
            seed=self.request.seed,
        )

    def freeze(self, network: keras.Model) -> None:
        """Choose what trains. Batch-norm statistics are kept unless the weights are new."""
        for layer in network.layers:
            if self.head_only:
                layer.trainable = layer.name == "head"
            elif isinstance(layer, keras.layers.BatchNormalization):
                layer.trainable = self.request.from_scratch


@dataclass(frozen=True)
class Lesson:
    """What a task did, for the card."""

    history: History
    notes: list[str] = field(default_factory=list)
    terms: list[Terms] | None = None  # in place of the parent's, where none of its weights remain


def _split(
    model: "Model[Any]",
    examples: Sequence[Example],
    groups: np.ndarray,
    usable: np.ndarray,
    seen: np.ndarray,
    seed: int,
) -> np.ndarray:
    """Each example's part: 0 training, 1 validation, 2 test. What the parent has seen is not held out."""
    parts = np.zeros(len(examples), int)
    fresh = ~np.isin(groups, groups[seen])
    if (fresh & usable).sum() >= MIN_TO_MEASURE:
        strata = 2 * np.unique(model.strata(examples), return_inverse=True)[1] + usable
        parts[fresh] = deal(groups[fresh], strata[fresh], SHARES, seed)
        if min(len(set(groups[usable & (parts == part)])) for part in (1, 2)) < MIN_GROUPS:
            parts[:] = 0
    return parts


def _compare(
    parent: M, tuned: M, examples: list[Example], groups: np.ndarray
) -> tuple[str, list[Measurement]]:
    """The verdict and the figures of both models on held-out examples."""
    before, after = (answers(model, [example.path for example in examples]) for model in (parent, tuned))
    gains = tuned.merit(examples, after) - parent.merit(examples, before)
    change = bootstrap(f"change in {tuned.merit_name}", np.mean, gains, groups=groups)
    if change[0].low > 0:
        verdict = "better than"
    elif change[0].high < 0:
        verdict = "WORSE than"
    else:
        verdict = f"{'lower, though ' if change[0].value < 0 else ''}not clearly different from"
    held_out = f"{len(examples):,} held-out examples that neither model was trained or tuned on"
    sentence = f"Result: {verdict} {parent.name} in {tuned.merit_name}, by {change[0].text()} on {held_out}."
    return sentence, [
        Measurement(
            title="After fine-tuning",
            method=f"These weights, on {held_out}.",
            figures=tuned.figures(examples, after),
        ),
        Measurement(
            title="Before fine-tuning",
            method=f"{parent.name}, on the same examples.",
            figures=parent.figures(examples, before),
        ),
        Measurement(title="Change", method=sentence, figures=change),
    ]


def _account(job: Job, lesson: Lesson) -> list[str]:
    if not lesson.history:
        return lesson.notes
    epochs, best = len(lesson.history) - 1, best_epoch(lesson.history)
    start = "without the parent's weights" if job.request.from_scratch else "from the parent's weights"
    if job.head_only:
        text = f"Only the head was trained, {start}, for {epochs} epoch(s) on {len(job.training):,} examples."
    else:
        kept = f"epoch {best} did best" if best else "no epoch beat the starting weights, which are kept,"
        text = (
            f"Trained {start} for {epochs} epoch(s) on {len(job.training):,} examples; "
            f"{kept} on {len(job.validation):,} validation examples."
        )
    return [text, *lesson.notes]


def _run(parent: M, examples: list[Example], prints: np.ndarray, request: Request, folder: Path) -> M:
    inputs, usable = prepare(parent, [example.path for example in examples], folder)
    if usable.sum() < MIN_TO_TRAIN:
        raise DataError(
            f"Fine-tuning needs at least {MIN_TO_TRAIN} usable examples; there is {usable.sum()}."
        )
    rows = np.flatnonzero(usable)
    copies = near_duplicates((inputs[row] for row in rows), parent.duplicate_likeness)
    groups = join_groups([e.person for e in examples], [(rows[a], rows[b]) for a, b in copies])
    parts = _split(parent, examples, groups, usable, parent.has_seen(examples), request.seed)
    training, validation = (np.flatnonzero(usable & (parts == part)) for part in (0, 1))
    job = Job(request, examples, inputs, training, validation, folder)

    keras.utils.set_random_seed(request.seed)
    tuned = type(parent)(parent.manifest, parent.files)
    lesson = tuned.learn(job)
    tuned.network.trainable = True
    inherited = [] if lesson.terms is not None else [unpack_seen(parent.files[SEEN])]
    tuned.files = {**tuned.files, SEEN: pack_seen(prints[usable & (parts < 2)], *inherited)}
    tuned.store_weights()

    if job.head_only:
        measurements: list[Measurement] = []
        verdict = (
            f"Result: not measured, so it may be no better than {parent.name}. Measuring takes {MIN_TO_MEASURE} "
            f"usable examples that the parent has not seen, of at least {5 * MIN_GROUPS} people or distinct pictures."
        )
    else:
        test = np.flatnonzero(parts == 2)
        verdict, measurements = _compare(parent, tuned, [examples[row] for row in test], groups[test])
    own_data = f"Fine-tuning: {len(examples):,} examples of the user's own, {len(rows):,} of them usable."
    tuned.revise(
        name=f"{parent.name}-tuned",
        parent=None if request.from_scratch else parent.manifest.identity,
        data=[own_data, *(parent.manifest.data if lesson.terms is None else [])],
        training=[*_account(job, lesson), verdict],
        history=lesson.history,
        measurements=measurements,
        terms=parent.manifest.terms if lesson.terms is None else lesson.terms,
    )
    return tuned


def finetune(parent: M, examples: list[Example], request: Request) -> M:
    """A new model trained on `examples`. The same call after a kill goes on from the last epoch."""
    if unknown := request.options.keys() - parent.finetune_options:
        raise ModelError(f"Fine-tuning {parent.name} has no option {min(unknown)!r}.")
    if (request.epochs is not None and request.epochs < 1) or not 0 <= request.seed < 2**32:
        raise ModelError(
            f"epochs must be at least 1, and seed at least 0; got {request.epochs} and {request.seed}."
        )
    prints = fingerprints(examples)
    recipe = repr((parent.manifest.identity.checksum, request, [(e.label, e.person) for e in examples]))
    key = hashlib.sha256(ascii(recipe).encode() + prints.tobytes()).hexdigest()[:24]
    with FileLock(cache_folder("locks") / key):
        folder = cache_folder("runs", key)
        tuned = _run(parent, examples, prints, request, folder)
        shutil.rmtree(folder)
    return tuned
