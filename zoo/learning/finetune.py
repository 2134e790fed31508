"""Fine-tuning: split, train, and compare with the parent on examples that neither trained on."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import keras
import numpy as np

from zoo.data.examples import Example, fingerprints
from zoo.data.splits import join_groups, near_duplicates, stratified_split
from zoo.errors import DataError
from zoo.learning.comparison import compare, not_measured
from zoo.learning.job import Job, Request
from zoo.learning.prepare import prepare
from zoo.learning.runs import account, adopt, run_folder
from zoo.metrics.evaluation import answers
from zoo.store.manifest import Measurement

if TYPE_CHECKING:
    from zoo.learning.supervised import Supervised

M = TypeVar("M", bound="Supervised[Any]")

SHARES = (0.6, 0.2, 0.2)  # training, validation, test
MIN_TO_MEASURE = 100  # usable examples that the parent has not seen
MIN_GROUPS = 10  # different people or pictures in each held-out part
MIN_TO_TRAIN = 2


def _split(model: "Supervised[Any]", job: Job, groups: np.ndarray) -> tuple[np.ndarray, str]:
    """Each example's part (0 training, 1 validation, 2 test), or all 0 and what measuring would take.

    What the parent has seen is never held out.
    """
    parts = np.zeros(len(groups), int)
    usable = np.isin(np.arange(len(groups)), job.training)
    fresh = ~np.isin(groups, groups[model.has_seen(job.examples)])
    if (count := (fresh & usable).sum()) < MIN_TO_MEASURE:
        return parts, f"{MIN_TO_MEASURE} usable examples that the parent has not seen; there are {count}"
    strata = 2 * np.unique(model.strata(job.examples), return_inverse=True)[1] + usable
    parts[fresh] = stratified_split(groups[fresh], strata[fresh], SHARES, job.request.seed)
    if min(len(set(groups[usable & (parts == part)])) for part in (1, 2)) < MIN_GROUPS:
        lack = (
            f"about {5 * MIN_GROUPS} different people or pictures; there are "
            f"{len(set(groups[fresh & usable]))}"
        )
    else:
        lack = model.shortfall(
            [job.examples[row] for row in np.flatnonzero(usable & (parts == 1)).tolist()], job.request
        )
    return parts * (not lack), lack


def _run(parent: M, examples: list[Example], prints: np.ndarray, request: Request, folder: Path) -> M:
    tuned = parent.learner(request)
    prepared, usable = prepare(tuned, [example.path for example in examples], folder, tuned.training_graph)
    if len(rows := np.flatnonzero(usable)) < MIN_TO_TRAIN:
        raise DataError(f"Fine-tuning needs at least {MIN_TO_TRAIN} usable examples; there is {len(rows)}.")
    copies = near_duplicates((prepared["inputs"][row] for row in rows), parent.duplicate_likeness)
    groups = join_groups([example.person for example in examples], [(rows[a], rows[b]) for a, b in copies])
    job = Job(request, examples, prepared, rows, rows[:0], folder / "checkpoint.npz")
    parts, lack = _split(parent, job, groups)
    job = replace(job, training=rows[parts[rows] == 0], validation=rows[parts[rows] == 1])

    keras.utils.set_random_seed(request.seed)
    trained = tuned.learn(job)
    tuned.network.trainable = True

    measurements: list[Measurement] = []
    if lack:
        verdict = not_measured(parent.name, lack)
    else:
        test = [examples[row] for row in np.flatnonzero(parts == 2)]
        before, after = (answers(model, [example.path for example in test]) for model in (parent, tuned))
        held_out = f"{len(test):,} held-out examples that neither model was trained or tuned on"
        verdict, measurements = compare(parent, test, before, after, groups[parts == 2], held_out)
    return adopt(
        parent, tuned, prints[usable & (parts < 2)], [*account(job, trained), verdict], measurements, trained
    )


def finetune(parent: M, examples: list[Example], request: Request) -> M:
    """A new model trained on `examples`. The same call after a kill goes on from the last epoch."""
    prints = fingerprints(examples)
    with run_folder(parent, examples, prints, request) as folder:
        return _run(parent, examples, prints, request, folder)
