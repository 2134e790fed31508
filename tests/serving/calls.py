"""Plain clients of TensorFlow Serving's two APIs."""

import http.client
import json
from contextlib import closing

import grpc
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc


def connect(server):
    return http.client.HTTPConnection(server.rest_url.removeprefix("http://"), timeout=60)


def rest(server, path, body=None, headers=None):
    content = json.dumps(body) if isinstance(body, dict) else body
    with closing(connect(server)) as connection:
        connection.request("GET" if body is None else "POST", f"/v1/models/{path}", content, headers or {})
        response = connection.getresponse()
        return response.status, json.loads(response.read())


def channel(server):
    return grpc.insecure_channel(server.grpc_url.removeprefix("grpc://"), [("grpc.enable_http_proxy", 0)])


def rpc(server, spec, output_filter=(), **inputs):
    """The response to a Predict call, or its error's code."""
    tensors = {name: tf.make_tensor_proto(values) for name, values in inputs.items()}
    request = predict_pb2.PredictRequest(model_spec=spec, inputs=tensors, output_filter=output_filter)
    with channel(server) as way:
        try:
            return prediction_service_pb2_grpc.PredictionServiceStub(way).Predict(request, timeout=60)
        except grpc.RpcError as error:
            return error.code()
