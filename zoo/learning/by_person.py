"""The fine-tuning steps of a model that tells people apart."""

from collections.abc import Sequence
from typing import Any, ClassVar, TypeVar

import numpy as np

from zoo.data.examples import Example, name_key, read_examples
from zoo.data.splits import split_people
from zoo.gallery.model import Enrolling
from zoo.gallery.probes import ProbeScores
from zoo.inference.batching import Tensors
from zoo.learning.datasets import Supervision
from zoo.learning.job import Job
from zoo.learning.trainer import M, Shares, Trainer
from zoo.model import StrPath

E = TypeVar("E", bound=Enrolling[Any])

MIN_TO_CALIBRATE = 5  # people with two usable examples


class PeopleTrainer(Trainer[M]):
    """Splits by person, by head count. `Job.groups` numbers the people."""

    min_people: ClassVar[int]  # unseen people with two usable examples, to train and to measure
    min_to_measure_calibration: ClassVar[int] = 20  # the same, where nothing is trained

    def group(self, examples: Sequence[Example], prepared: Tensors, usable: np.ndarray) -> np.ndarray:
        return np.unique([name_key(str(example.person)) for example in examples], return_inverse=True)[1]

    def split(self, job: Job, rows: np.ndarray, seen: np.ndarray, shares: Shares) -> tuple[np.ndarray, str]:
        known, seed = (job.groups[rows], job.usable[rows], seen), self.request.seed
        if self.trains:
            return split_people(*known, shares, self.min_people, seed)
        parts, lack = split_people(*known, (0, 0.5, 0.5), self.min_to_measure_calibration, seed)
        if not lack:
            return parts, ""
        parts, worse = split_people(*known, (0, 1), MIN_TO_CALIBRATE, seed)
        return parts, lack if self.parent.is_calibrated else worse or lack

    def validation_lack(self, job: Job, rows: np.ndarray) -> str:
        count = int((np.bincount(job.groups[rows]) > 1).sum())
        lack = f"{MIN_TO_CALIBRATE} people with two usable examples each; there are {count}"
        return lack if count < MIN_TO_CALIBRATE else ""

    def supervision(self, examples: Sequence[Example], prepared: Tensors, rows: np.ndarray) -> Supervision:
        people = self.group(examples, prepared, rows).astype(np.int32)
        return Supervision(rows, lambda batch: (prepared["inputs"][batch], people[batch]))


def set_usual_threshold(model: Enrolling[Any], probes: ProbeScores) -> str:
    """Set the threshold that `enroll` starts from: midway between known people's scores and strangers'."""
    usual = float(np.quantile(probes.own[probes.known], 0.1) + np.quantile(probes.other, 0.9)) / 2
    model.revise(settings={**model.manifest.settings, "usual_threshold": usual}, threshold=usual)
    return (
        f"The threshold that enroll starts from, {usual:.4f}, was set on {len(set(probes.people))} other "
        "people."
    )


class GalleryTrainer(PeopleTrainer[E]):
    """For a model whose threshold is the one that `enroll` starts from."""

    def read(self, data: StrPath) -> list[Example]:
        return read_examples(data, self.parent.find_people)

    def start(self, examples: Sequence[Example]) -> E:
        self.parent.require_no_gallery()
        return super().start(examples)

    def calibrate(self, model: E, job: Job) -> list[str]:
        if not len(job.validation):
            return ["The parent's threshold is kept."]
        return [set_usual_threshold(model, model.scores_among(job.take(job.validation)))]
