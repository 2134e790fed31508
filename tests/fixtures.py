"""The fixtures of all tests, and the settings that make TensorFlow quick to test."""

import copy
import ctypes
import gc
import logging
import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import keras
import psutil
import pytest
import tensorflow as tf
from filelock import FileLock
from tensorflow.core.protobuf.config_pb2 import ConfigProto
from tensorflow.python.eager import context
from tensorflow.python.util import tf_stack

import zoo
from tests import tiny
from tests.serving.doubler import Doubler
from tests.support import loaded
from zoo import registry
from zoo.cli import main
from zoo.serving.config import Editor
from zoo.serving.server import Server

gc.set_threshold(50_000)  # tracing makes many objects, and frees few
tf.debugging.disable_traceback_filtering()
keras.config.disable_traceback_filtering()
_HELD, _FOLDER = pytest.StashKey(), pytest.StashKey()
_STACK = tf_stack.extract_stack()
tf_stack.extract_stack = lambda *_, **__: _STACK  # each traced op would record pytest's deep stack


def _optimise(wanted):
    """Whether Grappler runs, and loops and branches are inlined. In most tests that takes the longest."""
    context.context()._config = ConfigProto(experimental={"disable_functional_ops_lowering": not wanted})
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": not wanted})


_optimise(False)


@pytest.fixture
def optimised():
    """Graphs are optimised, as they are for users."""
    _optimise(True)
    yield
    _optimise(False)


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ZOO_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setattr(os, "fsync", lambda _: None)  # no test cuts the power
        yield


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """Give memory back. Graphs hold their weights in reference cycles, and glibc keeps what is freed.

    What outlives a test is frozen, so that only a rare collection walks the shared models' graphs.
    Each folder of tests has its own models, so the last one's are dropped.
    """
    process, stash = psutil.Process(), item.session.stash
    if stash.get(_FOLDER, None) != item.path.parent:
        stash[_FOLDER], stash[_HELD] = item.path.parent, 0
        loaded.cache_clear()
        context.context().clear_kernel_cache()
    if whole := process.memory_info().rss > stash[_HELD] + 400e6:
        gc.unfreeze()
    if gc.collect() > 1000 or whole:
        getattr(ctypes.CDLL(None), "malloc_trim", int)(0)
    gc.freeze()
    if whole:
        stash[_HELD] = process.memory_info().rss


@pytest.fixture(scope="session")
def made_once(tmp_path_factory):
    """Gives a folder that `make` has filled, in this worker or in another."""
    base = tmp_path_factory.getbasetemp()

    def folder_of(name, make):
        folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / f"shared-{name}"
        with FileLock(folder.with_suffix(".lock")):
            if not folder.with_suffix(".done").exists():
                make(folder)
                folder.with_suffix(".done").touch()
        return folder

    return folder_of


@pytest.fixture(scope="session")
def small_tb(made_once):
    """The folder of a quick stand-in for `tb-fast`."""
    return made_once("small-tb", tiny.screening_model) / "small-tb"


@pytest.fixture(scope="session")
def data():
    """The folder of real data. Without it a test skips, or fails under ZOO_REQUIRE_DATA."""
    if folder := os.environ.get("ZOO_DATA"):
        return Path(folder)
    (pytest.fail if os.environ.get("ZOO_REQUIRE_DATA") else pytest.skip)("ZOO_DATA is not set")


@pytest.fixture(scope="session")
def export_of(made_once):
    """Gives the version folder of a pretrained model's export."""
    return lambda name: made_once(name, lambda repo: loaded(name).export(repo)) / name / "1"


@pytest.fixture(scope="module")
def served(tmp_path_factory, export_of):
    """Adds a model to a running server's repository; gives the server and the version folder."""
    repo = tmp_path_factory.mktemp("repo")
    Doubler().export(repo)
    with Server(repo, port=0, rest_port=0) as server:

        def serve(name, model=None):
            if not (folder := repo / name / "1").exists():
                if model:
                    model.export(repo, name)
                else:
                    shutil.copytree(export_of(name).parent, folder.parent)
                    Editor(repo).register(name, 1, None)
                server.catalogue.refresh()
            return server, folder

        yield serve


@dataclass
class Outcome:
    status: int
    out: str
    err: str


def _load_traced(model, load=zoo.load, **options):
    """A command never changes the network of the model that it loads, so it can share a traced one."""
    if model in registry.offline_models() and all(value is None for value in options.values()):
        return copy.copy(loaded(model))
    return load(model, **options)


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs `zoo ...` in this process."""
    log = logging.getLogger("zoo")
    for field in ("handlers", "propagate"):
        monkeypatch.setattr(log, field, getattr(log, field))

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["zoo", *map(str, words)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop, monkeypatch.context() as patch:
            patch.setattr("zoo.cli.terminal.zoo", SimpleNamespace(load=_load_traced))
            main()
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    return run
