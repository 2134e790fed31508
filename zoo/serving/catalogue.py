"""The versions that a server has loaded, kept in step with its repository by the real server's rules."""

import gc
import logging
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from tensorflow_serving.apis import get_model_metadata_pb2, get_model_status_pb2
from tensorflow_serving.apis.model_pb2 import ModelSpec
from tensorflow_serving.config.model_server_config_pb2 import ModelConfig

from zoo.errors import BatchError, ServingError
from zoo.serving import repository, rules
from zoo.serving.failures import NotFoundError
from zoo.serving.session import Servable, open_version

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Served:
    versions: dict[int, Servable] = field(default_factory=dict)
    ended: dict[int, bool] = field(default_factory=dict)  # those no longer served, and whether each is broken

    def replaced_by(self, versions: dict[int, Servable], broken: list[int]) -> "_Served":
        ended = self.ended | dict.fromkeys(self.versions, False) | dict.fromkeys(broken, True)
        return _Served(versions, {number: ended[number] for number in ended.keys() - versions.keys()})


class Catalogue:
    """Answers what REST and gRPC have in common.

    `read_config` and `load_versions` may run beside requests and each other, so a slow load hides no config.
    """

    def __init__(self, repo: Path) -> None:
        self._repo = repo
        self._entries: dict[str, ModelConfig] = {}  # of the last config that was accepted
        self._configured = False
        self._models: dict[str, _Served] = {}
        self._broken: dict[Path, float] = {}
        self._missing: set[str] = set()
        self._reading, self._loading = threading.Lock(), threading.Lock()

    @property
    def names(self) -> list[str]:
        """The models that can answer."""
        return [name for name, served in self._models.items() if served.versions]

    def refresh(self) -> None:
        """Catch up with the repository. Raises ServingError if its config is rejected."""
        self.load_versions()
        self.read_config()
        self.load_versions()

    def _objections(self, entries: list[ModelConfig]) -> Iterator[str]:
        yield from rules.rejections(self._repo, entries)
        for entry in entries:
            if (old := self._entries.get(entry.name)) is None:
                if cause := rules.nothing_to_load(self._repo, entry):
                    yield cause
                continue
            loaded = self._models.get(entry.name, _Served()).versions
            for label, number in entry.version_labels.items():
                if old.version_labels.get(label, number) != number and number not in loaded:
                    yield f"It moves {entry.name}/labels/{label} to version {number}, which is not loaded."

    def read_config(self) -> None:
        """Take in the whole config or, where TensorFlow Serving would not, raise ServingError."""
        with self._reading:
            configured = (self._repo / repository.CONFIG).exists()
            if self._configured:
                repository.require_config(self._repo)
            entries = repository.served_models(self._repo)
            if configured and (cause := next(self._objections(entries), "")):
                raise ServingError(
                    f"TensorFlow Serving would not take {self._repo / repository.CONFIG}. {cause}"
                )
            self._entries = ({} if configured else self._entries) | {entry.name: entry for entry in entries}
            self._configured = configured

    def load_versions(self) -> None:
        """Load new versions, then drop those they replace. A request under way keeps its version."""
        with self._loading:
            if sum(map(self._load_model, self._models | self._entries)):
                gc.collect()  # a graph is all reference cycles, and a server makes too little garbage to wait

    def _load_model(self, name: str) -> int:
        """Bring one model up to date. Gives the number of versions that it dropped."""
        old, entry = self._models.get(name, _Served()), self._entries.get(name)
        new = old.replaced_by({}, []) if entry is None else self._updated(entry, old)
        self._models = self._models | {name: new}
        for number in sorted(new.versions.keys() - old.versions.keys()):
            log.info("Serving %s, version %d.", name, number)
        return len(old.versions.keys() - new.versions.keys())

    def _load(self, folder: Path) -> Servable | None:
        changed = max(path.lstat().st_mtime for path in (folder, *folder.rglob("*")))
        if self._broken.get(folder) == changed:
            return None
        try:
            return open_version(folder)
        except ServingError as error:
            self._broken[folder] = changed
            log.warning("%s", error)
            return None

    def _updated(self, entry: ModelConfig, old: _Served) -> _Served:
        if not (model := repository.model_folder(self._repo, entry)):
            if entry.name not in self._missing:
                log.warning("%s It goes on being served.", rules.nothing_to_load(self._repo, entry))
            self._missing.add(entry.name)
            return old
        self._missing.discard(entry.name)
        folders = repository.version_folders(model)
        versions: dict[int, Servable] = {}
        broken: list[int] = []
        # The policy is asked again without each broken version, so that the one before stands in for it.
        while untried := set(repository.wanted_versions(entry, folders.keys() - broken)) - versions.keys():
            number = max(untried)
            if servable := old.versions.get(number) or self._load(folders[number]):
                versions[number] = servable
            else:
                broken.append(number)
        last = max(old.versions, default=None)  # a `specific` policy names no stand-in, so this one stays
        if last is not None and max(broken, default=last) > last and (last in folders or not versions):
            versions.setdefault(last, old.versions[last])
        return old.replaced_by(versions, broken)

    def find(self, spec: ModelSpec) -> tuple[ModelSpec, Servable]:
        """The version that a request asks for, and a spec that names it."""
        if not spec.name:
            raise BatchError("Missing model name")
        entry, served = self._entries.get(spec.name), self._models.get(spec.name, _Served())
        number = spec.version.value if spec.HasField("version") else max(served.versions, default=None)
        if spec.HasField("version_label"):
            if entry is None or spec.version_label not in entry.version_labels:
                raise BatchError(f"Unrecognized servable version label: {spec.version_label}")
            number = entry.version_labels[spec.version_label]
        if number not in served.versions:
            asked = f"Latest({spec.name})" if number is None else f"Specific({spec.name}, {number})"
            raise NotFoundError(f"Servable not found for request: {asked}")
        return ModelSpec(name=spec.name, version={"value": number}), served.versions[number]

    def status(self, spec: ModelSpec) -> get_model_status_pb2.GetModelStatusResponse:
        """The state of one version, or of all that were ever loaded or tried. A label is ignored."""
        if not spec.name:
            raise BatchError("Missing model name")
        served = self._models.get(spec.name, _Served())
        numbers = sorted({*served.versions, *served.ended}, reverse=True)
        if spec.HasField("version"):
            if spec.version.value not in numbers:
                raise NotFoundError(f"Could not find version {spec.version.value} of model {spec.name}")
            numbers = [spec.version.value]
        elif not numbers:
            raise NotFoundError(f"Could not find any versions of model {spec.name}")
        broken = {"error_code": "UNKNOWN", "error_message": "It cannot be loaded; the server's log says why."}
        states: list[dict] = [
            {
                "version": number,
                "state": "END" if number in served.ended else "AVAILABLE",
                "status": broken if served.ended.get(number) else {},
            }
            for number in numbers
        ]
        return get_model_status_pb2.GetModelStatusResponse(model_version_status=states)

    def signatures(self, spec: ModelSpec) -> tuple[ModelSpec, get_model_metadata_pb2.SignatureDefMap]:
        """A version's metadata."""
        found, servable = self.find(spec)
        return found, get_model_metadata_pb2.SignatureDefMap(signature_def=servable.signatures)
