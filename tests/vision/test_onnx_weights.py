import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

import zoo
from zoo.vision.onnx_weights import read_onnx


def quantised(scale_shape, opset, **attributes):
    """x plus a dequantised and reshaped weight, which the file lists among its inputs too."""
    rng = np.random.default_rng(0)
    arrays = {
        "q": rng.integers(-128, 128, (3, 10)).astype(np.int8),
        "scale": np.asarray(rng.uniform(0.1, 1, scale_shape), np.float32),
        "zero": np.asarray(rng.integers(-128, 128, scale_shape), np.int8),
        "shape": np.array([5, -1]),
    }
    nodes = [
        helper.make_node("DequantizeLinear", ["q", "scale", "zero"], ["flat"], **attributes),
        helper.make_node("Reshape", ["flat", "shape"], ["weight"]),
        helper.make_node("Add", ["x", "weight"], ["y"]),
    ]
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [5, 6]) for name in "xy")
    q = helper.make_tensor_value_info("q", TensorProto.INT8, [3, 10])
    graph = helper.make_graph(
        nodes, "g", [q, x], [y], [numpy_helper.from_array(a, n) for n, a in arrays.items()]
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)
    return model.SerializeToString()


@pytest.mark.parametrize(
    "content",
    [
        quantised((), 10),
        quantised((3,), 13, axis=0),
        quantised((10,), 13),
        quantised((10,), 19, axis=-1),
        quantised((3, 2), 21, block_size=5),
        quantised((3, 3), 21, block_size=4, axis=-1),
        quantised((2, 10), 21, block_size=2, axis=0),
    ],
    ids=["tensor", "rows", "columns", "last", "blocks", "short block", "blocks of rows"],
)
def test_folded_weights_are_onnxruntimes(content):
    graph = read_onnx(content)
    (wanted,) = onnxruntime.InferenceSession(content).run(None, {"x": np.zeros((5, 6), np.float32)})
    assert [entry.name for entry in graph.inputs] == ["x"] and list(graph.constants) == ["weight"]
    np.testing.assert_array_equal(graph.layers("Add")[0][0], wanted)


def test_a_file_cut_anywhere_is_refused():
    content = quantised((), 13)
    for length in range(len(content)):
        with pytest.raises(zoo.ModelError, match="cut off"):
            read_onnx(content[:length])


def test_weights_of_the_wrong_shape_name_their_node():
    with pytest.raises(zoo.ModelError, match="DequantizeLinear node 'flat' is damaged"):
        read_onnx(quantised((7,), 13))
