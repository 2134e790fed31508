"""A server at a URL, over REST or gRPC. No error of this module holds the URL's password."""

import base64
import http.client
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any, TypeVar
from urllib.parse import SplitResult, quote, unquote_to_bytes, urlsplit

import grpc
import numpy as np
import tensorflow as tf
from tensorflow_serving.apis import get_model_metadata_pb2, prediction_service_pb2_grpc

from zoo.data.urls import hide_password
from zoo.errors import BatchError, ServingError
from zoo.inference.batching import Tensors
from zoo.serving.failures import NotFoundError
from zoo.serving.json_tensors import dumps, loads, to_array, to_json
from zoo.serving.official import TIMEOUT_SECONDS
from zoo.serving.protos import model_spec, predict_request

T = TypeVar("T")

LOAD_SECONDS: float = 300  # the longest wait for a server to load a version or move a label
_PROBE_SECONDS = 20


class Remote(ABC):
    """A client of one server. A `name` is NAME, NAME/labels/LABEL or NAME/versions/NUMBER."""

    def __init__(self, server: str, url: SplitResult) -> None:
        self._server, self._url, self.shown = server, url, hide_password(server)
        self._headers = {}
        if url.username is not None:  # for a proxy in front of the server, which has no authentication
            pair = unquote_to_bytes(f"{url.username}:{url.password or ''}")
            self._headers["authorization"] = f"Basic {base64.b64encode(pair).decode()}"

    def _hidden(self, message: object) -> str:
        return hide_password(self._server, str(message))

    @abstractmethod
    def predict(self, name: str, signature: str, feeds: Tensors) -> Tensors:
        """One request's outputs. Raises BatchError where the request is at fault."""

    @abstractmethod
    def _metadata_version(self, name: str) -> int:
        """The version in the metadata. Unlike the status, that follows labels and needs a loaded version."""

    def version_of(self, name: str) -> int | None:
        """The version that answers under a name, if one does."""
        with suppress(NotFoundError, BatchError):
            return self._metadata_version(name)
        return None

    def wait_for(self, name: str, version: int) -> None:
        """Return once this version answers under the name."""
        deadline = time.monotonic() + LOAD_SECONDS
        while self.version_of(name) != version:
            if time.monotonic() > deadline:
                raise ServingError(
                    f"After {LOAD_SECONDS:g} s, {self.shown} does not serve version {version} as {name}. "
                    "`zoo check --repo DIR --server URL` and the server's log say why."
                )
            time.sleep(0.2)


def _column(name: str, values: Any) -> np.ndarray:
    array = np.array(values)
    return to_array(name, values, np.dtype(object)) if array.dtype.kind in "OU" else array


class _Rest(Remote):
    def _call(self, path: str, request: dict[str, Any] | None, read: Callable[[Any], T]) -> T:
        url = self._url
        connection_to = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
        method, seconds = ("POST", TIMEOUT_SECONDS) if request else ("GET", _PROBE_SECONDS)
        try:
            with closing(connection_to(url.hostname or "", url.port, timeout=seconds)) as connection:
                connection.request(
                    method,
                    f"{url.path.rstrip('/')}/v1/models/{path}",
                    dumps(request) if request else None,
                    {"Content-Type": "application/json", **self._headers},
                )
                response = connection.getresponse()
                content = response.read()
            if response.status in (401, 403):
                raise ServingError(f"{self.shown} answered {response.status}. Check the user and password.")
            if response.status == 200:
                return read(loads(content))
            message = self._hidden(loads(content)["error"])
        except OSError as error:
            raise ServingError(
                f"No answer from {self.shown}: {self._hidden(error.strerror or error)}."
            ) from None
        except (http.client.HTTPException, ValueError, KeyError, TypeError, AttributeError):
            raise ServingError(
                f"{self.shown} does not answer as a zoo model's REST port (usually 8501)."
            ) from None
        if response.status in (400, 413):
            raise BatchError(message)
        kind = NotFoundError if response.status == 404 else ServingError
        raise kind(f"{self.shown} answered {response.status}: {message}.")

    def predict(self, name: str, signature: str, feeds: Tensors) -> Tensors:
        def read(body: Any) -> Tensors:
            columns = body["outputs"] if isinstance(body["outputs"], dict) else {"": body["outputs"]}
            return {key: _column(key, values) for key, values in columns.items()}

        inputs = {key: to_json(key, values, binary=True) for key, values in feeds.items()}
        return self._call(f"{quote(name)}:predict", {"signature_name": signature, "inputs": inputs}, read)

    def _metadata_version(self, name: str) -> int:
        return self._call(f"{quote(name)}/metadata", None, lambda body: int(body["model_spec"]["version"]))


class _Grpc(Remote):
    def __init__(self, server: str, url: SplitResult) -> None:
        super().__init__(server, url)
        options = [("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0)]
        channel = grpc.insecure_channel(url.netloc.rpartition("@")[2], options)
        self._stub = prediction_service_pb2_grpc.PredictionServiceStub(channel)

    def _call(self, method: Any, request: Any, seconds: float) -> Any:
        try:
            return method(request, seconds, list(self._headers.items()))
        except grpc.RpcError as error:
            code, details = error.code(), self._hidden(error.details())
        if code.name in ("INVALID_ARGUMENT", "FAILED_PRECONDITION", "RESOURCE_EXHAUSTED"):
            raise BatchError(details)
        if code == grpc.StatusCode.UNAVAILABLE and "queue" not in details:
            raise ServingError(f"No answer from {self.shown}. Is that a gRPC port (usually 8500)?")
        kind = NotFoundError if code == grpc.StatusCode.NOT_FOUND else ServingError
        raise kind(f"{self.shown} answered {code.name}: {details}.")

    def predict(self, name: str, signature: str, feeds: Tensors) -> Tensors:
        response = self._call(self._stub.Predict, predict_request(name, signature, feeds), TIMEOUT_SECONDS)
        return {key: tf.make_ndarray(tensor) for key, tensor in response.outputs.items()}

    def _metadata_version(self, name: str) -> int:
        request = get_model_metadata_pb2.GetModelMetadataRequest(
            model_spec=model_spec(name), metadata_field=["signature_def"]
        )
        return int(self._call(self._stub.GetModelMetadata, request, _PROBE_SECONDS).model_spec.version.value)


def remote(server: str) -> Remote:
    """A client of http://host:port, https://host:port or grpc://host:port. Nothing is sent yet."""
    with suppress(ValueError):
        url = urlsplit(server)
        # An "@" past the host means that a password's "/", "?" or "#" has cut the address short.
        whole = url.netloc.count("@") == server.count("@") and server.isprintable()
        if url.scheme in ("http", "https", "grpc") and url.hostname and url.port != 0 and whole:
            return (_Grpc if url.scheme == "grpc" else _Rest)(server, url)
    advice = " In a password, write '/' as %2F, '?' as %3F and '#' as %23." if "@" in server else ""
    raise ServingError(
        f"A server is http://host:port or grpc://host:port; got {hide_password(server)!r}.{advice}"
    )
