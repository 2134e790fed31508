import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf

import zoo
from tests.support import assert_same, loaded
from zoo import registry
from zoo.learning import speed

SMALL = {
    "age-fast": ({"num_classes": 2, "input_shape": (32, 32, 1), "blocks": 1}, (2,)),
    "age-ensemble": ({"input_shape": (32, 32, 3)}, (101,)),
    "tb-fast": ({"num_classes": 3, "input_shape": (112, 112, 1), "blocks": 1, "backbone": "dinov2"}, (3,)),
    "tb-ensemble": ({"num_classes": 4, "input_shape": (75, 75, 1)}, (4,)),
    "lung-segmenter": ({"num_classes": 2, "input_shape": (32, 64, 1)}, (32, 64, 2)),
    "face-embed": ({"embedding_size": 8, "input_shape": (32, 32, 3), "blocks": 1}, (8,)),
    "face-hybrid": (
        {"pairing": "layered", "portions": ["inner face", (0, 32, 0, 64)], "filters": [4, 4]},
        (2, 2),
    ),
    "gait-embed": ({"embedding_size": 5}, (5,)),
    "gait-ols": ({"points": ["head y", 7]}, (52,)),
    "expression-kasm": (
        {"kernel": "linear", "components": 3, "points": 68, "dimensions": 2, "samples": 9},
        (136,),
    ),
}


@pytest.mark.parametrize("name", registry.MODELS)
def test_a_network_takes_its_arguments_and_survives_a_keras_file(name, tmp_path):
    config, shape = SMALL.get(name, ({}, None))
    network, rng = zoo.build(name, **config), np.random.default_rng(0)
    assert type(network).__module__.startswith("keras.")
    assert shape is None or network.output_shape[1:] == shape
    for weight in network.weights:
        if not weight.numpy().any():
            weight.assign(rng.normal(0, 0.01, weight.shape))
    inputs = rng.uniform(0, 1, (2, *network.input_shape[1:])).astype(np.float32)
    network.save(tmp_path / "x.keras")
    wanted = network(inputs)
    assert np.any(wanted)
    np.testing.assert_allclose(keras.saving.load_model(tmp_path / "x.keras")(inputs), wanted, rtol=1e-5)


@pytest.mark.parametrize(
    "name", ["age-fast", "tb-fast", "tb-ensemble", "lung-segmenter", "face-embed", "face-hybrid"]
)
def test_a_network_has_gradients_in_bfloat16(name, monkeypatch):
    """The step is only traced, so that any CPU tests it."""
    monkeypatch.setattr(speed, "has_fast_bfloat16", lambda: True)
    network = zoo.build(name, **SMALL[name][0])

    def step(inputs):
        with tf.GradientTape() as tape:
            outputs = network(inputs, training=True)
        return tape.gradient(outputs, network.trainable_weights)

    with speed.sped_up(network):
        traced = tf.function(step, autograph=False).get_concrete_function(
            tf.zeros((2, *network.input_shape[1:]))
        )
    assert any(op.outputs[0].dtype == tf.bfloat16 for op in traced.graph.get_operations() if op.outputs)
    assert {gradient.dtype for gradient in traced.structured_outputs} == {tf.float32}


def test_a_keras_file_opens_in_a_new_process(tmp_path):
    zoo.build("expression-kasm", **SMALL["expression-kasm"][0]).save(tmp_path / "x.keras")
    program = "import keras, zoo; print(keras.saving.load_model('x.keras').output_shape)"
    assert (
        subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True) == "(None, 136)\n"
    )


@pytest.mark.parametrize(
    ("name", "config", "message"),
    [
        ("tb-fast", {"classes": 3}, "no argument 'classes'. Its arguments are: num_classes, input_shape"),
        ("tb-fast", {"num_classes": 0}, "cannot take num_classes=0"),
        ("tb-fast", {"input_shape": (112, 112)}, "cannot take input_shape"),
        ("tb-fast", {"input_shape": (112, 112, 2)}, "1 or 3 channels"),
        ("lung-segmenter", {"input_shape": (100, 100, 1)}, "multiples of 32"),
        ("face-hybrid", {"pairing": "beside"}, "'lateral', 'layered' or 'stack'"),
        ("face-hybrid", {"portions": ["nose"]}, "whole head"),
        ("face-hybrid", {"portions": [(0, 99, 0, 9)]}, "inside the input"),
        ("gait-ols", {"points": ["tail x"]}, "'tail x'"),
        ("film-classifier", {}, "has no model"),
    ],
)
def test_a_wrong_argument_is_named(name, config, message):
    with pytest.raises(zoo.ModelError, match=message):
        zoo.build(name, **config)


def test_a_folder_keeps_its_network_when_its_name_gets_a_new_one(tmp_path, monkeypatch):
    folder, sample = zoo.load("age-fast").save(tmp_path / "mine"), loaded("age-fast").sample()[1]
    builder = sys.modules["zoo.tasks.age.architecture"].age_fast
    monkeypatch.setattr(builder, "__defaults__", (7, (32, 32, 3), 1, *builder.__defaults__[3:]))
    assert zoo.build("age-fast").output_shape == (None, 7)
    assert_same(zoo.load(folder).predict(sample)[0], loaded("age-fast").predict(sample)[0])
