"""TensorFlow Serving's REST API."""

import asyncio
import json
import re
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf import json_format
from google.protobuf.message import Message
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from tensorflow_serving.apis.model_pb2 import ModelSpec

from zoo.errors import BatchError
from zoo.serving.catalogue import Catalogue
from zoo.serving.failures import NotFoundError, report
from zoo.serving.json_tensors import dumps, format_outputs, loads, parse_inputs
from zoo.serving.metrics import PATH, Metrics
from zoo.serving.queue import Queue

_ROUTE = re.compile(
    r"/v1/models/(?P<name>[^/:]+)(?:/versions/(?P<version>[0-9]{1,18})|/labels/(?P<label>[^/:]+))?"
    r"(?P<action>:predict|/metadata|)",
)
_ZIP_STEP = 4096  # bytes of gzip, which unfold to at most about 4 MiB
_BODY_SECONDS = 30  # the longest silence while a body arrives


def _fields(message: Message) -> dict[str, Any]:
    return json_format.MessageToDict(
        message, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
    )


def _inflated(content: bytearray, grow: Callable[[int], None]) -> bytearray:
    """A gzip body's content. It counts against the limits of size as it unfolds."""
    unzip, plain = zlib.decompressobj(wbits=16 + zlib.MAX_WBITS), bytearray()
    try:
        for start in range(0, len(content), _ZIP_STEP):
            if unzip.eof:
                break
            grow(len(part := unzip.decompress(content[start : start + _ZIP_STEP])))
            plain += part
    except zlib.error as error:
        raise BatchError(f"The body is not gzip: {error}") from error
    if not unzip.eof:
        raise BatchError("The gzip body is cut short")
    return plain


def _predict(catalogue: Catalogue, metrics: Metrics, spec: ModelSpec, content: bytearray) -> bytes:
    try:
        body = loads(content)
    except ValueError as error:
        raise BatchError(f"JSON Parse error: {error}") from error
    if not isinstance(body, dict) or not isinstance(name := body.get("signature_name", ""), str):
        raise BatchError("The body must be a JSON object, and its signature_name a string")
    _, servable = catalogue.find(spec)
    inputs = servable.signature(name).inputs
    dtypes = {key: np.dtype(tf.as_dtype(info.dtype).as_numpy_dtype) for key, info in inputs.items()}
    feeds = parse_inputs(body, dtypes)
    with metrics.runtime(spec.name):
        outputs = servable.run(feeds, name)
    return dumps(format_outputs(outputs, in_rows="instances" in body))


async def _content(request: Request, grow: Callable[[int], None]) -> bytearray:
    content, chunks = bytearray(), request.stream()
    try:
        while chunk := await asyncio.wait_for(anext(chunks, b""), _BODY_SECONDS):
            grow(len(chunk))
            content += chunk
    except (ClientDisconnect, TimeoutError) as error:
        raise BatchError("The body did not arrive whole") from error
    return content


async def _answer(catalogue: Catalogue, queue: Queue, metrics: Metrics, request: Request) -> str | bytes:
    route = _ROUTE.fullmatch(path := request.scope["path"])
    if not path.lower().startswith("/v1/"):
        raise NotFoundError(f"Not found: {path}")
    if request.scope["query_string"]:
        raise BatchError(f"Malformed request: {request.method} {path} takes no query")
    if not route or request.method != ("POST" if route["action"].startswith(":") else "GET"):
        raise BatchError(f"Malformed request: {request.method} {path}")
    version = {"value": int(route["version"])} if route["version"] else None
    spec = ModelSpec(name=route["name"], version=version, version_label=route["label"])
    if request.method == "POST":
        with metrics.request(spec.name, "predict", "REST"), queue.place() as grow:
            queue.require_size(int(request.headers.get("content-length", 0)))
            content = await _content(request, grow)
            if "gzip" in request.headers.get("content-encoding", ""):
                content = await asyncio.wrap_future(queue.workers.submit(_inflated, content, grow))
            return await asyncio.wrap_future(
                queue.workers.submit(_predict, catalogue, metrics, spec, content)
            )
    # Status and metadata pass the queue, so that a busy server still answers its probes.
    if not route["action"]:
        return json.dumps(_fields(catalogue.status(spec)))
    found, signatures = catalogue.signatures(spec)
    return json.dumps({"model_spec": _fields(found), "metadata": {"signature_def": _fields(signatures)}})


def rest_app(catalogue: Catalogue, queue: Queue, metrics: Metrics) -> Starlette:
    """The ASGI application."""

    async def endpoint(request: Request) -> Response:
        try:
            code, body = 200, await _answer(catalogue, queue, metrics, request)
        except Exception as error:
            code, _, message = report(error)
            body = json.dumps({"error": message})
        return Response(body, code, {"Retry-After": "1"} if code == 503 else None, "application/json")

    async def scrape(_: Request) -> Response:
        return Response(metrics.page(), media_type="text/plain")

    methods = ["GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]
    return Starlette(routes=[Route(PATH, scrape), Route("/{path:path}", endpoint, methods=methods)])
