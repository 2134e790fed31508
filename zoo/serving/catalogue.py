"""The versions that a server has loaded, kept in step with its repository."""

import logging
import threading
from dataclasses import dataclass, field
from pathlib import Path

from tensorflow_serving.apis import get_model_metadata_pb2, get_model_status_pb2
from tensorflow_serving.apis.model_pb2 import ModelSpec

from zoo.errors import BatchError, ServingError
from zoo.serving import repository
from zoo.serving.session import Servable

log = logging.getLogger(__name__)

MAX_REQUEST_BYTES = 512 * 2**20


class NotFoundError(ServingError):
    """A request names a model or a version that is not loaded."""


@dataclass(frozen=True)
class _Served:
    versions: dict[int, Servable] = field(default_factory=dict)
    labels: dict[str, int] = field(default_factory=dict)


class Catalogue:
    """Answers what REST and gRPC have in common. `refresh` may run beside requests."""

    def __init__(self, repo: Path) -> None:
        self._repo = repo
        self._models: dict[str, _Served] = {}
        self._broken: dict[Path, float] = {}
        self._refreshing = threading.Lock()

    @property
    def names(self) -> list[str]:
        """The models that can answer."""
        return list(self._models)

    def _load(self, folder: Path) -> Servable | None:
        changed = max(path.stat().st_mtime for path in (folder, *folder.rglob("*")))
        if self._broken.get(folder) == changed:
            return None
        try:
            return Servable(folder)
        except Exception as error:  # TensorFlow's loader raises many kinds
            self._broken[folder] = changed
            log.warning("%s cannot be loaded: %s", folder, str(error).partition("\n")[0])
            return None

    def refresh(self) -> None:
        """Load new versions, then drop those they replace. A broken version replaces nothing."""
        with self._refreshing:
            self._models = self._current()

    def _current(self) -> dict[str, _Served]:
        models = {}
        for entry in repository.served_models(self._repo):
            old = self._models.get(entry.name, _Served()).versions
            wanted = repository.served_versions(self._repo, entry)
            loaded = {n: s for n, folder in wanted.items() if (s := old.get(n) or self._load(folder))}
            if versions := loaded or (old if wanted else {}):
                models[entry.name] = _Served(versions, dict(entry.version_labels))
            for number in versions.keys() - old.keys():
                log.info("Serving %s, version %d.", entry.name, number)
        return models

    def find(self, spec: ModelSpec) -> tuple[ModelSpec, Servable]:
        """The version that a request asks for, and a spec that names it."""
        if not spec.name:
            raise BatchError("Missing model name")
        served = self._models.get(spec.name, _Served())
        number = spec.version.value if spec.HasField("version") else max(served.versions, default=None)
        if spec.version_label and served.versions:
            if spec.version_label not in served.labels:
                raise BatchError(f"Unrecognized servable version label: {spec.version_label}")
            number = served.labels[spec.version_label]
        if number not in served.versions:
            asked = f"Latest({spec.name})" if number is None else f"Specific({spec.name}, {number})"
            raise NotFoundError(f"Servable not found for request: {asked}")
        return ModelSpec(name=spec.name, version={"value": number}), served.versions[number]

    def status(self, spec: ModelSpec) -> get_model_status_pb2.GetModelStatusResponse:
        """The state of one version, or of all that are loaded."""
        found, _ = self.find(spec)
        served = self._models.get(spec.name, _Served())
        numbers = (
            [found.version.value] if spec.WhichOneof("version_choice") else sorted(served.versions)[::-1]
        )
        states: list[dict] = [{"version": number, "state": "AVAILABLE", "status": {}} for number in numbers]
        return get_model_status_pb2.GetModelStatusResponse(model_version_status=states)

    def signatures(self, spec: ModelSpec) -> tuple[ModelSpec, get_model_metadata_pb2.SignatureDefMap]:
        """A version's metadata."""
        found, servable = self.find(spec)
        return found, get_model_metadata_pb2.SignatureDefMap(signature_def=servable.signatures)
