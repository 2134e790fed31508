import shutil

import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorflow_serving.apis.model_pb2 import ModelSpec

import zoo
from tests.support import write
from zoo.manifest import Manifest
from zoo.model import Model
from zoo.serving import default_repository, repository
from zoo.serving.catalogue import Catalogue


class Doubler(Model):
    """The least that can be exported."""

    inputs = {"x": tf.TensorSpec([None, 1], name="x")}  # noqa: RUF012
    takes = result = plot = evaluate = finetune = None

    def __init__(self):
        super().__init__(Manifest(name="two", architecture="two", summary=""), {}, self.build_network())

    @classmethod
    def build_network(cls):
        double = keras.layers.Dense(1, kernel_initializer=keras.initializers.Constant(2))
        return keras.Model(x := keras.Input((1,)), double(x))

    def graph(self, x):
        return {"status": tf.fill(tf.shape(x)[:1], "ok"), "y": self.network(x)}

    def read(self, source):
        return {"x": np.float32([source])}

    def sample(self):
        return "one", 1.0


def test_a_version_number_is_never_used_twice(tmp_path):
    assert [Doubler().export(tmp_path).name for _ in range(2)] == ["1", "2"]
    shutil.rmtree(tmp_path / "two" / "2")
    assert Doubler().export(tmp_path).name == "3"
    (entry,) = repository.read_config(tmp_path).model_config_list.config
    assert (entry.name, entry.base_path, entry.model_platform) == ("two", str(tmp_path / "two"), "tensorflow")


def test_an_export_that_answers_differently_leaves_nothing(tmp_path):
    model, offsets = Doubler(), iter([0.0, 1.0])
    model.graph = lambda x: Doubler.graph(model, x + next(offsets))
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


def test_a_new_version_is_picked_up_and_a_broken_one_is_not(tmp_path):
    catalogue = Catalogue(tmp_path)

    def version():
        catalogue.refresh()
        return catalogue.find(ModelSpec(name="two"))[0].version.value

    Doubler().export(tmp_path)
    assert version() == 1
    write(tmp_path / "two" / "2" / "saved_model.pb", b"junk")
    assert version() == 1
    Doubler().export(tmp_path)
    assert version() == 3


def test_the_default_repository_is_exported_once(monkeypatch):
    monkeypatch.setattr(default_repository, "offline_models", lambda: ["two"])
    monkeypatch.setattr(zoo, "load", lambda name: Doubler())
    first, second = default_repository.default_repository(), default_repository.default_repository()
    assert first == second and repository.versions(first / "two") == [1]
