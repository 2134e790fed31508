"""Deleting old versions without a running server ever missing one that it needs."""

import shutil
from pathlib import Path

from tensorflow_serving.config.model_server_config_pb2 import ModelConfig

from zoo.errors import ServingError
from zoo.serving import repository
from zoo.serving.config import Editor, editing
from zoo.serving.labels import follower
from zoo.store.staging import PARTIAL


def _in_use(editor: Editor, model: Path) -> set[int]:
    """The versions that answer under a label or under none, for any entry that serves this folder."""
    used: set[int] = set()
    for entry in editor.config.model_config_list.config:
        if (folder := repository.model_folder(editor.repo, entry)) and folder.samefile(model):
            used.update(entry.version_labels.values())
            used.update(repository.wanted_versions(entry, repository.versions(model))[:1])
    return used


def _require_survivor(entry: ModelConfig, folders: dict[int, Path]) -> None:
    """A server that cannot load the newest version is still answering with an older one."""
    from zoo.serving.session import open_version

    try:
        open_version(folders[max(folders)]).close()
    except ServingError as error:
        raise ServingError(
            f"Nothing of {entry.name} was removed, since its newest version is broken. {error}"
        ) from None


def _delete(folder: Path) -> None:
    """A server sees the version go in one step, and a kill leaves no half version."""
    hidden = folder.rename(folder.with_name(f"{PARTIAL}pruned-{folder.name}"))
    if hidden.is_symlink() or hidden.is_file():
        hidden.unlink()
    else:
        shutil.rmtree(hidden)


def prune(
    repo: str | Path, name: str, keep: int, server: str | None = None, dry_run: bool = False
) -> list[Path]:
    """Delete a model's versions but for the newest `keep`, the labelled ones, and the one that is served.

    The versions leave the config first, and their folders go, oldest first, once a server has read that.

    Args:
        repo: The repository.
        name: The name that the model is served under.
        keep: How many of the newest versions stay, at least 1.
        server: The URL of a server of this repository. Nothing is deleted until its labels are the config's.
        dry_run: Change nothing.

    Returns:
        The folders that were, or would be, deleted.

    Example:
        >>> prune("models", "gait-embed", keep=2)  # doctest: +SKIP
    """
    if keep < 1:
        raise ServingError(f"At least one version must be kept; got {keep}.")
    with editing(Path(repo)) as editor:
        entry = editor.entry(name)
        folders = repository.entry_folders(Path(repo), entry)
        model = folders[max(folders)].parent
        if model.parent.resolve() != Path(repo).resolve():
            raise ServingError(f"{name}'s versions are in {model}, outside {repo}, so none was removed.")
        kept = {*sorted(folders)[-keep:], *_in_use(editor, model)}
        targets = {folders[number].resolve() for number in kept & folders.keys()}  # a version may be a link
        old = [folders[number] for number in sorted(folders.keys() - kept)]
        old = [folder for folder in old if repository.located(folder) not in targets]
        if dry_run:
            return old
        running = follower(server, name)
        if old:
            _require_survivor(entry, folders)
        editor.save(entry, without=[repository.located(folder) for folder in old])
        if old and running:
            for newest in repository.wanted_versions(entry, folders)[:1]:
                running.wait_for(name, newest)
            for label, version in entry.version_labels.items():
                running.wait_for(f"{name}/labels/{label}", version)
        elif old:
            editor.settle()
        repository.remove_leftovers(model)
        for folder in old:
            _delete(folder)
    return old
