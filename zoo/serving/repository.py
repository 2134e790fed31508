"""A model repository on disk: `NAME/VERSION/` folders and `models.config`."""

import contextlib
import posixpath
import re
from pathlib import Path

from filelock import FileLock
from google.protobuf import text_format
from tensorflow_serving.config.model_server_config_pb2 import ModelConfig, ModelServerConfig

from zoo.errors import ServingError
from zoo.store.staging import staged

CONFIG = "models.config"
_LAST_VERSION = ".last_version"


def require_name(name: str) -> None:
    """Raise unless `name` is safe in a path, a URL and a config."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}", name) or name == CONFIG:
        raise ServingError(
            "A served name has up to 100 of the characters A-Z, a-z, 0-9, '_', '.' and '-', and starts "
            f"with a letter or a digit; got {name!r}. Choose one with --name."
        )


def versions(model: Path) -> list[int]:
    """The version numbers in a model's folder, in order."""
    return sorted(version_folders(model))


def version_folders(model: Path) -> dict[int, Path]:
    """A model's version folders by number."""
    children = model.iterdir() if model.is_dir() else ()
    return {int(child.name): child for child in children if re.fullmatch(r"[0-9]+", child.name)}


def next_version(model: Path) -> int:
    """A number that this model has never had, even in a version that was deleted."""
    marker = model / _LAST_VERSION
    recorded = re.findall(r"[0-9]+", marker.read_text()) if marker.exists() else []
    return max([0, *map(int, recorded), *versions(model)]) + 1


def record_version(model: Path, version: int) -> None:
    """Remember that this number is taken."""
    with staged(model / _LAST_VERSION) as stage:
        stage.write_text(f"{version}\n")


def _parse(text: str) -> ModelServerConfig:
    return text_format.Parse(text, ModelServerConfig())


def read_config(repo: Path) -> ModelServerConfig:
    """The repository's config, or an empty one."""
    try:
        return _parse((repo / CONFIG).read_text("utf-8-sig") if (repo / CONFIG).exists() else "")
    except (text_format.ParseError, UnicodeDecodeError) as error:
        raise ServingError(
            f"{repo / CONFIG} is not a ModelServerConfig ({error}). Mend or delete it."
        ) from error


def _keeping_comments(old: str, config: ModelServerConfig) -> str:
    """`config` as text: the old text with the last entry added, where that gives the same."""
    entry = text_format.MessageToString(config.model_config_list.config[-1], indent=4, as_utf8=True)
    head, brace, tail = old.rpartition("}")
    spliced = f"{head}  config {{\n{entry}  }}\n{brace}{tail}"
    with contextlib.suppress(text_format.ParseError):
        if _parse(spliced) == config:
            return spliced
    comments = "".join(f"{line.strip()}\n" for line in old.splitlines() if line.lstrip().startswith("#"))
    return comments + text_format.MessageToString(config, as_utf8=True)


def write_config(repo: Path, config: ModelServerConfig) -> None:
    """Replace the config in one step, keeping its comments. Hold the repository's `lock`."""
    old = (repo / CONFIG).read_text("utf-8-sig") if (repo / CONFIG).exists() else ""
    with staged(repo / CONFIG) as stage:
        stage.write_text(_keeping_comments(old, config), "utf-8")


def lock(repo: Path) -> FileLock:
    """What a writer of the repository holds. A kill releases it."""
    return FileLock(repo / ".lock")


def find_entry(config: ModelServerConfig, name: str) -> ModelConfig | None:
    """A model's part of the config."""
    return next((entry for entry in config.model_config_list.config if entry.name == name), None)


def keep_labelled(entry: ModelConfig) -> None:
    """Widen a policy under which TensorFlow Serving would unload a labelled version."""
    policy, labelled = entry.model_version_policy, set(entry.version_labels.values())
    if policy.HasField("specific"):
        policy.specific.versions.extend(sorted(labelled - set(policy.specific.versions)))
    elif labelled:
        policy.all.SetInParent()


def register(repo: Path, name: str, base_path: str | None) -> None:
    """Put a model into the config. Other entries stay as they are, and no label moves.

    `base_path` is where the server will see `repo`. Without it, an existing entry keeps its path.
    """
    config = read_config(repo)
    entry = find_entry(config, name) or config.model_config_list.config.add(
        name=name, model_platform="tensorflow"
    )
    if base_path or not entry.base_path:
        entry.base_path = posixpath.join(base_path or repo.resolve().as_posix(), name)
    latest = versions(repo / name)[-max(entry.model_version_policy.latest.num_versions, 1) :]
    if not set(entry.version_labels.values()) <= set(latest):
        keep_labelled(entry)
    if config != read_config(repo):
        write_config(repo, config)


def served_models(repo: Path) -> list[ModelConfig]:
    """The config's entries or, with no config, one for each folder that has a version."""
    if not (repo / CONFIG).exists():
        return [ModelConfig(name=child.name) for child in sorted(repo.iterdir()) if versions(child)]
    if not (config := read_config(repo)).HasField("model_config_list"):  # as while an editor saves it
        raise ServingError(f"{repo / CONFIG} has no model_config_list. Mend or delete it.")
    return list(config.model_config_list.config)


def entry_folders(repo: Path, entry: ModelConfig) -> dict[int, Path]:
    """An entry's version folders. `repo/NAME` comes before its `base_path`, which may be a container's."""
    local = repo / entry.name
    return version_folders(local if local.is_dir() or not entry.base_path else Path(entry.base_path))
