"""The files in export/. No container is started."""

import json
import re
import runpy
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
import tensorflow as tf
import yaml
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format, wrappers_pb2
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

from tests.serving.doubler import Doubler
from tests.support import PORTRAIT, write
from zoo import registry
from zoo.serving.labels import promote
from zoo.serving.official import FLAGS
from zoo.serving.server import Server

ROOT = Path(__file__).parents[2]
EXPORT = ROOT / "export"
COMPOSE = yaml.safe_load((EXPORT / "compose.yaml").read_text())["services"]

# The tensorflow-serving-api package lacks monitoring_config.proto and session_bundle_config.proto,
# so these are their messages' fields, in their order.
INT = ".google.protobuf.Int64Value"
MESSAGES = {
    "PrometheusConfig": {"enable": "bool", "path": "string"},
    "MonitoringConfig": {"prometheus_config": ".PrometheusConfig"},
    "BatchingParameters": {
        **dict.fromkeys(
            ("max_batch_size", "batch_timeout_micros", "max_enqueued_batches", "num_batch_threads"), INT
        ),
        "thread_pool_name": ".google.protobuf.StringValue",
        "allowed_batch_sizes": "int64",
        "pad_variable_length_inputs": "bool",
    },
}


def parsed(file, message):
    proto = descriptor_pb2.FileDescriptorProto(
        name="configs.proto", dependency=[wrappers_pb2.DESCRIPTOR.name]
    )
    for name, fields in MESSAGES.items():
        described = proto.message_type.add(name=name)
        for number, (field, kind) in enumerate(fields.items(), 1):
            typed = {"type_name": kind} if kind.startswith(".") else {"type": f"TYPE_{kind.upper()}"}
            described.field.add(name=field, number=number, label="LABEL_OPTIONAL", **typed)
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(wrappers_pb2.DESCRIPTOR.serialized_pb)
    pool.Add(proto)
    return text_format.Parse(
        file.read_text(), message_factory.GetMessageClass(pool.FindMessageTypeByName(message))()
    )


def test_the_image_has_our_tensorflow_version():
    texts = [(EXPORT / name).read_text() for name in ("Dockerfile", "compose.yaml")]
    minors = {re.search(r"tensorflow/serving:(\d+\.\d+)\.\d", text)[1] for text in texts}
    assert minors == {
        version(package).rpartition(".")[0] for package in ("tensorflow", "tensorflow-serving-api")
    }


def test_compose_publishes_on_localhost_and_mounts_files_that_exist():
    for service in COMPOSE.values():
        assert all(port.startswith("127.0.0.1:") for port in service["ports"])
        mounts = dict(volume.split(":")[1::-1] for volume in service["volumes"])
        assert all((EXPORT / source).exists() for source in mounts.values() if source != "./models")
        assert set(re.findall(r"/config/\S+", " ".join(service.get("command", [])))) <= mounts.keys()


def test_batching_never_pads_and_is_off_for_images():
    batching = parsed(EXPORT / "batching.config", "BatchingParameters")
    assert batching.max_batch_size.value >= 16 and not batching.pad_variable_length_inputs
    assert "enable_batching" not in str(COMPOSE["serving"]) + (EXPORT / "Dockerfile").read_text()
    assert "--model_config_file=/models/batched.config" in COMPOSE["batched"]["command"]


def test_prometheus_scrapes_what_the_server_exposes():
    exposed = parsed(EXPORT / "monitoring.config", "MonitoringConfig").prometheus_config
    (job,) = yaml.safe_load((EXPORT / "prometheus.yml").read_text())["scrape_configs"]
    assert exposed.enable and job["metrics_path"] == exposed.path
    assert job["static_configs"] == [{"targets": ["serving:8501"]}]


def test_the_kubernetes_objects_fit_together():
    objects = {each["kind"]: each for each in yaml.safe_load_all((EXPORT / "kubernetes.yaml").read_text())}
    deployment, scaler = objects["Deployment"], objects["HorizontalPodAutoscaler"]["spec"]
    pod = deployment["spec"]["template"]
    (container,) = pod["spec"]["containers"]
    assert objects["Service"]["spec"]["selector"] == pod["metadata"]["labels"]
    assert scaler["scaleTargetRef"]["name"] == deployment["metadata"]["name"]
    assert (
        2 <= deployment["spec"]["replicas"] == scaler["minReplicas"]
        and container["resources"]["requests"]["cpu"]
    )
    assert "livenessProbe" in container
    for probe in ("startupProbe", "readinessProbe"):
        assert container[probe]["exec"]["command"] == ["bash", "/config/ready.sh"]
    assert re.search(r"COPY .*ready.sh /config/", (EXPORT / "Dockerfile").read_text())


def test_every_server_has_the_flags_that_our_commands_count_on():
    for name in ("serving", "batched"):
        assert set(FLAGS) <= set(COMPOSE[name]["command"])
    built_in = [flag for flag in FLAGS if "poll" not in flag]  # an image's config never changes
    assert all(flag in (EXPORT / "Dockerfile").read_text() for flag in built_in)


@pytest.mark.skipif(not shutil.which("bash"), reason="bash is not installed")
def test_ready_means_that_every_label_answers(tmp_path, add):
    add(name="first")
    promote(tmp_path, "two", add())
    add()
    shutil.copy(tmp_path / "models.config", config := tmp_path / "probed.config")
    with Server(tmp_path, port=0, rest_port=0) as server:
        words = ["bash", EXPORT / "ready.sh", config, server.rest_url.rpartition(":")[2]]
        assert subprocess.run(words).returncode == 0
        shutil.rmtree(tmp_path / "two" / "1")
        server.catalogue.refresh()
        by_hand = "# name: 'x' {\nmodel_config_list{config{version_labels{key:'stable' value:1} name:'two'}}"
        for text in (config.read_text(), by_hand):
            write(config, text)
            done = subprocess.run(words, capture_output=True, text=True)
            assert (done.returncode, done.stderr) == (1, "two/labels/stable does not answer (404).\n")
    assert subprocess.run(words, capture_output=True).returncode == 1


def stand_in(name):
    model = Doubler()
    model.revise(name=name)
    if name == "image":
        model.inputs = {"x": tf.TensorSpec([None], tf.string, "x")}
        model.graph = lambda x: Doubler.graph(model, tf.strings.to_number(x)[:, None])
        model.read = lambda _: {"x": b"1"}
    return model


def test_export_all(tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "offline_models", lambda: ["image", "walk"])
    monkeypatch.setattr("zoo.load", stand_in)
    runpy.run_path(str(EXPORT / "export_all.py"))["main"]([str(tmp_path), "--offline"])
    paths = {
        file: [
            c.base_path
            for c in text_format.Parse(
                (tmp_path / file).read_text(), ModelServerConfig()
            ).model_config_list.config
        ]
        for file in ("models.config", "batched.config")
    }
    assert paths == {
        "models.config": ["/models/image", "/models/walk"],
        "batched.config": ["/models/walk"],
    }


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_the_curl_client(served, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    photo = write(tmp_path / "-a 'photo'.jpg", PORTRAIT.read_bytes())
    text = subprocess.check_output(
        ["sh", EXPORT / "clients/predict.sh", "age-fast", photo, served("age-fast")[0].rest_url]
    )
    assert json.loads(text)["predictions"][0]["num_faces"] == 1


def test_the_grpc_client(served, monkeypatch, capsys):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    script, address = (
        EXPORT / "clients/predict_grpc.py",
        served("age-fast")[0].grpc_url.removeprefix("grpc://"),
    )
    monkeypatch.setattr(sys, "argv", [str(script), "age-fast", str(PORTRAIT), "--server", address])
    runpy.run_path(str(script), run_name="__main__")
    assert json.loads(capsys.readouterr().out)["num_faces"] == 1 and "zoo" not in script.read_text()
