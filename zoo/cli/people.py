"""`zoo verify` and `zoo enroll`."""

import os
import sys
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import typer

from zoo import registry
from zoo.cli.outputs import answer_sheet, rows_of
from zoo.cli.terminal import (
    CsvOption,
    DetectorOption,
    FpsOption,
    JsonOption,
    ModelArgument,
    OverwriteOption,
    RateOption,
    ServedNameOption,
    ServerOption,
    load,
    say,
    say_figures,
    say_result,
    warn,
)
from zoo.errors import ModelError, ZooError
from zoo.store.folder import read_manifest, require_free

app = typer.Typer()


@app.command()
def verify(
    model: ModelArgument,
    a: Annotated[str | None, typer.Argument(metavar="A", help="A photo.")] = None,
    b: Annotated[str | None, typer.Argument(metavar="B", help="Another photo.")] = None,
    pairs: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table with the columns a and b.")
    ] = None,
    as_json: JsonOption = False,
    table: CsvOption = None,
    overwrite: OverwriteOption = False,
    rate: RateOption = None,
    detector: DetectorOption = None,
    server: ServerOption = None,
    name: ServedNameOption = None,
) -> None:
    """Say whether two photos are of one person. The exit status is 1 only where a pair cannot be judged."""
    if bool(pairs) == bool(a) or bool(a) != bool(b):
        raise ZooError("Give two photos, or --pairs FILE.")
    loaded = load(model, [a, b] if a and b else [], false_accept_rate=rate, detector=detector)
    from zoo.progress import track
    from zoo.tasks.face.data import pairs_to_verify
    from zoo.tasks.face.verification.verifier import Verifier

    if not isinstance(loaded, Verifier):
        raise ModelError(f"{loaded.name} does not compare photos; face-embed and face-hybrid do.")
    listed: list[Any] = pairs_to_verify(pairs) if pairs else [(a, b)]
    results = loaded.stream(listed, server, name)
    shown = results if sys.stdout.isatty() else track(results, "Comparing", len(listed))
    whole = True
    with answer_sheet(table, [pairs, *chain.from_iterable(listed)], overwrite) as record:
        for result in shown:
            record(rows_of(result))
            whole &= say_result(result, as_json)
    raise typer.Exit(int(not whole))


@app.command()
def enroll(
    model: ModelArgument,
    data: Annotated[
        str | None, typer.Argument(metavar="DATA", help="A folder with a sub-folder a person.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="A new folder. Without it, the gallery MODEL is changed."),
    ] = None,
    remove: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A person to delete. Repeatable.")
    ] = None,
    false_alarm_rate: Annotated[
        float | None, typer.Option(help="face-embed: the share of strangers' faces that may be named.")
    ] = None,
    detector: DetectorOption = None,
    fps: FpsOption = None,
) -> None:
    """Add people to a model, or remove them, so that `predict` names them. Nothing is retrained."""
    folder = registry.locate(model)
    is_gallery = bool(read_manifest(folder).enrolment)
    in_place = (
        is_gallery
        and not model.startswith("hf://")
        and (out is None or (out.exists() and os.path.samefile(out, folder)))
    )
    if not (data or (is_gallery and (remove or false_alarm_rate))):
        raise ZooError("Give DATA, a folder with a sub-folder a person; or a gallery and --remove NAME.")
    if not in_place:
        if out is None:
            raise ZooError("Name the new gallery's folder with --out DIR.")
        if (out / "manifest.json").exists() and read_manifest(out).enrolment:
            raise ModelError(f"{out} is a gallery already. To add to it, run: zoo enroll {out} DATA")
        require_free(out)
    loaded = load(model, false_alarm_rate=false_alarm_rate, detector=detector, fps=fps)
    from zoo.gallery.enrol import TITLE
    from zoo.gallery.model import Enrolling

    if not isinstance(loaded, Enrolling):
        raise ModelError(f"{loaded.name} cannot enroll people.")
    enrolled = loaded.enroll(data, remove or ())
    if in_place:
        enrolled.update(folder)
    elif out:
        enrolled.save(out)
    for flag in enrolled.flags:
        warn(flag)
    for part in enrolled.manifest.measurements:
        if part.title == TITLE:
            say(f"Leave-one-out recognition. {part.method}")
            say_figures(part.figures)
    for note in enrolled.manifest.enrolment:
        say(note)
    say(f"Saved to {out or folder}. It holds biometric data, so only you can read it.")
    if remove:
        elsewhere = "Earlier exports and copies" if in_place else f"{folder}, earlier exports and copies"
        say(
            f"Removed {', '.join(remove)}. {elsewhere} still hold their data: delete those, and export again."
        )
