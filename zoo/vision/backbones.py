"""ImageNet backbones as Keras layers, filled from timm's checkpoints on the Hugging Face hub.

Each layer is named after its PyTorch module, with "-" for ".", which is all that loading needs.
Padding and batch-norm epsilon follow PyTorch. Inputs are RGB from 0 to 255.
"""

from dataclasses import dataclass
from pathlib import Path

import keras
import numpy as np
from keras import KerasTensor, layers
from safetensors import SafetensorError
from safetensors.numpy import load_file

from zoo.errors import ModelError
from zoo.manifest import Terms


@dataclass(frozen=True)
class Checkpoint:
    """A weight file on the hub, at a pinned revision."""

    repo: str
    revision: str

    @property
    def terms(self) -> Terms:
        """The terms that these weights pass on."""
        text = f"Starts from {self.repo}, torchvision's weights. They were trained on ImageNet, whose images are for non-commercial research."
        return Terms(licence="BSD-3-Clause", text=text)

    def fetch(self) -> Path:
        """The file's local path, downloading it on first use."""
        from huggingface_hub import hf_hub_download

        try:
            return Path(hf_hub_download(self.repo, "model.safetensors", revision=self.revision))
        except Exception as error:  # the hub client raises its HTTP library's errors too
            raise ModelError(
                f"{self.repo} could not be downloaded from the Hugging Face hub "
                f"({type(error).__name__}). Check the network and try again."
            ) from error


RESNET18 = Checkpoint("timm/resnet18.tv_in1k", "bbd144b3e5565108aad885f145491d11bc6ce807")


def _name(module: str) -> str:
    return module.replace(".", "-")


def _standardise(pixels: KerasTensor) -> KerasTensor:
    mean, deviation = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
    return layers.Rescaling((1 / 255 / deviation).tolist(), (-mean / deviation).tolist())(pixels)


def _conv_bn(x: KerasTensor, conv: str, norm: str, filters: int, size: int, stride: int = 1) -> KerasTensor:
    if stride > 1 and size > 1:  # "same" would pad only the far side
        x = layers.ZeroPadding2D(size // 2)(x)
    padding = "same" if stride == 1 else "valid"
    x = layers.Conv2D(filters, size, stride, padding, use_bias=False, name=_name(conv))(x)
    return layers.BatchNormalization(momentum=0.9, epsilon=1e-5, name=_name(norm))(x)


def resnet18(pixels: KerasTensor, blocks: int = 8) -> KerasTensor:
    """The feature map after the first `blocks` of ResNet-18's eight residual blocks."""
    x = layers.ReLU()(_conv_bn(_standardise(pixels), "conv1", "bn1", 64, 7, 2))
    x = layers.MaxPooling2D(3, 2)(layers.ZeroPadding2D(1)(x))
    for block in range(blocks):
        stage, place = divmod(block, 2)
        at, filters = f"layer{stage + 1}.{place}", 64 * 2**stage
        stride = 2 if stage and not place else 1
        y = layers.ReLU()(_conv_bn(x, f"{at}.conv1", f"{at}.bn1", filters, 3, stride))
        y = _conv_bn(y, f"{at}.conv2", f"{at}.bn2", filters, 3)
        if stride > 1:
            x = _conv_bn(x, f"{at}.downsample.0", f"{at}.downsample.1", filters, 1, stride)
        x = layers.ReLU()(x + y)
    return x


def load_checkpoint(network: keras.Model, file: Path) -> None:
    """Fill every layer of `network` that the PyTorch checkpoint `file` has a module for."""
    try:
        tensors = load_file(file)
    except (SafetensorError, OSError) as error:
        raise ModelError(f"{file} is not a whole safetensors file. Delete it and try again.") from error
    for layer in network.layers:
        module = layer.name.replace("-", ".")
        if f"{module}.weight" not in tensors:
            continue
        parts = ("weight", "bias", "running_mean", "running_var")
        values = [tensors[key] for part in parts if (key := f"{module}.{part}") in tensors]
        layer.set_weights([v.transpose(2, 3, 1, 0) if v.ndim == 4 else v for v in values])
