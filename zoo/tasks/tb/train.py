"""A new calibration and threshold for the user's site, with the networks unchanged."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from zoo.data.examples import Example, fingerprints
from zoo.data.splits import join_groups, stratified_split
from zoo.learning.comparison import compare
from zoo.learning.job import TrainingResult
from zoo.learning.runs import adopt
from zoo.metrics.evaluation import answers
from zoo.store.manifest import Measurement
from zoo.tasks.tb.model import ScreeningModel
from zoo.tasks.tb.results import TbResult

M = TypeVar("M", bound=ScreeningModel)

FOLDS = 5


def _unseen(parent: ScreeningModel, examples: Sequence[Example]) -> list[Example]:
    """Each film once, less the patients that the model trained on: it is too sure of those."""
    patients = join_groups([example.person for example in examples], [])
    fresh = ~np.isin(patients, patients[parent.has_seen(examples)])
    first = np.unique(fingerprints(examples)[:, 0], return_index=True)[1]
    return [examples[row] for row in sorted(first) if fresh[row]]


def recalibrate(parent: M, given: Sequence[Example], sensitivity: float, seed: int) -> M:
    """A copy of `parent`, calibrated on all the films. Its figures are cross-validated."""
    examples = _unseen(parent, given)
    before = answers(parent, [example.path for example in examples])
    rows = np.flatnonzero([result is not None for result in before])
    members = np.array([list(before[row].members.values()) for row in rows], np.float32)
    truth = parent.strata(examples)[rows]

    def calibrated(part: np.ndarray) -> tuple[M, str, bool]:
        model = type(parent)(parent.manifest, parent.files)
        note = model.calibrate(members[part], truth[part], sensitivity)
        return model, note, model.manifest is not parent.manifest

    tuned, note, changed = calibrated(np.arange(len(rows)))
    notes = ["The networks are unchanged.", note]
    if left_out := len(given) - len(examples):
        notes.append(
            f"{left_out:,} film(s) were left out: copies, or of patients that {parent.name} has seen."
        )

    verdict = "Result: not measured."
    measurements: list[Measurement] = []
    if changed:
        patients = join_groups([example.person for example in examples], [])
        folds = stratified_split(patients[rows], truth, [1 / FOLDS] * FOLDS, seed)
        fitted = [calibrated(folds != fold) for fold in range(FOLDS)]
        if all(done for _, _, done in fitted):
            by_fold = [model.results_for(members) for model, _, _ in fitted]
            after: list[TbResult | None] = [None] * len(examples)
            for place, row in enumerate(rows):
                after[row] = by_fold[folds[place]][place]
            held_out = (
                f"{len(examples):,} films, each with a calibration and threshold from the other four fifths"
            )
            verdict, measurements = compare(parent, examples, before, after, patients, held_out)
        else:
            verdict += " Measuring takes a quarter more films than calibrating does."
    used = fingerprints([examples[row] for row in rows if changed])
    return adopt(parent, tuned, used, [*notes, verdict], measurements, TrainingResult([]))
