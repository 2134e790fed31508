"""Convert an ONNX face embedder to Keras layers that give onnxruntime's values, or refuse it by name."""

import inspect
import math
from typing import Any

import keras
import onnx

from zoo.errors import ModelError
from zoo.tasks.face.published.layer_graph import MAX_SIDE, LayerGraph
from zoo.tasks.face.published.onnx_operators import OPERATORS
from zoo.tasks.face.published.onnx_tensors import Length, Network, Tensor, require
from zoo.vision.onnx_weights import FOLDED, STANDARD_DOMAINS, OnnxGraph, attributes, describe, fold, read_onnx

_OLDEST_OPSET = 7  # before it, broadcasting had other rules
_USUAL_SIDE = 112  # for a file that leaves the size open
_NARROWEST = 16  # values of an embedding
_FLOATS = (onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16, onnx.TensorProto.DOUBLE)
_KINDS = {Tensor: "a computed tensor", Length: "a length", type(None): "nothing"}


def _start(graph: OnnxGraph) -> Network:
    """An empty network for the graph's input, if the graph has an embedder's ends and operators."""
    types = [entry.type.tensor_type for entry in graph.inputs]
    shapes = [[max(dim.dim_value, 0) for dim in kind.shape.dim] for kind in types]
    if len(shapes) != 1 or len(shapes[0]) != 4 or shapes[0][1] != 3 or shapes[0][2] != shapes[0][3]:
        raise ValueError(f"a face embedder takes one input of shape (n, 3, side, side); this takes {shapes}")
    batch, _, side, _ = shapes[0]
    if len(graph.outputs) != 1:
        raise ValueError(f"a face embedder gives one vector; this has {len(graph.outputs)} outputs")
    require(
        side <= MAX_SIDE and types[0].elem_type in _FLOATS, f"an input of floats up to {MAX_SIDE} px wide"
    )
    require(graph.opset >= _OLDEST_OPSET, f"opset {_OLDEST_OPSET} or newer")
    used = {n.op_type if n.domain in STANDARD_DOMAINS else f"{n.domain}.{n.op_type}" for n in graph.nodes}
    if unknown := sorted(used - OPERATORS.keys() - FOLDED):
        raise ValueError(
            f"it uses the operator(s) {', '.join(unknown)}. We convert: {', '.join(sorted(OPERATORS))}"
        )
    return Network(batch or 1, side or _USUAL_SIDE)


def _convert_node(network: Network, node: onnx.NodeProto, values: dict[str, Any]) -> Any:
    """Call the node's operator, if its signature takes every attribute and each kind of input."""
    require(node.op_type in OPERATORS, "its use on constants")
    if missing := [name for name in node.input if name and name not in values]:
        raise ValueError(f"its input {missing[0]!r} is not the first output of an earlier node")
    # With its statistics as further outputs, an older BatchNormalization is in training mode.
    require(node.op_type != "BatchNormalization" or not any(node.output[1:]), "inference mode")
    function, settings = OPERATORS[node.op_type], attributes(node)
    parameters = inspect.signature(function).parameters.values()
    if unknown := sorted(settings.keys() - {p.name for p in parameters if p.kind == p.KEYWORD_ONLY}):
        raise ValueError(f"the attribute {unknown[0]} is not supported")
    inputs = [values[name] if name else None for name in node.input]
    kinds = [p.annotation for p in parameters if p.kind != p.KEYWORD_ONLY][1:]
    for number, value in enumerate(inputs):
        if not isinstance(value, kinds[min(number, len(kinds) - 1)]):
            raise ValueError(
                f"{_KINDS.get(type(value), 'a constant')} as input {number + 1} is not supported"
            )
    return function(network, *inputs, **settings)


def _finish(network: Network, output: Any) -> LayerGraph:
    """The network up to its embedding, with its last trained layer named as the head."""
    shape = output.shape if isinstance(output, Tensor) else ()
    width = math.prod(shape) // network.batch
    if width < _NARROWEST or width not in shape:
        raise ValueError(f"a face embedder gives one vector; this gives the shape {shape}")
    trained = [step for step in network.steps if step.kind in ("Conv2D", "Dense")]
    if not trained:
        raise ValueError("a face embedder has a convolution or a dense layer; this has none")
    trained[-1].name = "head"
    rows = network.reshape(output, (network.batch, width))
    return LayerGraph(side=network.face.shape[2], steps=network.steps, output=rows.number)


def convert(content: bytes, pixels: str) -> tuple[LayerGraph, keras.Model]:
    """An ONNX embedder as Keras layers.

    Args:
        content: The file's bytes. Its input is (n, 3, side, side), and its output one vector a face.
        pixels: One of `PIXELS`: the channel order and scaling that the file wants.

    Returns:
        The layers as data, and the network with its weights. It takes (n, side, side, 3) RGB from 0 to 255.

    Raises:
        ModelError: The file is damaged, is no embedder, or has a node that we cannot match, which is named.

    Example:
        ```python
        _, network = convert(Path("mobilefacenet.onnx").read_bytes(), "RGB, -1 to 1")
        ```
    """
    graph, where = read_onnx(content), ""
    try:
        network = _start(graph)
        values: dict[str, Any] = {**graph.constants, graph.inputs[0].name: network.face}
        for node in graph.nodes:
            where = f"at {describe(node)}, "
            folded = fold(node, values, graph.opset)  # arithmetic on shapes, which are known only now
            values[node.output[0]] = _convert_node(network, node, values) if folded is None else folded
        where = ""
        layer_graph = _finish(network, values.get(graph.outputs[0]))
    except Exception as error:  # of a damaged node, Keras, NumPy and ONNX each complain in their own way
        raise ModelError(f"{where}{str(error).strip().partition(chr(10))[0].rstrip('.')}") from error
    built = layer_graph.build(pixels)
    layers = {layer.name: layer for layer in built.layers}
    for number, arrays in network.weights.items():
        if layer := layers.get(layer_graph.steps[number].name or f"step{number + 1}"):
            layer.set_weights(arrays)
    return layer_graph, built
