"""The options that every task's fine-tuning takes."""

import keras
import numpy as np
import pandas as pd
import pytest

import zoo
from tests import tiny
from tests.support import face, loaded, write
from zoo.learning.cache import digest
from zoo.learning.freezing import frozen_layers
from zoo.learning.prepare import prepare
from zoo.ops.networks import head_layers
from zoo.tasks.age.fitting import network as age_fitting
from zoo.tasks.age.train import AgeTrainer
from zoo.vision import augment


def table(folder, name, seeds):
    rows = [f"{write(folder / f'{n}.png', face(n, 64)).name},{5 + 50 * (n % 2)},p{n // 2}" for n in seeds]
    return write(folder / name, "\n".join(["path,age,person", *rows]))


def test_callbacks_validation_data_and_history(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(AgeTrainer, "duplicate_likeness", 0.999)  # one portrait stands in for many people
    parent, seen = loaded("age-fast"), {}

    class Spy(keras.callbacks.Callback):
        def on_train_begin(self, logs=None):
            seen["trained"] = {layer.name for layer in self.model.layers if layer.trainable_weights}
            seen["rate"], seen["steps"] = (
                float(self.model.optimizer.learning_rate.numpy()),
                self.params["steps"],
            )

    tuned = parent.finetune(
        table(tmp_path, "training.csv", range(2, 9)),
        validation_data=table(tmp_path, "validation.csv", range(9, 13)),
        epochs=2,
        learning_rate=2e-4,
        batch_size=2,
        freeze="layer4-0-conv1",
        callbacks=[
            keras.callbacks.CSVLogger(tmp_path / "log.csv"),
            keras.callbacks.TensorBoard(tmp_path / "board"),
            Spy(),
        ],
    )
    assert "Left out 1 example(s) whose person" in caplog.text  # 8 and 9 are one person
    assert seen["steps"] == 3 and seen["rate"] == pytest.approx(2e-4)
    assert {"layer4-0-conv2", "head"} <= seen["trained"] and "layer4-0-conv1" not in seen["trained"]
    assert "did best on 4 others" in tuned.card and tuned.history["epoch"] == [1, 2]
    logged = pd.read_csv(tmp_path / "log.csv")
    for name in ("loss", "val_loss", "val_accuracy"):
        np.testing.assert_allclose(logged[name], tuned.history[name], rtol=1e-6)
    for part in ("train", "validation"):
        assert any(
            b"epoch_loss" in file.read_bytes() for file in (tmp_path / "board" / part).glob("events.*")
        )


def test_the_command_takes_them_too(command, tmp_path):
    tiny.walks(tmp_path / "a")
    tiny.walks(tmp_path / "b", people=5, each=2, first=4)
    options = (
        "--validation-data",
        tmp_path / "b",
        "--learning-rate",
        0.1,
        "--batch-size",
        4,
        "--freeze",
        "none",
    )
    done = command("finetune", "gait-embed", tmp_path / "a", *options, "--out", tmp_path / "m")
    assert done.status == 0 and "5 other people" in done.out
    assert "closed form, so learning_rate and batch_size and freeze had no effect" in done.out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rate": 1}, "no option 'rate'. Its options are: epochs, learning_rate"),
        ({"learning_rate": -1}, "learning_rate cannot be -1"),
        ({"batch_size": 2.5}, "batch_size cannot be 2.5"),
        ({"callbacks": [print]}, "keras.callbacks.Callback"),
        ({"calibrate_only": True, "epochs": 2}, "takes no epochs"),
        ({"calibrate_only": True}, "has no threshold"),
    ],
)
def test_a_wrong_option_is_named_before_any_work(options, message):
    with pytest.raises(zoo.ModelError, match=message):
        loaded("age-fast").finetune("nowhere", **options)


def test_the_head_is_found_by_its_place_not_its_name():
    x = keras.layers.Dense(3, name="head-of-nothing")(inputs := keras.Input((2,)))
    x = keras.layers.Dense(3, name="middle")(x)
    x = keras.layers.Dense(2, name="a")(x) + keras.layers.Dense(2, name="b")(x)
    network = keras.Model(inputs, keras.layers.BatchNormalization(name="norm")(x))
    assert [layer.name for layer in head_layers(network)] == ["a", "b", "norm"]
    counts = {
        how: sum(bool(x.weights) for x in frozen_layers(network, how))
        for how in ("backbone", "none", 1, "2", "middle")
    }
    assert counts == {"backbone": 2, "none": 0, 1: 1, "2": 2, "middle": 2}
    with pytest.raises(zoo.ModelError, match="up to 2"):
        frozen_layers(network, "tail")


def test_a_key_follows_the_code_that_a_recipe_calls(monkeypatch):
    before = digest(age_fitting.train)
    assert digest(age_fitting.train) == before
    monkeypatch.setattr(augment, "blur", augment.compress)  # two calls away
    assert digest(age_fitting.train) != before
    assert len({digest([1, [2]]), digest([[1], 2]), digest(np.zeros(2)), digest(np.zeros((1, 2)))}) == 4


def test_a_cache_is_reused_only_for_the_same_files_and_graph(tmp_path):
    model, walks = loaded("gait-embed"), tmp_path / "walks"
    tiny.walks(walks, people=2, each=1)
    paths = sorted(walks.rglob("*.npy"))

    def cached(factor):
        def graph(**inputs):
            pooled = model.pooled_graph(**inputs)
            return {"status": pooled["status"], "inputs": factor * pooled["inputs"]}

        return prepare(model, paths, tmp_path / "cache", graph)[0]["inputs"]

    first = cached(1)
    assert cached(1).filename == first.filename
    np.testing.assert_array_equal(cached(2), 2 * first)
    paths[0].write_bytes(paths[1].read_bytes())
    np.testing.assert_array_equal(cached(1)[0], first[1])
