"""What in a repository TensorFlow Serving would reject or stall on, and whether a server is in step."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from tensorflow_serving.config.model_server_config_pb2 import ModelConfig

from zoo.errors import BatchError, ServingError
from zoo.serving import repository, rules, scan
from zoo.serving.failures import NotFoundError
from zoo.serving.remote import Remote, remote
from zoo.serving.session import Servable, differing_outputs, open_version, warm_up_requests


@dataclass(frozen=True)
class Finding:
    """One sentence or two about a repository. A fault should stop a deployment; a note need not."""

    message: str
    fault: bool = True


def _note(message: str) -> Finding:
    return Finding(message, fault=False)


def _policy_notes(entry: ModelConfig, folders: dict[int, Path]) -> Iterator[Finding]:
    policy, wanted = entry.model_version_policy, repository.wanted_versions(entry, folders)
    if policy.HasField("all"):
        yield _note(
            f"{entry.name}'s policy is `all`: every version stays in memory, and one broken version stops "
            "the server at start-up. With labels, `zoo promote`, `prune` and `export` narrow it."
        )
    if wanted and max(folders) not in wanted:
        yield _note(f"{entry.name}'s newest version, {max(folders)}, is not in its model_version_policy.")
    if gone := sorted(set(policy.specific.versions) - folders.keys()):
        yield _note(f"{entry.name}'s model_version_policy names versions that have no folder: {gone}.")


def _version_findings(name: str, folder: Path) -> Iterator[Finding]:
    for fault in scan.unrunnable(folder):
        yield Finding(f"TensorFlow Serving cannot run {name}: {fault}.")
    if not scan.checks_shapes(folder):
        yield _note(
            f"{name} does not check the shapes of its inputs, and neither does TensorFlow Serving. Export "
            "it again."
        )
    if not folder.stat().st_mode & 0o005:
        yield _note(f"Only its owner can read {folder}, so the server must run as that user or as root.")


def _answer_findings(server: Remote, name: str, folder: Path, local: Servable) -> Iterator[Finding]:
    """The version's warm-up requests, asked here and there."""
    requests = warm_up_requests(folder)
    if not requests:
        yield _note(f"{name} has no warm-up requests, so its answers were not compared.")
    for signature, feeds in requests:
        try:
            got = server.predict(name, signature, feeds)
        except (BatchError, NotFoundError) as error:
            yield Finding(f"{server.shown} refuses {name}'s own warm-up request: {str(error).rstrip('.')}.")
            return
        wanted = local.run(feeds, signature)
        if len(got) == len(wanted) == 1:  # over REST a lone output loses its name
            got = dict(zip(wanted, got.values(), strict=True))
        if keys := differing_outputs(got, wanted):
            yield Finding(f"{server.shown} answers {name} unlike {folder}, in: {', '.join(keys)}.")
            return


def _label_findings(server: Remote, entry: ModelConfig, newest: int) -> Iterator[Finding]:
    labels = {
        f"{entry.name}/labels/{label}": number for label, number in sorted(entry.version_labels.items())
    }
    for name, number in {entry.name: newest, **labels}.items():
        if (served := server.version_of(name)) != number:
            there = "nothing" if served is None else f"version {served}"
            yield Finding(f"{name} is version {number} in the repository, but {there} on {server.shown}.")
    # A server does not list its labels, so only those that the zoo makes are asked for.
    usual = {"stable", *entry.version_labels}
    usual |= {f"{label}_previous" for label in usual if not label.endswith("_previous")}
    for label in sorted(usual - set(entry.version_labels)):
        if (served := server.version_of(name := f"{entry.name}/labels/{label}")) is not None:
            yield Finding(f"{name} is not in the repository, but is version {served} on {server.shown}.")


def _model_findings(repo: Path, entry: ModelConfig, server: Remote | None) -> Iterator[Finding]:
    folders = repository.entry_folders(repo, entry)
    if not folders and repository.is_uri(entry.base_path):
        yield _note(f"{entry.name} is not on this machine, so it was not checked.")
    yield from _policy_notes(entry, folders) if folders else ()
    wanted = repository.wanted_versions(entry, folders)
    if server and wanted:
        yield from _label_findings(server, entry, wanted[0])
    for number in wanted:
        name = f"{entry.name}/versions/{number}"
        try:
            local = open_version(folders[number])
        except ServingError as error:
            yield Finding(
                f"{error} TensorFlow Serving would hold up other loads while it tried again, or exit at "
                "start-up."
            )
            continue
        with closing(local):
            yield from _version_findings(name, folders[number])
            if server and server.version_of(name) is None:
                yield Finding(f"{name} is not loaded on {server.shown}.")
            elif server:
                yield from _answer_findings(server, name, folders[number], local)


def _unlisted(repo: Path, entries: Sequence[ModelConfig]) -> Iterator[Finding]:
    listed = [repository.model_folder(repo, entry) for entry in entries]
    for child in sorted(repo.iterdir()):
        if child not in listed and repository.versions(child):
            yield _note(f"{child} is not in {repository.CONFIG}, so it is not served.")


def _base_findings(repo: Path, entries: Sequence[ModelConfig], base_path: str | None) -> Iterator[Finding]:
    residents = repository.residents(repo, entries)
    if base_path is None:
        for base in sorted({repository.split_base_path(entry)[0] for entry in residents}):
            if not repository.is_uri(base) and Path(base).resolve() != repo.resolve():
                yield _note(f"The server must see {repo} at {base}.")
        return
    for entry in residents:
        if repository.split_base_path(entry)[0].rstrip("/") != base_path.rstrip("/"):
            yield Finding(f"{entry.name} is at {entry.base_path}, not under {base_path}.")


def check(repo: str | Path, server: str | None = None, base_path: str | None = None) -> Iterator[Finding]:
    """Read the config, and load and warm up each version that it has a server load. Nothing is changed.

    Args:
        repo: The repository.
        server: The URL of a server, whose versions, labels and answers must be the repository's.
        base_path: Where the server will see the repository. Every model of it must be under that.

    Yields:
        What is wrong, as it is found. Raises ServingError if the server cannot be reached.

    Example:
        >>> any(finding.fault for finding in check("models"))  # doctest: +SKIP
        False
    """
    repo, running = Path(repo), None if server is None else remote(server)
    try:
        repository.require_config(repo)
        entries = repository.served_models(repo)
    except ServingError as error:
        yield Finding(str(error))
        return
    if not entries:
        yield Finding(f"{repo / repository.CONFIG} lists no model.")
    yield from map(Finding, rules.faults(repo, entries))
    yield from _base_findings(repo, entries, base_path)
    yield from _unlisted(repo, entries)
    for entry in entries:
        yield from _model_findings(repo, entry, running)
