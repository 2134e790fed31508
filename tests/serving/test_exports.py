"""What the export of every model in the registry must do."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

from tests.support import assert_same, loaded
from tests.test_contract import every_model, in_place_of, sample
from zoo import registry
from zoo.inference.batching import collate
from zoo.serving.scan import faults, repeated_bytes
from zoo.serving.server import Server

SESSION = """
import gc
gc.disable()
import pickle, sys, tensorflow as tf
gc.freeze()
gc.enable()
answers = []
for folder, requests in pickle.load(sys.stdin.buffer).items():
    with tf.compat.v1.Session(graph=tf.Graph()) as session:
        signatures = tf.compat.v1.saved_model.loader.load(session, ["serve"], folder).signature_def
        for name, feeds in requests:
            fetches = {key: info.name for key, info in signatures[name].outputs.items()}
            answers.append(session.run(fetches, {signatures[name].inputs[k].name: feeds[k] for k in feeds}))
assert "zoo" not in sys.modules
pickle.dump(answers, sys.stdout.buffer)
"""


@pytest.fixture
def server(name, export_of):
    with Server(export_of(name).parents[1], port=0, rest_port=0) as running:
        yield running


@every_model
def test_the_server_agrees_with_local(name, server):
    model = loaded(name)
    (local,) = model.predict([sample(name)])
    for url in (server.rest_url, server.grpc_url):
        good, bad = model.stream([sample(name), in_place_of(sample(name), np.zeros((40, 20, 3)))], url)
        assert_same(good, local)
        assert good.model == local.model
        assert type(bad) is type(next(model.stream([in_place_of(sample(name), np.zeros((40, 20, 3)))])))


@every_model
def test_the_export_has_only_what_tensorflow_serving_runs_and_each_weight_once(name, export_of):
    folder = export_of(name)
    assert not list(faults(folder)) and not repeated_bytes(folder)
    assert (folder / "README.md").read_text("utf-8") == loaded(name).card
    assert (folder / "assets.extra" / "tf_serving_warmup_requests").stat().st_size


def test_the_session_loader_agrees_in_a_process_without_zoo(export_of, optimised, tmp_path):
    requests, wanted = {}, []
    for name in registry.offline_models():
        for key, signature in loaded(name).signatures().items():
            feeds = collate([signature.read(signature.sample())])
            requests.setdefault(str(export_of(name)), []).append((key, feeds))
            wanted.append(loaded(name).run(signature)(feeds))
    process = subprocess.run(
        [sys.executable, "-c", SESSION], input=pickle.dumps(requests), capture_output=True, cwd=tmp_path
    )
    assert process.returncode == 0, process.stderr.decode()
    for got, outputs in zip(pickle.loads(process.stdout), wanted, strict=True):
        for key, value in outputs.items():
            if value.dtype.kind == "f":
                np.testing.assert_allclose(got[key], value, rtol=1e-3, atol=1e-3)
            else:
                np.testing.assert_array_equal(got[key], value)
