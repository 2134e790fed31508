"""Fine-tuning a gait model: learn on some people, set the threshold on others, and compare on the rest."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from zoo.data.examples import Example, fingerprints, read_examples
from zoo.data.splits import split_people
from zoo.errors import DataError
from zoo.gallery.enrol import distinct, gather
from zoo.gallery.people import person_numbers
from zoo.gallery.probes import ProbeScores
from zoo.learning.comparison import not_measured, verdict
from zoo.learning.job import Request, TrainingResult
from zoo.learning.runs import adopt
from zoo.metrics.intervals import bootstrap
from zoo.model import StrPath
from zoo.store.manifest import Measurement
from zoo.tasks.gait.model import GaitModel

M = TypeVar("M", bound=GaitModel)

MIN_PEOPLE = 25  # with two walks or more


def trial_among(model: GaitModel, examples: Sequence[Example]) -> ProbeScores:
    """Each usable walk against a gallery of the others."""
    gallery, files = gather(model, examples, model.gallery)
    return model.held_out_scores(gallery, np.arange(len(files)))


def set_usual_threshold(model: GaitModel, trial: ProbeScores) -> str:
    """Set the threshold that `enroll` starts from: midway between known people's scores and strangers'."""
    usual = float(np.quantile(trial.own[trial.known], 0.1) + np.quantile(trial.other, 0.9)) / 2
    model.revise(settings={**model.manifest.settings, "usual_threshold": usual}, threshold=usual)
    return (
        f"The threshold that enroll starts from, {usual:.4f}, was set on {len(set(trial.people))} other "
        "people."
    )


def finetune(parent: M, data: StrPath, request: Request) -> M:
    """A new model for the people in `data`. It takes seconds to minutes, so there is nothing to resume."""
    examples, _ = distinct(read_examples(data, parent.find_people), parent.gallery)
    usable = parent.templates([example.path for example in examples])[1]
    examples = [examples[row] for row in np.flatnonzero(usable).tolist()]
    people = person_numbers(examples)
    if (np.bincount(people) > 1).sum() < 2:
        raise DataError("Fine-tuning needs two usable walks each of at least two people.")
    shares = (0.6, 0.2, 0.2)
    parts, lack = split_people(
        people, usable[usable], parent.has_seen(examples), shares, MIN_PEOPLE, request.seed
    )
    if lack and request.from_scratch:
        raise DataError(f"Starting anew needs a new threshold, which takes {lack}.")
    training, validation, test = (
        [e for e, p in zip(examples, parts, strict=True) if p == n] for n in range(3)
    )

    tuned = type(parent)(parent.manifest, parent.files)
    notes = tuned.learn([example.path for example in training], person_numbers(training), request)
    measurements: list[Measurement] = []
    if lack:
        tuned.revise(personal=True)  # statistics of a few people are close to their templates
        notes += ["The parent's threshold is kept.", not_measured(parent.name, lack)]
    else:
        notes.append(set_usual_threshold(tuned, trial_among(tuned, validation)))
        before, after = (trial_among(model, test) for model in (parent, tuned))
        gains = (after.right.astype(float) - before.right)[after.known]
        (change,) = bootstrap("change in rank-1", np.mean, gains, groups=after.people[after.known])
        held_out = (
            f"{len(gains):,} walks of {len(set(after.people))} people whom neither model was trained on"
        )
        figures = [trial.figures() + trial.open_set() for trial in (before, after)]
        result, measurements = verdict(parent.name, change, figures[0], figures[1], held_out)
        notes.append(result)
    trained = TrainingResult([], terms=[] if request.from_scratch else None)
    return adopt(parent, tuned, fingerprints([*training, *validation]), notes, measurements, trained)
