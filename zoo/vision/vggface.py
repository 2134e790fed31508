"""The user's own VGG-Face and VGGFace2 weights, from the HDF5 files that keras-vggface publishes."""

import os
from dataclasses import dataclass

import h5py
import keras

from zoo.errors import ModelError
from zoo.store.manifest import Terms
from zoo.vision.backbones import RESNET50_BLOCKS, Mean

SIDE = 224  # what they were trained at


@dataclass(frozen=True)
class FaceWeights:
    """One kind of file. `layers` maps its layers to ours, the first convolution first."""

    title: str
    published: str
    mean: Mean
    layers: dict[str, str]

    @property
    def terms(self) -> Terms:
        """The terms that such weights pass on."""
        text = f"Built on the user's {self.title} weight file, whose own terms apply."
        return Terms(licence=f"LicenseRef-{self.title}", text=text)

    def load_into(self, network: keras.Model, file: str | os.PathLike[str]) -> None:
        """Fill the backbone that was built with `mean`."""
        if not os.path.isfile(file):
            raise ModelError(f"{file}: there is no such file.")
        try:
            with h5py.File(file, "r") as content:
                root = content.get("model_weights", content)
                for place, (theirs, ours) in enumerate(self.layers.items()):
                    values = [root[theirs][name][()] for name in root[theirs].attrs["weight_names"]]
                    if not place:
                        values[0] = values[0][:, :, ::-1]  # Caffe's pixels are blue, green, red
                    network.get_layer(ours).set_weights(values)
        except (OSError, KeyError, ValueError, IndexError) as error:
            raise ModelError(
                f"{file} is damaged, or does not hold {self.title} weights. Give keras-vggface's "
                f"{self.published}."
            ) from error


def _vgg_layers() -> dict[str, str]:
    names: dict[str, str] = {}
    module = 0
    for stage, count in enumerate((2, 2, 3, 3, 3), 1):
        names |= {f"conv{stage}_{n + 1}": f"features-{module + 2 * n}" for n in range(count)}
        module += 2 * count + 1
    return names | {"fc6": "pre_logits-fc1", "fc7": "pre_logits-fc2"}


def _resnet_layers() -> dict[str, str]:
    names = {"conv1/7x7_s2": "conv1", "conv1/7x7_s2/bn": "bn1"}
    for stage, count in enumerate(RESNET50_BLOCKS, 1):
        for place in range(count):
            theirs, ours = f"conv{stage + 1}_{place + 1}", f"layer{stage}-{place}"
            for n, part in enumerate(("1x1_reduce", "3x3", "1x1_increase"), 1):
                names |= {f"{theirs}_{part}": f"{ours}-conv{n}", f"{theirs}_{part}/bn": f"{ours}-bn{n}"}
            if not place:
                names[f"{theirs}_1x1_proj"] = f"{ours}-downsample-0"
                names[f"{theirs}_1x1_proj/bn"] = f"{ours}-downsample-1"
    return names


VGG_FACE = FaceWeights("VGG-Face", "rcmalli_vggface_tf_vgg16.h5", (129.1863, 104.7624, 93.594), _vgg_layers())
VGGFACE2 = FaceWeights(
    "VGGFace2", "rcmalli_vggface_tf_resnet50.h5", (131.0912, 103.8827, 91.4953), _resnet_layers()
)
