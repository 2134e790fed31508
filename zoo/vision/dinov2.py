"""DINOv2-small (Oquab et al., 2023) as Keras layers, named as in `backbones`, and its published weights."""

from dataclasses import dataclass
from typing import Any

import cv2
import keras
import numpy as np
from keras import KerasTensor, layers, ops

from zoo.store.manifest import Terms
from zoo.vision.backbones import standardise
from zoo.vision.checkpoints import Checkpoint

PATCH, WIDTH, HEADS, BLOCKS = 14, 384, 6, 12


@keras.saving.register_keras_serializable("zoo")
class PatchTokens(layers.Layer):
    """From a map of patches to a class token and a token a patch, each with its position added."""

    def build(self, input_shape: tuple[int, ...]) -> None:
        _, rows, columns, width = input_shape
        start = keras.initializers.TruncatedNormal(stddev=0.02)
        self.class_token = self.add_weight((1, width), start, name="class_token")
        self.positions = self.add_weight((rows, columns, width), start, name="positions")

    def call(self, patches: Any) -> Any:
        tokens = ops.reshape(patches + self.positions, (-1, patches.shape[1] * patches.shape[2], WIDTH))
        return ops.concatenate([ops.zeros_like(tokens[:, :1]) + self.class_token, tokens], axis=1)


@keras.saving.register_keras_serializable("zoo")
class LayerScale(layers.Layer):
    """A learnt factor for each channel."""

    def build(self, input_shape: tuple[int, ...]) -> None:
        self.gamma = self.add_weight(input_shape[-1:], "ones", name="gamma")

    def call(self, inputs: Any) -> Any:
        return inputs * self.gamma


@keras.saving.register_keras_serializable("zoo")
class Attention(layers.Layer):
    """Attention among each image's `tokens`, from queries, keys and values (images x tokens, width)."""

    def __init__(self, tokens: int, **options: Any) -> None:
        super().__init__(**options)
        self.tokens = tokens

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"tokens": self.tokens}

    def compute_output_shape(self, input_shape: list[tuple[int, ...]]) -> tuple[int, ...]:
        return input_shape[0]

    def call(self, inputs: list[Any]) -> Any:
        query, key, value = (ops.reshape(x, (-1, self.tokens, HEADS, WIDTH // HEADS)) for x in inputs)
        query, value = (ops.transpose(x, (0, 2, 1, 3)) for x in (query * (WIDTH // HEADS) ** -0.5, value))
        weights = ops.softmax(ops.matmul(query, ops.transpose(key, (0, 2, 3, 1))))
        return ops.reshape(ops.transpose(ops.matmul(weights, value), (0, 2, 1, 3)), (-1, WIDTH))


def block_end(block: int) -> str:
    """The name of the last layer with weights in a block, counted from 0."""
    return f"encoder-layer-{block}-layer_scale2"


def _block(x: KerasTensor, block: int, tokens: int) -> KerasTensor:
    at = f"encoder-layer-{block}"
    y = layers.LayerNormalization(epsilon=1e-6, name=f"{at}-norm1")(x)
    parts = [
        layers.Dense(WIDTH, name=f"{at}-attention-attention-{part}")(y) for part in ("query", "key", "value")
    ]
    y = layers.Dense(WIDTH, name=f"{at}-attention-output-dense")(Attention(tokens)(parts))
    x = x + LayerScale(name=f"{at}-layer_scale1")(y)
    y = layers.LayerNormalization(epsilon=1e-6, name=f"{at}-norm2")(x)
    y = layers.Dense(WIDTH, name=f"{at}-mlp-fc2")(layers.Dense(4 * WIDTH, "gelu", name=f"{at}-mlp-fc1")(y))
    return x + LayerScale(name=block_end(block))(y)


def dinov2(pixels: KerasTensor, blocks: int = BLOCKS) -> tuple[KerasTensor, KerasTensor]:
    """After the first `blocks` blocks and the last norm: the class token, and the map of patch tokens."""
    if min(pixels.shape[1:3]) < PATCH:
        raise ValueError(f"the side is at least {PATCH}")
    patches = layers.Conv2D(WIDTH, PATCH, PATCH, name="embeddings-patch_embeddings-projection")(
        standardise(pixels)
    )
    _, rows, columns, _ = patches.shape
    # All images' tokens are rows of one matrix, which makes every dense layer one product.
    x = ops.reshape(PatchTokens(name="embeddings")(patches), (-1, WIDTH))
    for block in range(blocks):
        x = _block(x, block, rows * columns + 1)
    x = ops.reshape(
        layers.LayerNormalization(epsilon=1e-6, name="layernorm")(x), (-1, rows * columns + 1, WIDTH)
    )
    return x[:, 0], layers.Reshape((rows, columns, WIDTH))(x[:, 1:])


@dataclass(frozen=True)
class DinoCheckpoint(Checkpoint):
    """The weights in the layout of the transformers library."""

    @property
    def repo(self) -> str:
        return f"facebook/{self.name}"

    @property
    def terms(self) -> Terms:
        return Terms(licence=self.licence, text=f"Built on {self.repo}.")

    def weights_for(self, layer: keras.Layer, module: str, tensors: Any) -> list[np.ndarray]:
        if isinstance(layer, LayerScale):
            return [tensors.get_tensor(f"{module}.lambda1")]
        if not isinstance(layer, PatchTokens):
            return super().weights_for(layer, module, tensors)
        first, grid = np.split(tensors.get_tensor("embeddings.position_embeddings")[0], [1])
        grid = grid.reshape(*[round(len(grid) ** 0.5)] * 2, WIDTH)
        rows, columns, _ = layer.positions.shape
        # As PyTorch's bicubic. OpenCV 5 takes at most 128 channels at a time.
        parts = (
            cv2.resize(part, (columns, rows), interpolation=cv2.INTER_CUBIC) for part in np.dsplit(grid, 3)
        )
        resized = np.dstack(list(parts))
        return [tensors.get_tensor("embeddings.cls_token")[0] + first, resized]


DINOV2_SMALL = DinoCheckpoint(
    "dinov2-small",
    "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    "Apache-2.0",
)
