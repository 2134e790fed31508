"""`age-fast`."""

from typing import TYPE_CHECKING

import keras
import numpy as np

from zoo.tasks.age.architecture import fast_network
from zoo.tasks.age.model import AgeModel
from zoo.vision.checkpoints import RESNET18

if TYPE_CHECKING:
    from zoo.learning.job import Job, TrainingResult


class AgeFast(AgeModel):
    """One small network."""

    @classmethod
    def build_network(cls) -> keras.Model:
        return fast_network()

    def learn(self, job: "Job") -> "TrainingResult":
        from zoo.learning.job import TrainingResult
        from zoo.tasks.age.fitting.network import train

        if job.request.from_scratch:
            self.network = self.build_network()
            RESNET18.load_into(self.network)
        job.freeze(self.network)
        spans = np.array([example.label for example in job.examples])
        schedule = job.schedule(epochs=15, learning_rate=1e-4)
        history = train(self.network, job.prepared["inputs"], spans, job.rows, schedule, job.checkpoint)
        return TrainingResult(history, terms=[RESNET18.terms] if job.request.from_scratch else None)
