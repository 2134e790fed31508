"""What every model in the registry must do."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest

import zoo
from tests import tiny
from tests.support import answer, assert_same, loaded, near, write
from training.ship import cards
from zoo import registry
from zoo.inference.batching import collate
from zoo.inference.results import Failure
from zoo.serving.scan import faults, repeated_bytes

every_model = pytest.mark.parametrize("name", registry.MODELS)
KNOWN = {
    file.stem: json.loads(file.read_text()) for file in Path(__file__).with_name("known_answers").iterdir()
}

SESSION = """
import pickle, sys, tensorflow as tf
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


def sample(name):
    return loaded(name).sample()[1]


def in_place_of(good, bad):
    return (good[0], bad) if isinstance(good, tuple) else bad


@every_model
def test_build_gives_a_keras_model(name):
    assert isinstance(zoo.build(name), keras.Model)
    assert isinstance(loaded(name).network, keras.Model)


@every_model
def test_known_answer(name, optimised):
    model = loaded(name)
    got = answer(model.predict([sample(name)])[0])
    ((row, _),) = model.ask("serving_default", [sample(name)])
    got |= {f"{key} {n}": row[key].flat[n] for key in ("template", "points") if key in row for n in range(3)}
    assert {key: got[key] for key in KNOWN[name]} == near(KNOWN[name], 0.01, 0.005)


@every_model
def test_the_card_has_figures_limits_and_terms(name):
    manifest = loaded(name).manifest
    assert manifest.headline.low <= manifest.headline.value <= manifest.headline.high
    assert manifest.limits and manifest.terms and manifest.data and not manifest.personal


@every_model
def test_a_batch_equals_one_by_one_and_bad_input_disturbs_nothing(name, tmp_path):
    model, good = loaded(name), sample(name)
    tiny.DATA[name](tmp_path / "data")
    other = in_place_of(good, model.expand(tmp_path / "data")[1])
    bad = [write(tmp_path / "empty.png", b""), write(tmp_path / "a.txt", "Dear Sir"), tmp_path / "missing"]
    first, *failures, last = model.stream([good, *(in_place_of(good, file) for file in bad), other])
    assert_same(first, model.predict([good])[0])
    assert_same(last, model.predict([other])[0])
    for file, failure in zip(bad, failures, strict=True):
        assert isinstance(failure, Failure) and str(file) in failure.error
    with pytest.raises(zoo.InputError):
        model.predict([in_place_of(good, 3.5)])


@every_model
def test_finetune_save_and_reload(name, tmp_path):
    parent = loaded(name)
    before = parent.predict([sample(name)])[0]
    tiny.DATA[name](tmp_path / "data")
    tuned = parent.finetune(tmp_path / "data", epochs=2)
    again = zoo.load(tuned.save(tmp_path / "tuned"))

    assert again.manifest.parent == parent.manifest.identity
    assert again.manifest.terms == parent.manifest.terms
    assert again.files != parent.files and "not measured" in again.card
    assert_same(again.predict([sample(name)])[0], tuned.predict([sample(name)])[0], 1e-5)
    assert parent.predict([sample(name)])[0] == before
    with pytest.raises(zoo.ModelError, match="never overwritten"):
        tuned.save(tmp_path / "tuned")


@every_model
def test_the_server_agrees_with_local(name, served):
    model, (server, _) = loaded(name), served(name)
    (local,) = model.predict([sample(name)])
    for url in (server.rest_url, server.grpc_url):
        good, bad = model.stream([sample(name), in_place_of(sample(name), np.zeros((40, 20, 3)))], url)
        assert_same(good, local)
        assert good.model == local.model
        assert type(bad) is type(next(model.stream([in_place_of(sample(name), np.zeros((40, 20, 3)))])))


@every_model
def test_the_export_has_only_what_tensorflow_serving_runs_and_each_weight_once(name, served):
    _, folder = served(name)
    assert not list(faults(folder)) and not repeated_bytes(folder)
    assert (folder / "README.md").read_text("utf-8") == loaded(name).card
    assert (folder / "assets.extra" / "tf_serving_warmup_requests").stat().st_size


def test_the_session_loader_agrees_in_a_process_without_zoo(served, optimised, tmp_path):
    requests, wanted = {}, []
    for name in registry.offline_models():
        for key, signature in loaded(name).signatures().items():
            feeds = collate([signature.read(signature.sample())])
            requests.setdefault(str(served(name)[1]), []).append((key, feeds))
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


def test_no_card_is_stale():
    stale = [file for file, text in cards().items() if file.read_text("utf-8") != text]
    assert not stale, "run: python -m training.ship"


def test_the_weights_fit_the_wheel():
    assert sum(file.stat().st_size for file in registry.PRETRAINED.rglob("*")) < 94e6
