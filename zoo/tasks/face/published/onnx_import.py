"""Convert an ONNX face embedder to Keras layers. ONNX maps are (n, c, h, w); ours are (n, h, w, c)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator

from zoo.errors import ModelError
from zoo.tasks.face.published.layer_graph import Kind, LayerGraph, Step

_SHAPE_ARITHMETIC = (
    "Add Cast Concat Constant Div Gather Identity Mul Reshape Slice Squeeze Sub Transpose Unsqueeze"
)

Attributes = dict[str, Any]


@dataclass(frozen=True)
class _Length:
    """The length of each row of a tensor, which only a division by it may use."""

    of: int


def _require(condition: object, form: str) -> None:
    if not condition:
        raise ValueError(f"only {form} is supported")


class _Converter:
    """A value is the number of a Keras tensor, a constant array, or a `_Length`. One method an operator."""

    def __init__(self, side: int) -> None:
        self.tensors = [keras.Input((side, side, 3))]
        self.steps: list[Step] = []
        self.weights: dict[int, list[np.ndarray]] = {}

    def add(self, kind: Kind, *inputs: int, weights: list[np.ndarray] | None = None, **options: Any) -> int:
        step = Step(kind=kind, inputs=list(inputs), options=options)
        layer, output = step.apply(self.tensors)
        if weights:
            layer.set_weights(weights)
            self.weights[len(self.steps)] = layer.get_weights()
        self.steps.append(step)
        self.tensors.append(output)
        return len(self.steps)

    def shape(self, x: int) -> tuple[int, ...]:
        """In ONNX's order, for a batch of one."""
        *plane, channels = self.tensors[x].shape[1:]
        return (1, channels, *plane)

    def by_channel(self, x: int, constant: np.ndarray) -> np.ndarray:
        shape = self.shape(x)
        aligned = (1,) * (len(shape) - constant.ndim) + constant.shape
        _require(constant.size in (1, aligned[1]), "a constant with one value, or one a channel,")
        return np.broadcast_to(constant.ravel().astype(float), shape[1])

    def padded(self, x: int, at: Attributes, window: list[int]) -> int:
        top, left, bottom, right = at.get("pads", [0] * 4)
        if (mode := at.get("auto_pad", b"NOTSET")).startswith(b"SAME"):
            plane = zip(
                self.shape(x)[2:], at.get("strides", [1, 1]), at.get("dilations", [1, 1]), window, strict=True
            )
            down, across = (max((math.ceil(n / s) - 1) * s + (k - 1) * d + 1 - n, 0) for n, s, d, k in plane)
            top, left = ((total + (mode == b"SAME_LOWER")) // 2 for total in (down, across))
            bottom, right = down - top, across - left
        return (
            self.add("ZeroPadding2D", x, padding=[[top, bottom], [left, right]])
            if top + left + bottom + right
            else x
        )

    def Conv(self, at: Attributes, x: int, kernel: np.ndarray, bias: np.ndarray | None = None) -> int:
        _require(kernel.ndim == 4, "a 2D convolution")
        window, groups, strides = list(kernel.shape[2:]), at.get("group", 1), at.get("strides", [1, 1])
        options = {"kernel_size": window, "strides": strides, "dilation_rate": at.get("dilations", [1, 1])}
        options["use_bias"], biases = bias is not None, [] if bias is None else [bias]
        if (
            strides == options["dilation_rate"] == [1, 1]
            and at.get("pads") == [(k - 1) / 2 for k in window] * 2
        ):
            options["padding"] = "same"
        else:
            x = self.padded(x, at, window)
        if 1 < groups == len(kernel) == self.shape(x)[1]:
            return self.add("DepthwiseConv2D", x, weights=[kernel.transpose(2, 3, 0, 1), *biases], **options)
        options["groups"] = groups
        return self.add(
            "Conv2D", x, weights=[kernel.transpose(2, 3, 1, 0), *biases], filters=len(kernel), **options
        )

    def BatchNormalization(self, at: Attributes, x: int, *statistics: np.ndarray) -> int:
        return self.add("BatchNormalization", x, weights=list(statistics), epsilon=at.get("epsilon", 1e-5))

    def Gemm(self, at: Attributes, x: int, matrix: np.ndarray, bias: np.ndarray | None = None) -> int:
        _require(len(self.shape(x)) == 2 and not at.get("transA"), "a product of rows and a constant")
        kernel = at.get("alpha", 1.0) * (matrix.T if at.get("transB") else matrix)
        offset = np.zeros(kernel.shape[1]) + (0 if bias is None else at.get("beta", 1.0) * bias.ravel())
        return self.add("Dense", x, weights=[kernel, offset], units=kernel.shape[1])

    def PRelu(self, at: Attributes, x: int, slope: np.ndarray) -> int:
        # Files from MXNet give a plain vector, which they mean by channel.
        slopes, plane = np.broadcast_to(slope.ravel(), self.shape(x)[1]), len(self.shape(x)) == 4
        return self.add(
            "PReLU",
            x,
            weights=[slopes[None, None] if plane else slopes],
            shared_axes=[1, 2] if plane else None,
        )

    def Relu(self, at: Attributes, x: int) -> int:
        return self.add("ReLU", x)

    def LeakyRelu(self, at: Attributes, x: int) -> int:
        return self.add("ReLU", x, negative_slope=at.get("alpha", 0.01))

    def Clip(self, at: Attributes, x: Any, low: Any = None, high: Any = None) -> Any:
        if isinstance(x, _Length):  # a guard against dividing by zero
            return x
        low, high = at.get("min", low), at.get("max", high)
        _require(low == 0, "clipping from zero")
        return self.add("ReLU", x, max_value=None if high is None else float(high))

    def Sigmoid(self, at: Attributes, x: int) -> int:
        return self.add("Activation", x, activation="sigmoid")

    def HardSigmoid(self, at: Attributes, x: int) -> int:
        return self.add(
            "ReLU",
            self.add("Rescaling", x, scale=at.get("alpha", 0.2), offset=at.get("beta", 0.5)),
            max_value=1.0,
        )

    def HardSwish(self, at: Attributes, x: int) -> int:
        return self.add("Activation", x, activation="hard_swish")

    def _combine(self, kind: Kind, a: Any, b: Any) -> int:
        if isinstance(a, int) and isinstance(b, int):
            return self.add(kind, a, b)
        x, constant = (a, b) if isinstance(a, int) else (b, a)
        values = self.by_channel(x, constant).tolist()
        return (
            self.add("Rescaling", x, scale=1.0, offset=values)
            if kind == "Add"
            else self.add("Rescaling", x, scale=values)
        )

    def Add(self, at: Attributes, a: Any, b: Any) -> int:
        return self._combine("Add", a, b)

    def Mul(self, at: Attributes, a: Any, b: Any) -> int:
        return self._combine("Multiply", a, b)

    def Sub(self, at: Attributes, a: Any, b: Any) -> int:
        return self._combine("Add", a, self.add("Rescaling", b, scale=-1.0) if isinstance(b, int) else -b)

    def Div(self, at: Attributes, x: int, by: Any) -> int:
        if isinstance(by, _Length) and by.of == x:
            return self.add("UnitNormalization", x)
        _require(isinstance(by, np.ndarray), "division by a constant or by a row's length")
        return self._combine("Multiply", x, 1 / by)

    def ReduceL2(self, at: Attributes, x: int, *_: Any) -> _Length:
        _require(len(self.shape(x)) == 2, "the length of an embedding")
        return _Length(x)

    def Expand(self, at: Attributes, length: Any, shape: np.ndarray) -> _Length:
        _require(isinstance(length, _Length), "expanding an embedding's length")
        return length

    def LpNormalization(self, at: Attributes, x: int) -> int:
        _require(at.get("p", 2) == 2, "the Euclidean length")
        return self.Div(at, x, self.ReduceL2(at, x))

    def Concat(self, at: Attributes, *parts: int) -> int:
        _require(at["axis"] == 1, "joining channels")
        return self.add("Concatenate", *parts)

    def GlobalAveragePool(self, at: Attributes, x: int) -> int:
        return self.add("GlobalAveragePooling2D", x, keepdims=True)

    def ReduceMean(self, at: Attributes, x: int, axes: Any = None) -> int:
        _require(
            sorted(axis % 4 for axis in at.get("axes", axes)) == [2, 3], "the mean over height and width"
        )
        return self.add("GlobalAveragePooling2D", x, keepdims=bool(at.get("keepdims", 1)))

    def _pool(self, kind: Kind, at: Attributes, x: int) -> int:
        _require(not at.get("ceil_mode") and max(at.get("dilations", [1])) == 1, "plain pooling")
        return self.add(kind, x, pool_size=at["kernel_shape"], strides=at.get("strides", [1, 1]))

    def MaxPool(self, at: Attributes, x: int) -> int:
        padded = self.padded(x, at, at["kernel_shape"])
        step = self.steps[x - 1]  # zeros are as good as minus infinity only where nothing is negative
        _require(
            padded == x or (step.kind == "ReLU" and not step.options.get("negative_slope")),
            "padding after a ReLU",
        )
        return self._pool("MaxPooling2D", at, padded)

    def AveragePool(self, at: Attributes, x: int) -> int:
        padded = self.padded(x, at, at["kernel_shape"])
        _require(padded == x or at.get("count_include_pad"), "a mean that counts its padding")
        return self._pool("AveragePooling2D", at, padded)

    def Pad(self, at: Attributes, x: int, pads: Any = None, value: Any = 0, *_: Any) -> int:
        pads = [int(n) for n in at.get("pads", pads)]
        plain = at.get("mode", b"constant") == b"constant" and not at.get("value", value)
        _require(plain and not any(pads[:2] + pads[4:6]), "zeros around the picture")
        return self.padded(x, {"pads": pads[2:4] + pads[6:]}, [])

    def Flatten(self, at: Attributes, x: int, *_: Any) -> int:
        _require(at.get("axis", 1) == 1, "flattening each row")
        return x if len(self.shape(x)) == 2 else self.add("Flatten", self.add("Permute", x, dims=[3, 1, 2]))

    def Reshape(self, at: Attributes, x: int, shape: np.ndarray) -> int:
        flat = self.Flatten({}, x)
        _require(all(size == 1 for size in shape[2:]), "reshaping to a vector")
        _require(shape[1] in (-1, 0, self.shape(flat)[1]) and len(shape) in (2, 4), "reshaping to a vector")
        return (
            flat if len(shape) == 2 else self.add("Reshape", flat, target_shape=[1, 1, self.shape(flat)[1]])
        )

    def Shape(self, at: Attributes, x: int) -> np.ndarray:
        return np.array(self.shape(x), np.int64)[at.get("start") : at.get("end")]

    def Identity(self, at: Attributes, x: Any, *_: Any) -> Any:
        return x

    MatMul, Squeeze, Dropout = Gemm, Flatten, Identity


OPERATORS = sorted(name for name in vars(_Converter) if name[0].isupper())


def _parse(content: bytes) -> tuple[onnx.ModelProto, dict[str, Any], int]:
    """The model, its constants and its input by name, and the side of the face."""
    try:
        model = onnx.load_model_from_string(content)
    except DecodeError as error:
        raise ValueError("it is not an ONNX file, or is cut off") from error
    tensors = [*model.graph.initializer, *(a.t for node in model.graph.node for a in node.attribute)]
    if any(tensor.external_data for tensor in tensors):
        raise ValueError("its weights are in other files; save it as one file")
    values: dict[str, Any] = {
        tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer
    }
    inputs = [entry for entry in model.graph.input if entry.name not in values]
    shapes = [[dim.dim_value for dim in entry.type.tensor_type.shape.dim] for entry in inputs]
    if len(shapes) != 1 or len(shapes[0]) != 4 or shapes[0][1] != 3 or shapes[0][2] != shapes[0][3]:
        raise ValueError(f"a face embedder takes one input of shape (n, 3, side, side); this takes {shapes}")
    known = {*OPERATORS, *_SHAPE_ARITHMETIC.split()}
    if unknown := sorted({node.op_type for node in model.graph.node} - known):
        raise ValueError(f"it uses the operator(s) {', '.join(unknown)}. We convert: {', '.join(OPERATORS)}")
    return model, values | {inputs[0].name: 0}, shapes[0][2] or 112


def _run_node(
    converter: _Converter, node: onnx.NodeProto, values: dict[str, Any], opsets: dict[str, int]
) -> Any:
    inputs = [values[name] if name else None for name in node.input]
    if node.op_type in _SHAPE_ARITHMETIC.split() and all(isinstance(value, np.ndarray) for value in inputs):
        (value,) = ReferenceEvaluator(node, opsets=opsets).run(
            None, dict(zip(node.input, inputs, strict=True))
        )
        return np.asarray(value)
    _require(node.op_type in OPERATORS, "its use on constants")
    method: Callable[..., Any] = getattr(converter, node.op_type)
    return method({a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}, *inputs)


def convert(content: bytes, pixels: str) -> tuple[LayerGraph, keras.Model]:
    """The layer_graph of an ONNX file's network, and that network with its weights."""
    where = ""
    try:
        model, values, side = _parse(content)
        converter, opsets = _Converter(side), {entry.domain: entry.version for entry in model.opset_import}
        for node in model.graph.node:
            where = f"at its {node.op_type} node {node.name or node.output[0]!r}, "
            values[node.output[0]] = _run_node(converter, node, values, opsets)
        where, output = "", values[model.graph.output[0].name]
        shape = converter.shape(output)
        if math.prod(shape) != shape[1] or shape[1] < 16 or len(model.graph.output) > 1:
            raise ValueError(f"a face embedder gives one vector; this gives the shape {shape}")
        output = converter.Flatten({}, output)
        last = max(n for n in converter.weights if converter.steps[n].kind in ("Conv2D", "Dense"))
        converter.steps[last].name = "head"
        layer_graph = LayerGraph(side=side, steps=converter.steps, output=output)
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise ModelError(f"{where}{str(error).partition(chr(10))[0]}") from error
    network = layer_graph.build(pixels)
    layers = {layer.name: layer for layer in network.layers}
    for number, arrays in converter.weights.items():
        if layer := layers.get(layer_graph.steps[number].name or f"step{number + 1}"):
            layer.set_weights(arrays)
    return layer_graph, network
