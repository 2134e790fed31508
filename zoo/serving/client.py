"""Run a served model, on TensorFlow Serving or on the embedded server."""

import http.client
import json
import re
from contextlib import closing
from typing import Any
from urllib.parse import SplitResult, quote, urlsplit

import grpc
import numpy as np
import tensorflow as tf
from tensorflow_serving.apis import prediction_service_pb2_grpc

from zoo.errors import BatchError, ServingError
from zoo.inference.batching import Runner, Tensors
from zoo.serving.export import predict_request
from zoo.serving.json_tensors import to_array, to_json

_TIMEOUT_SECONDS = 300


def _column(name: str, values: Any) -> np.ndarray:
    array = np.array(values)
    return to_array(name, values, np.dtype(object)) if array.dtype.kind in "OU" else array


def _over_rest(url: SplitResult, name: str, signature: str) -> Runner:
    path = f"{url.path.rstrip('/')}/v1/models/{quote(name)}:predict"
    connection_to = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection

    def run(feeds: Tensors) -> Tensors:
        inputs = {key: to_json(key, values) for key, values in feeds.items()}
        request = json.dumps({"signature_name": signature, "inputs": inputs})
        try:
            with closing(connection_to(url.hostname or "", url.port, timeout=_TIMEOUT_SECONDS)) as connection:
                connection.request("POST", path, request.encode(), {"Content-Type": "application/json"})
                response = connection.getresponse()
                body = json.loads(response.read())
            if response.status == 200:
                return {key: _column(key, values) for key, values in body["outputs"].items()}
            message = str(body["error"])
        except OSError as error:
            raise ServingError(f"No answer from {url.geturl()}: {error.strerror or error}.") from error
        except (
            http.client.HTTPException,
            ValueError,
            KeyError,
            TypeError,
            AttributeError,
        ) as error:
            raise ServingError(
                f"{url.geturl()} does not answer as a zoo model's REST port (usually 8501)."
            ) from error
        if response.status in (400, 413):
            raise BatchError(message)
        raise ServingError(f"{url.geturl()} answered {response.status}: {message}.")

    return run


def _over_grpc(url: SplitResult, name: str, signature: str) -> Runner:
    channel = grpc.insecure_channel(
        url.netloc, [("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0)]
    )
    stub = prediction_service_pb2_grpc.PredictionServiceStub(channel)
    name, kind, choice, *_ = *name.split("/"), "", ""

    def run(feeds: Tensors) -> Tensors:
        request = predict_request(name, signature, feeds)
        if kind == "labels":
            request.model_spec.version_label = choice
        elif kind:
            request.model_spec.version.value = int(choice)
        try:
            response = stub.Predict(request, _TIMEOUT_SECONDS)
        except grpc.RpcError as error:
            if error.code() in (grpc.StatusCode.INVALID_ARGUMENT, grpc.StatusCode.RESOURCE_EXHAUSTED):
                raise BatchError(error.details()) from error
            if error.code() == grpc.StatusCode.UNAVAILABLE and "queue" not in error.details():
                raise ServingError(
                    f"No answer from {url.geturl()}. Is that a gRPC port (usually 8500)?"
                ) from error
            raise ServingError(f"{url.geturl()} answered {error.code().name}: {error.details()}.") from error
        return {key: tf.make_ndarray(tensor) for key, tensor in response.outputs.items()}

    return run


def _address(server: str) -> SplitResult:
    try:
        url = urlsplit(server)
        if url.scheme in ("http", "https", "grpc") and url.hostname and url.port != 0:
            return url
    except ValueError:
        pass
    raise ServingError(f"A server is http://host:port or grpc://host:port; got {server!r}.")


def connect(server: str, name: str, architecture: str, signature: str) -> Runner:
    """A runner for the model served as `name`, which must have this architecture.

    As in a URL, the name may go on with /labels/LABEL or /versions/NUMBER.
    """
    url = _address(server)
    if not re.fullmatch(r"[^/]+(/labels/\w+|/versions/[0-9]{1,18})?", name):
        raise ServingError(f"A served name is NAME, NAME/labels/LABEL or NAME/versions/NUMBER; got {name!r}.")
    send = (_over_grpc if url.scheme == "grpc" else _over_rest)(url, name, signature)

    def run(feeds: Tensors) -> Tensors:
        outputs = send(feeds)
        if architecture.encode() not in outputs.get("model_architecture", ()):
            raise ServingError(f"What {server} serves as {name!r} is not an export of {architecture}.")
        return outputs

    return run
