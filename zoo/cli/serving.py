"""`zoo export`, `serve`, `promote`, `rollback`, `prune` and `check`."""

import os
import signal
import threading
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from zoo import registry
from zoo.cli.terminal import (
    DetectorOption,
    GroupsOption,
    JsonOption,
    RateOption,
    SensitivityOption,
    VoteOption,
    load,
    say,
    say_json,
    start_tensorflow,
    warn,
)
from zoo.errors import ServingError

RepoOption = Annotated[Path, typer.Option(metavar="DIR", help="The model repository.")]
NameArgument = Annotated[str, typer.Argument(metavar="NAME", help="The name that a model is served under.")]
LabelOption = Annotated[str, typer.Option(help="The label to move.")]
BasePathOption = Annotated[str | None, typer.Option(help="Where the server will see DIR, such as /models.")]
FollowerOption = Annotated[
    str | None, typer.Option(metavar="URL", help="A server of DIR, to wait for at each step.")
]

app = typer.Typer()


def _require_exportable(models: list[str], repo: Path, name: str | None, base_path: str | None) -> None:
    """Refuse what can be refused before the wait for TensorFlow."""
    from zoo.serving import repository
    from zoo.serving.config import Editor
    from zoo.store.folder import read_manifest

    repository.require_base_path(base_path)
    if name is not None:
        repository.require_name(name)
    if repo.exists() and not repo.is_dir():
        raise ServingError(f"{repo} is a file. A repository is a folder.")
    stored = [read_manifest(registry.locate(model)).name for model in models]
    names = [name or each for each in stored]
    if len(set(names)) < len(names):
        raise ServingError("Two of these models would have one name. Export them one at a time, with --name.")
    for each in names:
        repository.require_name(each)
        Editor(repo).base_path_for(each, base_path)


@app.command()
def export(
    models: Annotated[list[str], typer.Argument(metavar="MODEL...", help="Names or model folders.")],
    repo: RepoOption,
    name: Annotated[str | None, typer.Option(help="The name to serve it under.")] = None,
    base_path: BasePathOption = None,
    sensitivity: SensitivityOption = None,
    vote: VoteOption = None,
    rate: RateOption = None,
    detector: DetectorOption = None,
    groups: GroupsOption = None,
) -> None:
    """Write each model's next version, DIR/NAME/VERSION, and add it to DIR/models.config."""
    _require_exportable(models, repo, name, base_path)
    loaded = [
        load(
            model,
            sensitivity=sensitivity,
            vote=vote,
            false_accept_rate=rate,
            detector=detector,
            groups=groups,
        )
        for model in models
    ]
    for model in loaded:
        say(str(model.export(repo, name, base_path)))


@app.command()
def serve(
    repo: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="A repository; by default, the offline models."),
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The gRPC port.")] = 8500,
    rest_port: Annotated[int, typer.Option(min=0, max=65535, help="The REST port.")] = 8501,
    host: Annotated[
        str, typer.Option(help="The address to listen on. There is no authentication.")
    ] = "127.0.0.1",
    queue: Annotated[int, typer.Option(min=1, max=10_000, help="The most requests to hold at once.")] = 64,
    max_request_mb: Annotated[int, typer.Option(min=1, max=2047, help="The largest request, in MiB.")] = 128,
    official: Annotated[
        bool, typer.Option("--tensorflow-serving", help="Run the installed tensorflow_model_server.")
    ] = False,
) -> None:
    """Serve a repository over TensorFlow Serving's REST and gRPC protocols."""
    start_tensorflow()
    from zoo.cli.default_repository import default_repository
    from zoo.serving.official import arguments, find_program
    from zoo.serving.server import Server

    if official:
        program = find_program(host)
        os.execv(program, [program, *arguments(repo or default_repository(), port, rest_port)])
    stop = threading.Event()
    with Server(repo or default_repository(), host, port, rest_port, queue, max_request_mb) as server:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stop.set())
        warn(f"Ready: {server.rest_url} and {server.grpc_url}. Ctrl-C stops the server.")
        while not stop.wait(0.5):  # a wait with no end would not see a signal on Windows
            pass
        warn("Stopping, once the requests under way are answered.")


def _say_label(name: str, label: str, version: int) -> None:
    say(f"{name}/labels/{label} is version {version}. A request with no label still gets the newest version.")


@app.command()
def promote(
    name: NameArgument,
    repo: RepoOption,
    version: Annotated[int | None, typer.Argument(metavar="VERSION", help="By default, the newest.")] = None,
    label: LabelOption = "stable",
    server: FollowerOption = None,
) -> None:
    """Point a label at a version, after checking that it loads."""
    start_tensorflow()
    from zoo.serving import labels

    _say_label(name, label, labels.promote(repo, name, version, label, server))


@app.command()
def rollback(
    name: NameArgument, repo: RepoOption, label: LabelOption = "stable", server: FollowerOption = None
) -> None:
    """Point a label back at the version that it had before its last promotion."""
    from zoo.serving import labels

    if server:
        start_tensorflow()
    _say_label(name, label, labels.rollback(repo, name, label, server))


@app.command()
def prune(
    name: NameArgument,
    repo: RepoOption,
    keep: Annotated[int, typer.Option(min=1, metavar="N", help="How many of the newest versions stay.")],
    server: FollowerOption = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
) -> None:
    """Delete old versions, in an order that is safe under a running server. Labelled ones stay."""
    from zoo.serving.prune import prune

    old = prune(repo, name, keep, dry_run=True)
    if not dry_run:
        if old or server:
            start_tensorflow()
        old = prune(repo, name, keep, server)
    for folder in old:
        say(f"{'Would remove' if dry_run else 'Removed'} {folder}")
    if not old:
        say(f"Nothing to remove: each version of {name} is labelled, served, or among the newest {keep}.")


@app.command()
def check(
    repo: RepoOption,
    server: Annotated[
        str | None, typer.Option(metavar="URL", help="Also compare this server's labels and answers.")
    ] = None,
    base_path: BasePathOption = None,
    as_json: JsonOption = False,
) -> None:
    """Name what TensorFlow Serving would reject or stall on. The exit status is 1 if there is a fault."""
    start_tensorflow()
    from zoo.serving.check import check

    faults = 0
    for finding in check(repo, server, base_path):
        faults += finding.fault
        if as_json:
            say_json(asdict(finding))
        else:
            say(f"{'Fault' if finding.fault else 'Note'}: {finding.message}")
    if faults:
        raise ServingError(f"{repo} has {faults} fault{'s' * (faults > 1)}.")
    if not as_json:
        say(f"{repo} has no faults{', and the server agrees with it' if server else ''}.")
