"""`tb-ensemble`."""

import zlib
from typing import TYPE_CHECKING

import keras
import numpy as np

from zoo import weights
from zoo.folder import WEIGHTS
from zoo.storage import staged
from zoo.tb.networks import MEMBERS, ensemble_network
from zoo.tb.screening import ScreeningModel
from zoo.vision.checkpoints import INCEPTION_V3, VGG16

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


def _backbone_sums(network: keras.Model) -> list[int]:
    layers = (layer for layer in network.layers if not layer.name.startswith("head"))
    return [zlib.crc32(np.ascontiguousarray(value).data) for layer in layers for value in layer.get_weights()]


class TbEnsemble(ScreeningModel):
    """The paper's three networks on the masked lungs, and their vote."""

    members = MEMBERS
    votes = ("majority", "soft")
    _from_hub: list[int] | None = None

    @classmethod
    def build_network(cls) -> keras.Model:
        return ensemble_network()

    def load_network(self) -> keras.Model:
        settings = self.settings
        if not settings.hub_backbones:
            return weights.unpack(ensemble_network(settings.shared_trunk), self.files[WEIGHTS])
        network = imagenet_ensemble(settings.shared_trunk)
        self._from_hub = _backbone_sums(network)
        return weights.unpack(network, self.files[WEIGHTS], "head")

    def pack_network(self) -> bytes:
        """Only the heads, unless the backbones were trained through `network`."""
        if self.settings.hub_backbones and self._from_hub not in (None, _backbone_sums(self.network)):
            self.revise(settings={**self.manifest.settings, "hub_backbones": False})
        return weights.pack(self.network, "head" if self.settings.hub_backbones else "")

    def train(self, job: "Job", truth: np.ndarray) -> tuple["History", np.ndarray]:
        from zoo.tb import heads
        from zoo.tb.training import predict_logits, train_classifier

        if not (cached := job.checkpoint.with_name("features.cache")).exists():
            with staged(cached) as stage, stage.open("wb") as file:
                np.save(file, heads.features(self.network, job.prepared["inputs"], np.concatenate(job.rows)))
        table, top = np.load(cached), heads.heads_model(self.network)
        history = []
        if job.request.from_scratch:
            heads.fit_heads(top, table, truth, job.rows)
        else:
            schedule = job.schedule(epochs=60, learning_rate=3e-4)
            history = train_classifier(
                top, table, truth, job.rows, schedule, job.checkpoint, augmentation=None
            )
        heads.copy_heads(top, self.network)
        return history, predict_logits(top, table, job.validation)
