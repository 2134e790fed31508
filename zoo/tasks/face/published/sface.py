"""OpenCV's SFace file, and loading it into the layers of `face_sface`."""

from collections.abc import Collection
from dataclasses import dataclass

import keras
import numpy as np

from zoo.store.hub import PinnedFile
from zoo.store.manifest import Terms


def _folded_weights(content: bytes) -> dict[str, list[np.ndarray]]:
    """Each layer's weights in Keras's layout, upside down, with the file's batch norms folded into them."""
    from zoo.vision.onnx_weights import attributes, read_onnx

    graph, norms = read_onnx(content), []
    for node in (node for node in graph.nodes if node.op_type == "BatchNormalization"):
        gamma, beta, mean, variance = graph.weights(node)
        scale = gamma / np.sqrt(variance + attributes(node)["epsilon"])
        norms.append((scale, beta - mean * scale))
    *norms, (scale_in, shift_in), (scale_out, shift_out) = norms

    blocks = (
        f"block{block}-{kind}" for block in range(len(norms) // 2) for kind in ("depthwise", "pointwise")
    )
    weights = {}
    for name, (kernel,), (scale, shift), (slopes,) in zip(
        ("stem", *blocks), graph.layers("Conv"), norms, graph.layers("PRelu"), strict=True
    ):
        axes = (2, 3, 0, 1) if name.endswith("depthwise") else (2, 3, 1, 0)
        weights[name] = [(kernel * scale[:, None, None, None]).transpose(axes)[::-1, ::-1], shift]
        weights[f"{name}-prelu"] = [slopes.reshape(1, 1, -1)]

    ((kernel, bias),) = graph.layers("Gemm")
    kernel = kernel.reshape(len(kernel), len(scale_in), -1).T[::-1] * scale_out  # places, channels, outputs
    bias = shift_in @ kernel.sum(axis=0) + bias * scale_out + shift_out
    return weights | {"head": [(kernel * scale_in[:, None]).reshape(-1, len(bias)), bias]}


@dataclass(frozen=True)
class SFaceCheckpoint:
    """The published weights, as `HubBackbones` takes them."""

    file: PinnedFile
    terms: Terms

    def load_into(
        self, network: keras.Model, prefix: str = "", only: Collection[str] | None = None
    ) -> set[str]:
        """Fill the network's layers, or `only` some of them, and return the names of those filled."""
        weights = {
            prefix + name: values for name, values in _folded_weights(self.file.fetch().read_bytes()).items()
        }
        filled = set(weights) if only is None else weights.keys() & set(only)
        for name in filled:
            network.get_layer(name).set_weights(weights[name])
        return filled


SFACE = SFaceCheckpoint(
    PinnedFile(
        "opencv/face_recognition_sface",
        "face_recognition_sface_2021dec_int8bq.onnx",
        "fb143eea07838aa532d1c95df5f69899974ea0140e1fba05e94204be13ed74ee",
    ),
    Terms(
        licence="Apache-2.0",
        text="SFace's weights, by Yaoyao Zhong, come from opencv/face_recognition_sface on the Hugging Face "
        "hub. Exports and fine-tuned folders contain them.",
    ),
)
