"""Promotion and rollback: moving a label in `models.config`. Nothing else moves one.

TensorFlow Serving rejects a whole config that moves a label to a version that it has not loaded, and so
never gets to load it. A version therefore enters the policy in one write, and gets its label in a later one.
"""

import copy
from pathlib import Path
from typing import TYPE_CHECKING

from tensorflow_serving.config.model_server_config_pb2 import ModelConfig

from zoo.errors import ServingError
from zoo.serving import repository
from zoo.serving.config import Editor, editing

if TYPE_CHECKING:
    from zoo.serving.remote import Remote


def require_label(label: str) -> None:
    """Raise unless TensorFlow Serving takes this label."""
    if not repository.LABEL.fullmatch(label):
        raise ServingError(f"A label has only letters, digits and '_'; got {label!r}.")


def follower(server: str | None, name: str) -> "Remote | None":
    """The server to wait for, if one is named. Raises ServingError at once if it cannot be reached."""
    if server is None:
        return None
    from zoo.serving.remote import remote

    (named := remote(server)).version_of(name)
    return named


def _have_loaded(editor: Editor, entry: ModelConfig, version: int, server: "Remote | None") -> None:
    """Have a running server load a version. If that fails, the version leaves the policy again."""
    policy = copy.deepcopy(entry.model_version_policy)
    wanted = repository.wanted_versions(entry, repository.entry_folders(editor.repo, entry))
    # Under a `specific` policy, the server may not yet have read the write that added the version.
    unseen = policy.HasField("specific") and version not in entry.version_labels.values()
    try:
        if unseen or not {version, *entry.version_labels.values()} <= set(wanted):
            editor.save(entry, also=[version])
        if server:
            server.wait_for(f"{entry.name}/versions/{version}", version)
        elif unseen or entry.model_version_policy != policy:
            editor.settle()
    except BaseException:
        entry.model_version_policy.CopyFrom(policy)
        editor.save(entry)
        raise


def promote(
    repo: str | Path, name: str, version: int | None = None, label: str = "stable", server: str | None = None
) -> int:
    """Point a label at a version that loads. `LABEL_previous` gets the version that the label had.

    Args:
        repo: The repository.
        name: The name that the model is served under.
        version: By default, the newest.
        label: Letters, digits and `_`.
        server: The URL of a server of this repository. The label moves once that has loaded the version,
            and the call returns once that answers under the label. Without it, the label moves when the
            config has stood long enough for a server to have read it.

    Returns:
        The version.

    Example:
        >>> promote("models", "gait-embed", server="http://127.0.0.1:8501")  # doctest: +SKIP
    """
    require_label(label)
    with editing(Path(repo)) as editor:
        entry = editor.entry(name)
        folders = repository.entry_folders(Path(repo), entry)
        version = max(folders) if version is None else version
        if version not in folders:
            raise ServingError(f"{name} has no version {version}. It has: {sorted(folders)}.")
        from zoo.serving.session import open_version

        running, old = follower(server, name), entry.version_labels.get(label)
        open_version(folders[version]).close()
        _have_loaded(editor, entry, version, running)
        if old != version and old in folders:
            entry.version_labels[f"{label}_previous"] = old
        entry.version_labels[label] = version
        editor.save(entry)
    if running:
        running.wait_for(f"{name}/labels/{label}", version)
    return version


def rollback(repo: str | Path, name: str, label: str = "stable", server: str | None = None) -> int:
    """Undo a label's last promotion, and return its version. The arguments are those of `promote`."""
    require_label(label)
    with editing(Path(repo)) as editor:
        entry = editor.entry(name)
        present = repository.entry_folders(Path(repo), entry)
        if (version := entry.version_labels.get(f"{label}_previous")) not in present:
            raise ServingError(
                f"{label} has no earlier version of {name} to go back to. Choose one with `zoo promote`."
            )
        if version not in repository.wanted_versions(entry, present):  # only in a config written by hand
            editor.save(entry)
            editor.settle()
        entry.version_labels[label] = version
        del entry.version_labels[f"{label}_previous"]
        editor.save(entry)
    if running := follower(server, name):  # asked last: a server that is down must not hold up a rollback
        running.wait_for(f"{name}/labels/{label}", version)
    return int(version)
