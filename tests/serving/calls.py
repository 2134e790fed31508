"""Plain clients of TensorFlow Serving's two APIs."""

import http.client
import json
from contextlib import closing

import grpc
import tensorflow as tf
from tensorflow.core.protobuf.config_pb2 import CallableOptions
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc


def connect(server):
    return http.client.HTTPConnection(server.rest_url.removeprefix("http://"), timeout=60)


def fetch(server, path, content=None, headers=None):
    with closing(connect(server)) as connection:
        connection.request("GET" if content is None else "POST", path, content, headers or {})
        response = connection.getresponse()
        return response.status, response.read()


def rest(server, path, body=None, headers=None):
    content = json.dumps(body) if isinstance(body, dict) else body
    code, answer = fetch(server, f"/v1/models/{path}", content, headers)
    return code, json.loads(answer)


def run_unchecked(folder, signature="serving_default", **feeds):
    """A version's `status`, fed as TensorFlow Serving feeds it. `Session.run` would check the shapes."""
    with tf.compat.v1.Session(graph=tf.Graph()) as session:
        meta = tf.compat.v1.saved_model.loader.load(session, ["serve"], str(folder))
        inputs, outputs = meta.signature_def[signature].inputs, meta.signature_def[signature].outputs
        options = CallableOptions(feed=[inputs[key].name for key in feeds], fetch=[outputs["status"].name])
        return session._make_callable_from_options(options)(*feeds.values())[0]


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
