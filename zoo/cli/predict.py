"""`zoo predict`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from zoo.cli.outputs import OutputNames
from zoo.cli.terminal import (
    JsonOption,
    ModelArgument,
    SensitivityOption,
    ServedNameOption,
    ServerOption,
    VoteOption,
    load,
    say_result,
    warn,
)
from zoo.errors import InputError, ModelError


def predict(
    model: ModelArgument,
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="Files, or folders to search.")],
    as_json: JsonOption = False,
    plot: Annotated[Path | None, typer.Option(metavar="DIR", help="Draw each answer over its input.")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write each answer's file, such as a mask.")
    ] = None,
    server: ServerOption = None,
    name: ServedNameOption = None,
    sensitivity: SensitivityOption = None,
    vote: VoteOption = None,
    repair: Annotated[bool, typer.Option("--repair", help="Shapes: only fill in missing points.")] = False,
    add: Annotated[
        str | None, typer.Option(metavar="EXPRESSION", help="Shapes: add this expression.")
    ] = None,
    neutral: Annotated[
        str | None, typer.Option(metavar="FILE", help="Shapes: the paper's form, given the person's neutral.")
    ] = None,
) -> None:
    """Run a model on files. A bad file does not stop the rest; the exit status is then 1."""
    from zoo.progress import track

    loaded = load(model, sensitivity=sensitivity, vote=vote, repair=repair or None, add=add, neutral=neutral)
    if out and not loaded.output_ending(paths[0]):
        raise ModelError(f"{loaded.name} has no file to write to --out. Did you mean --plot, or --json?")
    sources = loaded.expand(paths)
    plots = OutputNames(plot, paths, sources) if plot else None
    files = OutputNames(out, paths, sources) if out else None
    results = loaded.stream(sources, server, name)
    failed = False
    # On a terminal, the answers themselves show the progress.
    for result in results if sys.stdout.isatty() else track(results, "Predicting", len(sources)):
        if not say_result(result, as_json):
            failed = True
            continue
        try:
            if files:
                loaded.write(
                    result.input, result, files.next(result.input, loaded.output_ending(result.input))
                )
            if plots:
                loaded.plot(result.input, result, plots.next(result.input, ".plot.png"))
        except InputError as error:
            warn(f"Error: {result.input} cannot be written or drawn: {error}.")
            failed = True
    raise typer.Exit(int(failed))
