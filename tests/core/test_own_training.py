"""Users' own Keras training: answers, figures and thresholds follow the weights."""

import keras
import numpy as np
import pytest

import zoo
from tests import tiny
from tests.support import PORTRAIT, assert_same, film, loaded
from zoo import registry

SPARSE = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
BINARY = keras.losses.BinaryCrossentropy(from_logits=True)
LOSSES = {
    "age": SPARSE,
    "tb": BINARY,
    "lung": BINARY,
    "face": SPARSE,
    "gait": SPARSE,
    "expression": keras.losses.MeanSquaredError(),
}


@pytest.mark.parametrize("name", registry.MODELS)
def test_a_dataset_suits_the_network(name, tmp_path):
    tiny.DATA[name](tmp_path)
    model = loaded(name)
    dataset, network = model.dataset(tmp_path, batch_size=3, training=False), model.networks()[0]
    inputs, targets = next(iter(dataset))
    assert len(inputs) == len(targets) == 3 and dataset.cardinality() > 0
    assert np.isfinite(LOSSES[name.split("-")[0]](targets, network(inputs))).all()
    assert np.ptp(np.concatenate([batch for _, batch in dataset])) > 0


def test_fit_drops_the_figures_and_threshold_and_calibrate_makes_new_ones(small_tb, tmp_path):
    model, sample = zoo.load(small_tb), film(99, spots=True)
    (before,) = model.predict([sample])
    model.network.summary(print_fn=lambda *_, **__: None)
    assert model.predict([sample])[0] == before and "Not measured" not in model.card

    training = tiny.films(tmp_path / "training", 1, 4)
    for layer in model.network.layers[:-1]:
        layer.trainable = False
    model.network.compile(keras.optimizers.Adam(1e-4), BINARY)
    model.network.fit(model.dataset(training, batch_size=2), verbose=0)
    (after,) = model.predict([sample])
    assert after.model.checksum != before.model.checksum and after.members != before.members
    assert (after.label, after.threshold) == ("uncalibrated", None)
    assert "Not measured" in model.card and "| threshold" not in model.card
    assert {figure.name for figure in model.evaluate(training).figures} & {"AUC", "sensitivity"} == {"AUC"}
    with pytest.raises(zoo.ModelError, match=r"model\.calibrate"):
        model.export(tmp_path / "repo")
    with pytest.raises(zoo.DataError, match="threshold"):
        model.calibrate(training)  # it trained on these

    held_out = tiny.films(tmp_path / "held-out", 10, 30)
    assert model.calibrate(held_out) is model
    (again,) = zoo.load(model.save(tmp_path / "mine")).predict([sample])
    assert again.threshold not in (None, before.threshold) and again.label in ("tb", "not_tb")
    assert model.manifest.headline.n == 30 and model.manifest.parent == before.model
    assert model.calibrate(held_out, sensitivity=0.8).manifest.threshold > again.threshold


def test_an_assigned_network_answers_and_is_saved(tmp_path):
    model = zoo.load("age-fast")
    (before,) = model.predict(PORTRAIT)
    model.network = zoo.build("age-fast", blocks=1, input_shape=(48, 48, 3))
    (after,) = model.predict(PORTRAIT)
    assert after.faces[0].probabilities != before.faces[0].probabilities
    (saved,) = zoo.load(model.save(tmp_path / "small")).predict(PORTRAIT)
    assert_same(saved, after)
    assert before.model.checksum != after.model.checksum == saved.model.checksum

    tiny.ages(tmp_path / "data")
    assert model.calibrate(tmp_path / "data").manifest.headline.n == 4


def test_a_network_that_no_builder_makes_answers_but_is_not_saved(tmp_path):
    model, face = zoo.load("age-fast"), keras.Input((32, 32, 3))
    oldest = keras.initializers.Constant(50.0 * (np.arange(101) == 100))
    head = keras.layers.Dense(101, kernel_initializer="zeros", bias_initializer=oldest)
    model.network = keras.Model(face, head(keras.layers.Flatten()(face)))
    assert model.predict(PORTRAIT)[0].faces[0].age > 99
    with pytest.raises(zoo.ModelError, match="holds only networks that"):
        model.save(tmp_path / "mine")
    with pytest.raises(zoo.ModelError, match="new_labels"):
        model.network = zoo.build("age-fast", num_classes=3, blocks=1)


def test_changed_weights_neither_call_a_pair_nor_use_old_templates(tmp_path):
    model = zoo.load("face-hybrid")
    model.network.set_weights([weight * 0.9 for weight in model.network.get_weights()])
    result = model.verify(PORTRAIT, PORTRAIT)
    assert (result.same, result.threshold) == (None, None) and "uncalibrated" in result.describe()

    tiny.walks(tmp_path)
    gallery = loaded("gait-embed").enroll(tmp_path)
    gallery.network.set_weights([-weight for weight in gallery.network.get_weights()])
    with pytest.raises(zoo.ModelError, match="templates no longer fit"):
        gallery.predict([gallery.sample()[1]])
