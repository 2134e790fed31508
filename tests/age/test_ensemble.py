import h5py
import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers
from safetensors import safe_open

import zoo
from tests import tiny
from tests.support import face, loaded, need_large_downloads, write
from training.age.__main__ import main as script
from zoo.tasks.age.architecture import YearsInGroups
from zoo.tasks.age.fitting import heads
from zoo.tasks.age.labels.groups import MEMBERSHIP, group_index
from zoo.vision.backbones import resnet50, vgg16_fc7
from zoo.vision.checkpoints import RESNET50, VGG16
from zoo.vision.vggface import VGG_FACE, VGGFACE2


@pytest.mark.parametrize("seed", range(3))
def test_the_age_head_never_changes_the_groups_probabilities(seed):
    rng = np.random.default_rng(seed)
    logits, ages = (
        rng.normal(0, 3, (20, 5)).astype(np.float32),
        rng.uniform(-1, 6, (20, 1)).astype(np.float32),
    )
    years = np.exp(YearsInGroups()([logits, ages]))
    np.testing.assert_allclose(years @ MEMBERSHIP, tf.nn.softmax(logits), atol=1e-4)


@pytest.mark.parametrize("oldest", [8, 18, 90])
def test_a_new_head_learns_however_many_groups_there_are(oldest):
    rng = np.random.default_rng(0)
    ages = rng.integers(0, oldest, 600)
    table = np.cos(ages[:, None] * rng.uniform(0, 0.2, 60) + rng.uniform(0, 6, 60)).astype(np.float32)
    head = heads.fit_head(table, np.stack([ages, ages], 1), (np.arange(400), np.arange(400, 500)))
    groups = (np.exp(head(table[500:])) @ MEMBERSHIP).argmax(axis=1)
    assert np.mean(groups == group_index(ages[500:])) > 0.85


class CaffeNetwork:
    """Runs random layers on BGR pixels, as keras-vggface arranges them, and stores them as Keras 2 did."""

    def __init__(self, file):
        self.file, self.rng = file, np.random.default_rng(0)

    def store(self, name, *values):
        group = self.file.require_group(name)
        group.attrs["weight_names"] = [f"{name}/{n}:0".encode() for n in range(len(values))]
        for n, value in enumerate(values):
            group[f"{name}/{n}:0"] = value

    def kernel(self, *shape):
        return self.rng.standard_normal(shape, np.float32) / np.float32(np.sqrt(np.prod(shape[:-1])))

    def biased(self, x, name, *shape):
        self.store(name, kernel := self.kernel(*shape), bias := self.kernel(100, shape[-1])[0])
        return tf.nn.relu((tf.nn.conv2d(x, kernel, 1, "SAME") if len(shape) == 4 else x @ kernel) + bias)

    def normed(self, x, name, filters, size=1, stride=1):
        self.store(name, kernel := self.kernel(size, size, x.shape[-1], filters))
        gamma, beta, mean, variance = values = self.rng.uniform(0.2, 0.5, (4, filters)).astype(np.float32)
        self.store(f"{name}/bn", *values)
        return (tf.nn.conv2d(x, kernel, stride, "SAME") - mean) / np.sqrt(variance + 1e-3) * gamma + beta

    def vgg(self, bgr):
        x = bgr - np.float32([93.5940, 104.7624, 129.1863])
        for stage, widths in enumerate([[64] * 2, [128] * 2, [256] * 3, [512] * 3, [512] * 3], 1):
            for n, width in enumerate(widths, 1):
                x = self.biased(x, f"conv{stage}_{n}", 3, 3, x.shape[-1], width)
            x = tf.nn.max_pool2d(x, 2, 2, "VALID")
        x = tf.reshape(x, [1, -1])
        return self.biased(self.biased(x, "fc6", x.shape[1], 4096), "fc7", 4096, 4096)

    def resnet(self, bgr):
        x = self.normed(bgr - np.float32([91.4953, 103.8827, 131.0912]), "conv1/7x7_s2", 64, 7, 2)
        x = tf.nn.max_pool2d(tf.nn.relu(x), 3, 2, "VALID")
        for stage, count, width in [(2, 3, 64), (3, 4, 128), (4, 6, 256), (5, 3, 512)]:
            for n in range(1, count + 1):
                name, stride = f"conv{stage}_{n}", 2 if n == 1 and stage > 2 else 1
                y = tf.nn.relu(self.normed(x, f"{name}_1x1_reduce", width, 1, stride))
                y = self.normed(
                    tf.nn.relu(self.normed(y, f"{name}_3x3", width, 3)), f"{name}_1x1_increase", 4 * width
                )
                x = tf.nn.relu(
                    y + (self.normed(x, f"{name}_1x1_proj", 4 * width, 1, stride) if n == 1 else x)
                )
        return x


@pytest.mark.parametrize(
    ("kind", "theirs", "ours"),
    [(VGG_FACE, CaffeNetwork.vgg, vgg16_fc7), (VGGFACE2, CaffeNetwork.resnet, resnet50)],
)
def test_face_weights_give_what_their_own_network_would(tmp_path, kind, theirs, ours):
    pixels = face(0, 64)[None].astype(np.float32)
    with h5py.File(tmp_path / "face.h5", "w") as file:
        wanted = theirs(CaffeNetwork(file), pixels[..., ::-1]).numpy()
    network = keras.Model(image := layers.Input(pixels.shape[1:]), ours(image, kind.mean))
    kind.load_into(network, tmp_path / "face.h5")
    np.testing.assert_allclose(network(pixels), wanted, atol=1e-4 * wanted.max())
    for wrong in (write(tmp_path / "a.pkl", b"not HDF5"), tmp_path / "face.h5"):
        with pytest.raises(zoo.ModelError, match="Give keras-vggface's"):
            (VGGFACE2 if kind is VGG_FACE else VGG_FACE).load_into(network, wrong)


def test_finetuning_from_face_weights(tmp_path, monkeypatch):
    monkeypatch.setattr("zoo.vision.vggface.SIDE", 64)
    with h5py.File(tmp_path / "face.h5", "w") as file:
        CaffeNetwork(file).resnet(np.zeros((1, 64, 64, 3), np.float32))
    tiny.ages(tmp_path / "data")
    tuned = loaded("age-ensemble").finetune(tmp_path / "data", vggface2=tmp_path / "face.h5")
    again = zoo.load(tuned.save(tmp_path / "mine"))
    crop = face(0, 64)[None]
    np.testing.assert_allclose(again.years(crop), tuned.years(crop), atol=1e-5)
    assert VGGFACE2.terms in again.manifest.terms and "UTKFace, which" not in again.card


def test_the_papers_schedule(data, tmp_path):
    need_large_downloads()
    script(
        ["--quick", "--only", "age-ensemble", "--paper-schedule", "--data", str(data), "--out", str(tmp_path)]
    )
    model = zoo.load(tmp_path / "age-ensemble")
    assert "trained whole on UTKFace, with Adadelta" in model.card and "resnet50, test" in model.card
    for name, checkpoint, key in [("features-0", VGG16, "features.0"), ("conv1", RESNET50, "conv1")]:
        with safe_open(checkpoint.fetch(), "np") as tensors:
            hub = tensors.get_tensor(f"{key}.weight").transpose(2, 3, 1, 0)
        assert 0 < np.abs(model.network.get_layer(name).kernel.numpy() - hub).max() < 0.01
