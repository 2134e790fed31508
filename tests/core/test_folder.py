import json
import shutil

import numpy as np
import pytest

import zoo
from tests.support import PORTRAIT, assert_same, loaded, write
from zoo import registry
from zoo.card import render_card
from zoo.manifest import Manifest


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(registry.locate("age-fast"), tmp_path / "copy")


def edit(folder, **changes):
    manifest = folder / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | changes))


def test_an_unknown_name_suggests_the_nearest():
    with pytest.raises(zoo.ModelError, match="Did you mean 'age-fast'"):
        zoo.load("AGE_fast")


def test_a_damaged_weight_file_is_refused(folder):
    write(folder / "weights.safetensors", (folder / "weights.safetensors").read_bytes()[:-1] + b"?")
    with pytest.raises(zoo.ModelError, match="does not match its checksum"):
        zoo.load(folder)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": 99}, "Upgrade soma-zoo"),
        ({"architecture": "os:system"}, "has no model"),
        ({"files": {"../secret.txt": "0" * 64}}, "damaged"),
        ({"threshold": "high"}, "damaged: threshold"),
    ],
)
def test_a_bad_manifest_is_refused(folder, changes, message):
    edit(folder, **changes)
    with pytest.raises(zoo.ModelError, match=message):
        zoo.load(folder)


def test_a_folder_that_is_no_model(tmp_path):
    with pytest.raises(zoo.ModelError, match="not a model folder"):
        zoo.load(tmp_path)


def test_a_saved_folder_holds_what_pretrained_models_share(tmp_path):
    model = zoo.load("tb-fast")
    assert {file.name for file in model.save(tmp_path / "m").iterdir()} >= set(model.manifest.files)


def test_changes_to_the_network_are_saved_and_drop_the_figures(tmp_path):
    model = zoo.load("age-fast")
    bias = model.network.get_layer("head").bias
    bias.assign(bias + 50.0 * (np.arange(101) == 100))
    again = zoo.load(model.save(tmp_path / "old"))
    assert again.predict(PORTRAIT)[0].faces[0].age > 99
    assert_same(again.predict(PORTRAIT)[0], model.predict(PORTRAIT)[0])
    assert "Not measured" in again.card
    assert again.manifest.identity.checksum != loaded("age-fast").manifest.identity.checksum


def test_users_text_stays_text_in_a_card():
    card = render_card(Manifest(name="<b>x</b>|[a](b)\n# y", architecture="age-fast", summary=""))
    assert card.splitlines()[0] == r"# \<b\>x\</b\>\|\[a\](b) \# y"
