"""Training on two devices, and in two real worker processes on loopback."""

import json
import os
import socket
import subprocess
import sys
from contextlib import ExitStack

import numpy as np
import pytest

import zoo
from tests.core import replicas
from tests.support import face, loaded, write
from zoo.learning import distribute, speed


def on_two_workers(*commands):
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        cluster = {"worker": [f"127.0.0.1:{each.getsockname()[1]}" for each in (a, b)]}
    with ExitStack() as stack:
        processes = []
        for index, words in enumerate(commands):
            config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
            env = {**os.environ, "TF_CONFIG": config, "no_proxy": "127.0.0.1"}
            process = subprocess.Popen([sys.executable, *words], env=env, stdout=subprocess.PIPE, text=True)
            stack.callback(process.kill)
            processes.append(process)
        outputs = [process.communicate(timeout=400)[0] for process in processes]
    assert [process.returncode for process in processes] == [0, 0]
    return outputs


@pytest.fixture
def alone(tmp_path, monkeypatch):
    monkeypatch.setattr(speed, "has_fast_bfloat16", lambda: False)
    return np.concatenate(replicas.train(tmp_path / "alone.npz"))


def test_two_devices_reach_the_result_of_one(alone, tmp_path):
    text = subprocess.check_output([sys.executable, "-P", replicas.__file__, tmp_path / "two.npz"])
    np.testing.assert_allclose(np.concatenate(json.loads(text)), alone, atol=1e-3)


def test_two_workers_reach_the_result_of_one_and_resume_from_the_chief(alone, tmp_path):
    for text in on_two_workers(*(["-P", replicas.__file__, tmp_path / f"{n}.npz"] for n in range(2))):
        np.testing.assert_allclose(np.concatenate(json.loads(text)), alone, atol=1e-3)
    assert not (tmp_path / "1.npz").exists()


def test_the_command_on_two_workers(tmp_path):
    for seed in range(32):
        write(tmp_path / "data" / "0-10" / f"{seed}.png", face(seed + 1, 64))
    words = [
        "-m",
        "zoo",
        "finetune",
        "age-fast",
        tmp_path / "data",
        "--epochs",
        "3",
        "--out",
        tmp_path / "two",
    ]
    first, second = on_two_workers(words, words)
    assert "Saved to" in first and "The first worker saves" in second

    parent = loaded("age-fast")
    models = (parent.finetune(tmp_path / "data", epochs=3), zoo.load(tmp_path / "two"))
    one, two = (
        (m.network.get_layer("head").kernel - parent.network.get_layer("head").kernel).numpy() for m in models
    )
    assert np.linalg.norm(two - one) < 0.3 * np.linalg.norm(one)


@pytest.mark.parametrize("name", ["age-fast", "tb-fast", "lung-segmenter", "face-embed", "face-hybrid"])
def test_an_image_network_can_be_copied_to_replicas(name):
    strategy = distribute.Strategy(distribute.current_strategy().native)
    strategy.size = 2
    network = loaded(name).network
    pixels = np.random.default_rng(0).uniform(
        0, 255, [side or 2 ** (5 if n else 1) for n, side in enumerate(network.input.shape)]
    )
    np.testing.assert_allclose(strategy.replicate(network)(pixels), network(pixels), atol=1e-4)


@pytest.mark.parametrize(
    "config", ["{", '{"cluster": {"worker": ["a:1", "b:1"]}}', '{"cluster": {"ps": ["a:1"]}}']
)
def test_a_wrong_tf_config(config, monkeypatch):
    monkeypatch.setenv("TF_CONFIG", config)
    with pytest.raises(zoo.ZooError, match="TF_CONFIG must be"):
        distribute.current_strategy.__wrapped__()
