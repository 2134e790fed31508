"""Promotion and rollback: moving a label in `models.config`. Nothing else moves one."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tensorflow_serving.config.model_server_config_pb2 import ModelConfig

from zoo.errors import ServingError
from zoo.serving import repository


@contextmanager
def _editing(repo: Path, name: str, label: str) -> Iterator[ModelConfig]:
    if not re.fullmatch(r"[a-zA-Z0-9_]+", label):
        raise ServingError(f"A label has only letters, digits and '_'; got {label!r}.")
    if not (repo / repository.CONFIG).is_file():
        raise ServingError(f"{repo} has no {repository.CONFIG}. `zoo export MODEL --repo DIR` writes one.")
    with repository.lock(repo):
        config = repository.read_config(repo)
        if (entry := repository.find_entry(config, name)) is None:
            names = ", ".join(each.name for each in config.model_config_list.config)
            raise ServingError(f"{repo} has no model {name!r}. It has: {names}.")
        yield entry
        repository.keep_labelled(entry)
        repository.write_config(repo, config)


def promote(repo: str | Path, name: str, version: int | None = None, label: str = "stable") -> int:
    """Point a label at a version that loads, by default the newest. LABEL_previous gets its old one."""
    with _editing(Path(repo), name, label) as entry:
        folders = repository.entry_folders(Path(repo), entry)
        version = max(folders, default=0) if version is None else version
        if version not in folders:
            raise ServingError(f"{name} has no version {version}. It has: {sorted(folders)}.")
        from zoo.serving.session import open_version

        open_version(folders[version]).close()
        if entry.version_labels.get(label, version) != version:
            entry.version_labels[f"{label}_previous"] = entry.version_labels[label]
        entry.version_labels[label] = version
    return version


def rollback(repo: str | Path, name: str, label: str = "stable") -> int:
    """Undo a label's last promotion, and return its version."""
    with _editing(Path(repo), name, label) as entry:
        version = entry.version_labels.get(f"{label}_previous")
        if version not in repository.entry_folders(Path(repo), entry):
            raise ServingError(
                f"{label} has no earlier version of {name} to go back to. Choose one with `zoo promote`."
            )
        entry.version_labels[label] = version
        del entry.version_labels[f"{label}_previous"]
    return version
