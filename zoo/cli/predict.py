"""`zoo predict`."""

import errno
import os
import sys
from collections.abc import Iterable
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from zoo.cli import video
from zoo.cli.outputs import OutputNames, Record, answer_sheet, rows_of
from zoo.cli.terminal import (
    CsvOption,
    DetectorOption,
    FpsOption,
    GroupsOption,
    JsonOption,
    ModelArgument,
    OverwriteOption,
    SensitivityOption,
    ServedNameOption,
    ServerOption,
    VoteOption,
    load,
    say_result,
    warn,
)
from zoo.data.paths import files_or_path
from zoo.data.urls import hide_password
from zoo.errors import ModelError, ZooError
from zoo.inference.results import Result

if TYPE_CHECKING:
    from zoo.model import Model

app = typer.Typer()


@app.command()
def predict(
    model: ModelArgument,
    paths: Annotated[
        list[str] | None, typer.Argument(metavar="PATH...", help="Files, or folders to search.")
    ] = None,
    as_json: JsonOption = False,
    table: CsvOption = None,
    plot: Annotated[Path | None, typer.Option(metavar="DIR", help="Draw each answer over its input.")] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write each answer's file, such as a mask or an annotated video."),
    ] = None,
    overwrite: OverwriteOption = False,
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
    detector: DetectorOption = None,
    groups: GroupsOption = None,
    fps: FpsOption = None,
    camera: video.CameraOption = None,
    region: video.RegionOption = None,
    child_age: video.ChildOption = None,
    older_age: video.OlderOption = None,
    interval: video.IntervalOption = None,
    crops: video.CropsOption = None,
) -> None:
    """Run a model on files. A bad file does not stop the rest; the exit status is then 1."""
    if bool(paths) == bool(camera):
        raise ZooError("Give files or folders, or else --camera.")
    # A camera's URL given as a path is no file, and its error names it.
    paths = [
        hide_password(path) if "://" in path and not os.path.exists(path) else path for path in paths or []
    ]
    watching = {
        "region": video.parse_region(region),
        "child_age": child_age,
        "older_age": older_age,
        "interval": interval,
    }
    loaded = load(
        model,
        paths,
        sensitivity=sensitivity,
        vote=vote,
        repair=repair or None,
        add=add,
        neutral=neutral,
        detector=detector,
        groups=groups,
        fps=fps,
    )
    from zoo.vision.video import Camera, is_video_file

    watcher = video.watcher(loaded)
    also = is_video_file if watcher else lambda _: False
    sources: list[Any] = [Camera(camera)] if camera and watcher else []
    for path in paths:
        # As text, a long list of paths takes far less memory.
        sources += map(str, files_or_path(path, lambda file: loaded.takes(file) or also(file)))
    moving = [isinstance(source, Camera) or also(source) for source in sources]

    if not any(moving):
        if camera or crops or any(value is not None for value in watching.values()):
            raise ZooError(
                "--camera, --region, --child-age, --older-age, --interval and --crops need a video, and an "
                "age model or a face model with people enrolled."
            )
        if out and not loaded.output_ending(paths[0]):
            raise ModelError(f"{loaded.name} has no file to write to --out. Did you mean --plot, or --json?")
    elif server:
        raise ZooError("A video is followed on this machine. Leave out --server.")
    elif plot and all(moving):
        raise ZooError("--plot draws photos. For an annotated video, use --out.")
    videos = video.VideoFiles(out, crops, paths, sum(moving), sources, overwrite) if any(moving) else None
    plots = OutputNames(plot, paths, sources, overwrite) if plot else None
    files = OutputNames(out, paths, sources, overwrite) if out and not videos else None

    whole = True
    with answer_sheet(table, sources, overwrite) as record:
        for is_video, pairs in groupby(zip(moving, sources, strict=True), lambda pair: pair[0]):
            alike = [source for _, source in pairs]
            if is_video and watcher and videos:
                for source in alike:
                    options = watching | videos.of("camera" if camera else source)
                    whole &= video.watch(watcher, source, as_json, options, lambda r: record(rows_of(r)))
            else:
                whole &= _answer(
                    loaded, loaded.stream(alike, server, name), len(alike), as_json, files, plots, record
                )
    raise typer.Exit(int(not whole))


def _answer(
    model: "Model[Any]",
    results: Iterable[Result],
    count: int,
    as_json: bool,
    files: OutputNames | None,
    plots: OutputNames | None,
    record: Record,
) -> bool:
    """Print, write and draw each answer. Returns whether all had one."""
    from zoo.progress import track

    whole = True
    # On a terminal, the answers themselves show the progress.
    for result in results if sys.stdout.isatty() else track(results, "Predicting", count):
        record(rows_of(result))
        if not say_result(result, as_json):
            whole = False
            continue
        try:
            if files:
                ending = model.output_ending(result.input)
                files.write(result.input, ending, partial(model.write, result.input, result))
            if plots:
                plots.write(result.input, ".plot.png", partial(model.plot, result.input, result))
        except Exception as error:
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise  # the rest would fail too
            warn(f"Error: {result.input} cannot be written or drawn: {error}.")
            whole = False
    return whole
