"""An ONNX file's constant tensors as NumPy arrays, with the arithmetic on them done once."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator

from zoo.errors import ModelError

STANDARD_DOMAINS = ("", "ai.onnx")
FOLDED = frozenset(
    {"Add", "Cast", "Concat", "Constant", "ConstantOfShape", "DequantizeLinear", "Div", "Flatten", "Gather"}
    | {
        "Identity",
        "Mul",
        "Neg",
        "Pow",
        "Reshape",
        "Slice",
        "Sqrt",
        "Squeeze",
        "Sub",
        "Transpose",
        "Unsqueeze",
    }
)
_MOST_FILLED = 1 << 26  # values that a `ConstantOfShape` of a few bytes may ask for


def attributes(node: onnx.NodeProto) -> dict[str, Any]:
    """A node's attributes by name. Strings are bytes."""
    return {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}


def describe(node: onnx.NodeProto) -> str:
    """A node as an error message names it."""
    return f"its {node.op_type} node {node.name or next(iter(node.output), '')!r}"


def _dequantize(
    node: onnx.NodeProto, x: np.ndarray, scale: np.ndarray, zero: np.ndarray | None = None
) -> np.ndarray:
    """By tensor, by axis or by block. ONNX's own evaluator has this operator only from opset 19."""
    axis, block = attributes(node).get("axis", 1), attributes(node).get("block_size", 0)

    def spread(values: np.ndarray) -> np.ndarray:
        values = values.astype(np.float32)
        if values.size == 1:
            return values.reshape(())
        if block:  # the last block may be short
            return values.take(np.arange(x.shape[axis]) // block, axis)
        return values.reshape([-1] + [1] * (x.ndim - 1 - axis % x.ndim))

    centred = x.astype(np.float32) if zero is None else x.astype(np.float32) - spread(zero)
    return (centred * spread(scale)).astype(scale.dtype, copy=False)


def fold(node: onnx.NodeProto, values: dict[str, Any], opset: int) -> np.ndarray | None:
    """A node's output, if its operator is one of `FOLDED` and each of its inputs is an array in `values`."""
    inputs = {name: values.get(name) for name in node.input if name}
    if node.op_type not in FOLDED or node.domain not in STANDARD_DOMAINS:
        return None
    if not all(isinstance(value, np.ndarray) for value in inputs.values()):
        return None
    if node.op_type == "DequantizeLinear":
        return np.asarray(_dequantize(node, *(values[name] for name in node.input if name)))
    if node.op_type == "ConstantOfShape" and values[node.input[0]].prod(dtype=float) > _MOST_FILLED:
        raise ValueError(f"it fills more than {_MOST_FILLED:,} values")
    # As a graph, since the evaluator takes a bare node for one of the newest opset.
    given, made = ([onnx.ValueInfoProto(name=name) for name in names] for names in (inputs, node.output))
    graph = onnx.helper.make_graph([node], "constant", given, made)
    (value,) = ReferenceEvaluator(graph, opsets={node.domain: opset}).run(None, inputs)
    return np.asarray(value)


@dataclass(frozen=True)
class OnnxGraph:
    """A network with its weights ready to use.

    Attributes:
        constants: By name, the weights that `nodes` read, dequantised and reshaped as the file asks.
            They are in ONNX's layout: a convolution's kernel is (out, in / groups, height, width).
        nodes: The nodes that depend on an input, in the order in which they run.
        inputs: The true inputs. Some files list weights among them, and names that no node reads.
        outputs: The names of the outputs.
        opset: The version of the standard operators.
    """

    constants: dict[str, np.ndarray]
    nodes: list[onnx.NodeProto]
    inputs: list[onnx.ValueInfoProto]
    outputs: list[str]
    opset: int

    def weights(self, node: onnx.NodeProto) -> list[np.ndarray]:
        """A node's constant inputs in order, such as a convolution's kernel and bias."""
        return [self.constants[name] for name in node.input if name in self.constants]

    def layers(self, operator: str) -> list[list[np.ndarray]]:
        """The weights of each node of one operator, in the order in which they run."""
        return [self.weights(node) for node in self.nodes if node.op_type == operator]


def _parse(content: bytes) -> onnx.ModelProto:
    try:
        model = onnx.load_model_from_string(content)
    except DecodeError as error:
        raise ModelError("it is not an ONNX file, or is cut off") from error
    if not (model.graph.node and model.opset_import):  # a cut between two fields still parses
        raise ModelError("it is not an ONNX file, or is cut off")
    tensors = [*model.graph.initializer, *(a.t for node in model.graph.node for a in node.attribute)]
    if any(t.external_data or t.data_location == onnx.TensorProto.EXTERNAL for t in tensors):
        raise ModelError("its weights are in other files; save it as one file")
    return model


def read_onnx(content: bytes) -> OnnxGraph:
    """Read an ONNX file, and compute every tensor that depends on no input.

    Args:
        content: The file's bytes.

    Raises:
        ModelError: The file is damaged. The message is a clause, to follow the file's name.

    Example:
        ```python
        graph = read_onnx(Path("yunet.onnx").read_bytes())
        kernel, bias = graph.layers("Conv")[0]
        conv.set_weights([kernel.transpose(2, 3, 1, 0), bias])
        ```
    """
    model = _parse(content)
    opset = max((o.version for o in model.opset_import if o.domain in STANDARD_DOMAINS), default=0)
    values, nodes, where = {}, [], ""
    try:
        for tensor in model.graph.initializer:
            where = f"its weight {tensor.name!r}"
            values[tensor.name] = numpy_helper.to_array(tensor)
        for node in model.graph.node:
            where = describe(node)
            if (value := fold(node, values, opset)) is None:
                nodes.append(node)
            else:
                values[node.output[0]] = value
    except Exception as error:  # the evaluator passes on whatever NumPy raises, and has errors of its own
        raise ModelError(f"{where} is damaged: {str(error).partition(chr(10))[0]}") from error
    read = {name for node in nodes for name in node.input}
    constants = {name: value for name, value in values.items() if name in read}
    inputs = [entry for entry in model.graph.input if entry.name in read - values.keys()]
    return OnnxGraph(constants, nodes, inputs, [entry.name for entry in model.graph.output], opset)
