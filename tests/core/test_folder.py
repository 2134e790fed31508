import json
import shutil

import numpy as np
import pytest
import yaml
from huggingface_hub import ModelCard

import zoo
from tests.support import PORTRAIT, assert_same, loaded, write
from zoo import registry
from zoo.store.card import render_card
from zoo.store.folder import checksums
from zoo.store.manifest import Manifest, Terms
from zoo.tasks.face.published.layer_graph import LayerGraph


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
    assert r"# \<b\>x\</b\>\|\[a\](b) \# y" in card.splitlines()


def test_a_card_has_the_hubs_front_matter():
    assert ModelCard(loaded("expression-kasm").card).data.license == "mit"
    odd = 'x"\n---\nlicense: mit'
    card = render_card(Manifest(name="x", architecture=odd, summary="", terms=[Terms(licence=odd, text="")]))
    fields = yaml.safe_load(card.split("---\n")[1])
    assert (fields["license"], fields["license_name"]) == ("other", "x-license-mit")


@pytest.mark.parametrize("name", ["manifest.json", "weights.safetensors"])
def test_a_link_may_not_leave_the_folder(folder, tmp_path, name):
    (folder / name).rename(folder / "inside")
    (folder / name).symlink_to("inside")
    assert zoo.load(folder).name == "age-fast"
    (folder / "inside").rename(tmp_path / "outside")
    (folder / "inside").symlink_to(tmp_path / "outside")
    with pytest.raises(zoo.ModelError, match="leaves the model's folder"):
        zoo.load(folder)


def test_a_strangers_folder_runs_no_code_and_writes_nowhere_else(folder, tmp_path):
    trap = f"cos\nmkdir\n(V{tmp_path / 'ran'}\ntR.".encode()  # a pickle
    write(folder / "weights.safetensors", trap)
    files = json.loads((folder / "manifest.json").read_text())["files"] | checksums(
        {"weights.safetensors": trap}
    )
    edit(folder, files=files, name="../../elsewhere")
    with pytest.raises(zoo.ModelError, match="weights are damaged"):
        zoo.load(folder).predict(PORTRAIT)
    with pytest.raises(zoo.ServingError, match="A served name"):
        zoo.load(folder).export(tmp_path / "repo" / "deep")
    with pytest.raises(zoo.ModelError, match="damaged"):
        LayerGraph.read(b'{"side": 8, "output": 1, "steps": [{"kind": "Lambda", "inputs": [0]}]}')
    assert [path.name for path in tmp_path.iterdir()] == ["copy"]


def test_a_published_folder(folder, tmp_path, monkeypatch):
    asked = []

    def download(repo, name, revision):
        """Lays a file out as the hub's cache does."""
        asked.append((repo, name, revision))
        write(tmp_path / "hub" / "blobs" / name, (folder / name).read_bytes())
        (link := tmp_path / "hub" / "snapshots" / "c0ffee" / name).parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(f"../../blobs/{name}")
        return str(link)

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    assert zoo.load("hf://ann/ages@v2").manifest.identity == loaded("age-fast").manifest.identity
    assert asked == [
        ("ann/ages", "manifest.json", "v2"),
        ("ann/ages", "face_check.safetensors", "c0ffee"),
        ("ann/ages", "seen.safetensors", "c0ffee"),
        ("ann/ages", "weights.safetensors", "c0ffee"),
    ]
    with pytest.raises(zoo.ModelError, match="is hf://owner/repo"):
        zoo.load("hf://../ages")
