"""Low-rank updates over published weights: what a folder holds, and what trains."""

from types import SimpleNamespace

import keras
import numpy as np
import pytest
from keras import layers
from safetensors.numpy import save

import zoo
from tests import tiny
from tests.support import face, loaded, write
from zoo.learning.loop import Schedule, fit
from zoo.learning.updates import low_rank_updates
from zoo.store import weights
from zoo.store.folder import WEIGHTS
from zoo.store.low_rank import FACTORS
from zoo.vision.hub_backbones import HubBackbones

PIXELS = np.random.default_rng(0).normal(size=(8, 6, 6, 3)).astype(np.float32)


def build():
    x = layers.Conv2D(16, 3, 2, "same", activation="relu", name="conv")(
        image := keras.Input(PIXELS.shape[1:])
    )
    x = layers.Dense(12, name="wide")(layers.Flatten()(layers.BatchNormalization(name="norm")(x)))
    return keras.Model(image, layers.Dense(1, name="head")(x))


class Hub:
    def __init__(self):
        self.source = build()

    def load_into(self, network, prefix, only):
        names = {"conv", "norm", "wide"} & set(only or ("conv", "norm", "wide"))
        for name in names:
            network.get_layer(name).set_weights(self.source.get_layer(name).get_weights())
        return names


@pytest.fixture
def model(tmp_path):
    """What `low_rank_updates` needs of a model, after one round of training."""
    backbones, network = HubBackbones([(Hub(), "")], stay_on_hub=True), build()
    backbones.fill(network)
    model = SimpleNamespace(
        backbones=backbones,
        network=network,
        build_network=build,
        pack_network=lambda: backbones.pack(network),
    )

    def train():
        with low_rank_updates(model) as learner:
            fit(
                learner,
                np.arange(8),
                lambda rows, *_: (PIXELS[rows], rows),
                lambda _, y: (y[:, 0] - 1) ** 2,
                Schedule(3, 1e-2, 4),
                tmp_path / "run.npz",
            )
        return learner

    model.train, model.learner = train, train()
    return model


def test_a_folder_holds_the_updates_and_loads_them_merged(model):
    stored = weights.read(content := model.pack_network())
    assert {f"{layer}/{name}" for layer in ("conv", "wide") for name in FACTORS} < stored.keys()
    assert [name for name in stored if name.endswith("/kernel")] == ["head/kernel"]
    fresh = HubBackbones(model.backbones.checkpoints, stay_on_hub=True)
    again = fresh.unpack(build(), content)
    np.testing.assert_allclose(again(PIXELS), model.learner(PIXELS), atol=1e-5)
    assert fresh.pack(again) == content


def test_norms_learn_their_scales_and_keep_their_statistics(model):
    gamma, _, mean, variance = model.network.get_layer("norm").get_weights()
    assert (gamma != 1).any() and not mean.any() and (variance == 1).all()


def test_training_goes_on_from_the_stored_updates(model):
    before = model.network(PIXELS)
    with low_rank_updates(model) as learner:
        np.testing.assert_allclose(learner(PIXELS), before, atol=1e-5)
    np.testing.assert_allclose(model.network(PIXELS), before, atol=1e-5)
    assert np.abs(model.train()(PIXELS) - before).max() > 1e-3


def test_layers_that_a_trained_folder_leaves_out_stay_as_published(model):
    later = {k: v for k, v in weights.read(model.pack_network()).items() if k.startswith(("wide/", "head/"))}
    model.backbones.unpack(model.network, save(later))
    assert weights.layers_in(each.path for each in model.train().trainable_weights) == {"wide", "head"}
    after = weights.read(model.pack_network())
    assert after.keys() == later.keys() and all((after[name] != later[name]).any() for name in later)


def test_a_kernel_that_is_changed_directly_is_stored_whole(model):
    kernel = model.network.get_layer("conv").kernel
    kernel.assign(2 * kernel)
    stored = weights.read(content := model.pack_network())
    assert "conv/kernel" in stored and f"conv/{FACTORS[0]}" not in stored and "wide/kernel" not in stored
    np.testing.assert_array_equal(model.backbones.unpack(build(), content)(PIXELS), model.network(PIXELS))


def test_updates_without_their_published_kernels_are_refused(model):
    with pytest.raises(zoo.ModelError, match="do not fit"):
        weights.unpack(build(), model.pack_network())


def test_finetuning_an_ensemble_trains_its_updates(tmp_path):
    tiny.ages(tmp_path / "data")
    write(tmp_path / "held" / "0-10" / "a.png", face(11)[:, ::-1])
    parent = loaded("age-ensemble")
    tuned = parent.finetune(tmp_path / "data", validation_data=tmp_path / "held", epochs=1)
    before, after = (weights.read(each.files[WEIGHTS]) for each in (parent, tuned))
    assert "Low-rank updates" in tuned.card and before.keys() == after.keys()
    assert all(
        (before[name] != after[name]).any()
        for name in (f"conv1/{FACTORS[1]}", "bn1/gamma", "head-groups/kernel")
    )
