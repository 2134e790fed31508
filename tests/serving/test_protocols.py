"""The embedded server, as a client of TensorFlow Serving would use it."""

import base64
import http.client
import json
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
import tensorflow as tf
from tensorflow_serving.apis import (
    get_model_metadata_pb2,
    get_model_status_pb2,
    model_service_pb2_grpc,
    predict_pb2,
    prediction_service_pb2_grpc,
)

import zoo
from tests.support import PORTRAIT, assert_same, face, loaded
from zoo.serving.server import Server

PHOTO = {"b64": base64.b64encode(PORTRAIT.read_bytes()).decode()}


@pytest.fixture
def server(served):
    return served("age-fast")[0]


def rest(server, path, body=None, headers=None):
    connection = http.client.HTTPConnection(server.rest_url.removeprefix("http://"))
    content = json.dumps(body) if isinstance(body, dict) else body
    connection.request("GET" if body is None else "POST", f"/v1/models/{path}", content, headers or {})
    response = connection.getresponse()
    return response.status, json.loads(response.read())


def test_it_listens_on_loopback_by_default(server):
    assert server.rest_url.startswith("http://127.0.0.1:") and server.grpc_url.startswith("grpc://127.0.0.1:")


def test_rows_and_a_refused_row(server):
    code, body = rest(server, "age-fast:predict", {"instances": [PHOTO, {"b64": ""}]})
    good, bad = body["predictions"]
    assert (code, good["status"], good["num_faces"], len(good["boxes"][0])) == (200, "ok", 1, 4)
    assert (bad["status"], bad["num_faces"]) == ("the file is empty", 0)


@pytest.mark.parametrize("inputs", [[PHOTO], {"image_bytes": [PHOTO]}])
def test_columns(server, inputs):
    _, body = rest(server, "age-fast/versions/1:predict", {"inputs": inputs})
    assert body["outputs"]["num_faces"] == [1]


def test_status_and_metadata(server):
    (version,) = rest(server, "age-fast")[1]["model_version_status"]
    assert version == {
        "version": "1",
        "state": "AVAILABLE",
        "status": {"error_code": "OK", "error_message": ""},
    }
    signatures = rest(server, "age-fast/metadata")[1]["metadata"]["signature_def"]["signature_def"]
    assert signatures["serving_default"]["inputs"]["image_bytes"]["dtype"] == "DT_STRING"


@pytest.mark.parametrize(
    ("path", "body", "code"),
    [
        ("nobody:predict", {"instances": [PHOTO]}, 404),
        ("age-fast/versions/7", None, 404),
        ("age-fast:classify", {}, 400),
        ("age-fast:predict", "{", 400),
        ("age-fast:predict", {}, 400),
        ("age-fast:predict", {"instances": [1.5]}, 400),
        ("age-fast:predict", {"instances": [{"b64": "*"}]}, 400),
        ("age-fast:predict", {"instances": [[PHOTO]]}, 400),
        ("age-fast:predict", {"inputs": {"photo": [PHOTO]}}, 400),
        ("age-fast:predict", {"instances": [PHOTO], "signature_name": "x"}, 400),
    ],
)
def test_errors(server, path, body, code):
    got, content = rest(server, path, body)
    assert (got, list(content)) == (code, ["error"])


def test_an_oversized_request_is_refused_unread(server):
    assert rest(server, "age-fast:predict", "", {"Content-Length": str(2**30)})[0] == 413


def test_grpc(server):
    spec = {"name": "age-fast"}
    with grpc.insecure_channel(
        server.grpc_url.removeprefix("grpc://"), [("grpc.enable_http_proxy", 0)]
    ) as channel:
        service = prediction_service_pb2_grpc.PredictionServiceStub(channel)
        inputs = {"image_bytes": tf.make_tensor_proto([PORTRAIT.read_bytes()])}
        response = service.Predict(predict_pb2.PredictRequest(model_spec=spec, inputs=inputs))
        assert list(response.outputs["num_faces"].int_val) == [1] and response.model_spec.version.value == 1

        request = get_model_metadata_pb2.GetModelMetadataRequest(
            model_spec=spec, metadata_field=["signature_def"]
        )
        service.GetModelMetadata(request).metadata["signature_def"].Unpack(
            signatures := get_model_metadata_pb2.SignatureDefMap()
        )
        assert "serving_default" in signatures.signature_def

        models = model_service_pb2_grpc.ModelServiceStub(channel)
        (status,) = models.GetModelStatus(
            get_model_status_pb2.GetModelStatusRequest(model_spec=spec)
        ).model_version_status
        assert status.state == status.AVAILABLE

        with pytest.raises(grpc.RpcError) as failure:
            service.Predict(predict_pb2.PredictRequest(model_spec={"name": "nobody"}))
        assert failure.value.code() == grpc.StatusCode.NOT_FOUND


def test_clients_at_once_get_their_own_answers(server):
    model, photos = loaded("age-fast"), [face(seed) for seed in range(8)]
    urls = [server.rest_url, server.grpc_url] * 4
    with ThreadPoolExecutor(8) as pool:
        for (got,), wanted in zip(pool.map(model.predict, photos, urls), model.predict(photos), strict=True):
            assert_same(got, wanted)


def test_the_client_names_what_is_wrong(server, served):
    model = loaded("age-fast")
    served("lung-segmenter")
    with pytest.raises(zoo.ServingError, match="not an export of age-fast"):
        model.predict(PORTRAIT, server.rest_url, "lung-segmenter")
    with pytest.raises(zoo.ServingError, match="404"):
        model.predict(PORTRAIT, server.rest_url, "nobody")
    with pytest.raises(zoo.ServingError, match=r"REST port|No answer"):
        model.predict(PORTRAIT, server.grpc_url.replace("grpc", "http"))


def test_a_port_in_use(server, served):
    port = int(server.rest_url.rpartition(":")[2])
    repo = served("age-fast")[1].parents[1]
    with (
        pytest.raises(zoo.ServingError, match="Choose another --rest-port"),
        Server(repo, port=0, rest_port=port),
    ):
        pass
