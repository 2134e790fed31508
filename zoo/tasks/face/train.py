"""Fine-tuning a face model: split by person, train, set the threshold, compare with the parent."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import keras
import numpy as np

from zoo.data.examples import Example, fingerprints, read_examples
from zoo.data.splits import split_people
from zoo.errors import DataError, ModelError
from zoo.gallery.enrol import distinct
from zoo.gallery.people import person_numbers
from zoo.gallery.store import Gallery
from zoo.learning.comparison import not_measured, verdict
from zoo.learning.job import Job, Request
from zoo.learning.prepare import prepare
from zoo.learning.runs import account, adopt, run_folder
from zoo.metrics.intervals import bootstrap
from zoo.model import StrPath
from zoo.store.manifest import Measurement
from zoo.tasks.face.data import draw_pairs, face_photos
from zoo.tasks.face.evaluate import pair_figures, right_at
from zoo.tasks.face.verification.rates import require_rate
from zoo.tasks.face.verification.verifier import Verifier

M = TypeVar("M", bound=Verifier)

MIN_PEOPLE = 10  # with two photos or more, in each held-out part
MIN_TO_CALIBRATE = 5  # such people, where nothing is trained


@dataclass(frozen=True)
class FaceJob(Job):
    """A job on photos of known people. With no training rows, only the threshold is to be set."""

    @property
    def people(self) -> np.ndarray:
        """A number for each photo's person."""
        return person_numbers(self.examples)


def _split(
    people: np.ndarray, usable: np.ndarray, seen: np.ndarray, trains: bool, seed: int
) -> tuple[np.ndarray, str]:
    """Each photo's part (0 training, 1 validation, 2 test), and what measuring lacks, if anything."""
    if trains:
        return split_people(people, usable, seen, (0.6, 0.2, 0.2), 5 * MIN_PEOPLE, seed)
    parts, lack = split_people(people, usable, seen, (0, 0.5, 0.5), 2 * MIN_PEOPLE, seed)
    return split_people(people, usable, seen, (0, 1), MIN_TO_CALIBRATE, seed)[0] if lack else parts, lack


def _compare(
    parent: Verifier, tuned: Verifier, job: FaceJob, rows: np.ndarray
) -> tuple[str, list[Measurement]]:
    pairs = draw_pairs(job.people, rows, job.request.seed)
    before, after = (
        (pairs.same, model.judge(job.examples, pairs), model.manifest.threshold or 0.0)
        for model in (parent, tuned)
    )
    gains = right_at(*after).astype(float) - right_at(*before)
    (change,) = bootstrap("change in accuracy", np.mean, gains, groups=job.people[pairs.rows[:, 0]])
    held_out = (
        f"{len(gains):,} pairs of {len(set(job.people[rows]))} people whom neither model was trained or "
        "tuned on"
    )
    return verdict(parent.name, change, pair_figures(*before), pair_figures(*after), held_out)


def _run(parent: M, tuned: M, examples: list[Example], request: Request, folder: Path) -> M:
    prepared, usable = prepare(tuned, [example.path for example in examples], folder, tuned.crop_graph)
    people, new_backbone = person_numbers(examples), "backbone" in request.options
    trains = not (request.options.get("calibrate_only") or (new_backbone and not request.epochs))
    seen = parent.has_seen(examples) & (not new_backbone)
    parts, lack = _split(people, usable, seen, trains, request.seed)
    if new_backbone and lack and (trains or not parts.any()):
        least = 5 * MIN_PEOPLE if trains else MIN_TO_CALIBRATE
        raise DataError(
            f"A new backbone needs its own threshold, which takes {least} people with two usable photos each."
        )
    if lack and (request.from_scratch or request.options.keys() & {"pairing", "top"}):
        raise DataError(f"New networks need their own threshold, which takes {lack}.")
    training, validation = (np.flatnonzero(usable & (parts == part)) for part in (0, 1))
    if trains and (len(set(people[training])) < 2 or np.bincount(people[training]).max() < 2):
        raise DataError("Training needs usable photos of two people, and two of one of them.")
    job = FaceJob(
        request, examples, prepared, training[: None if trains else 0], validation, folder / "checkpoint.npz"
    )

    keras.utils.set_random_seed(request.seed)
    trained = tuned.learn(job)
    tuned.network.trainable = True
    if len(validation):
        tuned.calibrate(tuned.codes_of(prepared["inputs"], validation), people, validation)
    rate = request.options.get("false_accept_rate", tuned.settings.false_accept_rate)
    tuned.set(false_accept_rate=rate)
    kept = "There are too few people to set a threshold on, so it is the parent's. " * (not len(validation))
    trained = replace(trained, notes=[*trained.notes, kept + tuned.threshold_note])

    test = np.flatnonzero(parts == 2)
    result, measurements = (
        (not_measured(parent.name, lack), []) if lack else _compare(parent, tuned, job, test)
    )
    if new_backbone and not lack and parent.has_seen([examples[row] for row in test.tolist()]).any():
        result += f" But {parent.name} did train on some of them, which flatters it."
    used = fingerprints(examples)[np.concatenate(job.rows)]
    return adopt(parent, tuned, used, [*account(job, trained), result], measurements, trained)


def finetune(parent: M, data: StrPath, request: Request) -> M:
    """A new model for the people in `data`. The same call after a kill goes on from the last epoch."""
    require_rate(request.options.get("false_accept_rate", 0.01))
    if request.options.get("calibrate_only") and (request.epochs or request.from_scratch):
        raise ModelError("Calibrating alone trains nothing, so it takes neither epochs nor from_scratch.")
    tuned = parent.starting_point(request.options)
    examples, _ = distinct(read_examples(data, face_photos), Gallery.unpack({}))
    with run_folder(tuned, examples, fingerprints(examples), request) as folder:
        return _run(parent, tuned, examples, request, folder)
