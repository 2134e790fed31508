"""Kills, races, a full disk and no network: nothing stored is lost, and nothing half-written is loaded."""

import resource
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager

import huggingface_hub
import numpy as np
import pytest

import zoo
from tests import tiny
from tests.core import killed
from tests.support import PORTRAIT, loaded, write
from zoo.serving import repository
from zoo.serving.catalogue import Catalogue
from zoo.serving.session import open_version
from zoo.store.folder import read_folder
from zoo.vision.checkpoints import RESNET18

_watchers = []
sys.addaudithook(lambda event, arguments: _watchers and _watchers[0](event, arguments))


@contextmanager
def moments(folder, copies):
    """Copies of `folder` from before each change to it: what a kill at that moment would leave."""
    taken = []

    def copy(event, arguments):
        if killed.changes(event, arguments, folder):
            taken.append(shutil.copytree(folder, copies / str(len(taken))))

    _watchers.append(copy)
    try:
        yield taken
    finally:
        _watchers.clear()


def kill_at_random(changes, seed, folder, *words):
    """Really kill the command, at one of its first `changes` changes."""
    number = np.random.default_rng(seed).integers(changes // 3, changes) + 1
    process = subprocess.run(
        [sys.executable, "-P", killed.__file__, str(number), folder, *words], capture_output=True
    )
    assert process.returncode == -signal.SIGKILL, process.stderr.decode()


@contextmanager
def full_disk():
    """No file can grow past 100 kB."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def leftovers(folder):
    return list(folder.rglob(".partial-*"))


@pytest.fixture
def gallery(tmp_path):
    tiny.walks(tmp_path / "first", people=2, each=2)
    tiny.walks(tmp_path / "more", people=1, each=2, first=3)
    return loaded("gait-embed").enroll(tmp_path / "first").save(tmp_path / "kept" / "staff")


def test_a_killed_export(tmp_path):
    repo, model = tmp_path / "repo", loaded("gait-embed")
    model.export(repo)
    with moments(repo, tmp_path / "moments") as states:
        model.export(repo)
    kill_at_random(len(states), 0, repo, "export", "gait-embed", "--repo", repo)
    whole = {file.name for file in (repo / "gait-embed" / "1").rglob("*")}
    for state in (*states, repo):
        assert [entry.name for entry in repository.served_models(state)] == ["gait-embed"]
        versions = repository.version_folders(state / "gait-embed")
        assert 1 in versions and all({f.name for f in v.rglob("*")} == whole for v in versions.values())
    open_version(model.export(repo))
    assert not leftovers(repo / "gait-embed")


def test_a_killed_enrolment(gallery, tmp_path, command):
    words, before = ("enroll", gallery, tmp_path / "more", "--remove", "walker 1"), tmp_path / "before"
    shutil.copytree(gallery, before)
    with moments(gallery, tmp_path / "moments") as states:
        assert command(*words).status == 0
    people = {tuple(zoo.load(state).gallery.names) for state in states}
    assert people == {("walker 1", "walker 2"), ("walker 2", "walker 3")}

    kill_at_random(len(states), 1, before, "enroll", before, *words[2:])
    assert tuple(zoo.load(before).gallery.names) in people
    assert command("enroll", before, "--remove", "walker 2").status == 0
    assert {file.name for file in before.iterdir()} == {"manifest.json", "README.md", *read_folder(before)[1]}


def test_a_killed_finetune(tmp_path, command, monkeypatch):
    (kept := tmp_path / "kept").mkdir()
    monkeypatch.setenv("ZOO_CACHE", str(kept / "cache"))
    tiny.ages(tmp_path / "data")
    words = ("finetune", "age-fast", tmp_path / "data", "--epochs", "2", "--out")
    with moments(kept, tmp_path / "moments") as states:
        assert command(*words, kept / "whole").status == 0
    assert all(read_folder(state / "whole") for state in states if (state / "whole").exists())

    kill_at_random(len(states) - 4, 2, kept, *words, kept / "broken")
    assert not (kept / "broken").exists()
    assert command(*words, kept / "broken").status == 0
    for a, b in zip(
        *(zoo.load(kept / name).network.get_weights() for name in ("whole", "broken")), strict=True
    ):
        np.testing.assert_allclose(a, b, atol=1e-4)
    assert not leftovers(kept)


def test_two_exports_at_once(tmp_path):
    words = [sys.executable, "-m", "zoo", "export", "gait-embed", "--repo", tmp_path]
    processes = [subprocess.Popen(words, stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]
    assert repository.versions(tmp_path / "gait-embed") == [1, 2]
    (catalogue := Catalogue(tmp_path)).refresh()
    assert catalogue.names == [entry.name for entry in repository.served_models(tmp_path)] == ["gait-embed"]


def test_a_full_disk(gallery, tmp_path, command):
    loaded("gait-embed").export(repo := gallery.parent / "repo")
    tiny.ages(tmp_path / "ages")
    before = {file: file.read_bytes() for file in gallery.parent.rglob("*") if file.is_file()}
    for words in (
        ("export", "gait-embed", "--repo", repo),
        ("enroll", gallery, tmp_path / "more", "--out", gallery.parent / "new"),
        ("finetune", "age-fast", tmp_path / "ages", "--out", gallery.parent / "new"),
    ):
        with full_disk():
            outcome = command(*words)
        assert outcome.status == 1 and "room" in outcome.err
    assert {file: file.read_bytes() for file in gallery.parent.rglob("*") if file.is_file()} == before


def test_a_damaged_download(tmp_path, monkeypatch):
    monkeypatch.setattr(
        huggingface_hub, "hf_hub_download", lambda *_, **__: write(tmp_path / "blob", b"half")
    )
    with pytest.raises(zoo.ModelError, match=r"blob is damaged.*Delete it"):
        RESNET18.fetch()


def test_no_network(tmp_path, monkeypatch, command):
    def unreachable(*_):
        raise OSError("Network is unreachable")

    monkeypatch.setattr(socket.socket, "connect", unreachable)
    monkeypatch.setattr(socket, "getaddrinfo", unreachable)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("time.sleep", lambda _: None)  # between the hub client's tries
    assert command("predict", "age-fast", PORTRAIT).status == 0
    assert "Check the network, or set ZOO_BACKBONES" in command("predict", "age-ensemble", PORTRAIT).err
    assert "Check the name and the network" in command("info", "hf://someone/something").err
