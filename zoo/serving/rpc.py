"""TensorFlow Serving's gRPC API: Predict, GetModelMetadata and GetModelStatus."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import grpc
import numpy as np
import tensorflow as tf
from tensorflow_serving.apis import (
    get_model_metadata_pb2,
    model_service_pb2_grpc,
    predict_pb2,
    prediction_service_pb2_grpc,
)

from zoo.errors import BatchError
from zoo.inference.signature import DEFAULT_SIGNATURE, require_inputs
from zoo.serving.catalogue import Catalogue
from zoo.serving.failures import report
from zoo.serving.metrics import Metrics
from zoo.serving.protos import fill_tensor
from zoo.serving.queue import Queue


@contextmanager
def _status_codes(context: grpc.ServicerContext) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        context.abort(*report(error)[1:])


def _array(name: str, tensor: Any, max_bytes: int) -> np.ndarray:
    # A short list of values is repeated to fill the shape, so the shape decides the memory.
    count = math.prod(dim.size for dim in tensor.tensor_shape.dim)
    if not 0 <= count * 4 <= max_bytes or (tensor.string_val and count != len(tensor.string_val)):
        raise BatchError(f"The shape of {name} does not fit its values or the size limit")
    try:
        return tf.make_ndarray(tensor)
    except (ValueError, TypeError, KeyError) as error:
        raise BatchError(f"tensor parsing error: {name}") from error


class _Prediction(prediction_service_pb2_grpc.PredictionServiceServicer):
    def __init__(self, catalogue: Catalogue, queue: Queue, metrics: Metrics) -> None:
        self._catalogue, self._queue, self._metrics = catalogue, queue, metrics

    def _predict(self, request: Any, context: grpc.ServicerContext) -> Any:
        if not context.is_active():
            raise BatchError("The client gave up while its request was in the queue")
        spec, servable = self._catalogue.find(request.model_spec)
        spec.signature_name = request.model_spec.signature_name or DEFAULT_SIGNATURE
        signature = servable.signature(spec.signature_name)
        if unknown := set(request.output_filter) - set(signature.outputs):
            raise BatchError(f"output tensor alias not found in signature: {min(unknown)}")
        if len(set(request.output_filter)) < len(request.output_filter):
            raise BatchError("duplicate output tensor alias")
        require_inputs(request.inputs, signature.inputs)  # before any tensor is filled out
        feeds = {name: _array(name, tensor, self._queue.max_bytes) for name, tensor in request.inputs.items()}
        with self._metrics.runtime(spec.name):
            outputs = servable.run(feeds, spec.signature_name)
        response = predict_pb2.PredictResponse(model_spec=spec)
        for name in request.output_filter or outputs:
            fill_tensor(response.outputs[name], outputs[name])
        return response

    def Predict(self, request: Any, context: grpc.ServicerContext) -> Any:
        counted = self._metrics.request(request.model_spec.name, "Predict", "GRPC")
        with _status_codes(context), counted, self._queue.place() as grow:
            grow(request.ByteSize())
            return self._queue.workers.submit(self._predict, request, context).result()

    def GetModelMetadata(self, request: Any, context: grpc.ServicerContext) -> Any:
        with _status_codes(context):
            if set(request.metadata_field) != {"signature_def"}:
                raise BatchError("metadata_field must be signature_def")
            spec, signatures = self._catalogue.signatures(request.model_spec)
            response = get_model_metadata_pb2.GetModelMetadataResponse(model_spec=spec)
            response.metadata["signature_def"].Pack(signatures)
            return response


class _Status(model_service_pb2_grpc.ModelServiceServicer):
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue

    def GetModelStatus(self, request: Any, context: grpc.ServicerContext) -> Any:
        with _status_codes(context):
            return self._catalogue.status(request.model_spec)


def grpc_server(catalogue: Catalogue, queue: Queue, metrics: Metrics) -> grpc.Server:
    """A server with no port yet."""
    options = [
        ("grpc.max_receive_message_length", queue.max_bytes),
        ("grpc.so_reuseport", 0),  # or it would quietly share a port that another server has
    ]
    # A thread for each place in the queue, and a few to answer status and to turn requests away.
    server = grpc.server(ThreadPoolExecutor(queue.places + 4), options=options)
    prediction = _Prediction(catalogue, queue, metrics)
    prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(prediction, server)
    model_service_pb2_grpc.add_ModelServiceServicer_to_server(_Status(catalogue), server)
    return server
