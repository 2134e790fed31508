import json
from dataclasses import replace

import keras
import numpy as np
import pytest

from tests.support import need_hub, need_large_downloads, write
from tests.vision import dinov2_outputs, timm_outputs
from zoo import ModelError
from zoo.vision.backbones import resnet18, resnet50, vgg16, vgg16_fc7
from zoo.vision.checkpoints import INCEPTION_V3, RESNET18, RESNET50, VGG16
from zoo.vision.dinov2 import DINOV2_SMALL, dinov2
from zoo.vision.inception import inception_v3

PORTS = {
    RESNET18: lambda pixels: resnet18(pixels)[-1],
    RESNET50: resnet50,
    VGG16: lambda pixels: keras.layers.MaxPooling2D()(vgg16(pixels)[-1]),
    INCEPTION_V3: lambda pixels: inception_v3(pixels)[-1],
}


@pytest.mark.parametrize("checkpoint", PORTS, ids=lambda checkpoint: checkpoint.name)
def test_a_port_matches_timm(checkpoint):
    if checkpoint is not RESNET18:
        need_large_downloads()
    network = keras.Model(pixels := keras.Input((None, None, 3)), PORTS[checkpoint](pixels))
    need_hub(lambda: checkpoint.load_into(network))
    wanted = json.loads(timm_outputs.FILE.read_text())[checkpoint.name]
    got = timm_outputs.summary(network(timm_outputs.picture()[None])[0].numpy())
    assert np.count_nonzero(wanted) > 10
    np.testing.assert_allclose(got, wanted, rtol=1e-3, atol=2e-4)


def test_the_dense_layers_of_vgg16_match_timm_on_a_small_picture():
    need_large_downloads()
    picture = timm_outputs.picture()
    network = keras.Model(pixels := keras.Input(picture.shape), vgg16_fc7(pixels))
    need_hub(lambda: VGG16.load_into(network))
    wanted = json.loads(timm_outputs.FILE.read_text())["fc7"]
    assert np.count_nonzero(wanted) > 10
    np.testing.assert_allclose(network(picture[None])[0, : len(wanted)], wanted, rtol=1e-3, atol=2e-4)


def test_dinov2_matches_transformers():
    need_large_downloads()
    picture = timm_outputs.picture()[: dinov2_outputs.SIDE, : dinov2_outputs.SIDE]
    network = keras.Model(pixels := keras.Input(picture.shape), dinov2(pixels))
    need_hub(lambda: DINOV2_SMALL.load_into(network))
    wanted = json.loads(dinov2_outputs.FILE.read_text())
    class_tokens, patches = network(np.stack([picture[::-1], picture]))
    np.testing.assert_allclose(class_tokens[1, :24], wanted["class"], atol=2e-3)
    np.testing.assert_allclose(timm_outputs.summary(patches[1].numpy()), wanted["patches"], atol=2e-3)


def test_a_users_own_copy_is_checked(tmp_path, monkeypatch):
    monkeypatch.setenv("ZOO_BACKBONES", str(tmp_path))
    write(tmp_path / "mine.safetensors", b"not those weights")
    with pytest.raises(ModelError, match="is damaged"):
        replace(RESNET18, name="mine").fetch()
