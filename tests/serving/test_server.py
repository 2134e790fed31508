"""What the embedded server does beyond the protocols, which tests/conformance covers."""

import json
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import grpc
import numpy as np
import pytest

import zoo
from tests.serving.calls import connect, rest, rpc
from tests.serving.doubler import Doubler
from tests.support import PORTRAIT, loaded, write
from zoo.serving import repository
from zoo.serving.server import Server
from zoo.serving.session import Servable

ONE = {"instances": [[1]]}


@pytest.fixture
def server(tmp_path):
    Doubler().export(tmp_path)
    with Server(tmp_path, port=0, rest_port=0, queue=8, max_request_mb=1) as running:
        yield running


def factor(server, choice=""):
    server.catalogue.refresh()
    return rest(server, f"two{choice}:predict", ONE)[1]["predictions"][0]["y"][0]


def states(server):
    found = rest(server, "two")[1]["model_version_status"]
    return [(state["version"], state["state"], state["status"]["error_code"]) for state in found]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_it_listens_on_loopback_by_default(server):
    assert server.rest_url.startswith("http://127.0.0.1:") and server.grpc_url.startswith("grpc://127.0.0.1:")


def test_versions_are_swapped_with_no_request_lost(server, tmp_path):
    seen, done = set(), threading.Event()

    def client(x):
        while not done.is_set():
            seen.add(rest(server, "two:predict", {"instances": [[x]]})[1]["predictions"][0]["y"][0] / x)
            seen.add(rpc(server, {"name": "two"}, x=np.float32([[x]])).outputs["y"].float_val[0] / x)
            time.sleep(0.02)

    with ThreadPoolExecutor(4) as pool:
        clients = pool.map(client, [1, 10, 100, 1000])
        try:
            for times in (3, 4):
                Doubler(times).export(tmp_path)
                wait_until(lambda times=times: times in seen)
        finally:
            done.set()
        list(clients)
    assert seen == {2, 3, 4}
    assert states(server) == [("3", "AVAILABLE", "OK"), ("2", "END", "OK"), ("1", "END", "OK")]


def test_a_broken_version_replaces_nothing_even_after_a_restart(server, tmp_path):
    write(tmp_path / "two" / "2" / "saved_model.pb", b"junk")
    assert factor(server) == 2 and states(server) == [("2", "END", "UNKNOWN"), ("1", "AVAILABLE", "OK")]
    with Server(tmp_path, port=0, rest_port=0) as restarted:
        assert factor(restarted) == 2
    Doubler(5).export(tmp_path)
    assert factor(server) == 5
    shutil.rmtree(tmp_path / "two" / "3")
    assert factor(server) == 2


@pytest.mark.parametrize("text", ["", "model_config_list {"])
def test_a_half_saved_config_changes_nothing(server, tmp_path, text):
    write(tmp_path / "models.config", text)
    with pytest.raises(zoo.ServingError, match="Mend or delete"):
        server.catalogue.refresh()
    assert rest(server, "two:predict", ONE)[0] == 200


def test_only_promotion_and_rollback_move_a_label(server, tmp_path, command):
    assert command("promote", "two", "--repo", tmp_path).status == 0
    Doubler(3).export(tmp_path)
    assert (factor(server), factor(server, "/labels/stable")) == (3, 2)
    command("promote", "two", 2, "--repo", tmp_path)
    assert factor(server, "/labels/stable") == 3
    assert "is version 1" in command("rollback", "two", "--repo", tmp_path).out
    assert factor(server, "/labels/stable") == 2

    write(tmp_path / "two" / "3" / "saved_model.pb", b"junk")
    for words, message in [
        (("rollback", "two"), "no earlier version"),
        (("promote", "two"), "cannot be loaded"),
        (("promote", "two", 9), "no version 9"),
        (("promote", "three"), "no model 'three'"),
        (("promote", "two", "--label", 'a" b'), "only letters"),
    ]:
        assert message in command(*words, "--repo", tmp_path).err
    (entry,) = repository.read_config(tmp_path).model_config_list.config
    assert dict(entry.version_labels) == {"stable": 1} and entry.model_version_policy.HasField("all")


def test_a_label_written_by_hand_keeps_its_version(server, tmp_path):
    label = "version_labels { key: 'stable' value: %d }"
    config = "model_config_list { config { name: 'two' base_path: '/m/two' " + label + " } }"
    write(tmp_path / "models.config", config % 1)
    Doubler(3).export(tmp_path)
    assert factor(server, "/labels/stable") == 2
    assert repository.read_config(tmp_path).model_config_list.config[0].model_version_policy.HasField("all")
    write(tmp_path / "two" / "3" / "saved_model.pb", b"junk")
    write(tmp_path / "models.config", config % 3)
    assert factor(server, "/labels/stable") == 2


def test_an_oversized_request_is_refused(server):
    assert rest(server, "two:predict", "", {"Content-Length": str(2**20 + 1)})[0] == 413  # no body is sent
    assert rest(server, "two:predict", iter([b" " * 2**19] * 3))[0] == 413
    assert (
        rpc(server, {"name": "two"}, x=np.ones((2**19, 1), np.float32)) == grpc.StatusCode.RESOURCE_EXHAUSTED
    )
    assert "at most 4,096 rows" in rest(server, "two:predict", {"instances": [[1]] * 5000})[1]["error"]


def test_a_full_queue_sheds_load_and_still_answers_probes(server, monkeypatch):
    release, run = threading.Event(), Servable.run
    monkeypatch.setattr(Servable, "run", lambda *args: release.wait(60) and run(*args))
    with ThreadPoolExecutor(12) as pool:
        calls = [pool.submit(rest, server, "two:predict", ONE) for _ in range(12)]
        try:
            wait_until(lambda: sum(call.done() for call in calls) == 4)
            assert rpc(server, {"name": "two"}, x=np.float32([[1]])) == grpc.StatusCode.UNAVAILABLE
            assert rest(server, "two")[0] == 200
        finally:
            release.set()
    assert sorted(call.result()[0] for call in calls) == [200] * 8 + [503] * 4
    assert factor(server) == 2


def test_an_unforeseen_failure_logs_no_content(server, monkeypatch, caplog):
    monkeypatch.setattr(Servable, "run", lambda _, feeds, name: int(f"secret {feeds}"))
    assert rest(server, "two:predict", ONE) == (500, {"error": "The model failed: ValueError"})
    assert rpc(server, {"name": "two"}, x=np.float32([[1]])) == grpc.StatusCode.INTERNAL
    assert "ValueError" in caplog.text and "secret" not in caplog.text


def test_the_command_drains_on_sigterm_and_logs_no_content(tmp_path):
    Doubler().export(tmp_path)
    words = [sys.executable, "-m", "zoo", "serve", "--repo", tmp_path, "--port", "0", "--rest-port", "0"]
    with subprocess.Popen(words, stderr=subprocess.STDOUT, stdout=subprocess.PIPE, text=True) as process:
        try:
            ready = next(line for line in process.stdout if line.startswith("Ready"))
            server = SimpleNamespace(
                **{
                    f"{k}_url": re.search(rf"{s}://[\d.]+:\d+", ready)[0]
                    for k, s in (("rest", "http"), ("grpc", "grpc"))
                }
            )
            body = json.dumps(ONE).encode()
            with closing(connect(server)) as slow:
                slow.request("POST", "/v1/models/two:predict", body[:5], {"Content-Length": str(len(body))})
                assert rest(server, "secret:predict", {"instances": ["secret"]})[0] == 404
                assert rest(server, "two:predict", {"instances": ["secret"]})[0] == 400
                assert rpc(server, {"name": "two"}, x=[b"secret"]) == grpc.StatusCode.INVALID_ARGUMENT
                process.send_signal(signal.SIGTERM)

                def closed():
                    with socket.socket() as probe:
                        return probe.connect_ex((slow.host, slow.port)) != 0

                wait_until(closed)
                slow.send(body[5:])
                assert json.load(slow.getresponse())["predictions"][0]["y"] == [2]
            assert "secret" not in process.stdout.read() and process.wait(60) == 0
        finally:
            process.kill()


def test_the_client_takes_a_label_and_names_what_is_wrong(served):
    model, (server, _) = loaded("age-fast"), served("age-fast")
    served("lung-segmenter")
    for url in (server.rest_url, server.grpc_url):
        assert model.predict(PORTRAIT, url, "age-fast/versions/1")[0].faces
        with pytest.raises(zoo.ZooError, match="Unrecognized servable version label"):
            model.predict(PORTRAIT, url, "age-fast/labels/nothing")
    with pytest.raises(zoo.ServingError, match="not an export of age-fast"):
        model.predict(PORTRAIT, server.rest_url, "lung-segmenter")
    with pytest.raises(zoo.ServingError, match="404"):
        model.predict(PORTRAIT, server.rest_url, "nobody")
    with pytest.raises(zoo.ServingError, match=r"REST port|No answer"):
        model.predict(PORTRAIT, server.grpc_url.replace("grpc", "http"))


def test_a_port_in_use(server, tmp_path):
    port = int(server.rest_url.rpartition(":")[2])
    with (
        pytest.raises(zoo.ServingError, match="Choose another --rest-port"),
        Server(tmp_path, port=0, rest_port=port),
    ):
        pass


def test_the_official_server_runs_when_asked_for(tmp_path, command, monkeypatch):
    Doubler().export(repo := tmp_path / "my models")
    words = ("serve", "--repo", repo, "--tensorflow-serving")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "not on the PATH" in command(*words).err
    write(program := tmp_path / "tensorflow_model_server", "").chmod(0o755)
    assert "Add --host 0.0.0.0" in command(*words).err
    monkeypatch.setattr("os.execv", lambda _, argv: sys.exit(print(json.dumps(argv))))
    argv = json.loads(command(*words, "--host", "0.0.0.0", "--port", 9000).out)
    assert argv[:4] == [
        str(program),
        "--port=9000",
        "--rest_api_port=8501",
        f"--model_config_file={repo}/models.config",
    ]
