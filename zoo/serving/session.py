"""Load and run a SavedModel as TensorFlow Serving does: in a Session."""

from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf.meta_graph_pb2 import SignatureDef
from tensorflow_serving.apis import prediction_log_pb2

from zoo.errors import BatchError, ServingError
from zoo.inference.batching import Tensors
from zoo.inference.signature import DEFAULT_SIGNATURE, require_inputs

WARM_UP = Path("assets.extra", "tf_serving_warmup_requests")
MAX_ROWS = 4096


class Servable:
    """One loaded version, warmed up."""

    def __init__(self, folder: Path, warm_up: bool = True) -> None:
        self._session = tf.compat.v1.Session(graph=tf.Graph())
        with self._session.graph.as_default():
            self.signatures = tf.compat.v1.saved_model.loader.load(
                self._session, ["serve"], str(folder)
            ).signature_def
        if warm_up and (folder / WARM_UP).exists():
            for record in tf.data.TFRecordDataset(str(folder / WARM_UP)).as_numpy_iterator():
                request = prediction_log_pb2.PredictionLog.FromString(record).predict_log.request
                feeds = {name: tf.make_ndarray(tensor) for name, tensor in request.inputs.items()}
                self.run(feeds, request.model_spec.signature_name)

    def signature(self, name: str = "") -> SignatureDef:
        """A SignatureDef by name, or the default one."""
        if (name := name or DEFAULT_SIGNATURE) not in self.signatures or name.startswith("__"):
            raise BatchError(f'Serving signature name: "{name}" not found in signature def')
        return self.signatures[name]

    def run(self, feeds: Tensors, signature_name: str = "") -> Tensors:
        """Run one request. Raises BatchError where the request is at fault."""
        signature = self.signature(signature_name)
        require_inputs(feeds, signature.inputs)
        for name, info in signature.inputs.items():
            dtype, shape = tf.as_dtype(info.dtype), tf.TensorShape(info.tensor_shape)
            if feeds[name].dtype != np.dtype(dtype.as_numpy_dtype) or not shape.is_compatible_with(
                feeds[name].shape
            ):
                raise BatchError(
                    f"{name} must be {dtype.name} of shape {shape}; got {feeds[name].dtype} of shape "
                    f"{feeds[name].shape}"
                )
        rows = {len(values) for values in feeds.values() if values.ndim}
        if max(rows, default=0) > MAX_ROWS:
            raise BatchError(f"A request holds at most {MAX_ROWS:,} rows; got {max(rows):,}")
        fetches = {name: info.name for name, info in signature.outputs.items()}
        try:
            outputs = self._session.run(fetches, {signature.inputs[name].name: feeds[name] for name in feeds})
        except tf.errors.InvalidArgumentError as error:
            # The rest of the message is a Python trace, with paths that are no client's business.
            raise BatchError(str(error.__context__ or error).split("\n\nOriginal stack")[0].strip()) from None
        return {
            name: np.asarray(value, object if isinstance(value, bytes) else None)
            for name, value in outputs.items()
        }

    def close(self) -> None:
        """Free the session."""
        self._session.close()


def open_version(folder: Path) -> Servable:
    """A version, loaded and warmed up. Raises ServingError if it is broken."""
    try:
        return Servable(folder)
    except Exception as error:  # TensorFlow's loader raises many kinds
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise ServingError(f"{folder} cannot be loaded: {cause}. Export the model again.") from None
