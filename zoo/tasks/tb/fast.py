"""`tb-fast`."""

from typing import TYPE_CHECKING

import keras
import numpy as np

from zoo.tasks.tb.architecture import fast_network
from zoo.tasks.tb.model import ScreeningModel
from zoo.vision.checkpoints import RESNET18

if TYPE_CHECKING:
    from zoo.learning.job import Job
    from zoo.learning.loop import History


def freeze_stem(network: keras.Model) -> None:
    """Keep ImageNet's first stage, which a few hundred films cannot improve, and which is slow to train."""
    for layer in network.layers:
        if layer.name.startswith(("conv1", "bn1", "layer1")):
            layer.trainable = False


class TbFast(ScreeningModel):
    """One small network. Its manifest says which view of the film it sees."""

    members = ("resnet18",)
    votes = ("soft",)

    @classmethod
    def build_network(cls) -> keras.Model:
        return fast_network()

    def train(self, job: "Job", truth: np.ndarray) -> tuple["History", np.ndarray]:
        from zoo.tasks.tb.fitting.network import predict_logits, train_classifier

        if job.request.from_scratch:
            self.network = self.build_network()
            RESNET18.load_into(self.network)
        job.freeze(self.network)
        freeze_stem(self.network)
        films, schedule = job.prepared["inputs"], job.schedule(epochs=12, learning_rate=5e-5, batch_size=16)
        history = train_classifier(self.network, films, truth, job.rows, schedule, job.checkpoint)
        return history, predict_logits(self.network, films, job.validation)
