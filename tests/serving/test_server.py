"""What the embedded server does beyond the protocols, which tests/conformance covers."""

import gzip
import json
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import grpc
import numpy as np
import pytest
import tensorflow as tf
from tensorflow_serving.apis.model_pb2 import ModelSpec

import zoo
from tests.serving.calls import connect, fetch, rest, rpc
from tests.serving.doubler import Doubler
from tests.serving.test_config import STABLE, by_hand
from tests.support import PORTRAIT, loaded, write
from zoo.serving import repository
from zoo.serving.catalogue import Catalogue
from zoo.serving.server import Server
from zoo.serving.session import Servable

ONE = {"instances": [[1]]}


@pytest.fixture
def server(tmp_path, add):
    add()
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


def test_a_replaced_version_leaves_memory(tmp_path, add):
    add()
    (catalogue := Catalogue(tmp_path)).refresh()
    graph = weakref.ref(catalogue.find(ModelSpec(name="two"))[1]._session.graph)
    Doubler(3).export(tmp_path)
    assert graph() is not None
    catalogue.refresh()
    assert graph() is None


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


def test_only_promotion_and_rollback_move_a_label(server, tmp_path, command, add):
    assert command("promote", "two", "--repo", tmp_path).status == 0
    add(3)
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
    assert dict(entry.version_labels) == {"stable": 1} and entry.model_version_policy.specific.versions == [
        1,
        2,
    ]


def test_a_label_moves_only_to_a_loaded_version_or_nothing_changes(server, tmp_path, add):
    policy = " model_version_policy { specific { versions: %s } }"
    by_hand(tmp_path, ("two", "/m/two", STABLE % 1 + policy % [1]))
    assert factor(server, "/labels/stable") == 2
    shutil.copytree(tmp_path / "two", tmp_path / "new")
    Doubler(3).export(tmp_path / "elsewhere").rename(tmp_path / "two" / "2")
    by_hand(tmp_path, ("two", "/m/two", STABLE % 2 + policy % [1, 2]), ("new", "/m/new", ""))
    for _ in range(2):
        with pytest.raises(zoo.ServingError, match="version 2, which is not loaded"):
            server.catalogue.refresh()
    assert states(server) == [("1", "AVAILABLE", "OK")] and rest(server, "new")[0] == 404
    by_hand(tmp_path, ("two", "/m/two", STABLE % 1 + policy % [2]))
    assert factor(server) == 3 and rest(server, "two/labels/stable:predict", ONE)[0] == 404


@pytest.mark.parametrize(
    "entries",
    [
        [("two", "/m/two", "")] * 2,
        [("two", "m/two", "")],
        [("two", "/m/two", "model_type: TENSORFLOW")],
        [("two", "/m/two", ""), ("gone", "/m/gone", "")],
    ],
)
def test_a_config_that_the_real_server_rejects_stops_the_start(tmp_path, add, entries):
    add()
    by_hand(tmp_path, *entries)
    with pytest.raises(zoo.ServingError, match="would not take"), Server(tmp_path, port=0, rest_port=0):
        pass


def test_a_model_is_served_until_it_leaves_the_config(server, tmp_path, add):
    (tmp_path / "two").rename(tmp_path / "moved")
    assert factor(server) == 2
    add(name="other")
    server.catalogue.refresh()
    assert rest(server, "two:predict", ONE)[0] == 404 and states(server) == [("1", "END", "OK")]


def test_commands_wait_for_a_named_server(server, tmp_path, add, command, monkeypatch):
    def run(*words):
        return command(*words, "--repo", tmp_path, "--server", server.grpc_url)

    assert run("promote", "two").status == 0
    add(3), add(4), add(4)
    assert run("promote", "two", 2).status == 0  # a version that was not loaded
    assert rest(server, "two/labels/stable:predict", ONE)[1]["predictions"][0]["y"] == [3]
    assert run("rollback", "two").status == run("prune", "two", "--keep", 1).status == 0
    assert repository.versions(tmp_path / "two") == [1, 4] and run("check").status == 0

    monkeypatch.setattr("zoo.serving.remote.LOAD_SECONDS", 0)
    monkeypatch.setattr("zoo.serving.remote._Grpc._metadata_version", lambda *_: 1)
    before = (tmp_path / "models.config").read_text()
    assert "does not serve version 4" in run("promote", "two").err
    assert (tmp_path / "models.config").read_text() == before


def test_a_signature_with_no_inputs_is_refused(server, tmp_path):
    constant = tf.function(lambda: {"y": tf.ones([1])}).get_concrete_function()
    tf.saved_model.save(tf.Module(), str(tmp_path / "stage"), signatures=constant)
    (tmp_path / "stage").rename(tmp_path / "two" / "2")
    server.catalogue.refresh()
    assert [rest(server, "two:predict", body)[0] for body in (ONE, {"inputs": {}})] == [400, 400]


def test_metrics_keep_no_name_that_a_client_made_up(server):
    rest(server, "two:predict", ONE), rest(server, "two:predict", "{"), rest(server, "secret:predict", ONE)
    rpc(server, {"name": "two"}, x=np.float32([[1]]))
    page = fetch(server, "/monitoring/prometheus/metrics")[1].decode()
    assert sorted(re.findall(r"^:tensorflow:serving:request_count(.*)", page, re.MULTILINE)) == [
        '{model_name="",status="NOT_FOUND"} 1.0',
        '{model_name="two",status="INVALID_ARGUMENT"} 1.0',
        '{model_name="two",status="OK"} 2.0',
    ]
    assert 'runtime_latency_count{API="Predict",model_name="two",runtime="TF1"} 2.0' in page


def test_an_oversized_request_is_refused(server):
    assert rest(server, "two:predict", "", {"Content-Length": str(2**20 + 1)})[0] == 413  # no body is sent
    assert rest(server, "two:predict", iter([b" " * 2**19] * 3))[0] == 413
    assert (
        rpc(server, {"name": "two"}, x=np.ones((2**19, 1), np.float32)) == grpc.StatusCode.RESOURCE_EXHAUSTED
    )
    zipped, headers = gzip.compress(b" " * 2**21), {"Content-Encoding": "gzip"}
    assert [rest(server, "two:predict", body, headers)[0] for body in (zipped, zipped[:99])] == [413, 400]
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
    by_hand(repo, ("two", repo / "two", STABLE % 9))
    assert "reject or stall" in command(*words, "--host", "0.0.0.0").err
