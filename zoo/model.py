"""The interface that every model has, and what the zoo builds on it."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

import keras
import numpy as np
import tensorflow as tf

from zoo.data.examples import Example, fingerprints, unpack_seen
from zoo.data.paths import files_or_path
from zoo.errors import DataError, InputError, ModelError
from zoo.inference.batching import Feed, Row, Runner, run_rows
from zoo.inference.results import Failure, Result
from zoo.inference.signature import DEFAULT_SIGNATURE, Graph, Signature, compiled
from zoo.metrics.evaluation import Evaluation, report_failures
from zoo.progress import track
from zoo.store import weights
from zoo.store.card import render_card
from zoo.store.folder import SEEN, WEIGHTS, checksums, write_folder
from zoo.store.manifest import Identity, Manifest

R = TypeVar("R", bound=Result)
StrPath = str | os.PathLike[str]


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

    def __init__(
        self, manifest: Manifest, files: dict[str, bytes], network: keras.Model | None = None
    ) -> None:
        if keras.backend.backend() != "tensorflow":
            raise ModelError("soma-zoo needs Keras on TensorFlow. Set KERAS_BACKEND=tensorflow.")
        self.manifest, self.files = manifest, files
        self.options: dict[str, Any] = {}  # those given to `zoo.load`
        self.stored: Identity | None = None  # what its folder held when it was loaded or saved
        self._runners: dict[str, Runner] = {}
        if network is not None:
            self.network = network
            self.store_weights()

    # What a task provides.

    @classmethod
    @abstractmethod
    def build_network(cls) -> keras.Model:
        """The architecture, untrained."""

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
        """Figures on labelled data. `report` is a folder for the plots and a summary."""

    @abstractmethod
    def finetune(self, data: StrPath, **options: Any) -> Self:
        """A new model, trained on `data`. This one is unchanged. See docs/fine-tuning.md."""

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
        return [self.network]

    def load_network(self) -> keras.Model:
        """The network with the stored weights."""
        return weights.unpack(self.build_network(), self.files[WEIGHTS])

    def pack_network(self) -> bytes:
        """The weights to store."""
        return weights.pack(self.network)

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
        return render_card(self.manifest)

    @cached_property
    def network(self) -> keras.Model:
        """The plain Keras model."""
        return self.load_network()

    def runner(self, graph: Graph, inputs: dict[str, tf.TensorSpec] | None = None) -> Runner:
        """`graph` compiled, from arrays to arrays."""
        self.networks()  # variables cannot be made while tracing
        return compiled(graph, inputs or self.inputs)

    def collect(self, sources: Sequence[Any], graph: Graph, output: str) -> tuple[np.ndarray, np.ndarray]:
        """One output of `graph` for each source, and which are usable. A refusal is logged."""
        rows = list(track(self.rows(sources, self.runner(graph)), "Reading", len(sources)))
        errors = [
            f"{source}: {row}." for source, row in zip(sources, rows, strict=True) if isinstance(row, str)
        ]
        if len(errors) == len(rows):
            raise DataError(f"None of the {len(rows):,} files can be used. {errors[0]}")
        report_failures(errors)
        blank = np.zeros_like(next(row[output] for row in rows if isinstance(row, dict)))
        values = np.stack([row[output] if isinstance(row, dict) else blank for row in rows])
        return values, np.array([isinstance(row, dict) for row in rows])

    def run(self, signature: Signature) -> Runner:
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
        signature, identity = self.signatures()[signature_name], self.manifest.identity
        if server:
            from zoo.serving.client import connect

            self.require_servable()
            run = connect(server, name or self.name, self.manifest.architecture, signature.name)
        else:
            run = self.run(signature)
        for row in self.rows(sources, run, signature.read):
            if server and not isinstance(row, str):
                identity = Identity(row["model_name"].decode(), row["model_checksum"].decode())
                if self.options and identity.checksum != self.manifest.identity.checksum:
                    raise ModelError(
                        f"A served model's {min(self.options)} is fixed. Choose it when you export."
                    )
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

    def predict(self, inputs: Any, server: str | None = None, name: str | None = None) -> list[R]:
        """One result for each path, bytes or array; a folder stands for the files below it.

        With `server` ("http://host:port" or "grpc://host:port"), the model served there under
        `name`, by default this one's, answers. Raises InputError at an input that cannot be judged.
        """
        results = []
        for result in self.stream(inputs, server, name):
            if isinstance(result, Failure):
                raise InputError(result.error)
            results.append(result)
        return results

    def judged(self, result: R) -> bool:
        """Whether a result holds an answer that can be compared with a label."""
        return True

    def has_seen(self, examples: Sequence[Example]) -> np.ndarray:
        """Which examples this model, or one it descends from, was trained or tuned on."""
        return np.isin(fingerprints(examples), unpack_seen(self.files[SEEN])).max(axis=1)

    def revise(self, **changes: Any) -> None:
        """Change fields of the manifest."""
        self.manifest = Manifest.model_validate({**dict(self.manifest), **changes})
        self._runners = {}  # the threshold and settings are constants of the graph

    def store_weights(self) -> None:
        """Take in any change made to `network`. Figures of the earlier weights are dropped."""
        if "network" in self.__dict__ and (packed := self.pack_network()) != self.files.get(WEIGHTS):
            self.files = {**self.files, WEIGHTS: packed}
            self.revise(measurements=[])
        self.manifest = self.manifest.model_copy(update={"files": checksums(self.files)})

    def save(self, folder: StrPath) -> Path:
        """Write a new model folder. The model takes the folder's name."""
        self.store_weights()
        name = Path(folder).resolve().name.encode(errors="replace").decode()
        named = self.manifest.model_copy(update={"name": name})
        write_folder(Path(folder), named, self.files)
        self.manifest, self.stored = named, named.identity
        return Path(folder)

    def export(self, repo: StrPath, name: str | None = None, base_path: str | None = None) -> Path:
        """Write the next version, `repo/NAME/VERSION`, for TensorFlow Serving. See docs/serving.md."""
        from zoo.serving.export import export

        self.require_servable()
        self.store_weights()
        return export(self, Path(repo), name or self.name, base_path)
