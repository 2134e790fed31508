"""`tb-ensemble`."""

from typing import TYPE_CHECKING, Any

import keras
import numpy as np

from zoo.store.staging import staged
from zoo.store.weights import copy_heads
from zoo.tasks.tb.architecture import MEMBERS, ensemble_network
from zoo.tasks.tb.model import ScreeningModel
from zoo.vision.checkpoints import INCEPTION_V3, VGG16
from zoo.vision.hub_model import HubBackbones

if TYPE_CHECKING:
    from zoo.learning.job import Job
    from zoo.learning.loop import History


def imagenet_ensemble(shared: bool) -> keras.Model:
    """The three networks with ImageNet weights from the hub, and untrained heads."""
    network = ensemble_network(shared)
    INCEPTION_V3.load_into(network)
    for prefix in [""] if shared else ["", "custom-"]:
        VGG16.load_into(network, prefix)
    return network


class TbEnsemble(ScreeningModel, HubBackbones[Any]):
    """The paper's three networks on the masked lungs, and their vote."""

    members = MEMBERS
    votes = ("majority", "soft")

    @classmethod
    def build_network(cls) -> keras.Model:
        return ensemble_network()

    def bare_network(self, from_hub: bool) -> keras.Model:
        return (imagenet_ensemble if from_hub else ensemble_network)(self.settings.shared_trunk)

    def train(self, job: "Job", truth: np.ndarray) -> tuple["History", np.ndarray]:
        from zoo.tasks.tb.fitting import heads
        from zoo.tasks.tb.fitting.network import predict_logits, train_classifier

        if not (cached := job.checkpoint.with_name("features.cache")).exists():
            with staged(cached) as stage, stage.open("wb") as file:
                np.save(file, heads.features(self.network, job.prepared["inputs"], np.concatenate(job.rows)))
        table, top = np.load(cached, mmap_mode="r"), heads.heads_model(self.network)
        history = []
        if job.request.from_scratch:
            heads.fit_heads(top, table, truth, job.rows)
        else:
            schedule = job.schedule(epochs=60, learning_rate=3e-4)
            history = train_classifier(
                top, table, truth, job.rows, schedule, job.checkpoint, augmentation=None
            )
        copy_heads(top, self.network)
        return history, predict_logits(top, table, job.validation)
