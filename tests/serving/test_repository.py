import shutil

import numpy as np
import pytest
import tensorflow as tf

import zoo
from tests.serving.calls import run_unchecked
from tests.serving.doubler import Doubler
from tests.support import write
from zoo.cli import default_repository
from zoo.serving import repository
from zoo.serving.scan import repeated_bytes


def test_a_version_number_is_never_used_twice(tmp_path):
    assert [Doubler().export(tmp_path).name for _ in range(2)] == ["1", "2"]
    shutil.rmtree(tmp_path / "two" / "2")
    assert Doubler().export(tmp_path).name == "3"
    (entry,) = repository.read_config(tmp_path).model_config_list.config
    assert (entry.name, entry.base_path, entry.model_platform) == ("two", str(tmp_path / "two"), "tensorflow")


def test_an_export_that_answers_differently_leaves_nothing(tmp_path):
    model, calls = Doubler(), tf.Variable(0.0)
    model.graph = lambda x: Doubler.graph(model, x + calls.assign_add(1))
    with pytest.raises(zoo.ServingError, match="'y' differs"):
        model.export(tmp_path)
    assert not list((tmp_path / "two").iterdir()) and not (tmp_path / "models.config").exists()


def test_the_users_own_config_is_kept(tmp_path):
    mine = (
        "# production\nmodel_config_list {\n  config { name: 'old' base_path: '/m/old'\n"
        "    version_labels { key: 'stable' value: 4 } }\n}\n"
    )
    write(tmp_path / "models.config", mine)
    Doubler().export(tmp_path, base_path='/a "b"')
    old, new = repository.read_config(tmp_path).model_config_list.config
    assert (dict(old.version_labels), new.base_path) == ({"stable": 4}, '/a "b"/two')
    assert (tmp_path / "models.config").read_text().startswith(mine[:-2])


def test_a_damaged_config_stops_the_export(tmp_path):
    write(tmp_path / "models.config", "model_config_list {")
    with pytest.raises(zoo.ServingError, match="Mend or delete"):
        Doubler().export(tmp_path)
    assert not (tmp_path / "two").exists()


def test_the_default_repository_is_exported_once(monkeypatch):
    monkeypatch.setattr(default_repository, "offline_models", lambda: ["two"])
    monkeypatch.setattr(zoo, "load", lambda name: Doubler())
    first, second = default_repository.default_repository(), default_repository.default_repository()
    assert first == second and repository.versions(first / "two") == [1]


def test_what_tensorflow_serving_cannot_run_is_not_exported(tmp_path):
    for change, message in [
        (lambda y: tf.ensure_shape(tf.numpy_function(np.abs, [y], tf.float32), [None, 1]), "op PyFunc"),
        (tf.function(lambda y: y + 1, jit_compile=True), "needs XLA"),
        (tf.reduce_sum, "not the batch"),
        (lambda y: tf.cast(y, tf.float16), "JSON cannot carry"),
    ]:
        model = Doubler()
        model.graph = lambda x, m=model, change=change: Doubler.graph(m, x) | {"z": change(x)}
        with pytest.raises(zoo.ServingError, match=message):
            model.export(tmp_path)
    assert not repository.versions(tmp_path / "two")


def test_the_graph_itself_refuses_a_wrong_shape(tmp_path):
    model = Doubler()
    model.inputs = {**model.inputs, "note": tf.TensorSpec([None], tf.string, "note")}
    model.graph = lambda x, note: Doubler.graph(model, x)
    model.read = lambda source: Doubler.read(model, source) | {"note": b"n"}
    folder = model.export(tmp_path)

    def run(x, note):
        return run_unchecked(folder, x=np.ones(x, np.float32), note=np.full(note, b"n", object))

    assert run((2, 1), (2,)).tolist() == [b"ok", b"ok"]
    for shapes in [
        ((1, 1, 1), (1,)),
        ((1,), (1,)),
        ((1, 2), (1,)),
        ((1, 1), (1, 1)),
        ((1, 1), ()),
        ((2, 1), (1,)),
    ]:
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"expected shape|as many rows"):
            run(*shapes)


def test_a_weight_that_is_stored_twice_is_found(tmp_path):
    model, table = Doubler(), np.arange(9000, dtype=np.float32)
    model.graph = lambda x: (
        Doubler.graph(model, x) | {"a": x * tf.constant(table), "b": x + tf.constant(table)}
    )
    assert repeated_bytes(model.export(tmp_path)) == table.nbytes
