"""The versions that a server has loaded, kept in step with its repository."""

import logging
import threading
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from tensorflow_serving.apis import get_model_metadata_pb2, get_model_status_pb2
from tensorflow_serving.apis.model_pb2 import ModelSpec
from tensorflow_serving.config.model_server_config_pb2 import ModelConfig

from zoo.errors import BatchError, ServingError
from zoo.serving import repository
from zoo.serving.failures import NotFoundError
from zoo.serving.session import Servable, open_version

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Served:
    versions: dict[int, Servable] = field(default_factory=dict)
    labels: dict[str, int] = field(default_factory=dict)
    ended: dict[int, bool] = field(
        default_factory=dict
    )  # versions no longer served, and whether each is broken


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
        return [name for name, served in self._models.items() if served.versions]

    def _load(self, folder: Path) -> Servable | None:
        changed = max(path.stat().st_mtime for path in (folder, *folder.rglob("*")))
        if self._broken.get(folder) == changed:
            return None
        try:
            return open_version(folder)
        except ServingError as error:
            self._broken[folder] = changed
            log.warning("%s", error)
            return None

    def refresh(self) -> None:
        """Load new versions, then drop those they replace. A request under way keeps its version."""
        with self._refreshing:
            self._models = {
                entry.name: self._updated(entry) for entry in repository.served_models(self._repo)
            }

    def _updated(self, entry: ModelConfig) -> _Served:
        old, folders = self._models.get(entry.name, _Served()), repository.entry_folders(self._repo, entry)
        versions: dict[int, Servable] = {}
        ended = old.ended | dict.fromkeys(old.versions, False)

        def take(number: int | None) -> bool:
            if number in folders and number not in versions:
                if servable := old.versions.get(number) or self._load(folders[number]):
                    versions[number] = servable
                else:
                    ended[number] = True
            return number in versions

        policy, newest_first = entry.model_version_policy, sorted(folders, reverse=True)
        kind = policy.WhichOneof("policy_choice")
        wanted = [n for n in newest_first if kind != "specific" or n in policy.specific.versions]
        most = len(wanted) if kind in ("all", "specific") else max(policy.latest.num_versions, 1)
        # A broken version replaces nothing: not as the latest, nor under a label.
        if not list(islice(filter(take, wanted), most)) and wanted:
            any(map(take, old.versions))
        labels = {
            label: number if take(number) or not take(old.labels.get(label)) else old.labels[label]
            for label, number in entry.version_labels.items()
        }
        for number in sorted(versions.keys() - old.versions.keys()):
            log.info("Serving %s, version %d.", entry.name, number)
        return _Served(versions, labels, {n: broken for n, broken in ended.items() if n not in versions})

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
        """The state of one version, or of all that were ever loaded or tried."""
        served = self._models.get(spec.name, _Served())
        numbers = sorted({*served.versions, *served.ended}, reverse=True)
        if spec.HasField("version"):
            if spec.version.value not in numbers:
                raise NotFoundError(f"Could not find version {spec.version.value} of model {spec.name}")
            numbers = [spec.version.value]
        elif not numbers:
            raise NotFoundError(f"Could not find any versions of model {spec.name}")
        elif spec.version_label:
            numbers = [self.find(spec)[0].version.value]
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
