"""The importer matches onnxruntime, or refuses by name."""

import contextlib

import keras
import numpy as np
import onnx
import pytest

import zoo
from tests.face.onnx_graphs import DRAWS, SIDE, RandomNet, random_embedder, run
from zoo.tasks.face.published.layer_graph import LayerGraph
from zoo.tasks.face.published.onnx_import import convert

FACES = np.random.default_rng(0).normal(size=(2, 3, SIDE, SIDE)).astype(np.float32)
PLAIN = "RGB, 0 to 255"


def assert_matches(network, content):
    given = network(FACES.transpose(0, 2, 3, 1))
    np.testing.assert_allclose(given, np.concatenate(run(content, FACES)), atol=2e-4, rtol=1e-4)


def around(node, opset=19):
    """An embedder with this node on a map that has as many channels as rows and columns."""
    n = RandomNet(0)
    n.opset = opset
    x = node(n, n.conv("face", 3, SIDE))
    with contextlib.suppress(Exception):
        return n.embedder(x, run(n.file(x), FACES)[0].shape)
    return n.embedder(x, (SIDE,) * 3)


@pytest.mark.parametrize("last", DRAWS)
def test_a_random_graph_matches_or_is_refused_by_name(last):
    matched = 0
    for seed in range(10):
        content = random_embedder(seed, last)
        try:
            _, network = convert(content, PLAIN)
        except zoo.ModelError as error:
            assert str(error).startswith("at its ") and str(error).endswith(" supported")
        else:
            assert_matches(network, content)
            matched += 1
    assert matched >= 2


FORMS = {
    "length along the width": lambda n, x: n.op("LpNormalization", x),
    "length along the height": lambda n, x: n.op("LpNormalization", x, axis=2),
    "slope along the width": lambda n, x: n.op("PRelu", x, np.linspace(-1, 2, SIDE)),
    "negative axis": lambda n, x: n.op("Concat", x, n.op("Relu", x), axis=-3),
    "pad with axes": lambda n, x: n.op("Pad", x, [1, 0, 0, 2], -1.5, [-1, 2]),
    "reflection": lambda n, x: n.op("Pad", x, [0, 0, 1, 2] * 2, mode="reflect"),
    "ceil_mode": lambda n, x: n.op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1),
    "padded maximum": lambda n, x: n.op("MaxPool", x, kernel_shape=[2, 2], pads=[1] * 4),
    "padded mean": lambda n, x: n.op("AveragePool", x, kernel_shape=[3, 3], pads=[1] * 4),
    "groups": lambda n, x: n.conv(x, SIDE, SIDE, group=2, stride=2, dilations=[2, 2]),
}


@pytest.mark.parametrize("form", FORMS)
def test_an_ordinary_form_matches_from_its_json_and_from_a_keras_file(form, tmp_path):
    content = around(FORMS[form])
    layer_graph, network = convert(content, PLAIN)
    rebuilt = LayerGraph.read(layer_graph.model_dump_json().encode()).build(PLAIN)
    rebuilt.set_weights(network.get_weights())
    rebuilt.save(tmp_path / "x.keras")
    assert_matches(keras.saving.load_model(tmp_path / "x.keras"), content)


def test_a_network_that_takes_bgr_survives_a_keras_file(tmp_path):
    _, network = convert(around(FORMS["groups"]), "BGR, ImageNet")
    network.save(tmp_path / "x.keras")
    faces = FACES.transpose(0, 2, 3, 1) * 50
    np.testing.assert_array_equal(keras.saving.load_model(tmp_path / "x.keras")(faces), network(faces))


def test_steps_as_version_0_1_stored_them_still_build():
    steps = """{"side": 8, "output": 6, "steps": [
        {"kind": "ZeroPadding2D", "inputs": [0], "options": {"padding": [[0, 1], [0, 1]]}, "name": ""},
        {"kind": "Concatenate", "inputs": [1, 1], "options": {}, "name": ""},
        {"kind": "Conv2D", "inputs": [2], "name": "head", "options": {"filters": 2, "kernel_size": [9, 9],
            "strides": [1, 1], "dilation_rate": [1, 1], "use_bias": false, "groups": 2}},
        {"kind": "Flatten", "inputs": [3], "options": {}, "name": ""},
        {"kind": "Rescaling", "inputs": [4], "options": {"scale": [3.0, 4.0]}, "name": ""},
        {"kind": "UnitNormalization", "inputs": [5], "options": {}, "name": ""}]}"""
    network = LayerGraph.read(steps.encode()).build(PLAIN)
    network.set_weights([np.ones((9, 9, 3, 2))])
    np.testing.assert_allclose(network(np.ones((1, 8, 8, 3))), [[0.6, 0.8]], rtol=1e-6)


def test_a_slope_that_cannot_broadcast_is_by_channel_as_mxnet_means_it():
    slopes = np.linspace(0, 1, 4)
    plain, shaped = RandomNet(0), RandomNet(0)
    contents = [
        n.embedder(n.op("PRelu", n.conv("face", 3, 4), slope), (4, SIDE, SIDE))
        for n, slope in ((plain, slopes), (shaped, slopes[:, None, None]))
    ]
    assert_matches(convert(contents[0], PLAIN)[1], contents[1])


@pytest.mark.parametrize(
    ("node", "message"),
    [
        (lambda n, x: n.op("Relu", x, knee=2.0), "Relu node 't1', the attribute knee"),
        (lambda n, x: n.op("Relu", x, domain="com.example"), r"operator\(s\) com.example.Relu"),
        (lambda n, x: n.op("Conv", x, x), "Conv node 't1', a computed tensor as input 2"),
        (lambda n, x: n.op("LpNormalization", x, p=1), "Euclidean"),
        (lambda n, x: n.op("BatchNormalization", x, *np.ones((4, SIDE)), training_mode=1), "inference mode"),
        (lambda n, x: n.op("Mul", x, [np.nan]), "finite"),
        (lambda n, x: n.op("Relu", "nowhere"), "'nowhere' is not the first output"),
    ],
    ids=["attribute", "domain", "kernel", "norm", "training", "nan", "input"],
)
def test_what_would_differ_is_refused_by_name(node, message):
    with pytest.raises(zoo.ModelError, match=message):
        convert(around(node), PLAIN)


def test_a_fixed_batch_is_kept_apart():
    def of_four(shape):
        model = onnx.load_model_from_string(around(lambda n, x: x))
        model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 4
        (target,) = (tensor for tensor in model.graph.initializer if list(tensor.dims) == [2])
        target.CopyFrom(onnx.numpy_helper.from_array(np.array(shape), target.name))
        return model.SerializeToString()

    assert_matches(convert(of_four([4, -1]), PLAIN)[1], around(lambda n, x: x))
    with pytest.raises(zoo.ModelError, match="keeps the faces apart"):
        convert(of_four([2, -1]), PLAIN)


def test_a_damaged_file_converts_or_gets_one_line():
    content, rng = around(FORMS["padded mean"]), np.random.default_rng(0)
    refused = 0
    for _ in range(40):
        damaged = bytearray(content)
        damaged[rng.integers(300)] = rng.integers(256)  # among the nodes
        try:
            convert(bytes(damaged), PLAIN)
        except zoo.ModelError as error:
            assert len(str(error).splitlines()) == 1
            refused += 1
    assert refused > 20
