"""Small random ONNX graphs: each operator that we convert, with its attributes and shapes drawn at random."""

import numpy as np
import onnxruntime

from tests.face.onnx_models import Net

SIDE = 8
onnxruntime.set_default_logger_severity(4)


def run(content, faces):
    """onnxruntime's output for each face (3, side, side), with the graph as it is written."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(content, options)
    return [session.run(None, {"face": face[None]})[0] for face in faces]


class RandomNet(Net):
    """Each `draw_` method gives a random node on `x`, of `shape`. It need not be valid."""

    def __init__(self, seed):
        super().__init__(None, SIDE)
        self.rng = np.random.default_rng(seed)
        self.opset = self.pick(11, 13, 18, 19, 21)

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def pair(self, low, high):
        return self.rng.integers(low, high + 1, 2).tolist()

    def some(self, **attributes):
        return {name: value for name, value in attributes.items() if self.rng.random() < 0.6}

    def axis(self, shape):
        return int(self.rng.integers(-len(shape), len(shape)))

    def broadcasting(self, shape):
        sizes = [self.pick(1, size) for size in shape]
        return np.asarray(
            self.rng.uniform(0.3, 1.5, sizes[self.rng.integers(len(shape) + 1) :]) * self.pick(1, -1)
        )

    def with_axes(self, kind, x, axes, since, **more):
        if axes is None:
            return self.op(kind, x, **more)
        return self.op(kind, x, axes, **more) if self.opset >= since else self.op(kind, x, axes=axes, **more)

    def window(self):
        auto = {"auto_pad": self.pick("SAME_UPPER", "SAME_LOWER", "VALID")}
        pads = {"pads": self.pair(0, 2) + self.pair(0, 1)}
        return self.pick({}, auto, pads, pads, {"pads": [1] * 4}) | self.some(strides=self.pair(1, 3))

    def draw_conv(self, x, shape):
        group = self.pick(1, 2, shape[1])
        outputs = group * self.pick(1, 2, 4)
        kernel, bias = self.random(outputs, max(shape[1] // group, 1), *self.pair(1, 3)), self.random(outputs)
        more = self.window() | self.pick({}, {}, {"dilations": self.pair(1, 2)})
        return self.op("Conv", x, *self.pick([kernel], [kernel, bias]), group=group, **more)

    def draw_max_pool(self, x, shape):
        return self.op("MaxPool", x, kernel_shape=self.pair(1, 4), **self.window(), **self.some(ceil_mode=1))

    def draw_average_pool(self, x, shape):
        more = self.window() | self.some(ceil_mode=1, count_include_pad=1)
        return self.op("AveragePool", x, kernel_shape=self.pair(1, 4), **more)

    def draw_mean(self, x, shape):
        if self.rng.random() < 0.2:
            return self.op("GlobalAveragePool", x)
        axes = self.pick([2, 3], [-1, -2], [1, 2], [-1], None)
        return self.with_axes("ReduceMean", x, axes, 18, **self.some(keepdims=0))

    def draw_pad(self, x, shape):
        mode, value = self.pick("constant", "constant", "reflect", "edge"), self.pick("", 0.0, -2.5)
        if self.opset >= 18:
            axes = self.pick([2, 3], [-1, 2], [3], [1])
            return self.op("Pad", x, self.rng.integers(0, 3, 2 * len(axes)), value, axes, mode=mode)
        return self.op("Pad", x, [0, 0, *self.pair(-1, 2), 0, 0, *self.pair(0, 2)], value, mode=mode)

    def draw_norm(self, x, shape):
        return self.op(
            "BatchNormalization", x, *self.rng.uniform(0.5, 2, (4, shape[1])), **self.some(epsilon=0.3)
        )

    def draw_prelu(self, x, shape):
        return self.op("PRelu", x, self.broadcasting(shape))

    def draw_activation(self, x, shape):
        alpha = self.some(alpha=self.pick(0.3, 1.7, -0.4))
        kind = self.pick("Relu", "Sigmoid", "HardSwish", "Identity", "Dropout", "LeakyRelu", "HardSigmoid")
        more = {"LeakyRelu": alpha, "HardSigmoid": alpha | self.some(beta=0.1)}
        return self.op(kind, x, **more.get(kind, {}))

    def draw_clip(self, x, shape):
        return self.op("Clip", x, self.pick("", 0.0, -0.5, 0.4), self.pick("", 0.3, 6.0, np.inf))

    def draw_arithmetic(self, x, shape):
        others = [self.broadcasting(shape)] * 3 + [x, self.op("Sigmoid", x)]
        if len(shape) == 4:
            others.append(self.with_axes("ReduceMean", x, [2, 3], 18, keepdims=self.pick(0, 1)))
        return self.op(self.pick("Add", "Sub", "Mul", "Div"), *[x, self.pick(*others)][:: self.pick(1, -1)])

    def draw_unit_length(self, x, shape):
        if self.rng.random() < 0.5:
            return self.op("LpNormalization", x, **self.some(axis=self.axis(shape), p=self.pick(1, 2, 2)))
        axes = self.pick([self.axis(shape)], [1], None)
        length = self.with_axes("ReduceL2", x, axes, 18, keepdims=self.pick(0, 1, 1))
        length = self.op(self.pick("Clip", "Add"), length, self.pick(1e-12, 1e-12, 20.0))
        return self.op("Div", x, self.pick(length, self.op("Expand", length, self.op("Shape", x))))

    def draw_concat(self, x, shape):
        return self.op("Concat", *[x, self.op("Sigmoid", x), x][: self.pick(1, 2, 3)], axis=self.axis(shape))

    def draw_reshape(self, x, shape):
        kind = self.pick("Flatten", "Reshape", "Squeeze", "Unsqueeze")
        if kind == "Flatten":
            return self.op(kind, x, **self.some(axis=self.axis(shape)))
        if kind == "Reshape":
            shapes = [0, -1], [-1], [2, -1], [0, 0], [0, 0, -1], [1, -1, 1, 1], [0, 2, -1, 2], shape[::-1]
            return self.op(kind, x, self.pick(*shapes))
        return self.with_axes(kind, x, self.pick(None, [2, 3], [self.axis(shape)]), 13)

    def draw_product(self, x, shape):
        if self.rng.random() < 0.3:
            return self.op("MatMul", x, self.random(shape[-1], 6))
        more, matrix = self.some(alpha=0.5, beta=2.0, transB=1), self.random(6, int(np.prod(shape)))
        matrix = matrix if "transB" in more else matrix.T
        return self.op(
            "Gemm", self.op("Flatten", x, axis=0), matrix, self.pick("", self.broadcasting((1, 6))), **more
        )

    def embedder(self, x, shape):
        """The file so far, with a dense layer on `x`."""
        matrix = self.random(16, int(np.prod(shape))).T
        content = self.file(self.op("MatMul", self.op("Reshape", x, [1, -1]), matrix))
        del self.nodes[-2:], self.constants[-2:]
        return content

    def grow(self, draw, x, shape):
        """One more node that onnxruntime can run, and its shape. After many tries, none."""
        probe = self.rng.normal(size=(1, 3, SIDE, SIDE)).astype(np.float32)
        for _ in range(20):
            nodes, constants = len(self.nodes), len(self.constants)
            try:
                y = draw(x, shape)
                (output,) = run(self.file(y), probe)
                if 1 < output.size < 5000 and np.abs(output).max() < 100:
                    run(self.embedder(y, output.shape), probe)  # it may infer another shape than this
                    return y, output.shape
            except Exception:
                pass
            del self.nodes[nodes:], self.constants[constants:]
        return x, shape


DRAWS = [name.removeprefix("draw_") for name in vars(RandomNet) if name.startswith("draw_")]


def random_embedder(seed, last):
    """A file of a convolution, up to two random nodes, a node of the kind `last`, and a dense layer."""
    n = RandomNet([seed, DRAWS.index(last)])
    channels = n.pick(4, SIDE)  # as many as the width, for mistaken axes to fit
    x, shape = n.conv("face", 3, channels), (1, channels, SIDE, SIDE)
    for name in [*n.rng.choice(DRAWS, n.pick(0, 0, 1, 2)), last]:
        x, shape = n.grow(getattr(n, f"draw_{name}"), x, shape)
    return n.embedder(x, shape)
