"""TensorFlow Serving's REST API."""

import json
import re
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf import json_format
from google.protobuf.message import Message
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from tensorflow_serving.apis.model_pb2 import ModelSpec

from zoo.errors import BatchError
from zoo.serving.catalogue import MAX_REQUEST_BYTES, Catalogue, NotFoundError
from zoo.serving.json_tensors import format_outputs, parse_inputs

_ROUTE = re.compile(
    r"/v1/models/(?P<name>[^/:]+)(?:/versions/(?P<version>[0-9]{1,18})|/labels/(?P<label>[^/:]+))?"
    r"(?P<action>:predict|/metadata|)",
    re.IGNORECASE,
)


class _TooLargeError(Exception):
    pass


def _fields(message: Message) -> dict[str, Any]:
    return json_format.MessageToDict(
        message, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
    )


def _predict(catalogue: Catalogue, spec: ModelSpec, content: bytes) -> dict[str, Any]:
    _, servable = catalogue.find(spec)
    try:
        body = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise BatchError(f"JSON Parse error: {error}") from error
    if not isinstance(body, dict) or not isinstance(name := body.get("signature_name", ""), str):
        raise BatchError("The body must be a JSON object, and its signature_name a string")
    inputs = servable.signature(name).inputs
    dtypes = {key: np.dtype(tf.as_dtype(info.dtype).as_numpy_dtype) for key, info in inputs.items()}
    return format_outputs(servable.run(parse_inputs(body, dtypes), name), in_rows="instances" in body)


def _answer(catalogue: Catalogue, method: str, path: str, content: bytes) -> dict[str, Any]:
    route = _ROUTE.fullmatch(path)
    if not route or method != ("POST" if route["action"].startswith(":") else "GET"):
        raise BatchError(f"Malformed request: {method} {path}")
    version = {"value": int(route["version"])} if route["version"] else None
    spec = ModelSpec(name=route["name"], version=version, version_label=route["label"])
    if method == "POST":
        return _predict(catalogue, spec, content)
    if not route["action"]:
        return _fields(catalogue.status(spec))
    found, signatures = catalogue.signatures(spec)
    return {"model_spec": _fields(found), "metadata": {"signature_def": _fields(signatures)}}


async def _content(request: Request) -> bytes:
    if int(request.headers.get("content-length", 0)) > MAX_REQUEST_BYTES:
        raise _TooLargeError
    content = bytearray()
    async for chunk in request.stream():
        content += chunk
        if len(content) > MAX_REQUEST_BYTES:
            raise _TooLargeError
    return bytes(content)


def rest_app(catalogue: Catalogue) -> Starlette:
    """The ASGI application."""

    async def endpoint(request: Request) -> Response:
        try:
            content = await _content(request)
            code, body = (
                200,
                await run_in_threadpool(_answer, catalogue, request.method, request.scope["path"], content),
            )
        except (BatchError, ClientDisconnect) as error:
            code, body = 400, {"error": str(error)}
        except NotFoundError as error:
            code, body = 404, {"error": str(error)}
        except _TooLargeError:
            code, body = (
                413,
                {"error": f"The request is larger than {MAX_REQUEST_BYTES // 2**20} MiB"},
            )
        except tf.errors.OpError as error:
            code, body = 500, {"error": f"The model failed: {type(error).__name__}"}
        return Response(json.dumps(body), code, media_type="application/json")

    methods = ["GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]
    return Starlette(routes=[Route("/{path:path}", endpoint, methods=methods)])
