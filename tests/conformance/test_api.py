"""What any server of the zoo's exports must do. It asks only for what TensorFlow Serving does.

With ZOO_REST_URL and ZOO_GRPC_URL set it tests that server, which must serve age-fast (with the label
stable), face-hybrid and gait-embed, with metrics on. Otherwise it tests the embedded one.
"""

import base64
import gzip
import json
import os
import re
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import grpc
import numpy as np
import pytest
from tensorflow_serving.apis import (
    get_model_metadata_pb2,
    get_model_status_pb2,
    model_service_pb2_grpc,
    prediction_service_pb2_grpc,
)

from tests.serving.calls import channel, fetch, rest, rpc
from tests.support import PORTRAIT, assert_same, encoded, face, loaded
from zoo.serving.labels import promote
from zoo.tasks.gait.skeletons.simulate import simulated_walk

JPEG = PORTRAIT.read_bytes()
PHOTO = {"b64": base64.b64encode(JPEG).decode()}
AGE = {"name": "age-fast"}
Code = grpc.StatusCode


@pytest.fixture(scope="module")
def server(request):
    if "ZOO_REST_URL" in os.environ or "ZOO_GRPC_URL" in os.environ:
        return SimpleNamespace(rest_url=os.environ["ZOO_REST_URL"], grpc_url=os.environ["ZOO_GRPC_URL"])
    for name in ("face-hybrid", "gait-embed", "age-fast"):
        embedded, folder = request.getfixturevalue("served")(name)
    promote(folder.parents[1], "age-fast")
    embedded.catalogue.refresh()
    return embedded


@pytest.fixture(scope="module")
def version(server):
    states = rest(server, "age-fast")[1]["model_version_status"]
    return max(int(state["version"]) for state in states if state["state"] == "AVAILABLE")


def test_rows_and_a_refused_row(server):
    code, body = rest(server, "age-fast:predict", {"instances": [PHOTO, {"b64": ""}]})
    good, bad = body["predictions"]
    assert (code, good["status"], good["num_faces"], len(good["boxes"][0])) == (200, "ok", 1, 4)
    assert (bad["status"], bad["num_faces"]) == ("the file is empty", 0)


@pytest.mark.parametrize("inputs", [[PHOTO], {"image_bytes": [PHOTO]}, [{"b64": PHOTO["b64"].rstrip("=")}]])
def test_columns(server, inputs):
    assert rest(server, "age-fast:predict", {"inputs": inputs})[1]["outputs"]["num_faces"] == [1]


def test_several_inputs_by_name(server):
    rows = [{"a_bytes": PHOTO, "b_bytes": PHOTO}, {"a_bytes": {"b64": ""}, "b_bytes": PHOTO}]
    good, bad = rest(server, "face-hybrid:predict", {"signature_name": "verify", "instances": rows})[1][
        "predictions"
    ]
    assert (good["same"], bad["same"], bad["status"]) == (True, False, "a: the file is empty")
    assert rest(server, "face-hybrid:predict", {"instances": [PHOTO]})[0] == 400


def test_numbers_may_be_whole_or_nan(server):
    walk = np.rint(simulated_walk(1, 0) * 1000).astype(int).tolist()
    walk[3][5] = [float("nan")] * 3
    (row,) = rest(server, "gait-embed:predict", {"instances": [walk]})[1]["predictions"]
    assert row["status"] == "ok" and row["num_cycles"] > 0


def test_versions_and_labels(server, version):
    for choice in (f"versions/{version}", "labels/stable"):
        assert rest(server, f"age-fast/{choice}:predict", {"instances": [PHOTO]})[0] == 200
    assert rpc(server, AGE, image_bytes=[JPEG]).model_spec.version.value == version
    assert rpc(server, {**AGE, "version_label": "stable"}, image_bytes=[JPEG]).model_spec.version.value > 0


def test_status(server, version):
    status = {"error_code": "OK", "error_message": ""}
    wanted = {"model_version_status": [{"version": str(version), "state": "AVAILABLE", "status": status}]}
    assert rest(server, f"age-fast/versions/{version}") == (200, wanted)
    request = get_model_status_pb2.GetModelStatusRequest(model_spec={**AGE, "version": {"value": version}})
    with channel(server) as way:
        (state,) = model_service_pb2_grpc.ModelServiceStub(way).GetModelStatus(request).model_version_status
    assert (state.version, state.state) == (version, state.AVAILABLE)


def test_status_ignores_a_label_and_metadata_follows_it(server):
    for label in ("stable", "nothing"):
        assert rest(server, f"age-fast/labels/{label}") == rest(server, "age-fast")
    code, body = rest(server, "age-fast/labels/stable/metadata")
    assert code == 200 and int(body["model_spec"]["version"]) > 0


def test_a_gzip_body(server):
    body = gzip.compress(json.dumps({"instances": [PHOTO]}).encode())
    code, answer = rest(server, "age-fast:predict", body, {"Content-Encoding": "gzip"})
    assert (code, answer["predictions"][0]["num_faces"]) == (200, 1)
    assert rest(server, "age-fast:predict", b"not gzip", {"Content-Encoding": "gzip"})[0] == 400


def test_metrics(server):
    def answered():
        code, page = fetch(server, "/monitoring/prometheus/metrics")
        assert code == 200 and b"# TYPE :tensorflow:serving:request_count counter" in page
        assert b":tensorflow:serving:request_latency_bucket{" in page
        return float(re.search(rb':request_count\{model_name="age-fast",status="OK"\} (\S+)', page)[1])

    counts = []
    for _ in range(2):
        rest(server, "age-fast:predict", {"instances": [{"b64": ""}]})
        counts.append(answered())
    assert counts[1] > counts[0]


def test_metadata(server, version):
    body = rest(server, "age-fast/metadata")[1]
    assert body["model_spec"] == {"name": "age-fast", "signature_name": "", "version": str(version)}
    signature = body["metadata"]["signature_def"]["signature_def"]["serving_default"]
    assert signature["inputs"]["image_bytes"]["dtype"] == "DT_STRING"
    assert signature["inputs"]["image_bytes"]["tensor_shape"]["dim"] == [{"size": "-1", "name": ""}]

    request = get_model_metadata_pb2.GetModelMetadataRequest(model_spec=AGE, metadata_field=["signature_def"])
    with channel(server) as way:
        response = prediction_service_pb2_grpc.PredictionServiceStub(way).GetModelMetadata(request)
    response.metadata["signature_def"].Unpack(signatures := get_model_metadata_pb2.SignatureDefMap())
    assert "serving_default" in signatures.signature_def


@pytest.mark.parametrize(
    ("path", "body", "code"),
    [
        ("nobody", None, 404),
        ("nobody:predict", {"instances": [PHOTO]}, 404),
        ("age-fast/versions/987654", None, 404),
        ("age-fast/versions/987654:predict", {"instances": [PHOTO]}, 404),
        ("age-fast/labels/nothing:predict", {"instances": [PHOTO]}, 400),
        ("age-fast/labels/nothing/metadata", None, 400),
        ("nobody/labels/stable:predict", {"instances": [PHOTO]}, 400),
        ("nobody/labels/stable", None, 404),
        ("age-fast:predict?x=1", {"instances": [PHOTO]}, 400),
        ("age-fast:PREDICT", {"instances": [PHOTO]}, 400),
        ("age-fast:predict", None, 400),
        ("age-fast:classify", {}, 400),
        ("age-fast:predict", "{", 400),
        ("age-fast:predict", "[]", 400),
        ("age-fast:predict", {}, 400),
        ("age-fast:predict", {"instances": []}, 400),
        ("age-fast:predict", {"instances": [PHOTO], "inputs": [PHOTO]}, 400),
        ("age-fast:predict", {"instances": [PHOTO, {"image_bytes": PHOTO}]}, 400),
        ("age-fast:predict", {"instances": [1.5]}, 400),
        ("age-fast:predict", {"instances": [{"b64": "*"}]}, 400),
        ("age-fast:predict", {"inputs": {"photo": [PHOTO]}}, 400),
        ("age-fast:predict", {"instances": [PHOTO], "signature_name": "x"}, 400),
        ("gait-embed:predict", {"instances": [[[[1, 2, 3]], [[1, 2]]]]}, 400),
        ("gait-embed:predict", {"instances": [[[["1", 2, 3]]]]}, 400),
        ("gait-embed:predict", {"instances": [[[[True, 2, 3]]]]}, 400),
        # The real server checks no shape, so these are the exported graph's own refusals.
        ("age-fast:predict", {"instances": [[PHOTO]]}, 400),
        ("age-fast:predict", {"inputs": PHOTO}, 400),
        ("face-hybrid:predict", {"instances": [{"a_bytes": [PHOTO], "b_bytes": [PHOTO]}]}, 400),
        ("face-hybrid:predict", {"inputs": {"a_bytes": [PHOTO, PHOTO], "b_bytes": [PHOTO]}}, 400),
        ("gait-embed:predict", {"instances": [[[1, 2, 3]]]}, 400),
        ("gait-embed:predict", {"instances": [[[[1, 2]]]]}, 400),
    ],
)
def test_rest_errors(server, path, body, code):
    got, content = rest(server, path, body)
    assert (got, list(content)) == (code, ["error"])


def test_an_image_that_fails_in_the_decoder(server):
    png = encoded(face())
    assert rpc(server, AGE, image_bytes=[png[:100] + bytes(500) + png[600:]]) == Code.INVALID_ARGUMENT


def test_grpc_values_filter_and_errors(server):
    response = rpc(server, AGE, ["num_faces"], image_bytes=[JPEG, JPEG])
    assert {name: list(tensor.int_val) for name, tensor in response.outputs.items()} == {"num_faces": [1, 1]}
    assert rpc(server, {"name": "nobody"}, image_bytes=[JPEG]) == Code.NOT_FOUND
    assert rpc(server, {**AGE, "version": {"value": 987654}}, image_bytes=[JPEG]) == Code.NOT_FOUND
    assert rpc(server, {**AGE, "version_label": "nothing"}, image_bytes=[JPEG]) == Code.INVALID_ARGUMENT
    assert rpc(server, AGE, photo=[JPEG]) == Code.INVALID_ARGUMENT
    assert rpc(server, AGE, image_bytes=[1.5]) == Code.INVALID_ARGUMENT
    assert rpc(server, AGE, ["nothing"], image_bytes=[JPEG]) == Code.INVALID_ARGUMENT
    assert rpc(server, AGE, ["status", "status"], image_bytes=[JPEG]) == Code.INVALID_ARGUMENT
    assert rpc(server, AGE, image_bytes=[[JPEG]]) == Code.INVALID_ARGUMENT
    assert rpc(server, {"name": "nobody", "version_label": "a"}, image_bytes=[JPEG]) == Code.INVALID_ARGUMENT
    assert rpc(server, {**AGE, "signature_name": "x"}, image_bytes=[JPEG]) == Code.FAILED_PRECONDITION


def test_clients_at_once_get_their_own_answers(server):
    model, photos = loaded("age-fast"), [face(seed) for seed in range(8)]
    urls = [server.rest_url, server.grpc_url] * 4
    with ThreadPoolExecutor(8) as pool:
        for (got,), wanted in zip(pool.map(model.predict, photos, urls), model.predict(photos), strict=True):
            assert_same(got, wanted)
