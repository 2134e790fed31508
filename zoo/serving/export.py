"""Write a model as the next version in a repository."""

import shutil
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import tensorflow as tf
from filelock import FileLock
from tensorflow_serving.apis import predict_pb2, prediction_log_pb2

from zoo.batching import Tensors, collate
from zoo.errors import ServingError
from zoo.folder import CARD, MANIFEST
from zoo.serving import repository
from zoo.serving.session import DEFAULT_SIGNATURE, WARM_UP, Servable
from zoo.storage import PARTIAL, staged

if TYPE_CHECKING:
    from zoo.model import Model


def predict_request(name: str, feeds: Tensors) -> predict_pb2.PredictRequest:
    """A gRPC request for the default signature."""
    request = predict_pb2.PredictRequest()
    request.model_spec.name, request.model_spec.signature_name = name, DEFAULT_SIGNATURE
    for key, values in feeds.items():
        request.inputs[key].CopyFrom(tf.make_tensor_proto(values))
    return request


def _write_saved_model(model: "Model[Any]", folder: Path) -> None:
    identity = model.manifest.identity
    about = {
        "model_name": identity.name,
        "model_checksum": identity.checksum,
        "model_architecture": model.manifest.architecture,
    }

    def serve(*inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        outputs = model.graph(**dict(zip(model.inputs, inputs, strict=True)))
        return outputs | {key: tf.fill(tf.shape(outputs["status"]), text) for key, text in about.items()}

    # A module that holds the Keras model itself would save, then fail to run in a Session.
    signature = tf.function(serve, autograph=False).get_concrete_function(*model.inputs.values())
    module = tf.Module()
    module.weights = list(signature.variables)
    tf.saved_model.save(module, str(folder), signatures={DEFAULT_SIGNATURE: signature})


def _write_extras(model: "Model[Any]", name: str, warm_up: Tensors, folder: Path) -> None:
    (folder / WARM_UP).parent.mkdir()
    with tf.io.TFRecordWriter(str(folder / WARM_UP)) as writer:
        log = prediction_log_pb2.PredictionLog()
        log.predict_log.request.CopyFrom(predict_request(name, warm_up))
        writer.write(log.SerializeToString())
    (folder / CARD).write_text(model.card, "utf-8")
    (folder / WARM_UP).with_name(MANIFEST).write_text(model.manifest.model_dump_json(indent=1), "utf-8")


def _check(folder: Path, feeds: Tensors, expected: Tensors) -> None:
    with closing(Servable(folder)) as servable:
        outputs = servable.run(feeds)
    for key, wanted in expected.items():
        got = outputs[key]
        if wanted.dtype.kind == "f":
            agree = got.shape == wanted.shape and np.allclose(got, wanted, rtol=1e-3, atol=1e-3)
        else:
            agree = np.array_equal(got, wanted)
        if not agree:
            raise ServingError(f"The export's {key!r} differs from the model's own, so nothing was exported.")


def export(model: "Model[Any]", repo: Path, name: str, base_path: str | None) -> Path:
    """Write `repo/name/VERSION` whole or not at all, then add it to `models.config`."""
    repository.require_name(name)
    if base_path is not None and not base_path.startswith("/") and "://" not in base_path:
        raise ServingError(f"The base path must be absolute, such as /models; got {base_path!r}.")
    repository.read_config(repo)  # a damaged config stops the export before it starts
    feeds = collate([model.read(model.sample()[1])])
    expected = model.run(feeds)

    repo.mkdir(parents=True, exist_ok=True)
    with FileLock(repo / ".lock"):
        for leftover in (repo / name).glob(f"{PARTIAL}*"):
            shutil.rmtree(leftover, ignore_errors=True)
        version = repository.next_version(repo / name)
        folder = repo / name / str(version)
        with staged(folder) as stage:
            try:
                _write_saved_model(model, stage)
                _write_extras(model, name, feeds, stage)
                _check(stage, feeds, expected)
            except tf.errors.OpError as error:
                raise ServingError(f"{folder} could not be written: {error.message}") from error
            repository.record_version(repo / name, version)
        repository.register(repo, name, base_path)
    return folder
