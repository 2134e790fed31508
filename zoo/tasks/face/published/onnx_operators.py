"""ONNX's operators as Keras layers, by https://onnx.ai/onnx/operators/.

Each operator is a function of the network so far and the node's inputs. Its keywords are the attributes that
it understands, and its annotations say which inputs must be constants. Any other node is refused.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from onnx import TensorProto

from zoo.tasks.face.published.onnx_tensors import Length, Network, Tensor, require

Constant = np.ndarray
Sizes = Sequence[int]
OPERATORS: dict[str, Callable[..., Any]] = {}

_LOWEST = float(np.finfo(np.float32).min)
_GUARD = 1e-5  # the most that may be added to a length, or be its floor, and count as a guard against zero


def operator(name: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Register the function that converts the operator of this name."""
    return lambda function: OPERATORS.setdefault(name, function)


def _either(attribute: Any, given: Constant | None, default: Any = None) -> Any:
    """A setting that older opsets hold in an attribute, and newer ones in an input."""
    if given is not None:
        return given.tolist()
    return default if attribute is None else attribute


def _padding(x: Tensor, spans: Sizes, strides: Sizes, pads: Sizes | None, auto_pad: bytes) -> np.ndarray:
    """((top, bottom), (left, right)) for a window that covers `spans` pixels."""
    require(x.is_map and len(spans) == len(strides) == 2 and min(strides) > 0, "a 2D window")
    if auto_pad in (b"NOTSET", b""):
        return np.reshape(pads or [0] * 4, (2, 2)).T
    require(not any(pads or ()), "one of pads and auto_pad")
    if auto_pad == b"VALID":
        return np.zeros((2, 2), int)
    require(auto_pad in (b"SAME_UPPER", b"SAME_LOWER"), "auto_pad of NOTSET, VALID, SAME_UPPER or SAME_LOWER")
    plane = np.array(x.shape[2:])
    total = (plane - 1) // strides * strides + spans - plane
    # Where a stride leaves pixels over, onnxruntime may drop the first of them, and the specification none.
    require(total.min() >= -1, "auto_pad with a stride that leaves at most one pixel over")
    before = (total.clip(0) + (auto_pad == b"SAME_LOWER")) // 2
    return np.stack([before, total.clip(0) - before], 1)


@operator("Conv")
def _conv(
    net: Network,
    x: Tensor,
    kernel: Constant,
    bias: Constant | None = None,
    *,
    auto_pad: bytes = b"NOTSET",
    dilations: Sizes = (1, 1),
    group: int = 1,
    kernel_shape: Sizes | None = None,
    pads: Sizes | None = None,
    strides: Sizes = (1, 1),
) -> Tensor:
    window = list(kernel.shape[2:])
    require(len(window) == 2 and kernel_shape in (None, window), "a 2D convolution of its kernel's shape")
    padding = _padding(
        x, [(k - 1) * d + 1 for k, d in zip(window, dilations, strict=True)], strides, pads, auto_pad
    )
    # Keras takes strides or dilations, so with both the strides are a step of their own.
    steps = [1, 1] if max(dilations) > 1 else list(strides)
    options: dict[str, Any] = {"kernel_size": window, "strides": steps, "dilation_rate": list(dilations)}
    options["use_bias"], biases = bias is not None, [] if bias is None else [bias]
    if max(*strides, *dilations) == 1 and (window == 2 * padding.T + 1).all():
        options["padding"] = "same"
    else:
        x = net.pad(x, padding.tolist())
    if 1 < group == len(kernel) == x.shape[1] and steps[0] == steps[1]:
        y = net.add("DepthwiseConv2D", x, weights=[kernel.transpose(2, 3, 0, 1), *biases], **options)
    else:
        options |= {"groups": group, "filters": len(kernel)}
        y = net.add("Conv2D", x, weights=[kernel.transpose(2, 3, 1, 0), *biases], **options)
    return (
        y if steps == list(strides) else net.add("MaxPooling2D", y, pool_size=[1, 1], strides=list(strides))
    )


def _pool_padding(
    x: Tensor, window: Sizes, strides: Sizes, pads: Sizes | None, auto_pad: bytes, ceil_mode: int
) -> tuple[np.ndarray, np.ndarray]:
    """The padding that a pooling node asks for, and that with what `ceil_mode` adds for a last window."""
    asked = _padding(x, window, strides, pads, auto_pad)
    require((window > asked.T).all(), "padding that is narrower than the window")
    if not ceil_mode:
        return asked, asked
    plane = np.array(x.shape[2:])
    over = (window - plane - asked.sum(1)) % strides
    over[asked[:, 1] + over >= window] = 0  # a window may not start in the padding
    require(auto_pad != b"VALID" or not over.any(), "ceil_mode without auto_pad")
    return asked, asked + np.outer(over, [0, 1])


@operator("MaxPool")
def _max_pool(
    net: Network,
    x: Tensor,
    *,
    kernel_shape: Sizes,
    auto_pad: bytes = b"NOTSET",
    ceil_mode: int = 0,
    dilations: Sizes = (1, 1),
    pads: Sizes | None = None,
    storage_order: int = 0,  # of the indices, which nothing may read
    strides: Sizes = (1, 1),
) -> Tensor:
    require(max(dilations) == 1, "pooling without dilations")
    _, padding = _pool_padding(x, kernel_shape, strides, pads, auto_pad, ceil_mode)
    padded = net.pad(x, padding.tolist(), _LOWEST)
    return net.add("MaxPooling2D", padded, pool_size=list(kernel_shape), strides=list(strides))


@operator("AveragePool")
def _average_pool(
    net: Network,
    x: Tensor,
    *,
    kernel_shape: Sizes,
    auto_pad: bytes = b"NOTSET",
    ceil_mode: int = 0,
    count_include_pad: int = 0,
    dilations: Sizes = (1, 1),
    pads: Sizes | None = None,
    strides: Sizes = (1, 1),
) -> Tensor:
    require(max(dilations) == 1, "pooling without dilations")
    asked, padding = _pool_padding(x, kernel_shape, strides, pads, auto_pad, ceil_mode)
    padded = net.pad(x, padding.tolist())
    y = net.add("AveragePooling2D", padded, pool_size=list(kernel_shape), strides=list(strides))
    shares = []  # for each axis, how much of each window counts
    for axis, (size, window, stride) in enumerate(zip(x.shape[2:], kernel_shape, strides, strict=True)):
        before, after = asked[axis] if count_include_pad else (0, 0)
        starts = np.arange(y.shape[2 + axis]) * stride - padding[axis, 0]
        shares.append(((starts + window).clip(max=size + after) - starts.clip(-before)) / window)
    counted = np.outer(*shares)
    return y if counted.min() == 1 else net.affine(y, 1 / counted)


@operator("GlobalAveragePool")
def _global_average_pool(net: Network, x: Tensor) -> Tensor:
    require(x.is_map, "pooling a map")
    return net.add("GlobalAveragePooling2D", x, keepdims=True)


@operator("ReduceMean")
def _reduce_mean(
    net: Network,
    x: Tensor,
    given: Constant | None = None,
    *,
    axes: Sizes | None = None,
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,  # empty axes are refused either way
) -> Tensor:
    over = sorted(x.axis(axis) for axis in _either(axes, given, []))
    require(x.is_map and over == [1, 2], "the mean over height and width")
    return net.add("GlobalAveragePooling2D", x, keepdims=bool(keepdims))


@operator("Pad")
def _pad(
    net: Network,
    x: Tensor,
    given_pads: Constant | None = None,
    given_value: Constant | None = None,
    axes: Constant | None = None,
    *,
    mode: bytes = b"constant",
    pads: Sizes | None = None,
    value: float | None = None,
) -> Tensor:
    padding = np.zeros((len(x.shape), 2), int)
    padding[slice(None) if axes is None else axes] = np.reshape(_either(pads, given_pads), (2, -1)).T
    require(x.is_map and not padding[:2].any(), "padding around the picture")
    require(mode in (b"constant", b"reflect"), "the mode constant or reflect")
    require(mode == b"constant" or (x.shape[2:] > padding[2:].T).all(), "reflecting less than the picture")
    fill = np.clip(_either(value, given_value, 0.0), _LOWEST, -_LOWEST).item()
    return net.pad(x, padding[2:].tolist(), fill, mode.decode())


@operator("BatchNormalization")
def _batch_normalization(
    net: Network,
    x: Tensor,
    *statistics: Constant,
    epsilon: float = 1e-5,
    momentum: float = 0.9,  # for training only
    spatial: int = 1,  # with 0 the statistics are by pixel, and are refused for their shape
    training_mode: int = 0,
) -> Tensor:
    require(not training_mode, "inference mode")
    require(len(x.shape) in (2, 4) and len(statistics) == 4, "normalising maps or rows by four statistics")
    return net.add("BatchNormalization", x, weights=statistics, epsilon=epsilon)


def _dense(net: Network, x: Tensor, kernel: Constant, bias: Constant) -> Tensor:
    rows = not x.is_map and math.prod(x.shape[:-1]) == net.batch
    require(rows and kernel.ndim == 2, "a product of rows and a constant matrix")
    units = kernel.shape[1]
    offset = np.broadcast_to(Tensor(0, (net.batch, units)).arrange(bias), units)
    return Tensor(net.add("Dense", x, weights=[kernel, offset], units=units).number, (*x.shape[:-1], units))


@operator("Gemm")
def _gemm(
    net: Network,
    x: Tensor,
    matrix: Constant,
    bias: Constant | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Tensor:
    require(not transA, "a product without transA")
    return _dense(
        net, x, alpha * (matrix.T if transB else matrix), np.zeros(1) if bias is None else beta * bias
    )


@operator("MatMul")
def _matmul(net: Network, x: Tensor, matrix: Constant) -> Tensor:
    return _dense(net, x, matrix, np.zeros(1))


@operator("PRelu")
def _prelu(net: Network, x: Tensor, slope: Constant) -> Tensor:
    if x.is_map and slope.shape == x.shape[1:2] and not x.holds(slope.shape):
        slope = slope[
            :, None, None
        ]  # MXNet's files give a vector that cannot broadcast; they mean by channel
    slopes = x.arrange(slope)
    slopes = np.broadcast_to(
        slopes, (*slopes.shape[:-1], x.shape[1] if x.is_map else math.prod(x.shape) // net.batch)
    )
    shared = [axis + 1 for axis, size in enumerate(slopes.shape[:-1]) if size == 1]
    return net.each("PReLU", x, weights=[slopes], shared_axes=shared or None)


@operator("Relu")
def _relu(net: Network, x: Tensor) -> Tensor:
    return net.each("ReLU", x)


@operator("LeakyRelu")
def _leaky_relu(net: Network, x: Tensor, *, alpha: float = 0.01) -> Tensor:
    # Fused with a convolution, TensorFlow's own takes a maximum, which is right only for these slopes.
    return net.each("ReLU", x, negative_slope=alpha) if 0 <= alpha <= 1 else _prelu(net, x, np.array(alpha))


@operator("Clip")
def _clip(
    net: Network,
    x: Tensor | Length,
    given_min: Constant | None = None,
    given_max: Constant | None = None,
    *,
    min: float | None = None,
    max: float | None = None,
) -> Tensor | Length:
    low, high = (
        np.ravel(_either(min, given_min, _LOWEST)).item(),
        np.ravel(_either(max, given_max, -_LOWEST)).item(),
    )
    capped = high < -_LOWEST
    if isinstance(x, Length):
        require(low <= _GUARD and not capped, f"a floor of at most {_GUARD} under a length")
        return x
    # The floor is subtracted and added again, so a far one would cost the values their digits.
    require(
        abs(low) <= 100 and low <= high, "clipping from a floor within -100 to 100, up to a higher ceiling"
    )
    y = net.each("ReLU", net.affine(x, offset=-low) if low else x, max_value=high - low if capped else None)
    return net.affine(y, offset=low) if low else y


@operator("Sigmoid")
def _sigmoid(net: Network, x: Tensor) -> Tensor:
    return net.each("Activation", x, activation="sigmoid")


@operator("HardSigmoid")
def _hard_sigmoid(net: Network, x: Tensor, *, alpha: float = 0.2, beta: float = 0.5) -> Tensor:
    return net.each("ReLU", net.affine(x, alpha, beta), max_value=1.0)


@operator("HardSwish")
def _hard_swish(net: Network, x: Tensor) -> Tensor:
    return net.each("Activation", x, activation="hard_swish")


def _merge(net: Network, kind: Any, a: Tensor, b: Tensor) -> Tensor:
    alike = a.shape == b.shape or len(a.shape) == len(b.shape) in (2, 4)
    require(alike, "combining maps with maps, or rows with rows,")
    return Tensor(net.add(kind, a, b).number, np.broadcast_shapes(a.shape, b.shape))


@operator("Add")
def _add(net: Network, a: Tensor | Length | Constant, b: Tensor | Constant) -> Tensor | Length:
    if isinstance(a, Length):
        small = isinstance(b, Constant) and b.size == 1 and a.of.holds(b.shape) and 0 <= b.item() <= _GUARD
        require(small, f"adding at most {_GUARD} to a length")
        return a
    if isinstance(a, Constant):
        return _add(net, b, a)
    return _merge(net, "Add", a, b) if isinstance(b, Tensor) else net.affine(a, offset=b)


@operator("Mul")
def _mul(net: Network, a: Tensor | Constant, b: Tensor | Constant) -> Tensor:
    if isinstance(a, Constant):
        return _mul(net, b, a)
    return _merge(net, "Multiply", a, b) if isinstance(b, Tensor) else net.affine(a, b)


@operator("Sub")
def _sub(net: Network, a: Tensor | Constant, b: Tensor | Constant) -> Tensor:
    return _add(net, a, net.affine(b, -1.0) if isinstance(b, Tensor) else -b)


@operator("Div")
def _div(net: Network, x: Tensor, by: Constant | Length) -> Tensor:
    if isinstance(by, Length):
        require(by.of == x, "division by a constant or by the tensor's own length")
        return net.each("UnitNormalization", x, axis=by.axis)
    require(by.all(), "division by a constant that is not zero")
    return net.affine(x, 1 / by.astype(float))


@operator("ReduceL2")
def _reduce_l2(
    net: Network,
    x: Tensor,
    given: Constant | None = None,
    *,
    axes: Sizes | None = None,
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> Length:
    one_row = len(x.shape) == 2 and net.batch == 1  # whose length is one number, however it is asked for
    over = _either(axes, given) or ([1] if one_row and not noop_with_empty_axes else [])
    require(len(over) == 1 and (keepdims or one_row), "the length along one axis, with keepdims,")
    return Length(x, x.axis(over[0]))


@operator("Expand")
def _expand(net: Network, length: Length, shape: Constant) -> Length:
    require(length.of.holds(shape.tolist()), "expanding a length to its tensor's shape")
    return length


@operator("LpNormalization")
def _lp_normalization(net: Network, x: Tensor, *, axis: int = -1, p: int = 2) -> Tensor:
    require(p == 2, "the Euclidean length (p = 2)")
    return _div(net, x, Length(x, x.axis(axis)))


@operator("Concat")
def _concat(net: Network, *parts: Tensor, axis: int) -> Tensor:
    (along,) = {part.axis(axis) for part in parts}
    return parts[0] if len(parts) == 1 else net.add("Concatenate", *parts, axis=along)


@operator("Flatten")
def _flatten(net: Network, x: Tensor, *, axis: int = 1) -> Tensor:
    return net.reshape(x, [math.prod(x.shape[:axis]), math.prod(x.shape[axis:])])


def _blank(x: Tensor) -> np.ndarray:
    """An array of the tensor's shape that takes no memory, on which NumPy can work out a new shape."""
    return np.broadcast_to(0, x.shape)


@operator("Reshape")
def _reshape(net: Network, x: Tensor, shape: Constant, *, allowzero: int = 0) -> Tensor:
    sizes = [x.shape[axis] if size == 0 and not allowzero else size for axis, size in enumerate(shape)]
    return net.reshape(x, _blank(x).reshape(sizes).shape)


@operator("Squeeze")
def _squeeze(net: Network, x: Tensor, given: Constant | None = None, *, axes: Sizes | None = None) -> Tensor:
    return net.reshape(x, _blank(x).squeeze(tuple(_either(axes, given, ())) or None).shape)


@operator("Unsqueeze")
def _unsqueeze(
    net: Network, x: Tensor, given: Constant | None = None, *, axes: Sizes | None = None
) -> Tensor:
    return net.reshape(x, np.expand_dims(_blank(x), _either(axes, given)).shape)


@operator("Shape")
def _shape(net: Network, x: Tensor | Constant, *, start: int = 0, end: int | None = None) -> Constant:
    return np.array(x.shape[start:end], np.int64)


@operator("Identity")
def _identity(net: Network, x: Tensor | Length) -> Tensor | Length:
    return x


@operator("Cast")
def _cast(net: Network, x: Tensor, *, to: int, saturate: int = 1) -> Tensor:
    require(to in (TensorProto.FLOAT, TensorProto.DOUBLE), "a cast to float or double")
    return x


@operator("Dropout")
def _dropout(
    net: Network,
    x: Tensor,
    given_ratio: Constant | None = None,
    training_mode: Constant | None = None,
    *,
    ratio: float = 0.5,
    seed: int = 0,
) -> Tensor:
    require(not training_mode, "inference mode")
    return x
