"""`zoo export`, `serve`, `promote` and `rollback`."""

import os
import signal
import threading
from pathlib import Path
from typing import Annotated

import typer

from zoo.cli.terminal import (
    GroupsOption,
    RateOption,
    SensitivityOption,
    VoteOption,
    load,
    say,
    start_tensorflow,
    warn,
)
from zoo.errors import ServingError

RepoOption = Annotated[Path, typer.Option(metavar="DIR", help="The model repository.")]
NameArgument = Annotated[str, typer.Argument(metavar="NAME", help="The name that a model is served under.")]
LabelOption = Annotated[str, typer.Option(help="The label to move.")]

app = typer.Typer()


@app.command()
def export(
    models: Annotated[list[str], typer.Argument(metavar="MODEL...", help="Names or model folders.")],
    repo: RepoOption,
    name: Annotated[str | None, typer.Option(help="The name to serve it under.")] = None,
    base_path: Annotated[
        str | None, typer.Option(help="Where the server will see DIR, such as /models.")
    ] = None,
    sensitivity: SensitivityOption = None,
    vote: VoteOption = None,
    rate: RateOption = None,
    groups: GroupsOption = None,
) -> None:
    """Write each model's next version, DIR/NAME/VERSION, and add it to DIR/models.config."""
    loaded = [
        load(model, sensitivity=sensitivity, vote=vote, false_accept_rate=rate, groups=groups)
        for model in models
    ]
    names = [name or model.name for model in loaded]
    if len(set(names)) < len(names):
        raise ServingError("Two of these models would have one name. Export them one at a time, with --name.")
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
) -> None:
    """Point a label at a version, after checking that it loads."""
    start_tensorflow()
    from zoo.serving import labels

    _say_label(name, label, labels.promote(repo, name, version, label))


@app.command()
def rollback(name: NameArgument, repo: RepoOption, label: LabelOption = "stable") -> None:
    """Point a label back at the version that it had before its last promotion."""
    from zoo.serving import labels

    _say_label(name, label, labels.rollback(repo, name, label))
