"""Reading a model repository on disk: `NAME/VERSION/` folders and `models.config`."""

import os
import posixpath
import re
import shutil
from collections.abc import Collection, Iterable
from pathlib import Path

from filelock import FileLock
from google.protobuf import text_format
from tensorflow_serving.config.model_server_config_pb2 import ModelConfig, ModelServerConfig

from zoo.errors import ServingError
from zoo.store.staging import PARTIAL, staged

CONFIG = "models.config"
BATCHED_CONFIG = "batched.config"  # some of the same entries, for a server that merges requests
LABEL = re.compile(r"[a-zA-Z0-9_]+")
_LAST_VERSION = ".last_version"


def require_name(name: str) -> None:
    """Raise unless `name` is safe in a path, a URL and a config."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}", name) or name in (CONFIG, BATCHED_CONFIG):
        raise ServingError(
            "A served name has up to 100 of the characters A-Z, a-z, 0-9, '_', '.' and '-', and starts "
            f"with a letter or a digit; got {name!r}. Choose one with --name."
        )


def is_uri(path: str) -> bool:
    """Whether TensorFlow Serving reads a base path as a URI, such as gs://bucket/models."""
    return bool(re.match(r"[A-Za-z][A-Za-z0-9.]*://", path))


def is_absolute(path: str) -> bool:
    """Whether TensorFlow Serving takes this as a base path. A Windows drive passes, for `zoo serve`."""
    return path.startswith("/") or is_uri(path) or Path(path).is_absolute()


def require_base_path(base_path: str | None) -> None:
    """Raise unless a server could see a repository at `base_path`."""
    if base_path is not None and not (is_absolute(base_path) and base_path.isprintable()):
        raise ServingError(f"The base path must be absolute, such as /models; got {base_path!r}.")


def versions(model: Path) -> list[int]:
    """The version numbers in a model's folder, in order."""
    return sorted(version_folders(model))


def version_folders(model: Path) -> dict[int, Path]:
    """A model's version folders by number. Of `01` and `1`, TensorFlow Serving takes the later by name."""
    children = sorted(model.iterdir()) if model.is_dir() else ()
    return {int(child.name): child for child in children if re.fullmatch(r"[0-9]{1,18}", child.name)}


def located(version: Path) -> Path:
    """A version folder's own absolute place, even if it is a link."""
    return version.parent.resolve() / version.name


def next_version(model: Path) -> int:
    """A number that this model has never had, even in a version that was deleted."""
    marker = model / _LAST_VERSION
    recorded = re.findall(r"[0-9]+", marker.read_text()) if marker.exists() else []
    return max([0, *map(int, recorded), *versions(model)]) + 1


def record_version(model: Path, version: int) -> None:
    """Remember that this number is taken."""
    with staged(model / _LAST_VERSION) as stage:
        stage.write_text(f"{version}\n")


def remove_leftovers(model: Path) -> None:
    """Delete what killed writers left in a model's folder. Hold the repository's `lock`."""
    for leftover in model.glob(f"{PARTIAL}*"):
        shutil.rmtree(leftover, ignore_errors=True)


def read_config(repo: Path, file: str = CONFIG) -> ModelServerConfig:
    """The repository's config, or an empty one."""
    try:
        text = (repo / file).read_text("utf-8-sig") if (repo / file).exists() else ""
        return text_format.Parse(text, ModelServerConfig())
    except (text_format.ParseError, UnicodeDecodeError) as error:
        raise ServingError(
            f"{repo / file} is not a ModelServerConfig ({error}). Mend or delete it."
        ) from error


def require_config(repo: Path) -> None:
    """Raise unless the repository has a config."""
    if not (repo / CONFIG).is_file():
        raise ServingError(f"{repo} has no {CONFIG}. `zoo export MODEL --repo DIR` writes one.")


def lock(repo: Path) -> FileLock:
    """What a writer of the repository holds. A kill releases it."""
    return FileLock(repo / ".lock")


def find_entry(config: ModelServerConfig, name: str) -> ModelConfig | None:
    """A model's part of the config."""
    return next((entry for entry in config.model_config_list.config if entry.name == name), None)


def served_models(repo: Path) -> list[ModelConfig]:
    """The config's entries or, with no config, one for each folder that has a version."""
    if not (repo / CONFIG).exists():
        return [ModelConfig(name=child.name) for child in sorted(repo.iterdir()) if versions(child)]
    if not (config := read_config(repo)).HasField("model_config_list"):  # as while an editor saves it
        raise ServingError(f"{repo / CONFIG} has no model_config_list. Mend or delete it.")
    return list(config.model_config_list.config)


def split_base_path(entry: ModelConfig) -> tuple[str, str]:
    """The folder above an entry's `base_path`, and the name in it."""
    return posixpath.split(entry.base_path.rstrip("/"))


def model_folder(repo: Path, entry: ModelConfig) -> Path | None:
    """Where an entry's versions are on this machine, if anywhere.

    `repo/NAME` comes before the `base_path`, which may be a container's. An entry with another entry's
    `base_path` is a second name for that model.
    """
    if entry.name and (repo / entry.name).is_dir():
        return repo / entry.name
    last = split_base_path(entry)[1]
    if last and (repo / last).is_dir():
        twin = find_entry(read_config(repo), last)
        if twin is not None and split_base_path(twin) == split_base_path(entry):
            return repo / last
    return (
        Path(entry.base_path) if os.path.isabs(entry.base_path) and os.path.isdir(entry.base_path) else None
    )


def residents(repo: Path, entries: Iterable[ModelConfig]) -> list[ModelConfig]:
    """The entries whose `base_path` stands for a folder of this repository."""
    return [
        entry
        for entry in entries
        if is_absolute(entry.base_path) and model_folder(repo, entry) == repo / split_base_path(entry)[1]
    ]


def entry_folders(repo: Path, entry: ModelConfig) -> dict[int, Path]:
    """An entry's version folders by number."""
    return version_folders(folder) if (folder := model_folder(repo, entry)) else {}


def wanted_versions(entry: ModelConfig, present: Collection[int]) -> list[int]:
    """Those of the versions on disk that an entry's policy has TensorFlow Serving load, newest first."""
    policy, newest_first = entry.model_version_policy, sorted(present, reverse=True)
    if policy.HasField("specific"):
        return [number for number in newest_first if number in policy.specific.versions]
    return newest_first if policy.HasField("all") else newest_first[: max(policy.latest.num_versions, 1)]
