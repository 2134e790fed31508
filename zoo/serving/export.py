"""Write a model as the next version in a repository."""

from contextlib import closing
from pathlib import Path
from typing import Any, Protocol

import tensorflow as tf
from tensorflow_serving.apis import prediction_log_pb2

from zoo.errors import ServingError
from zoo.inference.batching import Tensors, collate
from zoo.inference.signature import Compiled, Signature
from zoo.serving import repository
from zoo.serving.config import Editor
from zoo.serving.protos import predict_request
from zoo.serving.scan import SHAPE_CHECK, faults
from zoo.serving.session import WARM_UP, Servable, differing_outputs
from zoo.store.folder import CARD, MANIFEST
from zoo.store.manifest import Manifest
from zoo.store.staging import staged_folder


class Exportable(Protocol):
    """What an export needs of a model."""

    @property
    def manifest(self) -> Manifest:
        """Its name, architecture and settings."""

    @property
    def card(self) -> str:
        """Its card, as Markdown."""

    def signatures(self) -> dict[str, Signature]:
        """The ways into it, by the names that they are served under."""

    def run(self, signature: Signature) -> Compiled:
        """A signature's graph, compiled in this process."""


def _checked(inputs: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
    """The inputs, behind ops that refuse a wrong shape. TensorFlow Serving feeds whatever a client sends."""
    inputs = {key: tf.ensure_shape(each, each.shape, f"{SHAPE_CHECK}_{key}") for key, each in inputs.items()}
    if len(inputs) == 1:
        return inputs
    rows = tf.stack([tf.shape(each)[0] for each in inputs.values()])
    message = f"{' and '.join(inputs)} must have as many rows as each other; got"
    with tf.control_dependencies([tf.debugging.Assert(tf.reduce_all(rows == rows[0]), [message, rows])]):
        return {key: tf.identity(each) for key, each in inputs.items()}


def _traced(model: Exportable, signature: Signature) -> Any:
    identity = model.manifest.identity
    about = {
        "model_name": identity.name,
        "model_checksum": identity.checksum,
        "model_architecture": model.manifest.architecture,
    }

    function = model.run(signature).function

    def serve(*inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        outputs = function(_checked(dict(zip(signature.inputs, inputs, strict=True))))
        return outputs | {key: tf.fill(tf.shape(outputs["status"]), text) for key, text in about.items()}

    return tf.function(serve, autograph=False).get_concrete_function(*signature.inputs.values())


def _write_saved_model(model: Exportable, folder: Path) -> None:
    signatures = model.signatures()
    traced = {name: _traced(model, each) for name, each in signatures.items() if name == each.name}
    # A module that holds the Keras model itself would save, then fail to run in a Session.
    module = tf.Module()
    module.weights = list({id(v): v for function in traced.values() for v in function.variables}.values())
    named = {name: traced[each.name] for name, each in signatures.items()}
    tf.saved_model.save(module, str(folder), signatures=named)


def _write_extras(model: Exportable, name: str, warm_up: dict[str, Tensors], folder: Path) -> None:
    (folder / WARM_UP).parent.mkdir()
    with tf.io.TFRecordWriter(str(folder / WARM_UP)) as writer:
        for signature, feeds in warm_up.items():
            log = prediction_log_pb2.PredictionLog()
            log.predict_log.request.CopyFrom(predict_request(name, signature, feeds))
            writer.write(log.SerializeToString())
    (folder / CARD).write_text(model.card, "utf-8")
    (folder / WARM_UP).with_name(MANIFEST).write_text(model.manifest.model_dump_json(indent=1), "utf-8")


def _check(folder: Path, feeds: dict[str, Tensors], expected: dict[str, Tensors]) -> None:
    if fault := next(faults(folder), None):
        raise ServingError(f"TensorFlow Serving could not run this model, so nothing was exported: {fault}.")
    with closing(Servable(folder, warm_up=False)) as servable:
        for signature, wanted in expected.items():
            got = servable.run(feeds[signature], signature)
            if differing := differing_outputs(got, wanted):
                raise ServingError(
                    f"The export's {differing[0]!r} differs from the model's own, so nothing was exported."
                )


def export(model: Exportable, repo: Path, name: str, base_path: str | None) -> Path:
    """Write `repo/name/VERSION` whole or not at all, then add it to `models.config`."""
    repository.require_name(name)
    repository.require_base_path(base_path)
    Editor(repo).base_path_for(name, base_path)  # a damaged config stops the export before it starts
    signatures = {each.name: each for each in model.signatures().values()}
    feeds = {key: collate([each.read(each.sample())]) for key, each in signatures.items()}
    expected = {key: model.run(each)(feeds[key]) for key, each in signatures.items()}

    repo.mkdir(parents=True, exist_ok=True)
    with repository.lock(repo):
        repository.remove_leftovers(repo / name)
        version = repository.next_version(repo / name)
        folder = repo / name / str(version)
        with staged_folder(folder, model.manifest.personal) as stage:
            try:
                _write_saved_model(model, stage)
                _write_extras(model, name, feeds, stage)
                _check(stage, feeds, expected)
            except tf.errors.OpError as error:
                cause = error.message.partition("\n")[0]
                raise ServingError(
                    f"{folder} could not be written. Check that the disk has room. ({cause})"
                ) from error
            editor = Editor(repo)
            editor.hold_labelled(name)
            repository.record_version(repo / name, version)
        editor.register(name, version, base_path)
        editor.warn_of_faults()
    return folder
