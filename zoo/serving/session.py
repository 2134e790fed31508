"""Load and run a SavedModel as TensorFlow Serving does: in a Session."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import tensorflow as tf
from joblib import cpu_count
from tensorflow.core.protobuf.meta_graph_pb2 import SignatureDef
from tensorflow_serving.apis import prediction_log_pb2

from zoo.errors import BatchError, ServingError
from zoo.inference.batching import Tensors
from zoo.inference.signature import DEFAULT_SIGNATURE, require_inputs
from zoo.serving.failures import NoSignatureError

WARM_UP = Path("assets.extra", "tf_serving_warmup_requests")
MAX_ROWS = 4096
CORES = cpu_count()
_MAX_WARM_UP = 1000
_IN_CALLER = tf.compat.v1.RunOptions(inter_op_thread_pool=-1)
_running: set[int] = set()  # the threads that are in a session, of any model


@contextmanager
def _run_options() -> Iterator[tf.compat.v1.RunOptions | None]:
    """Once there is a request for each core, handing ops from thread to thread only costs time."""
    _running.add(thread := threading.get_ident())
    try:
        yield _IN_CALLER if len(_running) >= CORES else None
    finally:
        _running.discard(thread)


def warm_up_requests(folder: Path) -> list[tuple[str, Tensors]]:
    """The signature and the inputs of each Predict request that a version is warmed up with."""
    if not (folder / WARM_UP).exists():
        return []
    records = list(tf.data.TFRecordDataset(str(folder / WARM_UP)).take(_MAX_WARM_UP + 1).as_numpy_iterator())
    if len(records) > _MAX_WARM_UP:
        raise ServingError(f"it has more than {_MAX_WARM_UP:,} warm-up requests")
    logs = map(prediction_log_pb2.PredictionLog.FromString, records)
    requests = [
        log.predict_log.request for log in logs if log.WhichOneof("log_type") in ("predict_log", None)
    ]
    return [
        (each.model_spec.signature_name, {name: tf.make_ndarray(t) for name, t in each.inputs.items()})
        for each in requests
    ]


def _agree(got: np.ndarray, wanted: np.ndarray) -> bool:
    if wanted.size == 0:  # JSON does not keep the shape of an empty array
        return got.size == 0
    if wanted.dtype.kind != "f" or got.dtype.kind not in "iuf":
        return np.array_equal(got, wanted)
    return got.shape == wanted.shape and np.allclose(got, wanted, rtol=1e-3, atol=1e-3, equal_nan=True)


def differing_outputs(got: Tensors, wanted: Tensors) -> list[str]:
    """The names of the outputs that are missing from `got`, or differ by more than rounding."""
    return sorted(key for key in wanted if key not in got or not _agree(got[key], wanted[key]))


class Servable:
    """One loaded version, warmed up."""

    def __init__(self, folder: Path, warm_up: bool = True) -> None:
        self._session = tf.compat.v1.Session(graph=tf.Graph())
        with self._session.graph.as_default():
            self.signatures = tf.compat.v1.saved_model.loader.load(
                self._session, ["serve"], str(folder)
            ).signature_def
        for signature, feeds in warm_up_requests(folder) if warm_up else ():
            self.run(feeds, signature)

    def signature(self, name: str = "") -> SignatureDef:
        """A SignatureDef by name, or the default one."""
        if (name := name or DEFAULT_SIGNATURE) not in self.signatures or name.startswith("__"):
            raise NoSignatureError(f'Serving signature name: "{name}" not found in signature def')
        return self.signatures[name]

    def run(self, feeds: Tensors, signature_name: str = "") -> Tensors:
        """Run one request. Raises BatchError where the request is at fault."""
        signature = self.signature(signature_name)
        require_inputs(feeds, signature.inputs)
        # TensorFlow Serving leaves this to the graph, but the graphs that 0.1.0 exported do not check.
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
        tensors = {signature.inputs[name].name: values for name, values in feeds.items()}
        try:
            with _run_options() as options:
                outputs = self._session.run(fetches, tensors, options)
        except (tf.errors.InvalidArgumentError, tf.errors.OutOfRangeError) as error:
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
