"""Changing `models.config` so that a running TensorFlow Serving accepts each state that it can see."""

import contextlib
import logging
import posixpath
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from google.protobuf import text_format
from tensorflow_serving.config.model_server_config_pb2 import ModelConfig, ModelServerConfig

from zoo.errors import ServingError
from zoo.serving import repository, rules
from zoo.serving.repository import BATCHED_CONFIG, CONFIG
from zoo.store.staging import staged

log = logging.getLogger(__name__)

POLL_SECONDS = 5  # how often the servers that we start, or give files for, read the config
SETTLE_SECONDS: float = POLL_SECONDS + 2  # after this long, such a server has read it
_EXPORTED = ".exported"  # the names of the entries whose folders have been in this repository


def _keeping_comments(old: str, config: ModelServerConfig) -> str:
    """`config` as text: the old text, or that with the last entry added, where it gives the same."""
    head, brace, tail = old.rpartition("}")
    added = [
        f"{head}  config {{\n{text_format.MessageToString(entry, indent=4, as_utf8=True)}  }}\n{brace}{tail}"
        for entry in config.model_config_list.config[-1:]
    ]
    for text in (old, *added):
        with contextlib.suppress(text_format.ParseError):
            if text_format.Parse(text, ModelServerConfig()) == config:
                return text
    comments = "".join(f"{line.strip()}\n" for line in old.splitlines() if line.lstrip().startswith("#"))
    return comments + text_format.MessageToString(config, as_utf8=True)


def _read_text(file: Path) -> str:
    return file.read_bytes().decode("utf-8-sig") if file.exists() else ""


def _put(file: Path, text: str) -> None:
    """Replace a file in one step, unless it already holds this text."""
    if not file.exists() or file.read_bytes() != text.encode():
        with staged(file) as stage:
            stage.write_bytes(text.encode())


def _write(file: Path, config: ModelServerConfig) -> None:
    _put(file, _keeping_comments(_read_text(file), config))


def write_batched_config(repo: Path, names: Collection[str]) -> None:
    """Write `batched.config`: these models' entries. Every later change to them is copied there."""
    entries = [entry for entry in repository.served_models(repo) if entry.name in names]
    _write(repo / BATCHED_CONFIG, ModelServerConfig(model_config_list={"config": entries}))


@dataclass(frozen=True)
class _Choices:
    """What an entry's policy held beyond our own rule, which is the labelled versions and the newest."""

    labelled: bool = False
    pinned: frozenset[int] = frozenset()
    holds_back_newest: bool = False

    @classmethod
    def of(cls, entry: ModelConfig, present: Collection[int]) -> "_Choices":
        listed, newest = set(entry.model_version_policy.specific.versions), max(present, default=None)
        return cls(
            bool(entry.version_labels),
            frozenset(listed - set(entry.version_labels.values()) - {newest}),
            bool(listed) and max(listed) in present and newest not in listed,
        )


class Editor:
    """A repository's config, open for change. Hold the repository's `lock`, as `editing` does."""

    def __init__(self, repo: Path) -> None:
        self.repo, self.config = repo, repository.read_config(repo)
        self._entries = self.config.model_config_list.config
        self._choices = {e.name: _Choices.of(e, repository.entry_folders(repo, e)) for e in self._entries}
        self._here = repo.resolve().as_posix()

    def entry(self, name: str) -> ModelConfig:
        """A model's entry. Raises ServingError if it has none, or no version."""
        if (entry := repository.find_entry(self.config, name)) is None:
            names = ", ".join(each.name for each in self._entries)
            raise ServingError(f"{self.repo} has no model {name!r}. It has: {names}.")
        if not repository.entry_folders(self.repo, entry):
            raise ServingError(rules.nothing_to_load(self.repo, entry))
        return entry

    def _residents(self) -> list[ModelConfig]:
        return repository.residents(self.repo, self._entries)

    def _bases(self) -> set[str]:
        """Where the entries say that a server sees the repository, if not at its own path."""
        bases = {repository.split_base_path(entry)[0] for entry in self._residents()}
        return {base for base in bases if Path(base).resolve() != self.repo.resolve()}

    def base_path_for(self, name: str, base_path: str | None) -> str:
        """A model's path on the server: under `base_path`, or as it is, or else beside the other models."""
        entry, bases = repository.find_entry(self.config, name), self._bases()
        if not base_path and entry is not None and repository.is_absolute(entry.base_path):
            return str(entry.base_path)
        if not base_path and len(bases) > 1:
            raise ServingError(
                f"{CONFIG} has models under {' and '.join(sorted(bases))}. Say where the server sees "
                f"{self.repo} with --base-path."
            )
        return posixpath.join(base_path or min(bases, default=self._here), name)

    def _move(self, entries: list[ModelConfig], base: str) -> None:
        for entry in entries:
            if (path := posixpath.join(base, repository.split_base_path(entry)[1])) != entry.base_path:
                log.info("%s now puts %s at %s, not %s.", CONFIG, entry.name, path, entry.base_path)
                entry.base_path = path

    def hold_labelled(self, name: str) -> None:
        """Before a new version appears: under the policy `latest`, a server would unload a labelled one."""
        if (entry := repository.find_entry(self.config, name)) is None:
            return
        present, policy = repository.entry_folders(self.repo, entry), entry.model_version_policy
        # A lone specific version is what a first promotion leaves, and the server may not have read that yet.
        held = policy.HasField("all") or len(policy.specific.versions) > 1
        if not held and present.keys() & set(entry.version_labels.values()):
            self.save(entry)
            self.settle()

    def register(self, name: str, version: int, base_path: str | None) -> None:
        """Save the config with a version that is now on disk. A `base_path` is the whole repository's."""
        path = self.base_path_for(name, base_path)
        if base_path:
            self._move(self._residents(), base_path)
        entry = repository.find_entry(self.config, name) or self._entries.add(name=name)
        entry.base_path = path
        self._choices[name] = replace(self._choices.get(name, _Choices()), holds_back_newest=False)
        self.save(entry)
        if version not in repository.wanted_versions(entry, repository.versions(self.repo / name)):
            log.warning(
                "%s's model_version_policy does not load version %d until it is promoted.", name, version
            )

    def _drop_deleted_models(self) -> None:
        """Another team's entry may name a folder that we cannot see, so only our own are dropped."""
        exported = _read_text(self.repo / _EXPORTED).splitlines()
        for entry in list(self._entries):
            ours = entry.name in exported or entry.base_path == posixpath.join(self._here, entry.name)
            if ours and not repository.entry_folders(self.repo, entry):
                log.warning("%s has no version left, so it is removed from %s.", entry.name, CONFIG)
                self._entries.remove(entry)

    def _drop_dead_labels(self, entry: ModelConfig, present: Collection[int]) -> bool:
        dead = {label: number for label, number in entry.version_labels.items() if number not in present}
        for label, number in sorted(dead.items()):
            log.warning(
                "%s has no version %d any more, so its label %s is removed.", entry.name, number, label
            )
            del entry.version_labels[label]
        return bool(dead)

    def _set_policy(self, entry: ModelConfig, present: set[int], also: Collection[int]) -> None:
        policy, choices = entry.model_version_policy, self._choices[entry.name]
        kept = {*entry.version_labels.values(), *choices.pinned, *also} & present
        if entry.version_labels or also or (choices.labelled and kept):
            newest = set() if choices.holds_back_newest else {max(present)}
            policy.specific.versions[:] = sorted(kept | newest)
        elif policy.HasField("specific") and not choices.labelled:
            if listed := present.intersection(policy.specific.versions):
                policy.specific.versions[:] = sorted(listed)
        elif choices.labelled:
            entry.ClearField("model_version_policy")

    def save(self, changed: ModelConfig, also: Collection[int] = (), without: Collection[Path] = ()) -> None:
        """Write the config, less any label or model whose folder is gone.

        Args:
            changed: The entry at hand. If it has labels, it loads only their versions and the newest.
            also: Versions of it to load as well, for a label that is to move there.
            without: Version folders, `located`, that are about to be deleted.
        """
        if not changed.model_platform and not changed.model_type:
            changed.model_platform = rules.PLATFORM
        self._drop_deleted_models()
        if len(bases := self._bases()) == 1 and not Path(min(bases)).is_dir():
            self._move(self._residents(), min(bases))  # the host's path beside a container's stalls that
        for entry in self._entries:
            folders = repository.entry_folders(self.repo, entry)
            present = {
                number for number, folder in folders.items() if repository.located(folder) not in without
            }
            if not present:
                continue
            dropped = self._drop_dead_labels(entry, present)
            unloaded = set(entry.version_labels.values()) - set(repository.wanted_versions(entry, present))
            if entry.name == changed.name:
                self._set_policy(entry, present, also)
            elif dropped or unloaded or len(present) < len(folders):
                self._set_policy(entry, present, ())
        names = [entry.name for entry in self._residents() if (self.repo / entry.name).is_dir()]
        _put(self.repo / _EXPORTED, "".join(f"{name}\n" for name in names))
        _write(self.repo / CONFIG, self.config)
        if (self.repo / BATCHED_CONFIG).exists():
            batched = repository.read_config(self.repo, BATCHED_CONFIG).model_config_list.config
            write_batched_config(self.repo, [entry.name for entry in batched])

    def warn_of_faults(self) -> None:
        """Log what is wrong in the parts of the config that are the user's to mend."""
        for fault in rules.faults(self.repo, self._entries):
            log.warning("%s", fault)

    def settle(self) -> None:
        """Wait until a server that follows the config has read it as it now is."""
        age = time.time() - (self.repo / CONFIG).stat().st_mtime
        if (left := min(SETTLE_SECONDS - age, SETTLE_SECONDS)) > 0:
            log.info("Waiting %.0f s, for a running server to read %s.", max(left, 1), CONFIG)
            time.sleep(left)


@contextlib.contextmanager
def editing(repo: Path) -> Iterator[Editor]:
    """The config of a repository that has one, with other writers held off."""
    repository.require_config(repo)
    with repository.lock(repo):
        yield (editor := Editor(repo))
        editor.warn_of_faults()
