"""What soma-zoo 0.1.0 stored opens whole and answers as it did. See make_format_1.py."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest

import zoo
from tests import tiny
from tests.support import answer, leaves, near, need_large_downloads
from zoo.serving.server import Server
from zoo.store.folder import read_manifest

FOLDERS = ["tuned-tb", "age", "face-gallery", "hybrid", "gait-gallery", "ols-gallery", "shape-gallery"]
ENSEMBLES = ["tb-ensemble", "age-ensemble"]


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """Unpacks the archive into the working folder, and gives each folder's inputs and answers."""
    with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return json.loads(Path("answers.json").read_text())


def assert_answers(model, record, server=None, checksum=None):
    inputs = [tuple(each) if isinstance(each, list) else each for each in record["inputs"]]
    results = model.predict(inputs, server)
    for result, wanted in zip(results, record["results"], strict=True):
        fields = dict(leaves({key: wanted[key] for key in wanted.keys() - {"input", "a", "b", "model"}}))
        got = answer(result)
        assert {key: got[key] for key in fields} == near(fields, 1e-3, 1e-4)
        assert result.model.checksum == (checksum or wanted["model"]["checksum"])
    if "points" in record:
        np.testing.assert_allclose(results[0].points, record["points"], atol=1e-4)


@pytest.mark.parametrize("name", FOLDERS + ENSEMBLES)
def test_a_folder_answers_as_it_did_and_can_be_saved_again(name, stored):
    if name in ENSEMBLES:
        need_large_downloads()
    assert json.loads(Path("folders", name, "manifest.json").read_text())["format_version"] == 1
    model = zoo.load(Path("folders", name))
    assert_answers(model, stored[name])
    again = zoo.load(model.save(Path("again", name)))
    assert (again.manifest, again.files) == (model.manifest, model.files)


def test_an_exported_repository_is_served(stored):
    with Server("repository", port=0, rest_port=0) as server:
        exported = read_manifest(Path("repository/gait-gallery/1/assets.extra")).identity.checksum
        assert_answers(zoo.load("folders/gait-gallery"), stored["gait-gallery"], server.rest_url, exported)


def test_a_gallery_can_be_added_to_in_place(stored, command):
    tiny.walks(Path("new"), people=1, first=9)
    assert command("enroll", "folders/gait-gallery", "new").status == 0
    model = zoo.load("folders/gait-gallery")
    assert len(model.people) == 4
    assert model.predict("inputs/walk.npy")[0].nearest == stored["gait-gallery"]["results"][0]["nearest"]
