"""The interface that every model has, and what the zoo builds on it."""

import copy
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Generic, Self

import keras
import numpy as np
import tensorflow as tf

from zoo import registry
from zoo.data.examples import Example, fingerprints, pack_seen, unpack_seen
from zoo.data.paths import files_or_path
from zoo.errors import DataError, InputError, ModelError
from zoo.inference.batching import Feed, Row, Runner, run_rows
from zoo.inference.display import html_table
from zoo.inference.results import Failure, R, Results
from zoo.inference.signature import DEFAULT_SIGNATURE, Compiled, Graph, Signature
from zoo.metrics.evaluation import Evaluation, report_failures
from zoo.ops.changes import compute_alike, fingerprinter
from zoo.progress import track
from zoo.store import weights
from zoo.store.card import render_card
from zoo.store.folder import SEEN, WEIGHTS, checksums, write_folder
from zoo.store.manifest import Identity, Manifest, Measurement

StrPath = str | os.PathLike[str]

CHANGED = "The weights were changed through `model.network`."


def label_of(source: Any, otherwise: str) -> str:
    """What an answer calls its input: the path, if it is one."""
    return os.fspath(source) if isinstance(source, str | os.PathLike) else otherwise


class Model(ABC, Generic[R]):
    """A network with the graph around it, from raw input to answer.

    A task fills in the abstract methods; see docs/adding-a-model.md.
    """

    inputs: ClassVar[dict[str, tf.TensorSpec]]
    signature_name: ClassVar[str] = DEFAULT_SIGNATURE  # under which `graph` is served
    notice: ClassVar[str] = ""  # shown with every answer on the command line
    reading_options: ClassVar[frozenset[str]] = frozenset()  # those that only say how inputs are read
    watches_video: ClassVar[bool] = False  # whether it has `watch`
    has_threshold: ClassVar[bool] = False  # whether its calls rest on a threshold that was set on data

    def __init__(
        self, manifest: Manifest, files: dict[str, bytes], network: keras.Model | None = None
    ) -> None:
        if keras.backend.backend() != "tensorflow":
            raise ModelError("soma-zoo needs Keras on TensorFlow. Set KERAS_BACKEND=tensorflow.")
        self.manifest, self.files = manifest, files
        self.options: dict[str, Any] = {}  # those given to `zoo.load`
        self.stored: Identity | None = None  # what its folder held when it was loaded or saved
        self._runners: dict[str, Compiled] = {}
        self._foreign = False  # whether `network` was assigned, and not made by this model's builder
        self._fingerprinter: Callable[[], bytes] | None = None  # once anyone holds `network`
        self._stored_fingerprint = b""
        self._fed: list[np.ndarray] = []  # fingerprints of what `dataset` gave out for training
        self._calibrated_on = np.zeros(0, np.uint64)  # those that `calibrate` added to the seen examples
        if not manifest.pipeline_tag and (entry := registry.ARCHITECTURES.get(manifest.architecture)):
            config = manifest.config or registry.default_config(self.builder)
            self.revise(pipeline_tag=entry.pipeline_tag, config=config)  # a draft leaves these out
        if network is not None:
            self.replace_network(network)
            self.store_weights()

    # What a task provides.

    @abstractmethod
    def graph(self, **inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        """From a batch of raw inputs to outputs with a `status` a row, in TensorFlow ops."""

    @abstractmethod
    def read(self, source: Any) -> Feed:
        """One path, bytes or array as the graph's inputs. Raises InputError."""

    @abstractmethod
    def takes(self, file: Path) -> bool:
        """Whether a file met in a folder is meant as an input."""

    @abstractmethod
    def result(self, row: Row, source: str, model: Identity) -> R:
        """The typed answer in one row of the graph's outputs."""

    @abstractmethod
    def sample(self) -> tuple[str, Any]:
        """A description of an input that ships with the zoo, and the input."""

    @abstractmethod
    def plot(self, source: Any, result: R, file: Path) -> None:
        """Draw an answer over its input."""

    @abstractmethod
    def evaluate(self, data: StrPath, report: StrPath | None = None) -> Evaluation:
        """Measure the model on labelled data. An input that gets no answer counts as wrong.

        Args:
            data: A folder or a table of labelled files.
            report: A folder for plots and a summary.

        Returns:
            An `Evaluation`, whose `to_frame()` has a row for each figure.

        Example:
            >>> zoo.load("tb-fast").evaluate("clinic/").figure("AUC")
        """

    def configure(self, **options: Any) -> None:
        """Apply the options of `zoo.load`."""
        if options:
            raise ModelError(f"{self.name} has no option {next(iter(options))!r}.")

    def output_ending(self, source: str) -> str:
        """The ending of the file that `write` makes, such as ".mask.png", or nothing if it makes none."""
        return ""

    def write(self, source: Any, result: R, file: Path) -> None:
        """Write an answer's own file, for a model that has an `output_ending`."""
        raise ModelError(f"{self.name} has no file to write for an answer.")

    def networks(self) -> list[keras.Model]:
        """Every network that the graph uses, loaded."""
        return [self._network]

    def load_network(self) -> keras.Model:
        """The network with the stored weights."""
        return weights.unpack(self.build_network(), self.files[WEIGHTS])

    def pack_network(self) -> bytes:
        """The weights to store."""
        return weights.pack(self._network)

    def drop_calibration(self) -> None:
        """Forget the threshold, and whatever else was set for weights that have since changed."""
        self.revise(threshold=None)

    def require_servable(self) -> None:
        """Raise if an option in use has no place in an export or on a server."""

    def explain(self, message: str) -> str:
        """A failed batch's message, in the user's terms."""
        return message

    def signatures(self) -> dict[str, Signature]:
        """The ways into the model, by the names that they are served under."""
        name = self.signature_name
        return {name: Signature(name, self.inputs, self.graph, self.read, lambda: self.sample()[1])}

    # What the zoo builds on that.

    @property
    def name(self) -> str:
        """The name that it is listed, saved or served under."""
        return self.manifest.name

    @property
    def card(self) -> str:
        """The model card, as Markdown."""
        self.refresh()
        return render_card(self.manifest)

    @property
    def history(self) -> dict[str, list[float]]:
        """The figures of each epoch of its training, as in Keras's `History.history`, with `epoch` too."""
        self.refresh()
        epochs = [row for row in self.manifest.history if row["epoch"]]
        return {name: [row.get(name, np.nan) for row in epochs] for name in (epochs[-1] if epochs else ())}

    @property
    def builder(self) -> str:
        """The name under which `zoo.build` makes its network."""
        return self.manifest.builder or self.manifest.architecture

    def build_network(self, **changes: Any) -> keras.Model:
        """Its network, untrained, from the manifest's arguments and any `changes` to them."""
        return registry.build(self.builder, **self.manifest.config | changes)

    @cached_property
    def _network(self) -> keras.Model:
        """`network`, for the model's own code, which only reads it."""
        return self.load_network()

    @property
    def network(self) -> keras.Model:
        """The plain Keras model. Train it, set its weights or assign another: the model answers with it.

        The figures and the threshold of the earlier weights are then dropped. `calibrate` makes new ones.
        """
        if self._fingerprinter is None:
            with tf.init_scope():
                self._fingerprinter = fingerprinter(self._network)
                self._stored_fingerprint = self._fingerprinter()
        return self._network

    @network.setter
    def network(self, network: keras.Model) -> None:
        present = self._network
        shapes = [getattr(network, name, None) for name in ("input_shape", "output_shape")]
        if not isinstance(network, keras.Model) or not all(isinstance(shape, tuple) for shape in shapes):
            raise ModelError("A network is a built keras.Model with one input and one output.")
        if not self.accepts(network):
            raise ModelError(
                f"{self.name} needs a network from {present.input_shape} to {present.output_shape}; this one "
                f"goes from {shapes[0]} to {shapes[1]}. For other labels, fine-tune with new_labels=True."
            )
        if network is not present:
            self.replace_network(network)
            self._foreign = registry.config_of(network, self.builder) is None
            self.refresh()

    def accepts(self, network: keras.Model) -> bool:
        """Whether the graph can run this network in place of its own."""
        own = self._network
        return (network.input_shape, network.output_shape) == (own.input_shape, own.output_shape)

    def replace_network(self, network: keras.Model) -> None:
        """For a trainer: take a network of any shape. The threshold is kept if `store_weights` comes next."""
        self._network, self._fingerprinter = network, fingerprinter(network)
        self._foreign, self.files = False, {name: self.files[name] for name in self.files.keys() - {WEIGHTS}}
        self.revise(config=registry.config_of(network, self.builder) or self.manifest.config)

    def _weights_changed(self) -> bool:
        if self._fingerprinter is None:
            return False
        if (now := self._fingerprinter()) == self._stored_fingerprint and WEIGHTS in self.files:
            return False
        self._stored_fingerprint = now
        if (packed := self.pack_network()) == self.files.get(WEIGHTS):
            return False
        self.files = {**self.files, WEIGHTS: packed}
        return True

    def store_weights(self) -> None:
        """For a trainer: take in changes to `network` and `files`. Figures of earlier weights are dropped."""
        if self._weights_changed():
            self.revise(measurements=[])
        self.manifest = self.manifest.model_copy(update={"files": checksums(self.files)})

    def refresh(self) -> None:
        """Take in a user's changes to `network`, and drop all that described the earlier weights."""
        before = self.manifest
        if self._weights_changed():
            self.drop_calibration()
            self._forget_calibration_data()
            self.files[SEEN] = pack_seen(unpack_seen(self.files.get(SEEN) or pack_seen()), *self._fed)
            self.revise(
                parent=before.parent if CHANGED in before.training else self.stored or before.identity,
                files=checksums(self.files),
                training=[CHANGED],
                history=[],
                measurements=[],
            )

    @property
    def is_calibrated(self) -> bool:
        """False for a model that needs a threshold and has none for its present weights."""
        return not self.has_threshold or self.manifest.threshold is not None

    def require_calibrated(self, action: str) -> None:
        """Raise unless the model has the threshold that `action` needs."""
        self.refresh()
        if not self.is_calibrated:
            raise ModelError(
                f"{self.name} has no threshold for its present weights, and needs one to {action}. Set one "
                "on held-out data, with model.calibrate(data) or zoo finetune --calibrate-only."
            )

    def runner(self, graph: Graph, inputs: dict[str, tf.TensorSpec] | None = None) -> Compiled:
        """`graph` compiled, from arrays to arrays."""
        self.networks()  # variables cannot be made while tracing
        return Compiled(graph, inputs or self.inputs)

    def collect(self, sources: Sequence[Any], graph: Graph, output: str) -> tuple[np.ndarray, np.ndarray]:
        """One output of `graph` for each source, and which are usable. A refusal is logged."""
        found: list[np.ndarray | str] = [
            row if isinstance(row, str) else np.array(row[output])
            for row in track(self.rows(sources, self.runner(graph)), "Reading", len(sources))
        ]
        errors = [
            f"{source}: {why}." for source, why in zip(sources, found, strict=True) if isinstance(why, str)
        ]
        if len(errors) == len(found):
            raise DataError(f"None of the {len(found):,} files can be used. {errors[0]}")
        report_failures(errors)
        blank = np.zeros_like(next(value for value in found if not isinstance(value, str)))
        values = np.stack([blank if isinstance(value, str) else value for value in found])
        return values, np.array([not isinstance(value, str) for value in found])

    def run(self, signature: Signature) -> Compiled:
        """A signature's graph, compiled once."""
        if signature.name not in self._runners:
            self._runners[signature.name] = self.runner(signature.graph, signature.inputs)
        return self._runners[signature.name]

    def rows(
        self, sources: Iterable[Any], run: Runner, read: Callable[[Any], Feed] | None = None
    ) -> Iterator[Row | str]:
        """For each source, its row of `run`'s outputs, or the cause of its refusal."""
        for row in run_rows(sources, read or self.read, run):
            yield row if isinstance(row, dict) else self.explain(str(row))

    def ask(
        self, signature_name: str, sources: Iterable[Any], server: str | None = None, name: str | None = None
    ) -> Iterator[tuple[Row | str, Identity]]:
        """Each source's row or refusal from a signature, here or on a server, and which model gave it."""
        self.refresh()
        signature, identity = self.signatures()[signature_name], self.manifest.identity
        run: Runner
        if server:
            from zoo.serving.client import connect

            self.require_servable()
            run = connect(server, name or self.name, self.manifest.architecture, signature.name)
        else:
            run = self.run(signature)
        for row in self.rows(sources, run, signature.read):
            if server and not isinstance(row, str):
                identity = Identity(row["model_name"].decode(), row["model_checksum"].decode())
                fixed = self.options.keys() - self.reading_options
                if fixed and identity.checksum != self.manifest.identity.checksum:
                    raise ModelError(f"A served model's {min(fixed)} is fixed. Choose it when you export.")
            yield row, identity

    def expand(self, inputs: Any) -> list[Any]:
        """The single inputs in a path, a folder, bytes, an array, or a list of those."""
        single = isinstance(inputs, str | bytes | bytearray | memoryview) or hasattr(
            inputs, "__array_interface__"
        )
        sources: list[Any] = []
        for source in [inputs] if single or not isinstance(inputs, Iterable) else inputs:
            if isinstance(source, str | os.PathLike):
                sources += files_or_path(source, self.takes)
            else:
                sources.append(source)
        return sources

    def stream(
        self, inputs: Any, server: str | None = None, name: str | None = None
    ) -> Iterator[R | Failure]:
        """Like `predict`, one answer at a time, with a `Failure` in place of an error."""
        sources = self.expand(inputs)
        for place, (row, identity) in enumerate(self.ask(self.signature_name, sources, server, name)):
            label = label_of(sources[place], f"input {place}")
            if isinstance(row, str):
                yield Failure(label, identity, f"{label}: {row}.")
            else:
                yield self.result(row, label, identity)

    def predict(self, inputs: Any, server: str | None = None, name: str | None = None) -> Results[R]:
        """Answer for each input.

        Args:
            inputs: A path, bytes or an array, or a list of those. A folder stands for the files below it.
            server: "http://host:port" or "grpc://host:port", to ask the model that is served there.
            name: Its name on that server; by default, this model's.

        Returns:
            A list with one result an input, in order. Its `to_frame()` gives a pandas DataFrame.

        Raises:
            InputError: At an input that cannot be judged. `stream` goes on instead.

        Example:
            >>> zoo.load("tb-fast").predict("films/").to_frame()
        """
        results: Results[R] = Results()
        for result in self.stream(inputs, server, name):
            if isinstance(result, Failure):
                raise InputError(result.error)
            results.append(result)
        return results

    def _trainer(self, options: dict[str, Any]) -> Any:
        self.refresh()
        return registry.trainer_class(self.manifest.architecture).for_options(self, options)

    def finetune(self, data: StrPath, **options: Any) -> Self:
        """Train a copy of this model on your data, set its threshold, and compare it with this one.

        Args:
            data: A folder or a table of labelled files.
            **options: `epochs`, `learning_rate`, `batch_size`, `freeze`, `validation_data`, Keras
                `callbacks`, `from_scratch`, `new_labels`, `calibrate_only`, `seed`, and the model's own.
                See docs/fine-tuning.md.

        Returns:
            A new model, with a `history` and a `card`. This one is unchanged.

        Example:
            >>> tuned = zoo.load("tb-fast").finetune("clinic/", epochs=5, learning_rate=1e-4)
            >>> tuned.save("tb-clinic")
        """
        return self._trainer(options).finetune(data)

    def dataset(
        self,
        data: StrPath,
        batch_size: int = 32,
        training: bool = True,
        shuffle: bool | None = None,
        seed: int = 0,
    ) -> tf.data.Dataset:
        """Labelled files as batches for `network`, made by the serving graph's own preprocessing.

        Args:
            data: A folder or a table, as for `finetune`. Files that the model refuses are left out.
            batch_size: The most examples in a batch.
            training: Whether these files count as trained on once the weights change, so that no threshold
                is set on them. Pass False for validation data.
            shuffle: Whether each epoch has a new order; by default, as `training`.
            seed: Decides that order.

        Returns:
            A `tf.data.Dataset` of (inputs, targets). docs/keras.md has each model's targets and loss.

        Example:
            >>> model = zoo.load("tb-fast")
            >>> model.network.compile("adam", keras.losses.BinaryCrossentropy(from_logits=True))
            >>> model.network.fit(model.dataset("clinic/", batch_size=16))
        """
        trainer = self._trainer({"batch_size": batch_size, "seed": seed})
        dataset, prints = trainer.dataset(data, training if shuffle is None else shuffle)
        if training:
            self._fed.append(prints)
        return dataset

    def calibrate(self, data: StrPath, **options: Any) -> Self:
        """Set the threshold and the card's figures for the present weights, in place. Nothing is trained.

        Args:
            data: Labelled files that the network did not train on.
            **options: `seed`, and the threshold's `sensitivity` or `false_accept_rate`.

        Returns:
            This model. One that has no threshold is only measured.

        Example:
            >>> model.network.fit(model.dataset("training/"))
            >>> model.calibrate("held-out/").save("mine")
        """
        if not self.has_threshold:
            self._trainer(options)  # it refuses options that mean nothing here
            self.measure(data)
            return self
        self.refresh()
        source = copy.copy(self)
        source._forget_calibration_data()
        tuned = source.finetune(data, calibrate_only=True, **options)
        self._calibrated_on = np.setdiff1d(unpack_seen(tuned.files[SEEN]), unpack_seen(source.files[SEEN]))
        kept = {name: getattr(self.manifest, name) for name in ("name", "parent", "data", "history")}
        changed = [CHANGED] if CHANGED in self.manifest.training else []
        self.manifest, self.files = tuned.manifest, tuned.files
        self.revise(**kept, training=[*changed, *tuned.manifest.training])
        return self

    def _forget_calibration_data(self) -> None:
        """What only set a threshold may set the next one."""
        if len(self._calibrated_on):
            trained_on = np.setdiff1d(unpack_seen(self.files[SEEN]), self._calibrated_on)
            self.files, self._calibrated_on = {**self.files, SEEN: pack_seen(trained_on)}, trained_on[:0]

    def measure(self, data: StrPath) -> Evaluation:
        """`evaluate`, and put the figures on the card in place of those that it has."""
        evaluation = self.evaluate(data)
        method = f"These weights, on the user's own data. {evaluation.describe()}"
        self.revise(measurements=[Measurement(title="Own data", method=method, figures=evaluation.figures)])
        return evaluation

    def judged(self, result: R) -> bool:
        """Whether a result holds an answer that can be compared with a label."""
        return True

    def has_seen(self, examples: Sequence[Example]) -> np.ndarray:
        """Which examples this model, or one it descends from, was trained or tuned on."""
        return np.isin(fingerprints(examples), unpack_seen(self.files[SEEN])).max(axis=1)

    def revise(self, **changes: Any) -> None:
        """Change fields of the manifest. A threshold that is set belongs to the weights as they now are."""
        if changes.get("threshold") is not None:
            self.store_weights()
        self.manifest = Manifest.model_validate({**dict(self.manifest), **changes})
        self._runners = {}  # the threshold and settings are constants of the graph

    def copy(self) -> Self:
        """A model with the same manifest and weights, which can be changed on its own."""
        self.refresh()
        model = type(self)(self.manifest, self.files)
        if self._foreign:
            model.replace_network(keras.models.clone_model(self._network))
            model.network.set_weights(self._network.get_weights())
            model.store_weights()
            model.manifest, model._foreign = self.manifest, True
        model.options = {name: self.options[name] for name in self.options.keys() & self.reading_options}
        if model.options:
            model.configure(**model.options)
        return model

    def _require_storable(self) -> None:
        if not self._foreign:
            return
        try:
            self._foreign = not compute_alike(self.load_network(), self._network)
        except ModelError:  # its weights do not fit the builder's network
            self._foreign = True
        if self._foreign:
            raise ModelError(
                f"A model folder holds only networks that zoo.build({self.builder!r}, ...) makes, and this "
                "is another. Export the model, or keep the network with model.network.save('x.keras')."
            )

    def save(self, folder: StrPath) -> Path:
        """Write a new model folder, which `zoo.load` opens. The model takes the folder's name.

        Args:
            folder: It must not exist, or be empty.

        Returns:
            The folder.
        """
        self.refresh()
        self._require_storable()
        self.store_weights()
        name = Path(folder).resolve().name.encode(errors="replace").decode()
        named = self.manifest.model_copy(update={"name": name})
        write_folder(Path(folder), named, self.files)
        self.manifest, self.stored = named, named.identity
        return Path(folder)

    def export(self, repo: StrPath, name: str | None = None, base_path: str | None = None) -> Path:
        """Write the model's next version for TensorFlow Serving. See docs/serving.md.

        Args:
            repo: The model repository. Its `models.config` gets an entry.
            name: The name to serve it under; by default, its own.
            base_path: Where the server will see `repo`, such as "/models".

        Returns:
            The folder `repo/NAME/VERSION`.

        Example:
            >>> zoo.load("age-fast").export("models/")
        """
        from zoo.serving.export import export

        self.require_servable()
        self.require_calibrated("be served")
        self.store_weights()
        return export(self, Path(repo), name or self.name, base_path)

    def _facts(self) -> dict[str, str]:
        self.refresh()
        manifest, headline = self.manifest, self.manifest.headline
        facts = {
            "job": manifest.summary,
            "architecture": manifest.architecture,
            "checksum": manifest.identity.checksum,
            "labels": ", ".join(manifest.labels),
            "threshold": "" if manifest.threshold is None else f"{manifest.threshold:.4f}",
            "figure": f"{headline.name} {headline.text()}" if headline else "not measured",
        }
        return {name: value for name, value in facts.items() if value}

    def __repr__(self) -> str:
        facts = self._facts()
        return f"<{type(self).__name__} {self.name} ({facts['checksum']}): {facts['figure']}>"

    def _repr_html_(self) -> str:
        return html_table({"": name, self.name: value} for name, value in self._facts().items())
