"""A Keras network as it grows from ONNX nodes. ONNX maps are (n, c, h, w); ours are (n, h, w, c)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np

from zoo.tasks.face.published.layer_graph import Kind, Step


def require(condition: object, form: str) -> None:
    """Refuse a node, unless it has the form that we convert."""
    if not condition:
        raise ValueError(f"only {form} is supported")


@dataclass(frozen=True)
class Tensor:
    """The output of the step `number`, and its shape in ONNX. Unless it is a map, Keras holds it as rows."""

    number: int
    shape: tuple[int, ...]

    @property
    def is_map(self) -> bool:
        return len(self.shape) == 4

    def axis(self, axis: int) -> int:
        """Keras's number for one of ONNX's axes."""
        rank = len(self.shape)
        require(rank in (2, 4) and -rank < axis < rank and axis != 0, "an axis within one face's values")
        return (0, 3, 1, 2)[axis % 4] if self.is_map else 1

    def holds(self, shape: Sequence[int]) -> bool:
        """Whether something of this shape broadcasts over the tensor without enlarging it."""
        pairs = zip(shape[::-1], self.shape[::-1], strict=False)
        return len(shape) <= len(self.shape) and all(size in (1, own) for size, own in pairs)

    def arrange(self, constant: np.ndarray) -> np.ndarray:
        """A constant that ONNX would broadcast over the tensor, arranged to do so over one face in Keras."""
        require(self.holds(constant.shape), f"a constant that broadcasts to {self.shape}")
        require(np.isfinite(constant).all(), "a finite constant")
        if constant.size == 1:
            return constant.reshape([1, 1, 1] if self.is_map else [1])
        aligned = constant.reshape((1,) * (len(self.shape) - constant.ndim) + constant.shape)
        require(aligned.ndim in (2, 4) and len(aligned) == 1, "a constant that is the same for each face")
        return aligned[0].transpose(1, 2, 0) if self.is_map else aligned[0]


@dataclass(frozen=True)
class Length:
    """The Euclidean length of a tensor along one of Keras's axes. Only a division by it may use it."""

    of: Tensor
    axis: int


class Network:
    """The steps so far and their weights. `batch` is the number of faces that the file's shapes count on."""

    def __init__(self, batch: int, side: int) -> None:
        self.batch, self.face = batch, Tensor(0, (batch, 3, side, side))
        self.steps: list[Step] = []
        self.weights: dict[int, list[np.ndarray]] = {}
        self._tensors = [keras.Input((side, side, 3))]

    def add(self, kind: Kind, *inputs: Tensor, weights: Sequence[np.ndarray] = (), **options: Any) -> Tensor:
        """One more step, on maps or on rows."""
        step = Step(kind=kind, inputs=[x.number for x in inputs], options=options)
        variables, output = step.apply(self._tensors)
        *plane, channels = output.shape[1:]
        require(min(output.shape[1:]) > 0, "a window that fits its input")
        if weights:
            require(all(np.isfinite(array).all() for array in weights), "a layer with finite weights")
            wanted = [tuple(variable.shape) for variable in variables]
            require([array.shape for array in weights] == wanted, "a layer whose weights fit its input")
            self.weights[len(self.steps)] = list(weights)
        self.steps.append(step)
        self._tensors.append(output)
        return Tensor(len(self.steps), (self.batch, channels, *plane))

    def each(self, kind: Kind, x: Tensor, **options: Any) -> Tensor:
        """A step that changes each value by itself."""
        return Tensor(self.add(kind, x, **options).number, x.shape)

    def affine(self, x: Tensor, scale: Any = 1.0, offset: Any = 0.0) -> Tensor:
        """x * scale + offset, with ONNX's broadcasting."""
        arranged = (x.arrange(np.asarray(constant, float)) for constant in (scale, offset))
        scale, offset = (array.item() if array.size == 1 else array.tolist() for array in arranged)
        return self.each("Rescaling", x, scale=scale, offset=offset)

    def pad(
        self, x: Tensor, pads: Sequence[Sequence[int]], value: float = 0.0, mode: str = "constant"
    ) -> Tensor:
        """A map with ((top, bottom), (left, right)) more rows and columns."""
        padding = np.array(pads, int)
        require(x.is_map and 0 <= padding.min() <= padding.max() <= 512, "padding a map by 0 to 512 pixels")
        if not padding.any():
            return x
        if mode == "constant" and value == 0:
            return self.add("ZeroPadding2D", x, padding=padding.tolist())
        return self.add("Pad", x, padding=padding.tolist(), value=value, mode=mode)

    def reshape(self, x: Tensor, shape: Sequence[int]) -> Tensor:
        """The same values in ONNX's order, in another shape."""
        shape = tuple(int(size) for size in shape)
        require(math.prod(shape) == math.prod(x.shape), f"a shape that holds the values of {x.shape}")
        one_face = self.batch == 1 and len(shape) not in (2, 4)
        require(one_face or shape[:1] == (self.batch,), "a shape that keeps the faces apart")
        if shape == x.shape:
            return x
        if x.is_map:
            x = self.add("Flatten", self.add("Permute", x, dims=[3, 1, 2]))
        if len(shape) == 4:
            return self.add("Permute", self.add("Reshape", x, target_shape=list(shape[1:])), dims=[2, 3, 1])
        return Tensor(x.number, shape)
