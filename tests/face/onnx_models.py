"""Small random networks with the operators and habits of each family of published embedders."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

SIDE = 32


class Net:
    def __init__(self, opset, side=SIDE):
        self.side = side
        self.opset, self.nodes, self.constants, self.rng = opset, [], [], np.random.default_rng(0)

    def op(self, kind, *inputs, **attributes):
        names = []
        for value in inputs:
            if not isinstance(value, str):
                array = np.asarray(value)
                array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
                self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
            names.append(value if isinstance(value, str) else self.constants[-1].name)
        self.nodes.append(helper.make_node(kind, names, [f"t{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def random(self, *shape):
        return self.rng.normal(0, np.prod(shape[1:]) ** -0.5, shape)

    def conv(self, x, inputs, outputs, size=3, stride=1, group=1, **more):
        more = more or {"pads": [size // 2] * 4}
        return self.op(
            "Conv",
            x,
            self.random(outputs, inputs // group, size, size),
            strides=[stride] * 2,
            group=group,
            **more,
        )

    def norm(self, x, channels):
        return self.op("BatchNormalization", x, *self.rng.uniform(0.5, 1.5, (4, channels)), epsilon=2e-5)

    def prelu(self, x, channels):
        return self.op("PRelu", x, self.rng.uniform(0, 0.5, (channels, 1, 1)))

    def file(self, output):
        face = helper.make_tensor_value_info("face", TensorProto.FLOAT, [1, 3, self.side, self.side])
        result = helper.make_tensor_value_info(output, TensorProto.FLOAT, None)
        graph = helper.make_graph(self.nodes, "net", [face], [result], self.constants)
        return helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=10
        ).SerializeToString()


def arcface():
    n = Net(11)
    x = n.prelu(n.norm(n.conv("face", 3, 8), 8), 8)
    y = n.norm(n.conv(n.prelu(n.conv(n.norm(x, 8), 8, 16), 16), 16, 16, stride=2), 16)
    x = n.norm(n.op("Add", y, n.conv(x, 8, 16, size=1, stride=2)), 16)
    squeezed = n.op("Relu", n.conv(n.op("GlobalAveragePool", x), 16, 4, size=1))
    x = n.op("Mul", x, n.op("Sigmoid", n.conv(squeezed, 4, 16, size=1)))
    x = n.op("MaxPool", n.op("Relu", x), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    return n.file(n.norm(n.op("Gemm", n.op("Flatten", x), n.random(32, 1024), n.random(32), transB=1), 32))


def mobilefacenet():
    n = Net(14)
    x = n.op("Clip", n.conv("face", 3, 8, stride=2, auto_pad="SAME_UPPER"), 0.0, 6.0)
    x = n.op("HardSwish", n.conv(n.op("Pad", x, [0, 0, 1, 0, 0, 0, 1, 2]), 8, 8, group=8, pads=[0] * 4))
    x = n.op("Concat", n.op("LeakyRelu", x, alpha=0.1), n.op("HardSigmoid", x), axis=1)
    x = n.op("AveragePool", n.conv(x, 16, 16, group=8), kernel_shape=[2, 2], strides=[2, 2])
    x = n.conv(x, 16, 16, size=8, group=16, pads=[0] * 4)
    batch = n.op("Unsqueeze", n.op("Gather", n.op("Shape", x), 0), [0])
    x = n.op("MatMul", n.op("Reshape", x, n.op("Concat", batch, [-1], axis=0)), n.random(16, 24))
    length = n.op("Clip", n.op("ReduceL2", x, axes=[1]), 1e-12)
    return n.file(n.op("Div", x, n.op("Expand", length, n.op("Shape", x))))


def sface():
    n = Net(11)
    x = n.op("Mul", n.op("Sub", n.op("Identity", "face"), [127.5]), [1 / 128])
    x = n.prelu(n.norm(n.conv(x, 3, 8), 8), 8)
    x = n.prelu(n.norm(n.conv(x, 8, 8, stride=2, group=8), 8), 8)
    x = n.op("Flatten", n.op("Dropout", n.norm(n.conv(x, 8, 4, size=1), 4)))
    return n.file(n.norm(n.op("Gemm", x, n.random(16, 1024), n.random(16), transB=1), 16))


def with_operator(kind):
    n = Net(14)
    return n.file(n.op(kind, n.conv("face", 3, 8)))
