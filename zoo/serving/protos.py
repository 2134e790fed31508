"""Arrays and names as TensorFlow Serving's gRPC messages."""

import re
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow_serving.apis.model_pb2 import ModelSpec
from tensorflow_serving.apis.predict_pb2 import PredictRequest

from zoo.errors import ServingError
from zoo.inference.batching import Tensors

_FIELDS = {
    np.dtype(kind): (tf.as_dtype(kind).as_datatype_enum, field)
    for kind, field in {
        object: "string_val",
        bool: "bool_val",
        np.float32: "float_val",
        np.float64: "double_val",
        np.int32: "int_val",
        np.int64: "int64_val",
    }.items()
}


def fill_tensor(proto: Any, array: np.ndarray) -> None:
    """Put an array's values in `float_val` or its kin, where TensorFlow Serving's clients look for them."""
    if array.dtype not in _FIELDS:
        proto.CopyFrom(tf.make_tensor_proto(array))
        return
    proto.dtype, field = _FIELDS[array.dtype]
    proto.tensor_shape.SetInParent()
    for size in array.shape:
        proto.tensor_shape.dim.add(size=size)
    getattr(proto, field).extend(array.ravel().tolist())


def model_spec(name: str) -> ModelSpec:
    """What NAME, NAME/labels/LABEL or NAME/versions/NUMBER asks for."""
    if not (parts := re.fullmatch(r"([^/]+)(?:/labels/(\w+)|/versions/([0-9]{1,18}))?", name)):
        raise ServingError(f"A served name is NAME, NAME/labels/LABEL or NAME/versions/NUMBER; got {name!r}.")
    version = {"value": int(parts[3])} if parts[3] else None
    return ModelSpec(name=parts[1], version_label=parts[2], version=version)


def predict_request(name: str, signature: str, feeds: Tensors) -> PredictRequest:
    """A gRPC request."""
    request = PredictRequest(model_spec=model_spec(name))
    request.model_spec.signature_name = signature
    for key, values in feeds.items():
        if values.dtype.kind == "O":
            fill_tensor(request.inputs[key], values)
        else:  # as one block of bytes
            request.inputs[key].CopyFrom(tf.make_tensor_proto(values))
    return request
